"""Resolves the dates in a sentence against the time at which it was said. English and ISO 8601."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from agent_memory.documents.english import WEEKDAYS
from agent_memory.search import periods

_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
_AHEAD = re.compile(
    r"\b(?:(?P<days>(?:the )?day after tomorrow|tomorrow|tonight|end of (?:the )?day)"
    rf"|(?:(?P<which>next|this|coming) )?(?P<weekday>{'|'.join(WEEKDAYS)})"
    rf"|(?:in|within) (?P<count>{periods.COUNT}) (?P<unit>minute|hour|day|week|month|year)s?"
    r"|(?:(?P<next>next)|(?:the )?end of (?:the|this)) (?P<calendar>week|month|year))\b"
)
_WEEKDAY = f"(?:{'|'.join(WEEKDAYS)})"
_NO_DATE = re.compile(
    rf"\b(?:every|each|black|good|cyber|{_WEEKDAY} (?:to|through)) {_WEEKDAY}(?: (?:and|or) {_WEEKDAY})?"
)
_CLOCK = re.compile(r"\b(?:(?:at|by) )?(?:(\d\d?)(?::(\d\d))? ?([ap])\.?m\b|(\d\d?):(\d\d)\b|(noon))")
_LEAD = re.compile(r"\b(since|from|starting|until|till|through|by|before|on|in|at|for|during) $")


class Mention(NamedTuple):
    start: datetime
    end: datetime
    """Its last second. Both are in UTC."""
    span: tuple[int, int]
    """With the preposition before it."""
    lead: str
    label: str | None
    """The date in ISO 8601, if the words need their speaker's day to be understood."""


def mentioned_in(text: str, said: datetime, looks_ahead: bool) -> list[Mention]:
    """`said` carries the speaker's time zone. `looks_ahead` settles which Friday or March is meant."""
    lowered = text.lower() if len(text.lower()) == len(text) else text
    local, offset = said.replace(tzinfo=UTC), said.utcoffset() or timedelta()
    mentions: list[Mention] = []
    with suppress(ValueError, OverflowError):  # At the ends of the calendar.
        for (first, last), (start, end) in sorted(_periods(lowered, local, looks_ahead), key=_longest_first):
            if mentions and first < mentions[-1].span[1]:
                continue
            days = (end - start) / _DAY
            label = start.date().isoformat()[: 10 if days < 27 else 7 if days < 300 else 4]
            label = f"week of {label}" if 1 < days < 27 else label
            if days == 1 and (time := _time_of_day(lowered, first, last)) is not None:
                start, end = start + time, start + time + _SECOND
            lead = _LEAD.search(lowered, max(first - 10, 0), first)
            mentions.append(
                Mention(
                    start - offset,
                    end - offset - _SECOND,
                    (lead.start() if lead else first, last),
                    lead[1] if lead else "since" * lowered.startswith("since", first),
                    None if re.search(r"\d{4}", lowered[first:last]) else label,
                )
            )
    return mentions


def spelled_out(text: str, mentions: list[Mention]) -> str:
    """As in "due on Friday (2026-03-06)"."""
    for mention in reversed(mentions):
        if mention.label:
            text = f"{text[: mention.span[1]]} ({mention.label}){text[mention.span[1] :]}"
    return text


def without(text: str, mentions: list[Mention]) -> str:
    for mention in reversed(mentions):
        text = text[: mention.span[0]] + text[mention.span[1] :]
    return " ".join(text.split())


Found = tuple[tuple[int, int], tuple[datetime, datetime]]


def _longest_first(found: Found) -> tuple[int, int]:
    return found[0][0], -found[0][1]


def _periods(text: str, now: datetime, looks_ahead: bool) -> Iterator[Found]:
    habits = list(_NO_DATE.finditer(text))
    for found in _AHEAD.finditer(text):
        is_no_date = found["weekday"] and any(
            each.start() <= found.start("weekday") < each.end() for each in habits
        )
        if not is_no_date and (looks_ahead or not found["unit"]):  # One also runs a race "in 4 hours".
            yield found.span(), _ahead(found, now, looks_ahead)
    for found, (start, end) in periods.found_in(text, now):
        if looks_ahead and found["month"] and not found["year"] and end <= now and found["lead"] != "last":
            start, end = start.replace(start.year + 1), end.replace(end.year + 1)
        if found["unit"] in ("day", "month", "year"):  # "Two days ago" names a day, not the hours around it.
            start, end = _around(start + (end - start) / 2, found["unit"])
        if not found[0].startswith("on "):
            yield found.span(), (start, end)


def _ahead(found: re.Match[str], now: datetime, looks_ahead: bool) -> tuple[datetime, datetime]:
    if found["days"]:
        return _around(now + (("tomorrow" in found[0]) + ("after" in found[0])) * _DAY, "day")
    if found["weekday"]:
        days = (WEEKDAYS.index(found["weekday"]) - now.weekday()) % 7
        if found["which"] == "next":
            return _around(now + (days or 7) * _DAY, "day")
        return _around(now + (days if looks_ahead or found["which"] or not days else days - 7) * _DAY, "day")
    if unit := found["unit"]:
        moment = now + periods.count_of(found["count"]) * periods.UNIT_DAYS.get(unit, 1 / 1440) * _DAY
        return (moment, moment + _SECOND) if unit in ("minute", "hour") else _around(moment, "day")
    end = _around(now, found["calendar"])[1]
    return _around(end, found["calendar"]) if found["next"] else (end - _DAY, end)


def _around(moment: datetime, unit: str) -> tuple[datetime, datetime]:
    if unit == "week":
        monday = _around(moment - moment.weekday() * _DAY, "day")[0]
        return monday, monday + 7 * _DAY
    return periods.calendar_period(*moment.timetuple()[: ("year", "month", "day").index(unit) + 1])


def _time_of_day(text: str, first: int, last: int) -> timedelta | None:
    """The one right after these bounds, or right before."""
    beside = (
        each
        for each in _CLOCK.finditer(text, max(first - 20, 0), last + 20)
        if 0 <= each.start() - last <= 2 or 0 <= first - each.end() <= 4
    )
    if not (clock := max(beside, key=re.Match.start, default=None)):
        return None
    hours = 12 if clock[6] else int(clock[1]) % 12 + 12 * (clock[3] == "p") if clock[1] else int(clock[4])
    minutes = int(clock[2] or clock[5] or 0)
    return timedelta(hours=hours, minutes=minutes) if hours < 24 and minutes < 60 else None
