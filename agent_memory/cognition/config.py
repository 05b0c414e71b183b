"""The settings of cognition: `config.lifecycle` and `config.heartbeat`."""

from dataclasses import dataclass
from typing import Literal, get_args

Autonomy = Literal["observe", "suggest", "act"]
AUTONOMIES: tuple[Autonomy, ...] = get_args(Autonomy)


@dataclass(slots=True)
class LifecycleConfig:
    """These destroy text, so all are off. None of them touches a plain `put`, or what is protected."""

    purge: bool = False
    """Whether what has decayed fully becomes "deleted", and is removed after `grace_days`."""
    grace_days: float = 90.0
    retention_days: float = 0.0
    """What was remembered longer ago than this is erased. 0 is never."""
    max_bytes: int = 0
    """Above this much remembered text in a namespace, the most decayed is deleted. 0 is no limit."""


@dataclass(slots=True)
class HeartbeatConfig:
    autonomy: Autonomy = "suggest"
    time_zone: str | None = None
    """The user's, such as "Europe/Oslo". By default this machine's."""
    quiet_from: int = 23
    quiet_until: int = 7
    """Hours of the user's day. Make them equal for no quiet hours."""
    deadline_hours: float = 24.0
    """How far ahead a deadline is a signal."""
    redeliver_minutes: float = 5.0
    """A reminder that nobody has acknowledged is delivered again after this long."""
