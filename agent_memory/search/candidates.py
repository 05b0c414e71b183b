"""Gathers the memories worth ranking: each channel's best, the best of those asked for, and neighbours."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from agent_memory.dispatch import begun
from agent_memory.search import keywords
from agent_memory.search.arrays import NOTHING, Array, Mask, largest
from agent_memory.search.intent import Intent
from agent_memory.search.segment import Segment, Table
from agent_memory.search.view import Scope

NEIGHBOURS = 2
"""On each side."""
SEEDS = 10
"""How many of each channel's best bring their neighbours."""
PERIOD_SLACK = 7 * 86_400_000_000

_ROWS_WORTH_A_THREAD = 30_000
_ROWS_PER_NEIGHBOUR = 4
_MIN_COSINE_RANGE = 0.2  # Or, among few memories, a slight lead would count as much as a clear one.

_ROW_COLUMNS = ("doc", "seq", "since", "length", "flags", "yous", "embedded")
_DOC_COLUMNS = ("turn", "speaker", "importance", "words")

Scans = Callable[[], list[tuple[Array, Array]]]
"""Waits for each scope's nearest rows and their cosines."""


class Pool(NamedTuple):
    """The rows to pick from, and what is asked of them."""

    scopes: Sequence[Scope]
    intent: Intent
    statistics: keywords.Statistics | None = None


@dataclass(slots=True)
class Candidates:
    """A line for each key, with its best passage's columns."""

    table: Table
    terms_held: Mask
    rarity: Array
    best_cosine: float
    has_more: bool


def gather(pool: Pool, depth: int) -> Candidates:
    scopes, intent, statistics = pool
    # FAISS releases the GIL, so other cores scan the vectors while this one scores the keywords.
    allowed = [scope.allowed for scope in scopes]
    nearest = _begin_scans(scopes, intent.vector, depth, allowed)
    scores, rarity = keywords.score(scopes, intent.terms, intent.term_weights, statistics)
    picks = _Picks(scopes, scores, intent.vector)
    cosine_cut, has_more = picks.add_best(depth, allowed, nearest)
    if has_more and (len(intent.speakers) or intent.periods):
        asked = [_asked_for(scope, intent) for scope in scopes]
        picks.add_best(depth // 2, asked, _begin_scans(scopes, intent.vector, depth // 2, asked))
    picks.add_neighbours(SEEDS)

    table, held = picks.table(len(intent.terms))
    best_cosine = float(table["cosine"].max(initial=-1))
    floor = min(
        cosine_cut if cosine_cut > -np.inf else table["cosine"].min(initial=1),
        best_cosine - _MIN_COSINE_RANGE,
    )
    table["vectors"] = np.maximum((table["cosine"] - floor) / (best_cosine - floor), -0.5)
    table["keywords"] = table["keywords"] / (table["keywords"].max(initial=0) or 1)
    return Candidates(*_by_key(table, held), rarity, best_cosine, has_more)


def _asked_for(scope: Scope, intent: Intent) -> Mask:
    rows, docs = scope.segment.rows, scope.segment.docs
    asked = np.ones(len(rows["doc"]), np.bool_) if scope.allowed is None else scope.allowed
    if len(intent.speakers):
        asked = asked & (docs["speaker"] == intent.speakers[:, None]).any(axis=0).take(rows["doc"])
    if intent.periods:
        within = [
            (start <= rows["since"]) & (rows["since"] < end + PERIOD_SLACK) for start, end in intent.periods
        ]
        asked = asked & np.logical_or.reduce(within)
    return asked


def _by_key(table: Table, held: Mask) -> tuple[Table, Mask]:
    identity = table["scope"] << 32 | table["doc"]
    order = np.lexsort((-(table["keywords"] + table["vectors"]), identity))
    identity = identity[order]
    firsts = np.flatnonzero(np.diff(identity, prepend=-1))
    if len(firsts) == len(identity):
        return table, held
    best = {name: column[order[firsts]] for name, column in table.items()}
    best |= {name: np.maximum.reduceat(table[name][order], firsts) for name in ("keywords", "vectors")}
    return best, np.logical_or.reduceat(held[order], firsts)


class _Picks:
    def __init__(self, scopes: Sequence[Scope], scores: Sequence[keywords.Scores], vector: Array) -> None:
        self._scopes, self._scores, self._vector = scopes, scores, vector
        self._cosines: list[dict[int, float]] = [{} for _ in scopes]
        """By scope and row."""
        self._rows: list[set[int]] = [set() for _ in scopes]
        self._leaders: list[tuple[Array, Array]] = []
        """For each channel so far, the scores and turns of its finds."""

    def add_best(self, depth: int, among: Sequence[Mask | None], scans: Scans) -> tuple[float, bool]:
        """Returns the lowest cosine that made the cut, and whether either channel was cut."""
        matching, at_least = [], 0.0
        for scope, scores, mask in zip(self._scopes, self._scores, among, strict=True):
            rows = scores.best_rows(depth, at_least, None if mask is scope.allowed else mask)
            matching.append((rows, scores.by_row[rows]))
            at_least = matching[-1][1].min() if len(rows) == depth else at_least
        for cosines, (rows, values) in zip(self._cosines, nearest := scans(), strict=True):
            cosines.update(zip(rows.tolist(), values.tolist(), strict=True))
        cosine_cut, keyword_cut = self._add(nearest, depth), self._add(matching, depth)
        return cosine_cut, max(cosine_cut, keyword_cut) > -np.inf

    def _add(self, found: Sequence[tuple[Array, Array]], depth: int) -> float:
        values = np.concatenate([values for _, values in found])
        cut = float(np.partition(values, -depth)[-depth]) if len(values) >= depth else -np.inf
        turns = []
        for scope, own, (rows, own_values) in zip(self._scopes, self._rows, found, strict=True):
            own.update(rows[own_values >= cut].tolist())
            turns.append(scope.segment.docs["turn"][scope.segment.rows["doc"][rows]])
        self._leaders.append((values, np.concatenate(turns)))
        return cut

    def add_neighbours(self, seeds: int) -> None:
        turns = np.concatenate([turns[largest(values, seeds)] for values, turns in self._leaders])
        if len(turns := turns[turns > 0]):
            for scope, own in zip(self._scopes, self._rows, strict=True):
                rows = scope.segment.rows_of(scope.part.docs_around(turns, NEIGHBOURS), _ROWS_PER_NEIGHBOUR)
                own.update((rows if scope.allowed is None else rows[scope.allowed[rows]]).tolist())

    def table(self, term_count: int) -> tuple[Table, Mask]:
        tables, held = [], []
        for number, (scope, own) in enumerate(zip(self._scopes, self._rows, strict=True)):
            if own or not (number or any(self._rows)):
                segment, scores, rows = scope.segment, self._scores[number], np.array(sorted(own), np.intp)
                table = {name: segment.rows[name][rows] for name in _ROW_COLUMNS}
                table |= {name: segment.docs[name][table["doc"]] for name in _DOC_COLUMNS}
                table |= {"scope": np.full(len(rows), number), "row": rows, "keywords": scores.by_row[rows]}
                tables.append(table | {"cosine": self._cosines_of(number, rows)})
                held.append(scores.terms_held(rows, term_count))
        if len(tables) == 1:
            return tables[0], held[0]
        return {
            name: np.concatenate([table[name] for table in tables]) for name in tables[0]
        }, np.concatenate(held)

    def _cosines_of(self, number: int, rows: Array) -> Array:
        """0 for a row that is not embedded yet."""
        segment, known = self._scopes[number].segment, self._cosines[number]
        cosines = np.array([known.get(row, np.nan) for row in rows.tolist()])
        unknown = np.isnan(cosines)
        cosines[unknown] = 0
        unknown &= segment.rows["embedded"][rows]
        if len(slots := segment.row_of_slot.searchsorted(rows[unknown])):
            cosines[unknown] = np.vecdot(segment.vectors.take(slots), self._vector)
        return cosines


def _begin_scans(scopes: Sequence[Scope], vector: Array, depth: int, among: Sequence[Mask | None]) -> Scans:
    total = sum(scope.segment.row_count for scope in scopes)
    scans = [
        partial(_nearest, scope.segment, vector, depth, mask, total)
        for scope, mask in zip(scopes, among, strict=True)
    ]
    large = [number for number, scope in enumerate(scopes) if scope.segment.row_count >= _ROWS_WORTH_A_THREAD]
    if len(large) == 1:  # Waking another core would cost about what it saves.
        large = []
    finish = begun([scans[number] for number in large])

    def results() -> list[tuple[Array, Array]]:
        found = dict(zip(large, finish(), strict=True))
        return [found.get(number) or scan() for number, scan in enumerate(scans)]

    return results


def _nearest(
    segment: Segment, vector: Array, depth: int, allowed: Mask | None, total_rows: int
) -> tuple[Array, Array]:
    if not len(segment.row_of_slot):
        return NOTHING, np.empty(0, np.float32)
    if allowed is not None and len(segment.row_of_slot) < len(allowed):
        allowed = allowed[segment.row_of_slot]
    slots, cosines = segment.vectors.nearest(vector, depth, allowed, segment.row_count / total_rows)
    best = largest(cosines, depth)
    return segment.row_of_slot[slots[best]], cosines[best]
