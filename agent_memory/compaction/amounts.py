"""The same number, duration, time of day or date, written in another way."""

import re
from collections.abc import Iterator
from fractions import Fraction

from agent_memory.compaction.dates import DATE, parts_of
from agent_memory.documents.english import NUMBERS

_TEENS = "thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_WORDS = {word: n for n, word in enumerate(NUMBERS + _TEENS)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_SCALES = {"hundred": 100, "k": 1000, "thousand": 1000, "grand": 1000, "million": 10**6, "dozen": 12}
_DAY = 86_400
# Months are counted apart from seconds, since they have no fixed length.
_UNITS = {
    **dict.fromkeys(["s", "sec", "second"], ("seconds", 1)),
    **dict.fromkeys(["min", "minute"], ("seconds", 60)),
    **dict.fromkeys(["h", "hr", "hour"], ("seconds", 3600)),
    "day": ("seconds", _DAY),
    "week": ("seconds", 7 * _DAY),
    "fortnight": ("seconds", 14 * _DAY),
    "month": ("months", 1),
    "year": ("months", 12),
}
_SHARES = {"half": Fraction(1, 2), "quarter": Fraction(1, 4)}
_WORD = rf"(?:{'|'.join(_TENS)})[- ](?:{'|'.join(NUMBERS[1:10])})\b|(?:{'|'.join(_WORDS)})\b"
_START = r"(?<![\w./:`])(?<!\d[,-])"
_CLOCK = re.compile(
    rf"{_START}(?:(?P<hour>\d\d?|{_WORD})(?:[:.](?P<minute>\d\d))?"
    r" ?(?P<half>[ap]m\b|[ap]\.m\b|in the (?:morning|afternoon|evening)|at night)"
    r"|(?P<hour24>\d\d?):(?P<minute24>\d\d)\b(?!:)|(?P<named>noon|midday|midnight)\b)",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    rf"{_START}(?P<number>(?:(?P<digits>\d{{1,12}}(?:,\d{{3}}){{0,4}}(?:\.\d{{1,6}})?)"
    rf"|(?P<word>{_WORD})(?![- ]quarters)"
    r"|(?:a |(?P<three>three)[- ])?(?P<share>half|quarter)s?\b(?:(?: of)? an?\b)?|an?\b)"
    rf"(?: ?(?P<scale>{'|'.join(_SCALES)})\b)?)(?:[ -]?(?P<unit>{'|'.join(_UNITS)})s?\b)?(?![\w/]|[.:,-]\d)",
    re.IGNORECASE,
)
_CODE = re.compile(r"`[^`]+`")
_DIGITS = re.compile(r"[\d.,]+")
_RATE = re.compile(r"an? (?:second|minute|hour|day|week|month|year)", re.IGNORECASE)
_IMPLIED = {
    "1": r"an?|once|single|first|1st|per|every|each|only",
    "2": r"twice|both|pair|couple|double|second|2nd|twins?",
    "3": r"third|3rd|triple",
}

_Value = tuple[str, object]


def respelled(text: str, sources: str) -> str:
    """Writes each amount as the sources do, so that neither a word rule nor the judge has to calculate."""
    spellings: dict[_Value, list[str]] = {}
    for value, span in _readings(sources):
        spellings.setdefault(value, []).append(sources[slice(*span)])
    code = [found.span() for found in _CODE.finditer(text)]
    result, done = "", 0
    for value, (start, end) in sorted(_readings(text), key=lambda reading: (reading[1][0], -reading[1][1])):
        if start >= done and value in spellings and not any(left < start < right for left, right in code):
            result, done = result + text[done:start] + _spelling(text[start:end], spellings[value]), end
    return result + text[done:]


def _spelling(written: str, known: list[str]) -> str:
    # "Two" has the same stem as 2, and "a day" is seldom an amount.
    if written in known or written.lower() in NUMBERS or _RATE.fullmatch(written):
        return written
    # Version 3.1 is not version 3.10.
    others = (other for other in known if not _DIGITS.fullmatch(written + other))
    return next((other for other in others if not _RATE.fullmatch(other)), written)


def implied_numbers(text: str) -> set[str]:
    """As "twice" implies 2."""
    return {number for number, words in _IMPLIED.items() if re.search(rf"(?i)\b(?:{words})\b", text)}


def _readings(text: str) -> Iterator[tuple[_Value, tuple[int, int]]]:
    for found in DATE.finditer(text):
        if not found["year_alone"]:
            yield ("date", parts_of(found)), found.span()
    for found in _CLOCK.finditer(text):
        yield ("clock", _time_of_day(found)), found.span()
    for found in _AMOUNT.finditer(text):
        number = Fraction(_number(found["digits"] or found["word"] or found["three"] or "1"))
        number *= _SHARES.get((found["share"] or "").lower(), 1) * _SCALES.get(
            (found["scale"] or "").lower(), 1
        )
        if found["unit"]:
            kind, size = _UNITS[found["unit"].lower()]
            yield (kind, number * size), found.span()
        if found["digits"] or found["word"] or found["scale"]:
            yield ("number", number), found.span("number")
        if found["share"] and not found["unit"]:
            yield ("percent", 100 * number), found.span()
        elif text.startswith("%", found.end()):
            yield ("percent", number), (found.start(), found.end() + 1)


def _number(written: str) -> Fraction:
    if written[0].isdigit():
        return Fraction(written.replace(",", ""))
    return Fraction(sum(_WORDS.get(word, 0) for word in re.split("[- ]", written.lower())))


def _time_of_day(found: re.Match[str]) -> tuple[int, int]:
    if found["named"]:
        return 0 if found["named"].lower() == "midnight" else 12, 0
    if found["hour24"]:
        return int(found["hour24"]), int(found["minute24"])
    is_early = found["half"].lower().startswith(("am", "a.m", "in the m"))
    return int(_number(found["hour"])) % 12 + (0 if is_early else 12), int(found["minute"] or 0)
