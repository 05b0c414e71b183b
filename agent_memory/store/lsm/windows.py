"""Steps through several sorted sources together, a batch at a time. Scans and compaction both do."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import Protocol, TypeVar

from agent_memory.errors import CorruptionError


class Batch(Protocol):
    @property
    def keys(self) -> list[str]:
        """In order, and not empty."""


B = TypeVar("B", bound=Batch)


def windows(sources: Iterable[Iterator[B]]) -> Iterator[list[tuple[B, int, int]]]:
    """For each successive range of keys, the slice of every source that has some, in the sources' order."""
    current = [(source, batch, 0) for source in sources if (batch := next(source, None)) is not None]
    while current:
        bound = min(batch.keys[-1] for _, batch, _ in current)
        ends = [bisect_right(batch.keys, bound, start) for _, batch, start in current]
        window = [
            (batch, start, end) for (_, batch, start), end in zip(current, ends, strict=True) if end > start
        ]
        if not window:  # Nor would any later one get further.
            raise CorruptionError("a table's keys are out of order")
        yield window

        remaining = []
        for (source, batch, _), end in zip(current, ends, strict=True):
            if end < len(batch.keys):
                remaining.append((source, batch, end))
            elif (following := next(source, None)) is not None:
                remaining.append((source, following, 0))
        current = remaining
