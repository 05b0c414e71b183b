"""What `ask` returns."""

from dataclasses import dataclass, field
from datetime import datetime

from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.rule import Rule


@dataclass(frozen=True, slots=True)
class Exhibit:
    """One memory that was put before the model."""

    number: int
    """By which the answer cites it, as in "[2]"."""
    key: str
    namespace: str
    at: datetime
    speaker: str | None
    text: str
    why: str
    """Why it was retrieved, in words."""
    rank: int | None = None
    """Among the hits, from 1. None if a profile or an episode brought it in."""
    channel_ranks: dict[str, int] = field(default_factory=dict)
    """Its rank among the hits by each channel alone, where that found it."""
    remarks: tuple[str, ...] = ()
    """What has changed or is disputed."""


@dataclass(frozen=True, slots=True)
class Evidence:
    memories: list[Exhibit]
    """In time order."""
    insights: list[Insight]
    contradictions: list[Contradiction]
    """The open ones that these memories are part of."""
    rules: list[Rule]
    """Those that fired."""


@dataclass(frozen=True, slots=True)
class Answer:
    text: str | None
    """None if it abstains, and then `note` says why."""
    evidence: Evidence
    citations: tuple[str, ...] = ()
    """The keys of the memories that it rests on."""
    reasoning: str = ""
    warnings: tuple[str, ...] = ()
    note: str | None = None

    @property
    def abstained(self) -> bool:
        return self.text is None

    @property
    def has_contradiction(self) -> bool:
        return bool(self.warnings)
