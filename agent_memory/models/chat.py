"""The one interface through which the product talks to a language model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from agent_memory.errors import ModelError

# About what common tokenizers make one token of, and a little less.
_TOKEN = re.compile(r" ?[A-Z]?[a-z]{1,4}| ?[A-Z]{1,2}|\d{1,2}|\s+|.", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str
    schema: Mapping[str, Any] | None = None
    """On the last message: a JSON Schema for the answer. The prompt describes it too."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["complete", "truncated", "refused"] = "complete"
    tokens: int = 0
    """What the prompt and the answer cost together, if the provider says."""


class NotChargedError(ModelError):
    """The provider refused the request or was not reached, so it cost nothing."""


class PromptTooLongError(NotChargedError):
    """The prompt exceeds the model's context, so sending it again is pointless."""


@runtime_checkable
class Chat(Protocol):
    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        """Raises `ModelError` once its own retries are spent. May be called from several threads."""


class Model(NamedTuple):
    chat: Chat
    name: str
    context_tokens: int


@dataclass(frozen=True, slots=True)
class OwnChat:
    """Holds a user's model to the protocol."""

    chat: Chat

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        name = f"{type(self.chat).__name__}.complete"
        try:
            reply = self.chat.complete(messages, max_tokens)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"{name} raised {type(error).__name__}") from error
        if not (isinstance(reply, Reply) and isinstance(reply.text, str) and isinstance(reply.tokens, int)):
            raise ModelError(f"{name} must return a Reply of text, not {type(reply).__name__}")
        return reply


def estimate_tokens(*texts: str) -> int:
    """On the high side. Counting bytes allows for the scripts that take more."""
    text = "\n".join(texts)
    return len(_TOKEN.findall(text)) + (len(text.encode(errors="replace")) - len(text)) // 3
