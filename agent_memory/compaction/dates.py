"""The dates that a summary gives, to whatever precision."""

import re
from datetime import date

from agent_memory.documents.english import MONTHS, month_number

_MONTH = "|".join(f"{name[:3].title()}(?:{name[3:]})?" for name in MONTHS)
DATE = re.compile(
    r"\b(?P<iso>\d{4}-\d\d(?:-\d\d)?)\b"
    rf"|\b(?:(?P<day>\d\d?)(?:st|nd|rd|th)? )?(?P<month>{_MONTH})\b"
    r"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b(?!:\d))?(?:,? (?P<year>\d{4})\b)?"
    r"|(?:(?<=mid-)|(?<![\w$.,:#/-]))(?P<year_alone>(?:1[6-9]|2[01])\d\d)\b"
)

Parts = tuple[int, int, int]
"""Year, month and day, with 0 for a part that is not given."""


def parts_of(found: re.Match[str]) -> Parts:
    if found["iso"]:
        year, month, day, *_ = *map(int, found["iso"].split("-")), 0
        return year, month, day
    month = month_number(found["month"] or "")
    return int(found["year"] or found["year_alone"] or 0), month, int(found["day"] or found["day_after"] or 0)


def agrees(given: Parts, known: Parts) -> bool:
    return all(part in (0, known_part) for part, known_part in zip(given, known, strict=True))


def lies_in(given: Parts, first: date, last: date) -> bool:
    precision = sum(map(bool, given))
    return not given[0] or first.timetuple()[:precision] <= given[:precision] <= last.timetuple()[:precision]
