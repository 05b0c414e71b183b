"""Search for a store in PostgreSQL. The index is in the database, so a node keeps none of it."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

from agent_memory.clock import Clock
from agent_memory.models.embedder import Embedder
from agent_memory.progress import Progress
from agent_memory.search.config import SearchConfig
from agent_memory.search.hits import Hits
from agent_memory.search.postgres.graph import MIN_PASSAGES, OFF_GRAPH
from agent_memory.search.searcher import Searcher
from agent_memory.store.postgres.engine import PostgresEngine

if TYPE_CHECKING:
    from agent_memory.search.arrays import Array
    from agent_memory.search.postgres.indexer import Indexer
    from agent_memory.search.postgres.upkeep import Upkeep
    from agent_memory.search.retrieval import Query

_SURVEY_SECONDS = 2.0
_REST_PER_SURVEY = 100
_DUE = f"""
    SELECT name FROM indexes JOIN spaces USING (namespace, space)
    WHERE embedder = %s AND (spaces.seq > indexes.seq OR behind > 0 OR passages >= {MIN_PASSAGES} AND (
        SELECT true FROM passages
        WHERE (namespace, space) = (indexes.namespace, indexes.space) AND {OFF_GRAPH} LIMIT 1
    )) AND name IS NOT NULL ORDER BY random()
"""
_TOTALS = """
    SELECT count(*), coalesce(sum(passages), 0)::bigint, coalesce(sum(behind), 0)::bigint,
        pg_total_relation_size('passages') + pg_total_relation_size('states')
            + pg_total_relation_size('lexemes')
    FROM indexes
"""


class PostgresSearcher(Searcher):
    def __init__(
        self, store: PostgresEngine, config: SearchConfig, clock: Clock, embedder: Embedder | None
    ) -> None:
        super().__init__(store, config, clock, embedder)
        self._engine = store
        self._upkeeps: dict[int, Upkeep] = {}
        """By process."""
        self._due: list[str] = []
        self._survey_after = monotonic() + _SURVEY_SECONDS  # A short-lived writer need not load a model.

    def step(self, idle: bool) -> bool:
        """A store that many nodes share may never fall quiet, so it does not wait for that."""
        if self._engine.read_only:
            return False
        if not self._due and (idle or monotonic() >= self._survey_after):
            started, recorded = monotonic(), self._embedding.recorded_name()
            if recorded and recorded == self._embedding.name:
                self._due = [name for (name,) in self._engine.database.rows(_DUE, [recorded])]
            self._survey_after = monotonic() + max(
                _SURVEY_SECONDS, _REST_PER_SURVEY * (monotonic() - started)
            )
        while self._due:
            if self._upkeep().step(space := self._due.pop(0)):
                self._due.append(space)
                return True
        return False

    def is_saved(self, namespace: str) -> bool:
        head = self._indexer(namespace).head()
        return head.is_current and not head.behind

    def vectors_for(self, namespace: str, digests: Iterable[int]) -> "dict[int, Array]":
        indexer = self._indexer(namespace)
        return indexer.stored_vectors(digests) if indexer.head().embedder else {}

    def erasing(
        self, namespace: str, *, keys: Sequence[str] = (), prefix: str | None = None
    ) -> AbstractContextManager[None]:
        """The store's own transaction takes the index's rows with it."""
        return nullcontext()

    def stats(self) -> dict[str, Any]:
        [totals] = self._engine.database.rows(_TOTALS)
        names = ("namespaces", "passages", "vectors_behind", "size_bytes")
        return {"embedder": self._embedding.recorded_name(), **dict(zip(names, totals, strict=True))}

    def close(self) -> None:
        """Every batch was committed as it was made."""

    def _find(self, query: "Query") -> Hits:
        from agent_memory.search import retrieval
        from agent_memory.search.postgres.source import PostgresSource

        parts = self._engine, self._upkeep(), self._embedding
        return retrieval.search(
            self._engine, partial(PostgresSource, *parts, query, self._config.max_wait_passages), query
        )

    def _complete(self, namespace: str, progress: Progress | None) -> int:
        return 0 if self._engine.read_only else self._upkeep().complete(self._indexer(namespace), progress)

    def _indexer(self, namespace: str) -> "Indexer":
        from agent_memory.search.postgres.indexer import Indexer

        return Indexer(self._engine, namespace, self._embedding)

    def _upkeep(self) -> "Upkeep":
        from agent_memory.search.postgres.upkeep import Upkeep

        pid = os.getpid()
        return self._upkeeps.get(pid) or self._upkeeps.setdefault(pid, Upkeep(self._engine, self._embedding))
