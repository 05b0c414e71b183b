"""The one interface through which the product talks to a language model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, runtime_checkable

from agent_memory.errors import ModelError


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["complete", "truncated", "refused"] = "complete"


class PromptTooLongError(ModelError):
    """The prompt exceeds the model's context, so sending it again is pointless."""


@runtime_checkable
class Chat(Protocol):
    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        """Raises `ModelError` once its own retries are spent. May be called from several threads."""
