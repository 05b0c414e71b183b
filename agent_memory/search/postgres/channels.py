"""One space's candidates: the nearest vectors, the best matches by keyword, and the turns around both.

A condition is wrapped in `IS TRUE` where the planner must not use an index for it.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from pgvector import HalfVector

from agent_memory.search import candidates, keywords
from agent_memory.search.intent import Intent
from agent_memory.search.keywords import Statistics
from agent_memory.search.postgres import matching, rows
from agent_memory.search.postgres.filters import Filter, asked_for
from agent_memory.search.postgres.graph import MIN_PASSAGES, OFF_GRAPH, Graph
from agent_memory.search.postgres.indexer import Head
from agent_memory.search.postgres.rows import Found
from agent_memory.search.segment import Segment
from agent_memory.search.traits import SEQ_BITS
from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.place import HERE, Place

_MAX_SCORED_TERMS = 32
_MATCHES_PER_HIT, _MAX_MATCHES_PER_HIT = (3, 24), 100
"""How many passages to score, and how many if a filter leaves too few of those."""
_SPARE = 1.25
"""A channel gives more than are wanted: the walk misses some, and the score ignores repeated words."""
_ROWS_PER_NEIGHBOUR = 16
_MAX_DEPTH = 2**40  # Its multiples must fit a bigint.

_DISTANCE = "embedding <#> %(vector)b::halfvec"
_SCORE = """(
    SELECT sum(rarity) FROM unnest(%(terms)b::text[]::tsquery[], %(rarity)b::float8[]) AS terms (term, rarity)
    WHERE lexemes @@ term
) / (length * %(per_word)s::float8 + %(base)s::float8)"""
_TURNS_BESIDE = f"""
    SELECT other FROM unnest(%(turns)s::bigint[]) AS own, LATERAL (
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
        self._asked = asked = asked_for(place, intent)
        self._columns = (
            f"key, id, turn, traits, coalesce(-({_DISTANCE}), 0), {asked.sql if asked else 'false'}"
        )
        base, per_word = keywords.length_terms(statistics)
        self._given = {
            "vector": HalfVector(intent.vector),
            "terms": self._lexemes,
            "rarity": self._rarity.tolist(),
            "base": base + 1,
            "per_word": per_word,
            **(asked.given if asked else {}),
        }

    def segment(self, allowed: Filter, depth: int) -> Segment:
        """It holds all that `candidates.gather` would pick from the whole space."""
        depth = min(depth, _MAX_DEPTH)
        lists, asked, only_asked = [], self._asked, cache(lambda: self._only_asked(allowed))
        for channel in (self._nearest, self._matching):
            lists.append(best := channel(allowed, depth))
            if asked and len(best) >= depth:
                own = [each for each in best if each.is_asked_for]
                lists.append(own if len(own) >= depth // 2 else channel(only_asked(), depth // 2))
        seeds = _turns(each for best in lists for each in best[: candidates.SEEDS + 2])
        lists += [self._around(allowed, seeds)] if seeds else []
        found = {each[:2]: each for best in lists for each in best}.values()
        turns = _turns(found)
        before = self._database.rows(_TURNS_BEFORE, self._place.with_(turns=turns)) if turns else []
        return rows.segment_of(found, (turn for (turn,) in before), self._intent.terms)

    def _nearest(self, allowed: Filter, depth: int) -> list[Found]:
        dimensions, count = len(self._intent.vector), int(_SPARE * depth)
        scan = f"""SELECT {self._columns} FROM passages WHERE {HERE} AND {allowed.sql} AND {{}}
            ORDER BY {_DISTANCE} LIMIT %(count)s"""
        may_walk = not allowed.is_narrow and allowed.given["as_of"] is None  # The graph has no past.
        if may_walk and self._graph.pays(dimensions, self._head.passages, depth):
            walk = f"""SELECT {self._columns} FROM passages
                WHERE graph = {dimensions} AND ({HERE} AND {allowed.sql}) IS TRUE
                ORDER BY embedding::halfvec({dimensions}) <#> %(vector)b::halfvec LIMIT %(count)s"""
            # The walk gives up after so many steps, and then only a scan can find the rest.
            if len(found := self._found(walk, allowed, count=count)) == count:
                found += self._found(scan.format(OFF_GRAPH), allowed, count=count)
                return sorted(found, key=lambda each: -each.cosine)[:count]
        return self._found(scan.format("(embedding IS NOT NULL) IS TRUE"), allowed, count=count)

    def _matching(self, allowed: Filter, depth: int) -> list[Found]:
        if not self._lexemes:
            return []
        everything, matches = matching.any_of(self._lexemes), "lexemes @@ %(query)s::tsquery"
        if allowed.is_narrow:
            return self._best(f"{HERE} AND {allowed.sql} AND ({matches}) IS TRUE", allowed, everything, depth)
        condition, passages = f"{matches} AND ({HERE} AND {allowed.sql}) IS TRUE", self._head.passages
        found: list[Found] = []
        for budget in (depth * each for each in _MATCHES_PER_HIT if passages >= MIN_PASSAGES):
            if self._frequency.sum() > budget:
                likely = matching.likely_best(self._lexemes, self._rarity, self._frequency, passages, budget)
                if len(found := self._best(condition, allowed, likely, depth)) >= depth:
                    return found
        return self._best(condition, allowed, everything, depth) + found  # It may stop short of those.

    def _best(self, condition: str, allowed: Filter, query: str, depth: int) -> list[Found]:
        sql = f"""SELECT {self._columns}
            FROM (SELECT * FROM passages WHERE {condition} LIMIT %(most)s) AS matches
            ORDER BY {_SCORE} DESC, since DESC LIMIT %(count)s"""
        most = None if allowed.is_narrow else _MAX_MATCHES_PER_HIT * depth
        return self._found(sql, allowed, query=query, count=int(_SPARE * depth), most=most)

    def _only_asked(self, allowed: Filter) -> Filter:
        assert self._asked
        query = f"""SELECT count(*) FROM (
            SELECT FROM passages WHERE {HERE} AND {self._asked.sql} LIMIT {MIN_PASSAGES}
        ) AS few"""
        counts = self._head.lexemes or {}
        passages = sum(counts.get(each, 0) for each in self._asked.given.get("speakers", "").split(" | "))
        if self._intent.periods and not (0 < passages < MIN_PASSAGES or allowed.is_narrow):
            [(passages,)] = self._database.rows(query, self._place.with_(**self._asked.given))
        return allowed.also(self._asked.sql, self._asked.given, passages < MIN_PASSAGES)

    def _around(self, allowed: Filter, turns: str) -> list[Found]:
        sql = f"""SELECT found.* FROM (
                {_TURNS_BEFORE} UNION {_TURNS_AFTER} UNION SELECT unnest(%(turns)s::bigint[])
            ) AS turns, LATERAL (
                SELECT {self._columns} FROM passages
                WHERE {HERE} AND turn = other AND ({allowed.sql}) IS TRUE
                LIMIT {_ROWS_PER_NEIGHBOUR}
            ) AS found"""
        return self._found(sql, allowed, turns=turns)

    def _found(self, sql: str, allowed: Filter, **given: Any) -> list[Found]:
        return list(map(Found._make, self._database.rows(sql, allowed.given | self._given | given)))


def _turns(found: Iterable[Found]) -> str:
    """As an array's text, which is far quicker to send than a list. Empty if there are none."""
    turns = {each.turn for each in found} - {None}
    return str(turns) if turns else ""
