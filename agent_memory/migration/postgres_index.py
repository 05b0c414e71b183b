"""`Index` for a store in PostgreSQL."""

from collections.abc import Sequence
from math import inf

from agent_memory.clock import system_clock
from agent_memory.migration.indexes import AbsentEmbedder, Borrowing, Index, Lender
from agent_memory.progress import Progress
from agent_memory.search.config import SearchConfig
from agent_memory.search.postgres.graph import Graph
from agent_memory.search.postgres.indexer import Indexer
from agent_memory.search.postgres.searcher import PostgresSearcher
from agent_memory.store.postgres.engine import PostgresEngine

_BATCH_PASSAGES = 2048


class PostgresIndex(Index):
    def __init__(self, store: PostgresEngine, embedder_name: str) -> None:
        self._store, self._name = store, embedder_name
        self.searcher = PostgresSearcher(store, SearchConfig(), system_clock, AbsentEmbedder(embedder_name))

    def exists(self, space: str) -> bool:
        return self._indexer(space, lambda _: {}).head().embedder is not None

    def forget(self, space: str, keys: Sequence[str]) -> None:
        """The store's own transaction takes the index's rows with it."""

    def fill(self, space: str, lender: Lender, progress: Progress) -> None:
        indexer = self._indexer(space, lender)
        head = indexer.head()
        # Those that only lack vectors move the index no further.
        behind = indexer.keys_behind(None) if head.embedder else []
        work = [*((key, head.indexed_seq) for key in behind), *indexer.pending(head, None).items()]
        done, size = 0, head.passages + len(work)
        while done < len(work):
            batch = indexer.read((key for key, _ in work[done : done + _BATCH_PASSAGES]), _BATCH_PASSAGES)
            done += len(batch)
            through_seq = work[done - 1][1] if done < len(work) else head.last_seq
            indexer.commit(head, batch, indexer.vectors(head, batch, inf)[0], through_seq, size)
            head = indexer.head()
            progress(done, len(work))
        graph = Graph(self._store.database)
        while graph.extend(indexer.place, head.passages, _BATCH_PASSAGES):
            pass

    def _indexer(self, space: str, lender: Lender) -> Indexer:
        return Indexer(self._store, space, Borrowing(self._store, self._name, lender))
