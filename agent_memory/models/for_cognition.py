"""The chat model for each of `remember`, `ask` and the dreams, if the user has asked for one."""

from agent_memory.errors import InvalidInputError, ModelError
from agent_memory.models.chat import Chat, Model, OwnChat
from agent_memory.models.chat_clients import connect
from agent_memory.models.config import ModelConfig, Models, chosen_for
from agent_memory.models.endpoint import HOSTED_CONTEXT_TOKENS, LOCAL, required_endpoint

_TIMEOUT_SECONDS, _RETRIES = 120.0, 2


class ChatModels:
    """`chat` decides, then the settings, then the compactor's model."""

    def __init__(self, models: Models, chat: Chat | Model | None, compactors: Model | None) -> None:
        self._models, self._chat, self._compactors = models, chat, compactors
        self._chosen: dict[str, Model | None] = {}

    def __getitem__(self, operation: str) -> Model | None:
        if operation not in self._chosen:
            try:
                self._chosen[operation] = self._choose(operation)
            except InvalidInputError as error:
                raise ModelError(f"the model for {operation} cannot be used: {error}") from None
        return self._chosen[operation]

    def is_asked_for(self, operation: str) -> bool:
        """Even if it cannot be used."""
        try:
            return self[operation] is not None
        except ModelError:
            return True

    def _choose(self, operation: str) -> Model | None:
        if isinstance(self._chat, Model):
            return self._chat
        if self._chat is not None:
            return Model(OwnChat(self._chat), type(self._chat).__name__, HOSTED_CONTEXT_TOKENS)
        chosen = chosen_for(operation, ModelConfig(), self._models)
        return connected(chosen, operation) if chosen.has_destination else self._compactors


def connected(chosen: ModelConfig, operation: str) -> Model | None:
    if chosen.provider == LOCAL:
        return None
    endpoint = required_endpoint(chosen, None, operation)
    return Model(connect(endpoint, _TIMEOUT_SECONDS, _RETRIES), endpoint.name, endpoint.context_tokens)
