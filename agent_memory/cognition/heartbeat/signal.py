"""What a check finds, and what it decides."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from agent_memory.cognition.config import Autonomy
from agent_memory.cognition.schedules.timer import Firing

Kind = Literal[
    "schedule",
    "deadline",
    "conflict",
    "continuity",
    "stale_monitor",
    "pending_work",
    "goal_progress",
    "knowledge_gap",
    "positive_change",
    "decaying",
    "sentiment",
    "relationship",
    "pattern",
]
Tier = Literal["immediate", "elevated", "normal", "low"]

CRITICAL, ON_TRACK = "critical", "on_track"
"""Stages: one that no quiet hour holds back, and one that is never raised."""

WEIGHTS: dict[Tier, int] = {"immediate": 10, "elevated": 5, "normal": 3, "low": 1}


@dataclass(frozen=True, slots=True)
class Signal:
    kind: Kind
    tier: Tier
    text: str
    keys: tuple[str, ...] = ()
    """Of the memories that it comes from."""
    stage: str = ""
    """Where the matter stands, such as "at_risk". A new stage is news, though the topic is not."""
    urgency: float = 0.0
    """For a deadline: from 0 at the edge of the window to 1 when it is due."""
    firing: Firing | None = None
    due_at: datetime | None = None
    """For a deadline. A new one is news too."""
    topic: frozenset[str] = field(default=frozenset(), repr=False)
    """What it is about, whichever memory says it."""
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    """The figures and names in its text, for programs."""


@dataclass(frozen=True, slots=True)
class Decision:
    should_act: bool
    reason: str
    """A word, such as "deadline_critical" or "quiet_hours"."""
    explanation: str
    at: datetime
    autonomy: Autonomy
    signals: tuple[Signal, ...]
    """All that were found, the most urgent first."""
    raised: tuple[Signal, ...] = ()
    """Those to speak of now."""
    score: int = 0
    """The weights of the kinds of signal that are news."""
    response_rate: float = 1.0
    graph_context: tuple[str, ...] = ()
    """How those who are named are connected."""
    message: str = ""
    """For the user: a model's wording, or else the raised signals' own."""

    @property
    def firings(self) -> list[Firing]:
        return [signal.firing for signal in self.raised if signal.firing]

    @property
    def may_take_action(self) -> bool:
        """Rather than only suggest it."""
        return self.should_act and self.autonomy == "act"
