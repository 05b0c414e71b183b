"""Scores passages by keywords and by vectors, and fuses the two."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from agent_memory.search.arrays import NOTHING, Array, Mask, largest
from agent_memory.search.segment import Segment
from agent_memory.search.view import Part

_SATURATION, _LENGTH_PENALTY = 1.2, 0.5  # BM25's k1 and b.
_KEYWORD_WEIGHT = 0.5


class Scope(NamedTuple):
    """The rows of one segment that a search may match."""

    namespace: str
    part: Part
    allowed: Mask | None


class Match(NamedTuple):
    namespace: str
    segment: Segment
    row: int
    why: dict[str, float]

    @property
    def key(self) -> str:
        return self.segment.keys[int(self.segment.rows["doc"][self.row])]


def rank(scopes: Sequence[Scope], terms: Array, vector: Array, depth: int) -> tuple[Iterator[Match], bool]:
    """The best `depth` passages of each channel, scored by both, best first; and whether there are more."""
    keyword_scores = _keyword_scores(scopes, terms)
    nearest = [_nearest(scope, vector, depth) for scope in scopes]
    by_keyword = [_best_rows(scores, rows, depth, len(terms)) for scores, rows in keyword_scores]
    keyword_cut = _cut(
        [scores[rows] for (scores, _), rows in zip(keyword_scores, by_keyword, strict=True)], depth
    )
    vector_cut = _cut([cosines for _, cosines in nearest], depth)

    all_rows, all_cosines, all_keywords = [], [], []
    for scope, (scores, _), keyword_rows, (rows, cosines) in zip(
        scopes, keyword_scores, by_keyword, nearest, strict=True
    ):
        near = cosines >= vector_cut
        rows, cosines = rows[near], cosines[near]
        others = set(keyword_rows[scores[keyword_rows] >= keyword_cut].tolist()).difference(rows.tolist())
        if others:
            more = np.fromiter(others, np.intp, len(others))
            rows = np.concatenate([rows, more])
            cosines = np.concatenate([cosines, _cosines(scope.part.segment, more, vector)])
        all_rows.append(rows)
        all_cosines.append(cosines)
        all_keywords.append(scores[rows])

    owners = np.arange(len(scopes)).repeat([len(rows) for rows in all_rows])
    rows = np.concatenate(all_rows)
    keywords, vectors = _fuse(np.concatenate(all_keywords), np.concatenate(all_cosines))
    # Among equals the newest wins, so that the order does not depend on how rows are spread over segments.
    seqs = np.concatenate(
        [scope.part.segment.rows["seq"][own] for scope, own in zip(scopes, all_rows, strict=True)]
    )
    order = np.lexsort((-rows, seqs, keywords + vectors))[::-1]

    def matches() -> Iterator[Match]:
        for position in order.tolist():
            scope = scopes[owners[position]]
            why = {"keywords": float(keywords[position]), "vectors": float(vectors[position])}
            yield Match(scope.namespace, scope.part.segment, int(rows[position]), why)

    return matches(), max(keyword_cut, vector_cut) > -np.inf


def _fuse(keywords: Array, cosines: Array) -> tuple[Array, Array]:
    """Each channel's share, as a fraction of that channel's best score."""
    cosines = np.maximum(cosines, 0, dtype=np.float64)
    return (
        keywords * (_KEYWORD_WEIGHT / (keywords.max(initial=0) or 1)),
        cosines * ((1 - _KEYWORD_WEIGHT) / (cosines.max(initial=0) or 1)),
    )


def _keyword_scores(scopes: Sequence[Scope], terms: Array) -> list[tuple[Array, Array]]:
    """For each scope, every row's BM25 score, and the rows that have one, once for each of their terms.

    The statistics are those of the allowed rows, so replaced and deleted texts have no say.
    """
    found = [scope.part.segment.postings.matching(terms, scope.allowed) for scope in scopes]
    sizes = [scope.part.size_of(scope.allowed) for scope in scopes]
    passages, words = (max(sum(column), 1) for column in zip(*sizes, strict=True))
    frequency = np.bincount(np.concatenate([which for which, _, _ in found]), minlength=len(terms))
    rarity = np.log1p((passages - frequency + 0.5) / (frequency + 0.5))
    base, per_word = _SATURATION * (1 - _LENGTH_PENALTY), _SATURATION * _LENGTH_PENALTY * passages / words
    scored = []
    for scope, (which, rows, counts) in zip(scopes, found, strict=True):
        lengths = scope.part.segment.rows["length"]
        gains = rarity[which] * counts / (lengths[rows] * per_word + base + counts)
        scored.append((np.bincount(rows, gains, len(lengths)), rows))
    return scored


def _best_rows(scores: Array, rows: Array, depth: int, repeats: int) -> Array:
    rows = rows[largest(scores[rows], depth * max(repeats, 1))]
    rows.sort()
    is_first = np.ones(len(rows), np.bool_)
    is_first[1:] = rows[1:] != rows[:-1]
    return rows[is_first]


def _nearest(scope: Scope, vector: Array, depth: int) -> tuple[Array, Array]:
    segment, allowed = scope.part.segment, scope.allowed
    if not len(segment.row_of_slot):
        return NOTHING, np.empty(0, np.float32)
    if allowed is not None and len(segment.row_of_slot) < len(allowed):
        allowed = allowed[segment.row_of_slot]
    slots, cosines = segment.vectors.nearest(vector, depth, allowed)
    return segment.row_of_slot[slots], cosines


def _cosines(segment: Segment, rows: Array, vector: Array) -> Array:
    """0 for a row that is not embedded yet."""
    cosines = np.zeros(len(rows), np.float32)
    is_embedded = segment.rows["embedded"][rows]
    if len(slots := segment.row_of_slot.searchsorted(rows[is_embedded])):
        cosines[is_embedded] = np.vecdot(segment.vectors.take(slots), vector)
    return cosines


def _cut(scores: Sequence[Array], depth: int) -> float:
    """The `depth`th highest score, or minus infinity if there are fewer."""
    joined = np.concatenate(scores)
    return float(np.partition(joined, -depth)[-depth]) if len(joined) >= depth else -np.inf
