"""What the heartbeat remembers of itself. It holds only digests, and so nothing that could need erasing."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Self

from agent_memory.cognition.heartbeat.signal import Signal
from agent_memory.cognition.record import Record, digest
from agent_memory.cognition.shelf import Shelf

WEEK = timedelta(days=7)

_REPEAT_AFTER_DAYS = {"immediate": 1, "elevated": 1, "normal": 3, "low": 7}
_SAME_TOPIC = 0.85
_MAX_KEPT = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Pulse(Record):
    id: str = "pulse"
    nudges: tuple[float, ...] = ()
    """When it spoke up unasked in the last week, in seconds since 1970."""
    raised: tuple[tuple[float, str, str], ...] = ()
    """When each signal was raised, its kind, stage and deadline, and its topic."""
    lows: dict[str, float] = field(default_factory=dict)
    """By topic, the level from which a rise is good news."""

    def is_news(self, signal: Signal, now: datetime) -> bool:
        since = (now - timedelta(days=_REPEAT_AFTER_DAYS[signal.tier])).timestamp()
        label, topic = _label_of(signal), set(_topic_of(signal).split())
        earlier = (set(other.split()) for at, kind, other in self.raised if kind == label and at > since)
        return not any(len(topic & other) >= _SAME_TOPIC * len(topic | other) for other in earlier)

    def after_raising(self, signals: list[Signal], now: datetime, is_a_nudge: bool) -> Self:
        seconds, oldest = now.timestamp(), (now - WEEK).timestamp()
        raised = [
            *self.raised,
            *((seconds, _label_of(each), _topic_of(each)) for each in signals if not each.firing),
        ]
        return replace(
            self,
            nudges=tuple(at for at in [*self.nudges, *[seconds] * is_a_nudge] if oldest < at <= seconds),
            raised=tuple(each for each in raised if oldest < each[0] <= seconds)[-_MAX_KEPT:],
        )


def pulse_on(shelf: Shelf) -> Pulse:
    return shelf.own.load(Pulse, (blank := Pulse()).id) or blank


def _label_of(signal: Signal) -> str:
    return f"{signal.kind} {signal.stage} {digest(str(signal.due_at))[:4]}"


def _topic_of(signal: Signal) -> str:
    """Digests so short that each fits thousands of words."""
    return " ".join(sorted(digest(term)[:4] for term in signal.topic or signal.keys))
