"""Merges the versions of one key into a summary."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from agent_memory.compaction.config import CompactionConfig
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.log import warn
from agent_memory.models.chat import Chat, Model, OwnChat, PromptTooLongError
from agent_memory.models.chat_clients import connect
from agent_memory.models.config import MERGE, ModelConfig, Models, chosen_for
from agent_memory.models.endpoint import HOSTED_CONTEXT_TOKENS, Endpoint, find_endpoint
from agent_memory.models.entailment import LocalJudge
from agent_memory.store.keys import MAX_TEXT_BYTES
from agent_memory.store.records import Version

_LOCAL_MERGER = "local merger"
_MAX_STAGE_CHARS = 8000  # Beyond this, models slip too often, and each slip wastes more.
_MIN_STAGE_CHARS = 500
_MAX_NOTE_CHARS = 600


class Merge(NamedTuple):
    text: str
    note: str
    """One line on what wrote the text, and on any proposal that was rejected."""
    fell_back: bool = False
    """Whether the local merger stood in for a model."""


class SemanticCompactor:
    """Merges with a language model whose every proposal is checked, or else with the local merger.

    With no arguments the environment and the config file decide, and then `OPENAI_API_KEY` or
    `MISTRAL_API_KEY`. `provider` is a vendor or "local"; `base_url` is any OpenAI-compatible server; `chat`
    is a model of your own. `models` takes the place of the config file's. `timeout_seconds` and `retries`
    apply to each request.
    """

    def __init__(
        self,
        *,
        provider: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        chat: Chat | None = None,
        context_tokens: int | None = None,
        models: Models | None = None,
        timeout_seconds: float = 120.0,
        retries: int = 2,
    ) -> None:
        if not (isinstance(timeout_seconds, int | float) and 0 < timeout_seconds < float("inf")):
            raise InvalidInputError(f"timeout_seconds must be a positive number, not {timeout_seconds!r}")
        if not (isinstance(retries, int) and retries >= 0):
            raise InvalidInputError(f"retries must be a whole number, 0 or more, not {retries!r}")
        given = ModelConfig(provider, model, base_url, context_tokens=context_tokens)
        self._chat: Chat | None = None
        self.name = _LOCAL_MERGER
        if chat is not None:
            if not isinstance(chat, Chat):
                raise InvalidTypeError("chat must have a method complete(messages, max_tokens)")
            if given.has_destination or api_key:
                raise InvalidInputError("chat replaces provider, base_url and api_key: give one or the other")
            self._chat, self.name = OwnChat(chat), model or type(chat).__name__
        elif isinstance(endpoint := find_endpoint(chosen_for(MERGE, given, models), api_key), Endpoint):
            self._chat, self.name = connect(endpoint, timeout_seconds, retries), endpoint.name
            context_tokens = endpoint.context_tokens
        elif endpoint.missing_key:
            _say_once(endpoint.missing_key)
        self._context_tokens = context_tokens or HOSTED_CONTEXT_TOKENS
        # A character for each token leaves room for the instructions and the answer.
        self._stage_chars = min(self._context_tokens, _MAX_STAGE_CHARS)

    def __repr__(self) -> str:
        return f"<SemanticCompactor: {self.name}>"

    @property
    def model(self) -> Model | None:
        return Model(self._chat, self.name, self._context_tokens) if self._chat else None

    @property
    def uses_model(self) -> bool:
        return self._chat is not None

    def merge(
        self,
        key: str,
        originals: Sequence[Version],
        config: CompactionConfig | None = None,
        metered: Callable[[Chat], Chat] = lambda chat: chat,
    ) -> Merge | None:
        """Merges puts and appends, given in the order written. Raises `ModelError` if the provider fails.

        None if the present text alone is over the size limit, as appends can make it.
        """
        # Opening a store to read one key should not pay for the mergers.
        from agent_memory.compaction.evolution import evolution_of
        from agent_memory.compaction.local import merge_locally
        from agent_memory.compaction.proposal import Proposal

        config, evolution = config or CompactionConfig(), evolution_of(originals)
        if len(evolution.text.encode()) > MAX_TEXT_BYTES:
            return None
        if self._chat is None:
            return Merge(merge_locally(evolution, config), _LOCAL_MERGER)

        judge, stage_chars = LocalJudge.shared(config.judge_dir), self._stage_chars
        while True:
            try:
                text, remark, *_ = Proposal(key, evolution, config, stage_chars).make(
                    metered(self._chat), judge
                )
                if self._stage_chars > stage_chars and text is not None:
                    self._stage_chars = stage_chars
                break
            except PromptTooLongError:
                if (stage_chars := stage_chars // 2) < _MIN_STAGE_CHARS:
                    text, remark = None, "could not take the history: it is too long for the model"
                    break
        if text is None or len(text.encode()) > MAX_TEXT_BYTES:
            return Merge(
                merge_locally(evolution, config), _note(f"{_LOCAL_MERGER}; {self.name} {remark}"), True
            )
        return Merge(text, _note(f"{self.name}, {remark}"))

    def estimated_tokens(self, key: str, originals: Sequence[Version], config: CompactionConfig) -> int:
        """What `merge` would send and receive if its first answers were accepted."""
        from agent_memory.compaction.evolution import evolution_of
        from agent_memory.compaction.proposal import Proposal

        if self._chat is None:
            return 0
        return Proposal(key, evolution_of(originals), config, self._stage_chars).estimated_tokens()


def _note(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text[:_MAX_NOTE_CHARS])


@cache
def _say_once(missing_key: str) -> None:
    warn(
        "No API key found, so memories are merged locally, with no model. "
        f'Set {missing_key} to use one, or pass provider="local" to silence this.'
    )
