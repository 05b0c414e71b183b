"""`Chat` over the vendors' official clients, which are slow to import and so are loaded by the first call."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent_memory.errors import ModelError
from agent_memory.models.chat import Chat, Message, PromptTooLongError, Reply
from agent_memory.models.chat_endpoint import Endpoint

if TYPE_CHECKING:
    from mistralai.client import Mistral
    from openai import OpenAI

_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|too (?:long|large)|too many tokens", re.IGNORECASE)
_ESSENTIAL_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")
_MIN_SECRET_CHARS = 16  # A shorter key is a placeholder, such as "ollama", and may be a word of the reply.


def connect(endpoint: Endpoint, timeout_seconds: float, retries: int) -> Chat:
    client = _MistralChat if endpoint.provider == "mistral" else _OpenAIChat
    return client(endpoint, timeout_seconds, retries)


class _ClientChat(ABC):
    def __init__(self, endpoint: Endpoint, timeout_seconds: float, retries: int) -> None:
        self._endpoint = endpoint
        self._timeout_seconds = timeout_seconds
        self._retries = retries

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        key = self._endpoint.api_key
        try:
            reply = self._send(
                [{"role": message.role, "content": message.text} for message in messages], max_tokens
            )
            # A reply is stored, or quoted in a note, and a faulty proxy may echo the request.
            return (
                Reply(reply.text.replace(key, "[key]"), reply.finish)
                if len(key) >= _MIN_SECRET_CHARS
                else reply
            )
        except Exception as error:  # A compatible server may answer anything, and the clients pass it on.
            failure = self._explain(error)
        # Raised out here so that it does not carry the client's error, whose request holds the key.
        raise failure

    @abstractmethod
    def _send(self, messages: list[Any], max_tokens: int) -> Reply: ...

    def _explain(self, error: Exception) -> ModelError:
        name, status = self._endpoint.name, getattr(error, "status_code", None)
        if status in (401, 403):  # The body may quote a part of the key.
            return ModelError(f"{name} refused the API key (HTTP {status})")
        detail = " ".join(str(error).replace(self._endpoint.api_key, "[key]").split())
        if status == 413 or (status in (400, 422) and _TOO_LONG.search(detail)):
            return PromptTooLongError(f"the prompt is too long for {name}")
        if isinstance(error, AttributeError | LookupError | TypeError):
            return ModelError(f"{name} answered with something other than a chat completion; check its URL")
        return ModelError(f"{name} failed with {type(error).__name__}: {detail:.300}")


class _OpenAIChat(_ClientChat):
    @cached_property
    def _client(self) -> "OpenAI":
        from openai import OpenAI

        return OpenAI(
            api_key=self._endpoint.api_key,
            base_url=self._endpoint.base_url,
            timeout=self._timeout_seconds,
            max_retries=self._retries,
            default_headers={"Authorization": f"Bearer {self._endpoint.api_key}"},
        )

    def _send(self, messages: list[Any], max_tokens: int) -> Reply:
        from openai import omit

        options: dict[str, Any]
        if self._endpoint.is_vendors_own:
            options = {"max_completion_tokens": max_tokens}  # OpenAI's newer models refuse the old name.
        else:
            # The client would send any server the headers in OPENAI_* variables, credentials among them.
            foreign = {name: omit for name in self._client.default_headers if name not in _ESSENTIAL_HEADERS}
            options = {"max_tokens": max_tokens, "extra_headers": foreign}
        completion = self._client.chat.completions.create(
            model=self._endpoint.model, messages=messages, **options
        )
        choice = completion.choices[0]
        return _reply(
            choice.message.content, "content_filter" if choice.message.refusal else choice.finish_reason
        )


class _MistralChat(_ClientChat):
    @cached_property
    def _client(self) -> "Mistral":
        from mistralai.client import Mistral
        from mistralai.client.utils import BackoffStrategy, RetryConfig

        # This client retries for a time, not a number of times: allow about that many doubling pauses.
        backoff = BackoffStrategy(500, 8000, 2.0, 500 * (2**self._retries - 1), jitter_ms=100)
        base_url = self._endpoint.base_url
        return Mistral(
            api_key=self._endpoint.api_key,
            server_url=base_url and base_url.rstrip("/").removesuffix("/v1"),
            timeout_ms=round(self._timeout_seconds * 1000),
            retry_config=RetryConfig("backoff" if self._retries else "none", backoff, True),
        )

    def _send(self, messages: list[Any], max_tokens: int) -> Reply:
        from mistralai.client.models import TextChunk

        response = self._client.chat.complete(
            model=self._endpoint.model, messages=messages, max_tokens=max_tokens
        )
        choice = response.choices[0]
        content = choice.message.content if choice.message else None
        if isinstance(content, list):  # Reasoning models send their thoughts as chunks of another type.
            content = "".join(chunk.text for chunk in content if isinstance(chunk, TextChunk))
        return _reply(content, choice.finish_reason)


def _reply(content: object, finish_reason: str) -> Reply:
    text = content if isinstance(content, str) else ""
    if finish_reason == "content_filter":
        return Reply(text, "refused")
    return Reply(text, "truncated" if finish_reason in ("length", "model_length", "error") else "complete")
