"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import tanh
from typing import TYPE_CHECKING, Any

from agent_memory.store.audiences import Audience, space_of

if TYPE_CHECKING:
    from agent_memory.cognition.fact import Fact
    from agent_memory.cognition.insight import Insight
    from agent_memory.cognition.rule import Rule


@dataclass(slots=True)
class Hit:
    key: str
    text: str
    """What `get` returns for the key, with the search's `as_of`."""
    metadata: dict[str, Any]
    """The key's front matter."""
    why: dict[str, float]
    """What each signal added to the log-odds that the hit is relevant."""
    namespace: str
    audience: Audience
    """Who can read it."""
    seq: int
    """The version that matched: a part of `text`, or a source of the summary in it."""
    at: datetime
    """When that version became true."""
    passage: str
    """The part of that version that matched best."""
    updated: datetime
    """When the newest part of `text` was written."""
    similarity: float = 0.0
    """The cosine of the query and the passage. 0 if that is yet to be embedded, or only facts led to it."""
    is_earlier: bool = False
    """Whether the version that matched has been replaced, and was found as a source of the summary."""
    outdated_by: str | None = None
    """The key of a newer hit that gives the same fact another value."""
    facts: "tuple[Fact, ...]" = ()
    """What was extracted from the memory, and whether each still stands."""
    duplicates: tuple[str, ...] = ()
    """The keys of the memories that were folded into this hit."""
    also_at: tuple[datetime, ...] = ()
    """When those that only repeat it were written."""
    merged: str | None = None
    """Their text and its own as one, if a dream has consolidated them."""
    linked_from: tuple[tuple[str, str], ...] = ()
    """The newest notes that link here: each one's key, and its sentence."""
    score: float = field(init=False)
    """From 0 to 1, and comparable between searches."""

    def __post_init__(self) -> None:
        self.score = 0.5 + 0.5 * tanh(self.log_odds / 2)

    @property
    def log_odds(self) -> float:
        return sum(self.why.values())

    @property
    def space(self) -> str:
        return space_of(self.namespace, self.audience)

    def plus(self, reason: str, log_odds: float) -> "Hit":
        return replace(self, why=self.why | {reason: self.why.get(reason, 0) + log_odds})


class Hits(list[Hit]):
    """The best hit first, one per key."""

    def __init__(self, hits: Iterable[Hit] = (), vectors_behind: int = 0) -> None:
        super().__init__(hits)
        self.vectors_behind = vectors_behind
        """How many passages could match by keyword only, because they are still to be embedded."""
        self.insights: list[Insight] = []
        """What dreams have inferred on the subject. They stand apart, so that they displace no original."""
        self.rules: list[Rule] = []
        """Those that fired."""


def best_first(hits: Iterable[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: -hit.log_odds)
