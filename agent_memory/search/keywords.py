"""BM25 across segments. The statistics are those of the allowed rows, so replaced texts have no say."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent_memory.search.arrays import Array, Mask, largest
from agent_memory.search.view import Scope

_SATURATION, _LENGTH_PENALTY = 1.2, 0.5  # k1 and b.


class Scores(NamedTuple):
    """Of one scope."""

    by_row: Array
    which: Array
    rows: Array
    """With `which`: each pair of a term and a row that holds it."""

    def best_rows(self, count: int, at_least: float, among: Mask | None) -> Array:
        scores = self.by_row if among is None else self.by_row * among
        # Partitioning is slow on a mass of equal zeros.
        rows = (scores >= at_least if at_least else scores > 0).nonzero()[0]
        return rows[largest(scores[rows], count)]

    def terms_held(self, rows: Array, term_count: int) -> Mask:
        """A line for each of these rows, which are distinct and in order."""
        is_wanted = np.zeros(len(self.by_row), np.bool_)
        is_wanted[rows] = True
        pairs = is_wanted.take(self.rows).nonzero()[0]
        held = np.zeros((len(rows), term_count), np.bool_)
        held[rows.searchsorted(self.rows[pairs]), self.which[pairs]] = True
        return held


class Statistics(NamedTuple):
    passages: int
    words: int
    frequency: Array
    """How many passages hold each term."""


def rarity_of(statistics: Statistics, weights: Array) -> Array:
    """How much each term tells."""
    passages, frequency = max(statistics.passages, 1), statistics.frequency
    return np.asarray(weights * np.log1p((passages - frequency + 0.5) / (frequency + 0.5)))


def length_terms(statistics: Statistics) -> tuple[float, float]:
    """A term's count is weighed against the first, and the second for each word of its passage."""
    per_word = _SATURATION * _LENGTH_PENALTY * max(statistics.passages, 1) / max(statistics.words, 1)
    return _SATURATION * (1 - _LENGTH_PENALTY), per_word


def score(
    scopes: Sequence[Scope], terms: Array, weights: Array, statistics: Statistics | None
) -> tuple[list[Scores], Array]:
    """Also each term's rarity. `statistics` are for scopes that are a sample of what is searched."""
    found = [scope.segment.postings.matching(terms, scope.allowed) for scope in scopes]
    if statistics is None:
        sizes = [scope.part.size_of(scope.allowed) for scope in scopes]
        passages, words = map(sum, zip(*sizes, strict=True))
        frequency = np.bincount(np.concatenate([which for which, _, _ in found]), minlength=len(terms))
        statistics = Statistics(passages, words, frequency)
    rarity, (base, per_word) = rarity_of(statistics, weights), length_terms(statistics)
    scores = []
    for scope, (which, rows, counts) in zip(scopes, found, strict=True):
        lengths = scope.segment.rows["length"]
        gains = rarity[which] * counts / (lengths[rows] * per_word + base + counts)
        scores.append(Scores(np.bincount(rows, gains, len(lengths)), which, rows))
    return scores, rarity
