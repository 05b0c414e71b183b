"""When the semantic lane merges a key."""

from dataclasses import dataclass


@dataclass(slots=True)
class CompactionConfig:
    max_unmerged_versions: int = 32
    """A key with this many unmerged versions is merged even if the store never falls idle."""
    min_growth: float = 0.25
    """A long history is merged again, unasked, only once its versions have grown in number by this share.

    A merge reads every version and every summary is kept, so merging after each write would be quadratic.
    """
    lease_seconds: float = 900.0
    """How long other processes leave a key to the one that is merging it."""
