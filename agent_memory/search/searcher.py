"""The door to search. Importing and constructing it loads nothing heavy: the first search does."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agent_memory import clock as clocks
from agent_memory.clock import Clock
from agent_memory.errors import StoreError
from agent_memory.models.embedder import Embedder
from agent_memory.progress import Progress
from agent_memory.search import erasure
from agent_memory.search.background import Background
from agent_memory.search.config import SearchConfig
from agent_memory.search.embedding import Embedding
from agent_memory.search.folder import Folder
from agent_memory.search.hits import Hits
from agent_memory.search.open_indexes import OpenIndexes
from agent_memory.search.request import Request
from agent_memory.store.protocol import Store

if TYPE_CHECKING:
    from agent_memory.search.arrays import Array

_MAX_REPAIRS = 32

_Result = TypeVar("_Result")


class _Process(NamedTuple):
    indexes: OpenIndexes
    background: Background


class Searcher:
    """Safe to share between threads, and to keep using in a forked child."""

    def __init__(
        self, store: Store, directory: Path, config: SearchConfig, clock: Clock, embedder: Embedder | None
    ) -> None:
        self._store, self._directory, self._config, self._clock = store, directory, config, clock
        self._embedding = Embedding(store, config, embedder)
        self._processes: dict[int, _Process] = {}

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
        process = self._process()
        followers = {namespace: process.indexes.get(namespace) for namespace in request.namespaces}
        now = request.now or request.as_of or clocks.now(self._clock)
        query = retrieval.Query(request, embed, conditions, clocks.local(now, request.zone), weights)
        hits = _repairing(
            lambda: retrieval.search(self._store, followers, query, self._config.max_wait_passages)
        )
        for namespace, follower in followers.items():
            if follower.view.behind:
                process.background.notice(namespace)
        return hits

    def embed(self, texts: Sequence[str]) -> "Array":
        """Unit vectors."""
        return self._embedding.of_texts(texts)

    def index(self, namespace: str, progress: Progress | None = None) -> int:
        """Brings the index fully up to date. Returns how many keys that took; `progress` counts them too."""
        self._embedding.claim(probe=lambda: self._embedding.of_query("test"))
        follower = self._process().indexes.get(namespace)
        return _repairing(lambda: follower.complete(progress))

    def is_saved(self, namespace: str) -> bool:
        """Whether the index files hold every write. It loads nothing heavy."""
        return self._process().background.is_saved(namespace)

    def step(self, idle: bool) -> bool:
        """Does one short slice of indexing, if any is due. Says whether it did."""
        return self._process().background.step(idle)

    def erasing(
        self, namespace: str, *, keys: Sequence[str] = (), prefix: str | None = None
    ) -> AbstractContextManager[None]:
        """Erase from the store inside this, and no index file holds what was erased once it ends."""
        if self._store.read_only:
            raise StoreError("the store is read-only, so nothing can be erased")
        if bool(keys) != (prefix is None):
            raise ValueError("give either keys or a prefix")
        return erasure.erasing(self._store, self._directory, namespace, keys, prefix)

    def recover(self) -> None:
        if not self._store.read_only:
            erasure.recover(self._directory)

    def stats(self) -> dict[str, Any]:
        """About the indexes as they were last saved."""
        manifests = [manifest for folder in Folder.all_in(self._directory) if (manifest := folder.manifest())]
        size_bytes = 0
        for path in self._directory.glob("*/*"):
            with suppress(OSError):  # A merge may remove it first.
                size_bytes += path.stat().st_size
        return {
            "embedder": self._embedding.recorded_name(),
            "namespaces": len(manifests),
            "segments": sum(len(manifest.segments) for manifest in manifests),
            "passages": sum(manifest.passages for manifest in manifests),
            "vectors_behind": sum(manifest.behind for manifest in manifests),
            "size_bytes": size_bytes,
        }

    def close(self) -> None:
        """Saves what has been embedded. Call it before closing the store."""
        if process := self._processes.get(os.getpid()):
            process.background.close()
            process.indexes.close()

    def _process(self) -> _Process:
        """A forked child starts afresh: another thread may have been changing its parent's state."""
        if (process := self._processes.get(pid := os.getpid())) is None:
            indexes = OpenIndexes(self._store, self._directory, self._embedding)
            background = Background(self._store, self._directory, self._embedding, indexes)
            process = self._processes.setdefault(pid, _Process(indexes, background))
        return process


def _repairing(work: Callable[[], _Result]) -> _Result:
    """Each attempt that meets a damaged segment leaves it out of the next."""
    from agent_memory.search.vectors import DamagedIndexError

    for _ in range(_MAX_REPAIRS):
        with suppress(DamagedIndexError):
            return work()
    raise StoreError("the search index keeps reading back damaged, so the disk may be failing")
