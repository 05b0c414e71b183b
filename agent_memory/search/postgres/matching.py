"""The full-text query that finds the best matches for some words without visiting every match."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from agent_memory.search.arrays import Array, Mask

_MAX_COMBINED = 8


def any_of(lexemes: Sequence[str]) -> str:
    return " | ".join(lexemes)


def likely_best(lexemes: Sequence[str], rarity: Array, frequency: Array, passages: int, budget: int) -> str:
    """The weightiest sets of the words that about `budget` passages hold.

    The rarest word comes first, and those that no current passage has come last.
    """
    held = int(np.count_nonzero(frequency))
    alone = int(frequency[:held].cumsum().searchsorted(budget, "right"))
    if alone >= min(held, _MAX_COMBINED):
        return any_of([*lexemes[:alone], *lexemes[held:]])
    sets = _subsets(count := min(held, _MAX_COMBINED))
    weights, shares = sets @ rarity[:count], np.minimum(frequency[:count] / passages, 1)
    order = weights.argsort()[::-1]
    expected = (passages * np.where(sets, shares, 1 - shares).prod(axis=1))[order].cumsum()
    # One set more than fits, lest those that do fit hold nothing.
    enough = weights[order[min(expected.searchsorted(budget), len(order) - 1)]]
    lightest = np.where(sets, rarity[:count], np.inf).min(axis=1)
    needed = sets[(weights >= enough) & (weights - lightest < enough)]
    together = (" & ".join(lexemes[term] for term in each.nonzero()[0]) for each in needed)
    # The rarest also count alone: a long query's other words would outweigh an identifier.
    rare = int(frequency[:held].cumsum().searchsorted(budget // 4, "right"))
    return any_of([*together, *lexemes[:rare], *lexemes[held:]])


@cache
def _subsets(count: int) -> Mask:
    return np.asarray(np.arange(1, 2**count)[:, None] >> np.arange(count) & 1, np.bool_)
