"""What a query asks for, beyond its words. The cues are English."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from agent_memory.search import periods, terms, traits
from agent_memory.search.arrays import Array
from agent_memory.search.entries import microseconds

_NAME = re.compile(r"(\w+)(['\u2019]s\b)?")
_ABOUT_ME = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)
_ABOUT_YOU = re.compile(r"\b(?:you (?:\w+ed|said|gave|told|wrote|made)|did you|your)\b", re.IGNORECASE)
_ASKS_WHEN = re.compile(r"\b(?:when|how long|(?:what|which) (?:date|year|month|day|time))\b", re.IGNORECASE)
_ASKS_AMOUNT = re.compile(r"\bhow (?:many|much|long|old|far)\b", re.IGNORECASE)

_NAME_WEIGHT = 0.1  # In a conversation, a name is mostly said to its bearer, by somebody else.


@dataclass(frozen=True, slots=True)
class Intent:
    vector: Array
    terms: Array
    term_weights: Array
    names: Array
    """Which of the terms name a speaker."""
    identifiers: slice
    speakers: Array
    """The ids of those whose words are asked for."""
    periods: list[tuple[int, int]]
    wanted_traits: int
    now: int


def intent_of(
    query: str, now: datetime, known_speakers: Collection[int], embed: Callable[[str], Array]
) -> Intent:
    named: dict[str, int] = {}

    def as_its_bearer_would_say(word: re.Match[str]) -> str:
        speaker = traits.speaker_id(word[1])
        if speaker not in known_speakers or speaker in (traits.USER, traits.ASSISTANT):
            return word[0]
        named[word[1]] = speaker
        return "my" if word[2] else "I"

    reworded = _NAME.sub(as_its_bearer_would_say, query) if known_speakers else query
    words, identifiers = terms.of_query(query)
    name_terms = set(terms.of_text(" ".join(named)))
    weights = [_NAME_WEIGHT if word in name_terms else 1.0 for word in words + identifiers]
    speakers = list(named.values()) or [role for role in _roles_in(query) if role in known_speakers]
    return Intent(
        vector=embed(reworded if len(words) > len(name_terms) else query),
        terms=np.array(words + identifiers, np.uint64),
        term_weights=np.array(weights),
        names=np.array([term in name_terms for term in words + identifiers], np.bool_),
        identifiers=slice(len(words), None),
        speakers=np.array(speakers, np.uint32),
        periods=[(microseconds(start), microseconds(end)) for start, end in periods.named_in(query, now)],
        wanted_traits=traits.TIME * bool(_ASKS_WHEN.search(query))
        | traits.NUMBER * bool(_ASKS_AMOUNT.search(query)),
        now=microseconds(now),
    )


def possible_speakers(query: str) -> list[int]:
    """All that `intent_of` may look for among the known ones."""
    return list(
        {traits.USER, traits.ASSISTANT, *(traits.speaker_id(word[1]) for word in _NAME.finditer(query))}
    )


def _roles_in(query: str) -> list[int]:
    if _ABOUT_YOU.search(query):
        return [traits.ASSISTANT]
    return [traits.USER] if _ABOUT_ME.search(query) else []
