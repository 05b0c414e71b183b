"""Embedders behind a vendor's API, or any OpenAI-compatible one."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from agent_memory.errors import InvalidInputError
from agent_memory.models.clients import explain, mistral_client, openai_client, without_ambient_headers
from agent_memory.models.config import EMBED, ModelConfig
from agent_memory.models.endpoint import required_endpoint

if TYPE_CHECKING:
    from mistralai.client import Mistral
    from openai import OpenAI

_BATCH_TEXTS = 32  # Full passages then stay within the smallest of the vendors' limits on a request.
_MAX_CHARS = 4000
_TIMEOUT_SECONDS, _RETRIES = 60.0, 2


class HostedEmbedder:
    """Sends every passage and query to "openai", "azure", "mistral", "gemini", "ollama" or `base_url`."""

    def __init__(
        self,
        provider: str | None = None,
        model: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
    ) -> None:
        if not (chosen := ModelConfig(provider, model, base_url, api_key_env)).has_destination:
            raise InvalidInputError("a hosted embedder needs a provider or a base_url")
        self._endpoint = required_endpoint(chosen, api_key, EMBED)
        self.name = self._endpoint.name

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        inputs = [text[:_MAX_CHARS].strip() or "empty" for text in texts]  # OpenAI refuses an empty text.
        try:
            batches = (inputs[start : start + _BATCH_TEXTS] for start in range(0, len(inputs), _BATCH_TEXTS))
            return [vector for batch in batches for vector in self._request(batch)]
        except Exception as error:
            failure = explain(error, self._endpoint, "embeddings")
        raise failure  # Out here, so that it does not carry the client's error, whose request holds the key.

    def _request(self, texts: list[str]) -> list[list[float]]:
        model = self._endpoint.model
        if self._endpoint.provider == "mistral":
            items = self._mistral.embeddings.create(model=model, inputs=texts).data
            found = [(item.index, item.embedding or []) for item in items]
        else:
            headers = without_ambient_headers(self._openai, self._endpoint)
            answer = self._openai.embeddings.create(
                model=model, input=texts, encoding_format="float", extra_headers=headers
            )
            found = [(item.index, item.embedding) for item in answer.data]
        return [vector for _, vector in sorted(found, key=lambda item: item[0] or 0)]

    @cached_property
    def _openai(self) -> "OpenAI":
        return openai_client(self._endpoint, _TIMEOUT_SECONDS, _RETRIES)

    @cached_property
    def _mistral(self) -> "Mistral":
        return mistral_client(self._endpoint, _TIMEOUT_SECONDS, _RETRIES)
