"""Search for the embedded store, whose index is a folder of segments that each process follows."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agent_memory.clock import Clock
from agent_memory.errors import StoreError
from agent_memory.models.embedder import Embedder
from agent_memory.progress import Progress
from agent_memory.search import erasure
from agent_memory.search.background import Background
from agent_memory.search.config import SearchConfig
from agent_memory.search.folder import Folder
from agent_memory.search.hits import Hits
from agent_memory.search.open_indexes import OpenIndexes
from agent_memory.search.searcher import Searcher
from agent_memory.store.protocol import Store

if TYPE_CHECKING:
    from agent_memory.search.arrays import Array
    from agent_memory.search.retrieval import Query

_MAX_REPAIRS = 32

_Result = TypeVar("_Result")


class _Process(NamedTuple):
    indexes: OpenIndexes
    background: Background


class FolderSearcher(Searcher):
    def __init__(
        self, store: Store, directory: Path, config: SearchConfig, clock: Clock, embedder: Embedder | None
    ) -> None:
        super().__init__(store, config, clock, embedder)
        self._directory = directory
        self._processes: dict[int, _Process] = {}

    def is_saved(self, namespace: str) -> bool:
        return self._process().background.is_saved(namespace)

    def step(self, idle: bool) -> bool:
        return self._process().background.step(idle)

    def erasing(
        self, namespace: str, *, keys: Sequence[str] = (), prefix: str | None = None
    ) -> AbstractContextManager[None]:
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
        if process := self._processes.get(os.getpid()):
            process.background.close()
            process.indexes.close()

    def vectors_for(self, namespace: str, digests: Iterable[int]) -> "dict[int, Array]":
        follower, wanted = self._process().indexes.get(namespace), list(digests)
        return _repairing(lambda: follower.saved_view().vectors_for(wanted))

    def _find(self, query: "Query") -> Hits:
        from agent_memory.search import retrieval
        from agent_memory.search.folder_source import FolderSource

        process = self._process()
        followers = {namespace: process.indexes.get(namespace) for namespace in query.request.namespaces}
        caught_up = partial(FolderSource, followers, query, self._config.max_wait_passages)
        hits = _repairing(lambda: retrieval.search(self._store, caught_up, query))
        for namespace, follower in followers.items():
            if follower.view.behind:
                process.background.notice(namespace)
        return hits

    def _complete(self, namespace: str, progress: Progress | None) -> int:
        follower = self._process().indexes.get(namespace)
        return _repairing(lambda: follower.complete(progress))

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
