"""Weighs each candidate's signals into log-odds that compare across queries."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from agent_memory.errors import InvalidInputError
from agent_memory.search import candidates, signals
from agent_memory.search.candidates import Candidates, Pool
from agent_memory.search.segment import Segment

SCALE = 0.25
# The signals only compare candidates. Whether even the best is any good shows in these absolute measures.
# The constant puts a score of 0.5 where nine in ten unrelated queries get no hit.
BASELINE = {"best cosine": 13.8, "best coverage": 6.1, "constant": -10.25}
MAX_BASELINE = -0.6  # Or one very good hit would lift all the others.

_COSINE_PER_COVERAGE = 0.55
"""A guess for a passage with no vector yet, or `min_score` would hide even an exact match."""
_ALWAYS_EXPLAINED = ("keywords", "vectors")


class Match(NamedTuple):
    namespace: str
    segment: Segment
    row: int
    why: dict[str, float]
    cosine: float

    @property
    def key(self) -> str:
        return self.segment.keys[int(self.segment.rows["doc"][self.row])]


def weights_for(mode: str | None, overrides: Mapping[str, float]) -> dict[str, float]:
    if mode is not None and not (isinstance(mode, str) and mode in signals.WEIGHTS_BY_MODE):
        raise InvalidInputError(f"mode must be one of {', '.join(signals.WEIGHTS_BY_MODE)}, not {mode!r:.40}")
    for name, weight in overrides.items():
        if name not in signals.WEIGHTS or not (isinstance(weight, int | float) and abs(weight) < 1e6):
            raise InvalidInputError(
                f"config.search.weights takes a number for any of: {', '.join(signals.WEIGHTS)}"
            )
    return {**signals.WEIGHTS, **overrides, **signals.WEIGHTS_BY_MODE.get(mode or "", {})}


def rank(pool: Pool, weights: Mapping[str, float], depth: int) -> tuple[Iterator[Match], bool]:
    """A match for each key, best first; and whether a greater depth would find more."""
    scopes, intent, _ = pool
    if not scopes:
        return iter(()), False
    found = candidates.gather(pool, depth)
    table = found.table
    if not len(table["row"]):
        return iter(()), False
    measured = signals.measure(found, intent, scopes)
    shares = np.array(list(measured.values()), np.float64).T * [SCALE * weights[name] for name in measured]
    baseline = min(
        sum(BASELINE[name] * value for name, value in absolute_measures(found).items()), MAX_BASELINE
    )
    # Among equals the newest wins, so that the order does not depend on how rows are spread over segments.
    order = np.lexsort((table["seq"], shares.sum(axis=1)))[::-1]

    def matches() -> Iterator[Match]:
        for position in order.tolist():
            scope, own = (
                scopes[table["scope"][position]],
                zip(measured, shares[position].tolist(), strict=True),
            )
            why = {name: share for name, share in own if share or name in _ALWAYS_EXPLAINED}
            row, cosine = int(table["row"][position]), float(table["cosine"][position])
            yield Match(scope.namespace, scope.segment, row, why | {"baseline": baseline}, cosine)

    return matches(), found.has_more


def absolute_measures(found: Candidates) -> dict[str, float]:
    coverage = found.terms_held @ found.rarity / (found.rarity.sum() or 1)
    guess = _COSINE_PER_COVERAGE * float(coverage[~found.table["embedded"]].max(initial=-np.inf))
    return {
        "best cosine": max(found.best_cosine, guess),
        "best coverage": float(coverage.max()),
        "constant": 1.0,
    }
