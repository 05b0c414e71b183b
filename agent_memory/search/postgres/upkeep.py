"""When the index is brought up to date: before a search, on request, and in the background."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from math import inf
from time import monotonic, sleep
from weakref import WeakValueDictionary

from agent_memory.errors import ModelError
from agent_memory.progress import Progress
from agent_memory.search.embedding import Embedding
from agent_memory.search.postgres.graph import Graph
from agent_memory.search.postgres.indexer import Head, Indexer
from agent_memory.store.postgres.engine import PostgresEngine

_BATCH_PASSAGES, _SLICE_PASSAGES = 2048, 128
_LEASE_SECONDS = 600.0
_RETRY_MODEL_SECONDS, _POLL_SECONDS = 60.0, 0.01


class Upkeep:
    def __init__(self, store: PostgresEngine, embedding: Embedding) -> None:
        self._store, self._embedding = store, embedding
        self.graph = Graph(store.database)
        self._locks = WeakValueDictionary[str, threading.Semaphore]()
        self._lock = threading.Lock()
        self._completing: list[str] = []
        self._retry_after = 0.0

    def catch_up(self, indexer: Indexer, head: Head, max_embeddings: int, suspects: Iterable[str]) -> bool:
        """With every write up to `head`. Says whether there was anything to do.

        It leaves vectors out only if more than `max_embeddings` are missing.
        """
        if head.is_current and not 0 < head.behind <= max_embeddings and not (suspects := list(suspects)):
            return False
        with self._lock_of(indexer):
            last_seq, head = head.last_seq, indexer.head()
            while head.indexed_seq < last_seq <= head.last_seq:
                pending = indexer.pending(head, max(_BATCH_PASSAGES, max_embeddings + 1))
                if len(pending) + head.behind > max_embeddings:
                    max_embeddings = 0
                max_embeddings -= self._advance(indexer, head, pending, _BATCH_PASSAGES, max_embeddings)[1]
                head = indexer.head()
            while keys := [
                *suspects,
                *(indexer.keys_behind(None) if 0 < head.behind <= max_embeddings else ()),
            ]:
                if self._redo(indexer, head, keys, inf, max_embeddings):
                    break
                head = indexer.head()
        return True

    def complete(self, indexer: Indexer, progress: Progress | None) -> int:
        """Indexes and embeds all that is outstanding, and returns how many keys that was."""
        self._completing.append(indexer.place.name)
        try:
            return self._complete(indexer, progress)
        finally:
            self._completing.remove(indexer.place.name)

    def _complete(self, indexer: Indexer, progress: Progress | None) -> int:
        head, done = indexer.head(), 0
        last_seq, total = head.last_seq, len({*indexer.pending(head, None), *indexer.keys_behind(None)})
        size = head.passages + total
        while head.indexed_seq < last_seq <= head.last_seq or head.behind:
            # With the lease, or the background's short slices would always commit first.
            with self._lease(indexer.place.name) as is_ours, self._lock_of(indexer):
                done += self._embed_some(indexer, indexer.head(), _BATCH_PASSAGES, size) if is_ours else 0
            sleep(0 if is_ours else _POLL_SECONDS)
            if progress and total and is_ours:
                progress(min(done, total), total)
            head = indexer.head()
        if progress and done < total:  # Others did the rest.
            progress(total, total)
        while self.graph.extend(indexer.place, head.passages, _BATCH_PASSAGES):
            pass
        return total

    def step(self, space: str) -> bool:
        """One short slice of work, unless another node is at it. Says whether there was any."""
        if monotonic() < self._retry_after or space in self._completing:
            return False
        indexer = Indexer(self._store, space, self._embedding)
        with self._lease(space) as is_ours:
            if not (is_ours and (head := indexer.head()).embedder):
                return False
            if head.is_current and not head.behind:
                return self.graph.extend(indexer.place, head.passages, _SLICE_PASSAGES)
            try:
                self._embed_some(indexer, head, _SLICE_PASSAGES, head.passages)
            except ModelError:
                self._retry_after = monotonic() + _RETRY_MODEL_SECONDS
                raise
        return True

    def _embed_some(self, indexer: Indexer, head: Head, passages: int, graph_size: int) -> int:
        """Returns how many keys it committed."""
        if head.is_current:
            return self._redo(indexer, head, indexer.keys_behind(passages), passages, inf, graph_size)
        pending = indexer.pending(head, passages)
        return self._advance(indexer, head, pending, passages, inf, graph_size)[0]

    def _advance(
        self,
        indexer: Indexer,
        head: Head,
        pending: dict[str, int],
        passages: int,
        max_embeddings: float,
        graph_size: int = 0,
    ) -> tuple[int, int]:
        """By a batch of the pending keys. Returns the keys committed, and the passages embedded."""
        batch = indexer.read(pending, passages)
        vectors, embedded = indexer.vectors(head, batch, max_embeddings)
        through_seq = pending[batch[-1].key] if batch else head.last_seq
        return len(batch) * indexer.commit(head, batch, vectors, through_seq, graph_size), embedded

    def _redo(
        self,
        indexer: Indexer,
        head: Head,
        keys: Sequence[str],
        passages: float,
        max_embeddings: float,
        graph_size: int = 0,
    ) -> int:
        """Returns how many of the keys it committed."""
        batch = indexer.read(dict.fromkeys(keys), passages)
        vectors, _ = indexer.vectors(head, batch, max_embeddings)
        return len(batch) * indexer.commit(head, batch, vectors, head.indexed_seq, graph_size)

    def _lease(self, space: str) -> AbstractContextManager[bool]:
        return self._store.lease(f"index {space}", _LEASE_SECONDS)

    def _lock_of(self, indexer: Indexer) -> threading.Semaphore:
        """So that this process's searches do not all embed the same backlog."""
        with self._lock:
            return self._locks.setdefault(indexer.place.name, threading.Semaphore())
