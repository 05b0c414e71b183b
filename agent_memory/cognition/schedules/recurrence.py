"""When a schedule fires: five-field cron, a `cron:` tag, or one time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import count
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from agent_memory.clock import zone_called
from agent_memory.documents.english import WEEKDAYS
from agent_memory.errors import InvalidInputError

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_DURATION_PART = re.compile(rf"(\d{{1,9}}(?:\.\d{{1,9}})?)({'|'.join(_SECONDS)})")
_INTERVALS = {"hourly": "1h", "daily": "24h", "weekly": "7d", "monthly": "30d"}
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_DAY_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in WEEKDAYS)
_AT_A_TIME = re.compile(
    rf"(?:daily|(?P<weekdays>weekdays)|weekly:(?P<weekday>{_DAY_NAME})|monthly:(?P<day>\d\d?))"
    r":(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<zone>.+))?",
    re.IGNORECASE,
)
_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=36_500)
_EARLIEST = datetime(1, 1, 3, tzinfo=UTC)  # Still within the calendar in every zone.
_MAX_CHARS = 200
_FORMS = (
    'five-field cron such as "0 9 * * 1-5", a tag such as "cron:daily:09:00" or "cron:every:90m", or a time'
)


class Recurrence(NamedTuple):
    """Has one of the first three."""

    once: datetime | None = None
    interval: timedelta | None = None
    cron: str = ""
    zone: ZoneInfo | None = None

    def first(self, created: datetime) -> datetime | None:
        return self.once or self.next_after(created, created)

    def next_after(self, moment: datetime, last_due: datetime) -> datetime | None:
        return next(self.times_after(moment, last_due), None)

    def times_after(self, moment: datetime, last_due: datetime) -> Iterator[datetime]:
        """An interval counts from when it was last due, so that late acknowledgements do not shift it."""
        with suppress(OverflowError):  # The calendar has ended.
            if interval := self.interval:
                steps = count((moment - last_due) // interval + 1)
                yield from (last_due + step * interval for step in steps)
            elif self.cron:
                start = max(moment, _EARLIEST).astimezone(self.zone)
                times = (time.astimezone(UTC) for time in CronSim(self.cron, start))
                # Within an hour that the clocks repeat, the next time on the wall may be one that has passed.
                yield from (time for time in times if time > moment)


def parsed(when: object, time_zone: str) -> Recurrence:
    zone, text = zone_called(time_zone), when.isoformat() if isinstance(when, date) else when
    if not isinstance(text, str) or len(text := text.strip()) > _MAX_CHARS:
        raise InvalidInputError(f"a schedule takes {_FORMS}")
    try:
        tag = text.removeprefix("cron:")
        if len((fields := _NICKNAMES.get(tag, tag)).split()) == 5:
            return _of_cron(fields, zone)
        return _of_time(text, zone) if tag == text else _of_tag(tag, zone)
    except InvalidInputError:
        raise
    except CronSimError as error:
        raise InvalidInputError(f"the schedule {text!r} is invalid: {str(error).lower()}") from None
    except (ValueError, OverflowError):
        raise InvalidInputError(f"a schedule takes {_FORMS}, not {text!r}") from None


def _of_tag(tag: str, zone: ZoneInfo) -> Recurrence:
    kind, _, rest = tag.partition(":")
    if found := _AT_A_TIME.fullmatch(tag):
        weekday = "1-5" if found["weekdays"] else (found["weekday"] or "*")[:3]
        fields = f"{found['minute']} {found['hour']} {found['day'] or '*'} * {weekday}"
        return _of_cron(fields, zone_called(found["zone"]) if found["zone"] else zone)
    if kind == "once":
        return _of_time(rest, zone)
    is_plain = not rest or (kind == "weekly" and re.fullmatch(_DAY_NAME, rest, re.IGNORECASE))
    duration = rest if kind == "every" else _INTERVALS.get(kind, "") if is_plain else ""
    if not duration or _DURATION_PART.sub("", duration):
        raise ValueError
    interval = timedelta(
        seconds=sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(duration))
    )
    if not _SHORTEST <= interval <= _LONGEST:
        raise InvalidInputError(f"the interval {duration!r} must be from a second to 100 years")
    return Recurrence(interval=interval)


def _of_cron(fields: str, zone: ZoneInfo) -> Recurrence:
    CronSim(fields, datetime.min.replace(tzinfo=UTC))  # Checks the fields.
    return Recurrence(cron=fields, zone=zone)


def _of_time(text: str, zone: ZoneInfo) -> Recurrence:
    moment = datetime.fromisoformat(text)
    return Recurrence(once=(moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC))
