"""The embedder and the reranker that the settings name."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from agent_memory.errors import InvalidInputError, ModelError
from agent_memory.models.chat_clients import connect
from agent_memory.models.config import EMBED, RERANK, Models, named_for
from agent_memory.models.embedder import Embedder
from agent_memory.models.embedder_hosted import HostedEmbedder
from agent_memory.models.embedder_local import LocalEmbedder, MultilingualEmbedder
from agent_memory.models.endpoint import LOCAL, required_endpoint
from agent_memory.models.rerankers import (
    RETRIES,
    TIMEOUT_SECONDS,
    ChatReranker,
    JinaReranker,
    LocalReranker,
    Reranker,
)

LOCAL_EMBEDDERS: dict[str, type[LocalEmbedder | MultilingualEmbedder]] = {
    "english": LocalEmbedder,
    "multilingual": MultilingualEmbedder,
}


@dataclass(frozen=True, slots=True)
class _Unavailable:
    """Fails a search, and so lets a store whose embedder lacks its key still be read and written."""

    cause: str

    @property
    def name(self) -> str:
        raise ModelError(self.cause)

    def embed(self, texts: Sequence[str]) -> NoReturn:
        raise ModelError(self.cause)


def embedder_in(models: Models, folder: str | Path | None) -> Embedder | None:
    try:
        return _embedder_in(models, folder)
    except InvalidInputError as error:
        return _Unavailable(f"the embedder cannot be used: {error}")


def _embedder_in(models: Models, folder: str | Path | None) -> Embedder | None:
    chosen = named_for(EMBED, models)
    if chosen.has_destination and chosen.provider != LOCAL:
        return HostedEmbedder(
            chosen.provider, chosen.model, base_url=chosen.base_url, api_key_env=chosen.api_key_env
        )
    if not (chosen.provider or chosen.model):
        return None
    if (kind := LOCAL_EMBEDDERS.get(chosen.model or "english")) is None:
        raise InvalidInputError(
            f"a local embedder is {' or '.join(LOCAL_EMBEDDERS)}; {chosen.model!r:.60} needs a provider"
        )
    return kind(folder)


def reranker_in(models: Models) -> Reranker | None:
    chosen = named_for(RERANK, models)
    if not chosen.has_destination:
        if chosen.model:
            raise InvalidInputError(f"the reranker {chosen.model!r:.60} needs a provider")
        return None
    if chosen.provider == LOCAL:
        return LocalReranker()
    if chosen.provider == "jina":
        return JinaReranker(chosen.model, base_url=chosen.base_url, api_key_env=chosen.api_key_env)
    return ChatReranker(connect(required_endpoint(chosen, None, RERANK), TIMEOUT_SECONDS, RETRIES))
