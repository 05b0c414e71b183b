"""Array types, and finding 64-bit hashes in an array of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]

NOTHING: Array = np.empty(0, np.intp)


def find_sorted(haystack: Array, needles: Array) -> tuple[Array, Array]:
    """Which of the needles are in the haystack, and where."""
    if not len(haystack):
        return NOTHING, NOTHING
    places = haystack.searchsorted(needles)
    which = (haystack.take(places, mode="clip") == needles).nonzero()[0]
    return which, places[which]


def largest(values: Array, count: int) -> Array:
    """The positions of the `count` largest values, in no order."""
    return np.arange(len(values)) if len(values) <= count else values.argpartition(-count)[-count:]


class HashLookup:
    def __init__(self, hashes: Array) -> None:
        self._order = hashes.argsort().astype(np.uint32)
        self.sorted = hashes[self._order]

    def find(self, needles: Array) -> tuple[Array, Array]:
        """Which of the needles are among the hashes, and at which positions."""
        which, places = find_sorted(self.sorted, needles)
        return which, self._order[places]
