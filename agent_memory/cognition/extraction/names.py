"""Finds proper names, and tells when two spellings are one name."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from agent_memory.cognition.extraction.places import CITIES, REGIONS
from agent_memory.cognition.record import digest
from agent_memory.documents.english import MONTHS, WEEKDAYS, word_set

MAX_NAME_CHARS = 120


FUNCTION_WORDS = word_set(
    """
    a about after again all also always an and any anyone anything are as at back be because been before being
    both but by can could did do does doing during each even every everyone everything for from had has have
    he her here hers him his how however i if in into is it its just last let like lots many maybe me more
    most much my next no nobody none nor not nothing now of oh ok okay on once one only or other our out over
    people please she since so some someone something sometimes still such than thanks that the their them
    then there these they thing things this those though to today tomorrow tonight too under until up us very
    was we well were what when where whether which while who whom whose why will with without would wow yeah
    yes yesterday yet you your yours hey hi hello sure great good
    """
)
_JOINERS = word_set("of the de del der da di du la le van von bin al on for in and & y a to")
_TIGHT_JOINERS = word_set("of de del der da di du van von &")
_NOT_NAMES = FUNCTION_WORDS | {*MONTHS, *WEEKDAYS}
_LEGAL_FORM = re.compile(r"(?<=\w) (?:inc|corp|corporation|co|ltd|llc|gmbh|plc|limited)$")
_SEPARATORS = re.compile(r"[^\w+#]+|_")
_ACCENTS = re.compile("[\u0300-\u036f]")
_TOKEN = re.compile(r"\w+(?:[-.&]\w+|['\u2019](?!(?:s|m|ve|ll|d|re|t)\b)\w+)*[+#]*|(?<=\b[A-Z])\.|\S")
_AFTER_A_SUBJECT = re.compile(
    r"(?<!ing)(?<!\w{3}ed)(?:'s | (?:and|is|was|has|had|will|went|gave|got|took|[a-z]{2,}(?:ed|s)) )"
)
_ORGANISATION = re.compile(
    r"\b(?:Inc|Corp|Corporation|Ltd|LLC|GmbH|Company|University|College|Institute|Bank|Group|Labs?|School)\b"
)


def normalised(name: str) -> str:
    """Without case, accents, punctuation, a leading "the" or a company's legal form."""
    plain = _SEPARATORS.sub(" ", _ACCENTS.sub("", unicodedata.normalize("NFKD", name)).casefold()).strip()
    return _LEGAL_FORM.sub("", plain.removeprefix("the ")) or name


@lru_cache(maxsize=20_000)
def entity_id(name: str) -> str:
    return digest(normalised(name))


def is_region(name: str) -> bool:
    """Whether it is a continent or one of the better-known countries, and so holds other places."""
    return normalised(name) in REGIONS


def is_place(name: str) -> bool:
    return is_region(name) or normalised(name.partition(",")[0]) in CITIES


def type_of(name: str) -> str:
    """What the name alone tells."""
    return "location" if is_place(name) else "organization" if _ORGANISATION.search(name) else "other"


def is_name(phrase: str) -> bool:
    """Whether all of it is one name, such as "University of California, Berkeley"."""
    parts = [part for part in phrase.split() if any(map(str.isalnum, part))]
    return (
        0 < len(phrase) <= MAX_NAME_CHARS
        and any(_is_capitalised(part) and part.lower() not in _NOT_NAMES for part in parts)
        and all(_is_capitalised(part) or part[0].isdigit() or part in _JOINERS for part in parts)
        and not _JOINERS & {parts[0], parts[-1]}
        and (parts[0] in ("The", "A", "Our") or parts[0].lower() not in FUNCTION_WORDS or parts[0].isupper())
        and parts[0] != "I"
        and not phrase.endswith(", I")
    )


def names_in(sentence: str) -> Iterator[str]:
    """A lone capital that opens the sentence counts only before a verb, and in the company of other names."""
    runs = list(_runs(sentence))
    for start, end, length in runs:
        is_subject = len(runs) > 1 and _AFTER_A_SUBJECT.match(sentence, end)
        if length > 1 or start > 0 or not sentence[:end].istitle() or is_subject:
            yield sentence[start:end]


def possible_subject(sentence: str) -> str | None:
    name = leading_name(sentence)
    return name if name and _AFTER_A_SUBJECT.match(sentence, len(name)) else None


def leading_name(phrase: str) -> str | None:
    start, end, _ = next(_runs(phrase), (-1, 0, 0))
    return phrase[:end] if start == 0 else None


def short_form(name: str, kind: str) -> str | None:
    """A person's first name, or the initials of a long name."""
    parts = [part for part in name.split() if _is_capitalised(part)]
    if kind == "person":
        return parts[0] if len(parts) > 1 and parts[0].isalpha() else None
    return "".join(part[0] for part in parts) if len(parts) > 2 else None


def _runs(text: str) -> Iterator[tuple[int, int, int]]:
    """Where each run of capitalised words starts and ends, and how many it has."""
    start = end = length = 0
    for token in _TOKEN.finditer(text + " ;"):
        word = token[0]
        if _is_capitalised(word) and (word.lower() not in _NOT_NAMES or (word.isupper() and len(word) > 1)):
            start, end, length = start if length else token.start(), token.end(), length + 1
        elif length and not (word in _TIGHT_JOINERS or (word == "." and text[end - 2 : end - 1] == " ")):
            if 1 < end - start <= MAX_NAME_CHARS:
                yield start, end, length
            length = 0


def _is_capitalised(word: str) -> bool:
    return word != word.lower()
