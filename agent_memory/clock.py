"""The injected clock, and the one reading of times that users give."""

from datetime import UTC, date, datetime
from time import time as system_clock  # noqa: TID251
from typing import Protocol

from agent_memory.errors import InvalidInputError, InvalidTypeError

__all__ = ["Clock", "Time", "now", "parse_time", "system_clock"]

Time = datetime | date | str


class Clock(Protocol):
    def __call__(self) -> float:
        """Seconds since the Unix epoch. May jump, also backwards."""


def now(clock: Clock) -> datetime:
    return datetime.fromtimestamp(clock(), UTC)


def parse_time(value: Time, name: str) -> datetime:
    """`value` in UTC. A time without a zone is UTC, and a date is its midnight."""
    if not isinstance(value, Time):
        raise InvalidTypeError(f"{name} must be a datetime or ISO 8601 text, not {type(value).__name__}")
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        return moment.replace(tzinfo=UTC) if moment.utcoffset() is None else moment.astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"{name} must be an ISO 8601 time such as 2026-03-01 or 2026-03-01T09:30:00Z, not {value!r:.80}"
        ) from None
