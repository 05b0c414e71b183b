"""`Chat` over the vendors' official clients."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agent_memory.models.chat import Chat, Message, Reply
from agent_memory.models.clients import explain, mistral_client, openai_client, without_ambient_headers
from agent_memory.models.endpoint import Endpoint

if TYPE_CHECKING:
    from mistralai.client import Mistral
    from openai import OpenAI

_MIN_SECRET_CHARS = 16  # A shorter key is a placeholder, such as "ollama", and may be a word of the reply.


def connect(endpoint: Endpoint, timeout_seconds: float, retries: int) -> Chat:
    client = _MistralChat if endpoint.provider == "mistral" else _OpenAIChat
    return client(endpoint, timeout_seconds, retries)


class _ClientChat(ABC):
    def __init__(self, endpoint: Endpoint, timeout_seconds: float, retries: int) -> None:
        self._endpoint = endpoint
        self._timeout_seconds = timeout_seconds
        self._retries = retries
        self._takes_schemas = True

    def complete(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        key = self._endpoint.api_key
        try:
            reply = self._send_with_schema(messages, max_tokens)
            # A reply is stored, or quoted in a note, and a faulty proxy may echo the request.
            return (
                replace(reply, text=reply.text.replace(key, "[key]"))
                if len(key) >= _MIN_SECRET_CHARS
                else reply
            )
        except Exception as error:  # A compatible server may answer anything, and the clients pass it on.
            if getattr(error, "code", None) == "content_filter":
                return Reply("", "refused")  # Azure's way to refuse a prompt, which no retry would change.
            failure = explain(error, self._endpoint, "a chat completion")
        # Raised out here so that it does not carry the client's error, whose request holds the key.
        raise failure

    def _send_with_schema(self, messages: Sequence[Message], max_tokens: int) -> Reply:
        """Compatible servers differ in which schemas they take, if any."""
        plain = [{"role": message.role, "content": message.text} for message in messages]
        if not (self._takes_schemas and (schema := messages[-1].schema)):
            return self._send(plain, max_tokens)
        response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        try:
            return self._send(plain, max_tokens, response_format=response_format)
        except Exception as error:
            if getattr(error, "status_code", None) not in (400, 422):
                raise
        reply, self._takes_schemas = self._send(plain, max_tokens), False
        return reply

    @abstractmethod
    def _send(self, messages: list[Any], max_tokens: int, **options: Any) -> Reply: ...


class _OpenAIChat(_ClientChat):
    @cached_property
    def _client(self) -> "OpenAI":
        return openai_client(self._endpoint, self._timeout_seconds, self._retries)

    def _send(self, messages: list[Any], max_tokens: int, **options: Any) -> Reply:
        endpoint = self._endpoint
        # OpenAI's newer models refuse the old name, and many other servers know no other.
        is_openai = endpoint.provider == "azure" or endpoint.is_openais_own
        options["max_completion_tokens" if is_openai else "max_tokens"] = max_tokens
        completion = self._client.chat.completions.create(
            model=endpoint.model,
            messages=messages,
            extra_headers=without_ambient_headers(self._client, endpoint),
            **options,
        )
        choice = completion.choices[0]
        finish_reason = "content_filter" if choice.message.refusal else choice.finish_reason
        return _reply(choice.message.content, finish_reason, completion.usage)


class _MistralChat(_ClientChat):
    @cached_property
    def _client(self) -> "Mistral":
        return mistral_client(self._endpoint, self._timeout_seconds, self._retries)

    def _send(self, messages: list[Any], max_tokens: int, **options: Any) -> Reply:
        from mistralai.client.models import TextChunk

        response = self._client.chat.complete(
            model=self._endpoint.model, messages=messages, max_tokens=max_tokens, **options
        )
        choice = response.choices[0]
        content = choice.message.content if choice.message else None
        if isinstance(content, list):  # Reasoning models send their thoughts as chunks of another type.
            content = "".join(chunk.text for chunk in content if isinstance(chunk, TextChunk))
        return _reply(content, choice.finish_reason, response.usage)


def _reply(content: object, finish_reason: str, usage: object) -> Reply:
    tokens = getattr(usage, "total_tokens", 0)
    reply = Reply(
        content if isinstance(content, str) else "", tokens=max(tokens, 0) if type(tokens) is int else 0
    )
    if finish_reason in ("content_filter", "refusal"):
        return replace(reply, finish="refused")
    return (
        replace(reply, finish="truncated") if finish_reason in ("length", "model_length", "error") else reply
    )
