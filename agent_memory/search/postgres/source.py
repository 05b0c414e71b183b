"""The indexes of the spaces of one search, as ranking wants them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from agent_memory.search import intent as intents
from agent_memory.search import segment as segments
from agent_memory.search import terms
from agent_memory.search.candidates import Pool
from agent_memory.search.embedding import Embedding
from agent_memory.search.intent import Intent
from agent_memory.search.keywords import Statistics
from agent_memory.search.postgres import rows
from agent_memory.search.postgres.channels import Channels
from agent_memory.search.postgres.filters import Filter, filter_of
from agent_memory.search.postgres.indexer import Head, Indexer
from agent_memory.search.postgres.upkeep import Upkeep
from agent_memory.search.retrieval import Query
from agent_memory.search.segment import Segment
from agent_memory.search.vectors import ExactVectors
from agent_memory.search.view import Scope, View
from agent_memory.store.postgres.engine import PostgresEngine
from agent_memory.store.postgres.place import Place

_UNIT = np.ones(1, np.float32)


class _Space(NamedTuple):
    place: Place
    head: Head
    allowed: Filter
    overlay: Segment | None
    """What a reader that may not write has had to index for itself."""


class PostgresSource:
    def __init__(
        self,
        store: PostgresEngine,
        upkeep: Upkeep,
        embedding: Embedding,
        query: Query,
        max_embeddings: int,
        suspects: Mapping[str, Sequence[str]],
    ) -> None:
        self._database, self._graph, self._query = store.database, upkeep.graph, query
        request, self._spaces = query.request, list[_Space]()
        self.behind, self.speakers = 0, set[int]()
        words, identifiers = terms.of_query(request.query)
        speakers = intents.possible_speakers(request.query)
        for name in request.namespaces:
            indexer, overlay = Indexer(store, name, embedding), None
            lexemes = rows.lexemes_of(
                indexer.place, np.array(speakers + words + identifiers, np.uint64)
            ).split()
            head = indexer.head(lexemes)
            if store.read_only:
                overlay = _overlay(indexer, head, max_embeddings, suspects.get(name, ()))
            elif upkeep.catch_up(indexer, head, max_embeddings, suspects.get(name, ())):
                head = indexer.head(lexemes)
            if head.embedder or overlay:
                allowed = filter_of(store.database, indexer.place, request.prefix, query.where, query.as_of)
                if overlay:  # Or the rows that it replaces could fill every channel.
                    allowed = allowed.without(overlay.keys)
                self._spaces.append(_Space(indexer.place, head, allowed, overlay))
                held = head.lexemes or {}
                self.speakers.update(
                    id for id, lexeme in zip(speakers, lexemes, strict=False) if lexeme in held
                )
                self.speakers.update(overlay.speakers if overlay else ())
                self.behind += head.behind + (View().plus([overlay]).behind if overlay else 0)

    def pool(self, intent: Intent, depth: int) -> Pool:
        statistics, scopes, query = self._statistics(intent), [], self._query
        for place, head, allowed, overlay in self._spaces:
            channels = Channels(self._database, self._graph, place, head, intent, statistics)
            found = [channels.segment(allowed, depth)] if head.embedder else []
            for part in View().plus([*found, *([_as_cosines(overlay, intent)] if overlay else [])]).parts:
                filters = (
                    (None, [], None)
                    if part.segment in found
                    else (query.request.prefix, query.where, query.as_of)
                )
                scopes.append(Scope(place.name, part, part.segment, part.rows_for(*filters)))
        is_indexed = any(space.head.passages for space in self._spaces)
        return Pool(scopes, replace(intent, vector=_UNIT), statistics if is_indexed else None)

    def _statistics(self, intent: Intent) -> Statistics:
        frequency = np.zeros(len(intent.terms), np.int64)
        for place, head, _, _ in self._spaces:
            lexemes = rows.lexemes_of(place, intent.terms).split()
            frequency += np.array([(head.lexemes or {}).get(lexeme, 0) for lexeme in lexemes], np.int64)
        heads = [space.head for space in self._spaces]
        return Statistics(sum(head.passages for head in heads), sum(head.words for head in heads), frequency)


def _overlay(indexer: Indexer, head: Head, max_embeddings: int, suspects: Sequence[str]) -> Segment | None:
    batch = indexer.read(dict.fromkeys([*indexer.pending(head, None), *suspects]), inf)
    return segments.build(batch, indexer.vectors(head, batch, max_embeddings)[0]) if batch else None


def _as_cosines(segment: Segment, intent: Intent) -> Segment:
    vectors = segment.vectors.take(np.arange(len(segment.row_of_slot)))
    return replace(
        segment, vectors=ExactVectors((vectors @ intent.vector)[:, None] if len(vectors) else vectors)
    )
