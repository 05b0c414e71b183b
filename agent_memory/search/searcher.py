"""The door to search. Importing and constructing it loads nothing heavy: the first search does."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from agent_memory import clock as clocks
from agent_memory.clock import Clock
from agent_memory.models.embedder import Embedder
from agent_memory.progress import Progress
from agent_memory.search.config import SearchConfig
from agent_memory.search.embedding import Embedding
from agent_memory.search.hits import Hits
from agent_memory.search.request import Request
from agent_memory.store.protocol import Store

if TYPE_CHECKING:
    from agent_memory.search.arrays import Array
    from agent_memory.search.retrieval import Query


class Searcher(ABC):
    """Safe to share between threads, and to keep using in a forked child."""

    def __init__(self, store: Store, config: SearchConfig, clock: Clock, embedder: Embedder | None) -> None:
        self._store, self._config, self._clock = store, config, clock
        self._embedding = Embedding(store, config, embedder)

    def search(self, namespaces: Sequence[str], query: str, limit: int, **options: Any) -> Hits:
        return self.run(Request(namespaces, query, limit, **options), {})

    def run(self, request: Request, vectors: "dict[str, Array]") -> Hits:
        """Checks `where` and `mode`; the caller checks the rest. Searches may share `vectors`, by query."""
        from agent_memory.search import ranking, retrieval
        from agent_memory.search.where import parse

        conditions, weights = parse(request.where), ranking.weights_for(request.mode, self._config.weights)

        def embed(text: str) -> Any:
            if text not in vectors:
                vectors[text] = self._embedding.of_query(text)
            return vectors[text]

        self._embedding.claim(probe=lambda: embed(request.query))
        now = clocks.local(request.now or request.as_of or clocks.now(self._clock), request.zone)
        return self._find(retrieval.Query(request, embed, conditions, now, weights))

    def embed(self, texts: Sequence[str]) -> "Array":
        """Unit vectors."""
        return self._embedding.of_texts(texts)

    def index(self, namespace: str, progress: Progress | None = None) -> int:
        """Brings the index fully up to date. Returns how many keys that took; `progress` counts them too."""
        self._embedding.claim(probe=lambda: self._embedding.of_query("test"))
        return self._complete(namespace, progress)

    @abstractmethod
    def is_saved(self, namespace: str) -> bool:
        """Whether the stored index holds every write."""

    @abstractmethod
    def vectors_for(self, namespace: str, digests: Iterable[int]) -> "dict[int, Array]":
        """Those that the stored index has, by the digests of their passages. It embeds nothing."""

    @abstractmethod
    def step(self, idle: bool) -> bool:
        """Does one short slice of indexing, if any is due. Says whether it did."""

    @abstractmethod
    def erasing(
        self, namespace: str, *, keys: Sequence[str] = (), prefix: str | None = None
    ) -> AbstractContextManager[None]:
        """Erase from the store inside this, and the index holds nothing of it once it ends."""

    @abstractmethod
    def stats(self) -> dict[str, Any]: ...

    @abstractmethod
    def close(self) -> None:
        """Saves what has been embedded. Call it before closing the store."""

    @abstractmethod
    def _find(self, query: "Query") -> Hits: ...

    @abstractmethod
    def _complete(self, namespace: str, progress: Progress | None) -> int: ...
