"""When the semantic lane merges a key."""

from dataclasses import dataclass


@dataclass(slots=True)
class CompactionConfig:
    max_unmerged_versions: int = 32
    """A key with this many unmerged versions is merged even if the store never falls idle."""
    min_growth: float = 0.1
    """A key is merged again, unasked, once its unmerged text is this share of the summary that it has.

    Every summary is kept, so this holds their total size to a multiple of the history's own.
    """
    lease_seconds: float = 900.0
    """How long other processes leave a key to the one that is merging it."""
