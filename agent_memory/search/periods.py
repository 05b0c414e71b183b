"""The stretch of time that a query speaks of, such as "last week" or "in May 2023". English and ISO 8601."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from agent_memory.documents.english import MONTHS, NUMBERS, WEEKDAYS, month_number

_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3, "several": 4}
_COUNTS |= {word: number for number, word in enumerate(NUMBERS)}
UNIT_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.44, "year": 365.25}
_DAY = timedelta(days=1)

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
COUNT, _UNIT = rf"\d{{1,3}}|{'|'.join(_COUNTS)}", "|".join(UNIT_DAYS)
_EXPRESSION = re.compile(
    r"\b(?:(?P<iso>\d{4}-\d\d(?:-\d\d)?)"
    rf"|(?:(?P<lead>in|during|since|last|of) )?(?:(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?"
    rf"(?P<month>{_MONTH})"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?P<year>\d{4}))?"
    r"|(?:in|during|of) (?P<year_alone>(?:19|20)\d\d)"
    rf"|(?P<count>{COUNT}) (?P<unit>{_UNIT})s? ago"
    rf"|(?:past|the last|last(?= (?:{COUNT}) )) (?:(?P<span>{COUNT}) )?(?P<span_unit>{_UNIT})s?(?! of)"
    r"|(?P<which>last|this) (?P<calendar>week|weekend|month|year)(?! of)"
    rf"|(?:last|past|on) (?P<weekday>{'|'.join(WEEKDAYS)})"
    r"|(?P<yesterday>yesterday|last night)|(?P<today>today|this morning))\b"
)
_MAX_PERIODS = 4


class Period(NamedTuple):
    start: datetime
    end: datetime


def named_in(query: str, now: datetime) -> list[Period]:
    """`now` is in the asker's zone."""
    return [_widened(period, now) for _, period in found_in(query.lower(), now)][:_MAX_PERIODS]


def _widened(period: Period, now: datetime) -> Period:
    """A date is the asker's, but a memory that was dated without a zone is in UTC. It covers both."""
    offset = now.utcoffset()
    if not offset or period.start.tzinfo is not UTC or not 1 < period.start.year <= period.end.year < 9999:
        return period
    return Period(min(period.start, period.start - offset), max(period.end, period.end - offset))


def found_in(lowered: str, now: datetime) -> Iterator[tuple[re.Match[str], Period]]:
    for found in _EXPRESSION.finditer(lowered):
        with suppress(ValueError, OverflowError):  # Such as 31 February.
            if period := _on_the_calendar(found, now) or _relative(found, now):
                yield found, period


def count_of(words: str) -> int:
    return int(_COUNTS.get(words, words))


def _on_the_calendar(found: re.Match[str], now: datetime) -> Period | None:
    if found["iso"]:
        year, month, day, *_ = *map(int, found["iso"].split("-")), 0
    elif found["year_alone"]:
        year, month, day = int(found["year_alone"]), 0, 0
    elif found["month"] and any(found.group("lead", "day", "day_after", "year")):  # Or "may" is a verb.
        month = month_number(found["month"])
        day = int(found["day"] or found["day_after"] or 0)
        year = int(found["year"] or now.year - ((month, day) > (now.month, now.day)))
    else:
        return None
    period = calendar_period(year, month, day)
    return period._replace(end=max(now, period.end)) if found["lead"] == "since" else period


def calendar_period(year: int, month: int = 0, day: int = 0) -> Period:
    start = datetime(year, month or 1, day or 1, tzinfo=UTC)
    if day:
        return Period(start, start + _DAY)
    return Period(start, (start + 32 * _DAY).replace(day=1) if month else start.replace(year + 1))


def _relative(found: re.Match[str], now: datetime) -> Period | None:
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    if found["unit"]:
        unit = UNIT_DAYS[found["unit"]] * _DAY
        middle = now - count_of(found["count"]) * unit
        return Period(middle - unit / 2, middle + unit / 2)
    if found["span_unit"]:
        count = count_of(found["span"] or "1")
        return Period(now - count * UNIT_DAYS[found["span_unit"]] * _DAY, now)
    if found["weekday"]:
        start = today - ((now.weekday() - WEEKDAYS.index(found["weekday"])) % 7 or 7) * _DAY
        return Period(start, start + _DAY)
    if found["yesterday"] or found["today"]:
        start = today - _DAY * bool(found["yesterday"])
        return Period(start, start + _DAY)
    is_last = found["which"] == "last"
    if found["calendar"] in ("week", "weekend"):
        monday = today - (now.weekday() + 7 * is_last) * _DAY
        return Period(monday + 5 * _DAY * (found["calendar"] == "weekend"), monday + 7 * _DAY)
    if found["calendar"] == "month":
        day = today.replace(day=1) - _DAY * is_last
        return calendar_period(day.year, day.month)
    return calendar_period(now.year - is_last) if found["calendar"] else None
