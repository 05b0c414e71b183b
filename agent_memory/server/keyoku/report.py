"""A decision of the heartbeat, sorted into the lists and records that Keyoku's clients expect."""

from datetime import datetime, timedelta
from typing import Literal

from agent_memory import AgentMemory
from agent_memory.cognition.heartbeat.signal import Decision, Kind, Signal, Tier
from agent_memory.server.keyoku.memory import Memory, memories_under
from agent_memory.server.keyoku.wire import OMITTED, Reply

Urgency = Literal["critical", "high", "medium", "low"]
URGENCIES: dict[Tier, Urgency] = {
    "immediate": "critical",
    "elevated": "high",
    "normal": "medium",
    "low": "low",
}

_REASONS = {
    "reminder": "act",
    "signal": "act",
    "deadline_critical": "act_deadline_critical",
    "confluence": "act_confluence",
    "no_signals": "no_signals",
    "quiet_hours": "suppress_time_period",
    "late_evening": "suppress_time_period",
    "in_conversation": "suppress_conversation_low",
    "too_weak": "suppress_low_no_confluence",
    "daily_limit": "suppress_nudge_cap",
    "backing_off": "suppress_nudge_backoff",
    "model_veto": "suppress_llm",
}


class Conflict(Reply):
    memory: Memory
    reason: str


class Goal(Reply):
    plan: Memory
    activities: list[Memory] | None = OMITTED
    progress: float
    """0 if no memory gives it."""
    days_left: float
    """-1 without a deadline."""
    status: str


class Continuity(Reply):
    last_memories: list[Memory]
    session_age_hours: float
    was_interrupted: bool
    resume_suggestion: str


class Trend(Reply):
    recent_avg: float
    previous_avg: float
    direction: str
    delta: float
    notable: list[Memory]


class Alert(Reply):
    entity_name: str
    days_silent: int
    related_plans: list[Memory] | None = OMITTED
    urgency: Literal["info", "attention", "urgent"]


class Gap(Reply):
    question: str
    asked_at: datetime


class Pattern(Reply):
    description: str
    confidence: float
    day_of_week: int
    """0 is Sunday."""
    topics: list[str]


class Improvement(Reply):
    type: Literal["goal_improved", "entity_reengaged", "sentiment_improved"]
    description: str


def reason_of(decision: Decision) -> str:
    return _REASONS.get(decision.reason, f"suppress_{decision.reason}")


def tier_of(decision: Decision) -> Tier | None:
    return next((signal.tier for signal in decision.raised or decision.signals), None)


class Report:
    def __init__(self, view: AgentMemory, entity_id: str, decision: Decision) -> None:
        self._decision = decision
        keys = (key for each in decision.signals for key in (*each.keys, *each.details.get("activities", ())))
        self._memories = memories_under(view, entity_id, set(keys))

    @property
    def summary(self) -> str:
        return "\n".join(signal.text for signal in self._decision.signals)

    def memories(self, kind: Kind) -> list[Memory]:
        keys = dict.fromkeys(signal.keys[0] for signal, _ in self._of(kind))
        return [self._memories[key] for key in keys]

    def conflicts(self) -> list[Conflict]:
        return [Conflict(memory=sides[-1], reason=signal.text) for signal, sides in self._of("conflict")]

    def goals(self) -> list[Goal]:
        return [
            Goal(
                plan=plan,
                activities=self._under(*signal.details["activities"]) or None,
                progress=signal.details["progress"] or 0,
                days_left=-1 if (days := self._days_left(plan)) is None else max(days, 0),
                status=signal.stage,
            )
            for signal, (plan, *_) in self._of("goal_progress")
        ]

    def continuity(self) -> Continuity | None:
        for signal, last in self._of("continuity"):
            hours = signal.details["hours"]
            return Continuity(
                last_memories=last,
                session_age_hours=hours,
                was_interrupted=True,
                resume_suggestion=signal.text,
            )
        return None

    def trend(self) -> Trend | None:
        for signal in self._decision.signals:
            if signal.kind in ("sentiment", "positive_change") and "recent" in signal.details:
                recent, earlier = signal.details["recent"], signal.details["earlier"]
                return Trend(
                    recent_avg=recent,
                    previous_avg=earlier,
                    direction=signal.stage,
                    delta=abs(recent - earlier),
                    notable=self._under(*dict.fromkeys(signal.keys)),
                )
        return None

    def alerts(self) -> list[Alert]:
        alerts = []
        for signal, (_, *plans) in self._of("relationship"):
            is_urgent = any((days := self._days_left(plan)) is not None and days < 14 for plan in plans)
            alerts.append(
                Alert(
                    entity_name=signal.details["name"],
                    days_silent=signal.details["days"],
                    related_plans=plans or None,
                    urgency="urgent" if is_urgent else "attention" if plans else "info",
                )
            )
        return alerts

    def gaps(self) -> list[Gap]:
        return [
            Gap(question=asked.content, asked_at=asked.created_at)
            for _, (asked, *_) in self._of("knowledge_gap")
        ]

    def patterns(self) -> list[Pattern]:
        return [
            Pattern(
                description=signal.text,
                confidence=signal.details["share_of_weeks"],
                day_of_week=signal.details["weekday"] % 7,
                topics=sorted(signal.topic),
            )
            for signal, _ in self._of("pattern")
        ]

    def improvements(self) -> list[Improvement]:
        return [
            Improvement(
                type="entity_reengaged"
                if "name" in signal.details
                else "sentiment_improved"
                if "recent" in signal.details
                else "goal_improved",
                description=signal.text,
            )
            for signal in self._decision.signals
            if signal.kind == "positive_change"
        ]

    def _of(self, kind: Kind) -> list[tuple[Signal, list[Memory]]]:
        """With their memories, unless one has just been deleted."""
        found = ((each, self._under(*each.keys)) for each in self._decision.signals if each.kind == kind)
        return [(signal, memories) for signal, memories in found if len(memories) == len(signal.keys) > 0]

    def _under(self, *keys: str) -> list[Memory]:
        return [self._memories[key] for key in keys if key in self._memories]

    def _days_left(self, plan: Memory) -> float | None:
        return (plan.expires_at - self._decision.at) / timedelta(days=1) if plan.expires_at else None
