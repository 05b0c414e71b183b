"""One space's candidates: the nearest vectors, the best matches by keyword, and the turns around both.

A condition is wrapped in `IS TRUE` where the planner must not use an index for it.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from pgvector import HalfVector

from agent_memory.search import candidates, keywords
from agent_memory.search.entries import FOREVER
from agent_memory.search.intent import Intent
from agent_memory.search.keywords import Statistics
from agent_memory.search.postgres import matching, rows
from agent_memory.search.postgres.filters import Filter
from agent_memory.search.postgres.graph import MIN_PASSAGES, OFF_GRAPH, Graph
from agent_memory.search.postgres.indexer import Head
from agent_memory.search.postgres.rows import Found
from agent_memory.search.segment import Segment
from agent_memory.search.traits import SEQ_BITS
from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.place import HERE, Place

_MAX_SCORED_TERMS = 32
_MATCHES_PER_HIT, _MAX_MATCHES_PER_HIT = 12, 100
_SPARE_MATCHES = 1.25
"""The server's score leaves out how often a passage has a word, so it gives more than are wanted."""
_ROWS_PER_NEIGHBOUR = 16

_DISTANCE = "embedding <#> %(vector)b::halfvec"
_FOUND = f"key, id, turn, traits, coalesce(-({_DISTANCE}), 0)"
_SCORE = """(
    SELECT sum(rarity) FROM unnest(%(terms)b::text[]::tsquery[], %(rarity)b::float8[]) AS terms (term, rarity)
    WHERE lexemes @@ term
) / (length * %(per_word)s::float8 + %(base)s::float8)"""
_TURNS_BESIDE = f"""
    SELECT other FROM unnest(%(turns)b::bigint[]) AS own, LATERAL (
        SELECT DISTINCT turn AS other FROM passages WHERE {HERE} AND turn {{}} own ORDER BY turn {{}}
        LIMIT {candidates.NEIGHBOURS}
    ) AS beside WHERE other >> {SEQ_BITS} = own >> {SEQ_BITS}
"""
_TURNS_BEFORE, _TURNS_AFTER = _TURNS_BESIDE.format("<", "DESC"), _TURNS_BESIDE.format(">", "ASC")


class Channels:
    def __init__(
        self,
        database: Database,
        graph: Graph,
        place: Place,
        head: Head,
        intent: Intent,
        statistics: Statistics,
    ) -> None:
        """`statistics` are those of all the spaces that are searched."""
        self._database, self._graph, self._place, self._head, self._intent = (
            database,
            graph,
            place,
            head,
            intent,
        )
        lexemes, counts = rows.lexemes_of(place, intent.terms).split(), head.lexemes or {}
        rarity = keywords.rarity_of(statistics, intent.term_weights)
        frequency = np.array([counts.get(lexeme, 0) for lexeme in lexemes])
        # A word that no current passage has may still be in the past.
        chosen = np.lexsort((-rarity, frequency == 0))[:_MAX_SCORED_TERMS]
        self._lexemes = [lexemes[term] for term in chosen]
        self._rarity, self._frequency = rarity[chosen], frequency[chosen]
        base, per_word = keywords.length_terms(statistics)
        self._given = {
            "vector": HalfVector(intent.vector),
            "terms": self._lexemes,
            "rarity": self._rarity.tolist(),
            "base": base + 1,
            "per_word": per_word,
        }

    def segment(self, allowed: Filter, depth: int) -> Segment:
        """It holds all that `candidates.gather` would pick from the whole space."""
        lists = [self._nearest(allowed, depth), self._matching(allowed, depth)]
        if max(map(len, lists)) >= depth and (asked := self._asked_for(allowed)):
            lists += [self._nearest(asked, depth // 2), self._matching(asked, depth // 2)]
        seeds = _turns(each for best in lists for each in best[: candidates.SEEDS + 2])
        lists += [self._around(allowed, seeds)] if seeds else []
        found = {each[:2]: each for best in lists for each in best}.values()
        turns = _turns(found)
        before = self._database.rows(_TURNS_BEFORE, self._place.with_(turns=turns)) if turns else []
        return rows.segment_of(found, (turn for (turn,) in before), self._intent.terms)

    def _nearest(self, allowed: Filter, depth: int) -> list[Found]:
        dimensions, is_past = len(self._intent.vector), allowed.given["as_of"] is not None
        scan = f"""SELECT {_FOUND} FROM passages WHERE {HERE} AND {allowed.sql} AND {{}}
            ORDER BY {_DISTANCE} LIMIT %(depth)s"""
        if not (allowed.is_narrow or is_past) and self._graph.pays(dimensions, self._head.passages, depth):
            walk = f"""SELECT {_FOUND} FROM passages
                WHERE graph = {dimensions} AND ({HERE} AND {allowed.sql}) IS TRUE
                ORDER BY embedding::halfvec({dimensions}) <#> %(vector)b::halfvec LIMIT %(depth)s"""
            # The walk gives up after so many steps, and then only a scan can find the rest.
            if len(found := self._found(walk, allowed, depth=depth)) == depth:
                found += self._found(scan.format(OFF_GRAPH), allowed, depth=depth)
                return sorted(found, key=lambda each: -each.cosine)[:depth]
        return self._found(scan.format("(embedding IS NOT NULL) IS TRUE"), allowed, depth=depth)

    def _matching(self, allowed: Filter, depth: int) -> list[Found]:
        if not self._lexemes:
            return []
        everything = matching.any_of(self._lexemes)
        if allowed.is_narrow:
            return self._best(
                f"{HERE} AND {allowed.sql} AND (lexemes @@ %(query)s::tsquery) IS TRUE",
                allowed,
                everything,
                depth,
            )
        condition, likely = (
            f"lexemes @@ %(query)s::tsquery AND ({HERE} AND {allowed.sql}) IS TRUE",
            everything,
        )
        if self._frequency.sum() > (budget := _MATCHES_PER_HIT * depth) and allowed.given["as_of"] is None:
            held = self._frequency > 0
            words = self._lexemes[: np.count_nonzero(held)], self._rarity[held], self._frequency[held]
            likely = matching.likely_best(*words, self._head.passages, budget) or everything
        found = self._best(condition, allowed, likely, depth)
        return (
            found
            if len(found) >= depth or likely == everything
            else self._best(condition, allowed, everything, depth)
        )

    def _best(self, condition: str, allowed: Filter, query: str, depth: int) -> list[Found]:
        sql = f"""SELECT {_FOUND} FROM (SELECT * FROM passages WHERE {condition} LIMIT %(most)s) AS matches
            ORDER BY {_SCORE} DESC, since DESC LIMIT %(depth)s"""
        limits = {"depth": int(_SPARE_MATCHES * depth), "most": _MAX_MATCHES_PER_HIT * depth}
        return self._found(sql, allowed, query=query, **limits)

    def _asked_for(self, allowed: Filter) -> Filter | None:
        """The speakers and the periods that the query names."""
        asked, intent = allowed, self._intent
        if len(intent.speakers):
            speakers = rows.lexemes_of(self._place, intent.speakers.astype(np.uint64)).split()
            passages = sum((self._head.lexemes or {}).get(each, 0) for each in speakers)
            given = {"speakers": matching.any_of(speakers)}
            asked = asked.also("lexemes @@ %(speakers)s::tsquery", given, passages < MIN_PASSAGES)
        if intent.periods:
            spans = [(start, end + candidates.PERIOD_SLACK) for start, end in intent.periods]
            times = {
                f"time{number}": time for number, time in enumerate(time for span in spans for time in span)
            }
            each_span = (
                f"since >= %(time{2 * n})s::bigint AND since < %(time{2 * n + 1})s::bigint"
                for n in range(len(spans))
            )
            within = f"since < {FOREVER} AND ({' OR '.join(each_span)})"
            count = f"""SELECT count(*) FROM (
                SELECT FROM passages WHERE {HERE} AND {within} LIMIT {MIN_PASSAGES}
            ) AS few"""
            [(passages,)] = self._database.rows(count, self._place.with_(**times))
            asked = asked.also(within, times, passages < MIN_PASSAGES)
        return None if asked is allowed else asked

    def _around(self, allowed: Filter, turns: list[int]) -> list[Found]:
        sql = f"""SELECT found.* FROM (
                {_TURNS_BEFORE} UNION {_TURNS_AFTER} UNION SELECT unnest(%(turns)b::bigint[])
            ) AS turns, LATERAL (
                SELECT {_FOUND} FROM passages WHERE {HERE} AND turn = other AND ({allowed.sql}) IS TRUE
                LIMIT {_ROWS_PER_NEIGHBOUR}
            ) AS found"""
        return self._found(sql, allowed, turns=turns)

    def _found(self, sql: str, allowed: Filter, **given: Any) -> list[Found]:
        return list(map(Found._make, self._database.rows(sql, allowed.given | self._given | given)))


def _turns(found: Iterable[Found]) -> list[int]:
    return list({each.turn for each in found if each.turn})
