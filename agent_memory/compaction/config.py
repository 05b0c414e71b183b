"""When keys are merged, and how large their summaries get: `config.compaction`."""

from dataclasses import dataclass
from pathlib import Path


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
    full_record_chars: int = 1500
    """This much of what a key said before is told in full, newest first. The rest is cut down to its gist."""
    max_record_bytes: int = 64 * 1024
    """The most that a summary adds to the current text. What does not fit is still in the key's history."""
    judge_dir: str | Path | None = None
    """A folder with the model that checks rewordings. By default `AGENT_MEMORY_JUDGE_DIR`, or a download."""
