"""What ranking needs to know of a memory and its passages, as small numbers for the index."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from xxhash import xxh3_64_intdigest

from agent_memory.search import terms

QUESTION, TIME, NUMBER, STANDING = 1, 2, 4, 8
SEQ_BITS = 36

_TIME_WORDS = frozenset(
    terms.of_text(
        "yesterday today tomorrow tonight ago last next recently since week weekend month year monday tuesday"
        " wednesday thursday friday saturday sunday january february march april june july august september"
        " october november december"
    )
)
_STANDING_WORDS = frozenset(terms.of_text("always never prefer"))
_YOU_WORDS = frozenset(terms.of_text("you your"))
_CUES = _TIME_WORDS | _STANDING_WORDS | _YOU_WORDS
_DIGIT = re.compile("[0-9]")
_IMPORTANCE_WORDS = {"low": 0.2, "medium": 0.5, "normal": 0.5, "high": 0.8, "critical": 1.0}
USUAL_IMPORTANCE = 0.5


class Origin(NamedTuple):
    turn: int = 0
    """A hash of the session, and below it the key's first sequence number. 0 outside any session."""
    speaker: int = 0
    importance: float = USUAL_IMPORTANCE


def origin_of(metadata: Mapping[str, Any], first_seq: int) -> Origin:
    session, speaker, importance = (
        metadata.get("session"),
        metadata.get("speaker"),
        metadata.get("importance"),
    )
    return Origin(
        0 if session is None else (_hash(str(session)) >> SEQ_BITS | 1) << SEQ_BITS | first_seq % 2**SEQ_BITS,
        0 if speaker is None else speaker_id(str(speaker)),
        USUAL_IMPORTANCE if importance is None else _importance(importance),
    )


@lru_cache(maxsize=4096)
def speaker_id(name: str) -> int:
    """By first name, which is how queries speak of people."""
    first = name.strip().partition(" ")[0].casefold()
    return _hash({"human": "user", "ai": "assistant"}.get(first, first)) >> 32 | 1


def of_passage(text: str, words: list[int]) -> tuple[int, int]:
    """Its flags, and how often it says "you"."""
    flags = QUESTION * text.endswith("?") | NUMBER * bool(_DIGIT.search(text))
    if not (cues := _CUES.intersection(words)):
        return flags, 0
    flags |= TIME * bool(cues & _TIME_WORDS) | STANDING * bool(cues & _STANDING_WORDS)
    return flags, min(sum(map(words.count, cues & _YOU_WORDS)), 255)


def _importance(value: object) -> float:
    """From 0 to 1. Larger numbers are taken to be out of 10, or out of 100."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or (isinstance(value, float) and math.isnan(value))
    ):
        return _IMPORTANCE_WORDS.get(str(value).lower(), USUAL_IMPORTANCE)
    value = min(max(value, 0), 100)
    return value if value <= 1 else value / 10 if value <= 10 else value / 100


def _hash(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="surrogatepass"))


USER, ASSISTANT = speaker_id("user"), speaker_id("assistant")
