"""Merges the versions of one key into a summary."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.models.chat import Chat
from agent_memory.models.chat_clients import connect
from agent_memory.models.chat_endpoint import Endpoint, find_endpoint
from agent_memory.store.keys import MAX_TEXT_BYTES
from agent_memory.store.records import Version

_LOCAL_MERGER = "local merger"


class Merge(NamedTuple):
    text: str
    note: str
    """One line on what wrote the text, and on any proposal that was rejected."""
    fell_back: bool = False
    """Whether the local merger stood in for a model."""


class SemanticCompactor:
    """Merges with a language model whose every proposal is checked, or else with the local merger.

    With no arguments the environment decides: the `AGENT_MEMORY_LLM_*` variables, then `OPENAI_API_KEY`, then
    `MISTRAL_API_KEY`. `provider` is "openai", "mistral" or "local"; `base_url` is any OpenAI-compatible
    server; `chat` is a model of your own. `timeout_seconds` and `retries` apply to each request.
    """

    def __init__(
        self,
        *,
        provider: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        chat: Chat | None = None,
        timeout_seconds: float = 120.0,
        retries: int = 2,
    ) -> None:
        if not (isinstance(timeout_seconds, int | float) and 0 < timeout_seconds < float("inf")):
            raise InvalidInputError(f"timeout_seconds must be a positive number, not {timeout_seconds!r}")
        if not (isinstance(retries, int) and retries >= 0):
            raise InvalidInputError(f"retries must be a whole number, 0 or more, not {retries!r}")
        self._chat = chat
        self.name = _LOCAL_MERGER
        if chat is not None:
            if not isinstance(chat, Chat):
                raise InvalidTypeError("chat must have a method complete(messages, max_tokens)")
            if provider or base_url or api_key:
                raise InvalidInputError("chat replaces provider, base_url and api_key: give one or the other")
            self.name = model or type(chat).__name__
        elif isinstance(endpoint := find_endpoint(provider, model, base_url, api_key), Endpoint):
            self._chat, self.name = connect(endpoint, timeout_seconds, retries), endpoint.name
        elif endpoint.missing_key:
            _say_once(endpoint.missing_key)

    def __repr__(self) -> str:
        return f"<SemanticCompactor: {self.name}>"

    @property
    def uses_model(self) -> bool:
        return self._chat is not None

    def merge(self, key: str, originals: Sequence[Version]) -> Merge | None:
        """Merges puts and appends, given in the order written. Raises `ModelError` if the provider fails.

        None if the present text alone is over the size limit, as appends can make it.
        """
        # Opening a store to read one key should not pay for the mergers.
        from agent_memory.compaction.evolution import evolution_of
        from agent_memory.compaction.local import merge_locally
        from agent_memory.compaction.proposal import propose

        evolution = evolution_of(originals)
        if len(evolution.text.encode()) > MAX_TEXT_BYTES:
            return None
        if self._chat is None:
            return Merge(merge_locally(evolution), _LOCAL_MERGER)
        text, remark = propose(self._chat, key, evolution)
        if text is None:
            return Merge(merge_locally(evolution), _one_line(f"{_LOCAL_MERGER}; {self.name} {remark}"), True)
        return Merge(text, _one_line(f"{self.name}, {remark}"))


def _one_line(note: str) -> str:
    return "".join(char if char.isprintable() else " " for char in note)


@cache
def _say_once(missing_key: str) -> None:
    import logging  # Slow to import, for a command that reads one key.

    logging.getLogger("agent_memory").warning(
        "No API key found, so memories are merged locally, with no model. "
        'Set %s to use one, or pass provider="local" to silence this.',
        missing_key,
    )
