"""Builds the target's search index from its records and the source's vectors. It needs no embedder."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from agent_memory.clock import system_clock
from agent_memory.errors import ModelError
from agent_memory.progress import Progress
from agent_memory.runtime import INDEX_FOLDER
from agent_memory.search import published
from agent_memory.search.arrays import Array
from agent_memory.search.config import SearchConfig
from agent_memory.search.embedding import Embedding
from agent_memory.search.folder import Folder
from agent_memory.search.folder_searcher import FolderSearcher
from agent_memory.search.follower import Follower
from agent_memory.search.searcher import Searcher
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.protocol import Store

Lender = Callable[[Iterable[int]], dict[int, Array]]
"""Gives the vectors that it has for these digests."""


@dataclass(frozen=True, slots=True)
class AbsentEmbedder:
    name: str

    def embed(self, texts: Sequence[str]) -> NoReturn:
        raise ModelError("a migration embeds nothing")


class Borrowing(Embedding):
    """A passage for which the lender has no vector stays without one, for the store's own embedder."""

    def __init__(self, store: Store, name: str, lender: Lender) -> None:
        super().__init__(store, SearchConfig(), AbsentEmbedder(name))
        self._lender = lender

    def of_passages(self, texts: Mapping[int, str]) -> dict[int, Array]:
        return self._lender(texts) if texts else {}


class Index(ABC):
    searcher: Searcher

    @abstractmethod
    def exists(self, space: str) -> bool:
        """For this embedder."""

    @abstractmethod
    def forget(self, space: str, keys: Sequence[str]) -> None:
        """Ahead of their replacement in the store."""

    @abstractmethod
    def fill(self, space: str, lender: Lender, progress: Progress) -> None: ...


class FolderIndex(Index):
    def __init__(self, store: LSMEngine, embedder_name: str) -> None:
        self._store, self._name, self._directory = store, embedder_name, Path(store.path, INDEX_FOLDER)
        embedder = AbsentEmbedder(embedder_name)
        self.searcher = FolderSearcher(store, self._directory, SearchConfig(), system_clock, embedder)

    def exists(self, space: str) -> bool:
        manifest = Folder.of(self._directory, space).manifest()
        return manifest is not None and manifest.embedder == self._name

    def forget(self, space: str, keys: Sequence[str]) -> None:
        folder = Folder.of(self._directory, space)
        if folder.path.exists():
            with folder.locked(wait=True):
                if manifest := folder.manifest():
                    published.purge(folder, manifest, keys, None)
                else:
                    folder.keep_only([])
                folder.sync()

    def fill(self, space: str, lender: Lender, progress: Progress) -> None:
        embedding = Borrowing(self._store, self._name, lender)
        Follower(self._store, space, Folder.of(self._directory, space), embedding).complete(progress)
