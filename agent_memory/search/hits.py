"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Hit:
    key: str
    text: str
    """What `get` returns for the key, with the search's `as_of`."""
    metadata: dict[str, Any]
    """The key's front matter."""
    score: float
    """Higher is better. Scores compare only within one search."""
    why: dict[str, float]
    """What each channel added to `score`."""
    namespace: str
    seq: int
    """The version that matched: a part of `text`, or a source of the summary in it."""
    at: datetime
    """When that version became true."""
    passage: str
    """The part of that version that matched best."""


class Hits(list[Hit]):
    """The best hit first, one per key."""

    def __init__(self, hits: Iterable[Hit] = (), vectors_behind: int = 0) -> None:
        super().__init__(hits)
        self.vectors_behind = vectors_behind
        """How many passages could match by keyword only, because they are still to be embedded."""
