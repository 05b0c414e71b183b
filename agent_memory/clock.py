"""The injected clock, and the one reading of times that users give."""

from datetime import UTC, date, datetime, timedelta, tzinfo
from time import time as system_clock  # noqa: TID251
from typing import TYPE_CHECKING, Protocol

from agent_memory.errors import InvalidInputError, InvalidTypeError

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

__all__ = ["Clock", "Time", "local", "now", "parse_past_time", "parse_time", "system_clock", "zone_called"]

Time = datetime | date | str

_CLOCK_TOLERANCE = timedelta(milliseconds=1)  # Two readings of one clock round differently.


class Clock(Protocol):
    def __call__(self) -> float:
        """Seconds since the Unix epoch. May jump, also backwards."""


def now(clock: Clock) -> datetime:
    return datetime.fromtimestamp(clock(), UTC)


def local(moment: datetime, zone: tzinfo | None) -> datetime:
    """None is this machine's zone."""
    try:
        return moment.astimezone(zone)
    except (OverflowError, ValueError):  # Within a day of either end of the calendar.
        return moment


def parse_time(value: Time, name: str, zone: tzinfo = UTC) -> datetime:
    """`value` in UTC. A time without a zone is in `zone`, and a date is its midnight."""
    if not isinstance(value, Time):
        raise InvalidTypeError(f"{name} must be a datetime or ISO 8601 text, not {type(value).__name__}")
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(str(value).strip())
        return (moment.replace(tzinfo=zone) if moment.utcoffset() is None else moment).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InvalidInputError(
            f"{name} must be an ISO 8601 time such as 2026-03-01 or 2026-03-01T09:30:00Z, not {value!r:.80}"
        ) from None


def parse_past_time(clock: Clock, value: Time) -> datetime:
    at, present = parse_time(value, "at"), now(clock)
    if at > present + _CLOCK_TOLERANCE:
        raise InvalidInputError(
            f"at is in the future: {at:%Y-%m-%d %H:%M:%S} UTC, and it is now {present:%Y-%m-%d %H:%M:%S} UTC"
            " (a time without a zone is UTC)"
        )
    return min(at, present)


def zone_called(name: str) -> "ZoneInfo":
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError, TypeError):
        raise InvalidInputError(f'{name!r:.60} is no time zone; give one such as "Europe/Oslo"') from None
