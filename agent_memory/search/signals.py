"""The signs that a candidate answers a query, each from about 0 to 1, and what each is worth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent_memory.search import traits
from agent_memory.search.arrays import Array
from agent_memory.search.candidates import Candidates
from agent_memory.search.intent import Intent
from agent_memory.search.view import Scope

WEIGHTS = {
    # Fitted to three sets of conversations together, by `bench/fit_ranking.py`.
    "keywords": 2.07,
    "vectors": 1.44,
    "coverage": 1.58,
    "neighbours": 1.1,
    "session": 1.01,
    "speaker": 1.9,
    "period": 3.03,
    "answer type": 1.06,
    "standing rule": 0.62,
    "opening": 1.25,
    "verbosity": -0.64,
    "about the listener": -0.9,
    # Chosen, since those sets hardly call for them.
    "exact token": 4.0,
    "importance": 1.5,
    "recency": 0.02,
}
WEIGHTS_BY_MODE = {
    "recent": {"recency": 5.0},
    "important": {"importance": 8.0},
    "historical": {"recency": -2.0},
}

_DAY = 86_400_000_000
_DAYS_BEFORE, _DAYS_AFTER = 2, 6  # People tell of things after they happen, more than before.
_RECENCY_DAYS = 7
_USUAL_WORDS = 60
_STANDING_ALONE = 0.5
"""What a memory outside any conversation gets for the signals of one, so that it can compete with turns."""


class _Conversation(NamedTuple):
    """Positions among the candidates. Their count stands for none."""

    before: Array
    two_before: Array
    after: Array
    sessions: Array
    is_opening: Array


def measure(found: Candidates, intent: Intent, scopes: Sequence[Scope]) -> dict[str, Array]:
    table = found.table
    match = table["keywords"] + np.maximum(table["vectors"], 0)
    is_turn, has_speaker = table["turn"] > 0, table["speaker"] > 0
    covered = found.terms_held.astype(np.float64)
    neighbours, session, opening = _STANDING_ALONE * match, match, np.full(len(match), _STANDING_ALONE)
    if is_turn.any():
        before, two_before, after, sessions, is_opening = _conversation(found, scopes)
        matches, asks = np.append(match, 0), np.append(table["flags"] & traits.QUESTION > 0, False)
        around = 0.5 * (matches * asks)[before] + 0.35 * matches[two_before] + 0.25 * matches[after]
        best_in_session = np.zeros(len(match))
        np.maximum.at(best_in_session, sessions, match)
        neighbours, session = (
            np.where(is_turn, around, neighbours),
            np.where(is_turn, best_in_session[sessions], match),
        )
        opening = np.where(is_turn, is_opening, opening)
        padded = np.concatenate([covered, np.zeros((1, covered.shape[1]))])
        covered = np.maximum(
            np.maximum(covered, padded[before]), 0.7 * np.maximum(padded[after], padded[two_before])
        )
    exact = found.terms_held[:, intent.identifiers]
    coverage = covered @ found.rarity
    age_days = np.maximum(intent.now - np.minimum(table["since"], intent.now), 0) / _DAY
    freshness = 1 / (1 + age_days / _RECENCY_DAYS)
    return {
        "keywords": table["keywords"],
        "vectors": table["vectors"],
        "coverage": coverage / (coverage.max() or 1),
        "neighbours": neighbours,
        "session": session,
        "speaker": _is_asked_of(found, intent, has_speaker),
        "period": _closeness_to_periods(np.minimum(table["since"], intent.now), intent),
        "answer type": table["flags"] & intent.wanted_traits > 0,
        "standing rule": table["flags"] & traits.STANDING > 0,
        "opening": opening,
        "verbosity": has_speaker * np.log(np.maximum(table["words"] / _USUAL_WORDS, 1)),
        "about the listener": has_speaker * np.minimum(10.0 * table["yous"] / (table["length"] + 5), 1),
        "exact token": exact.sum(axis=1) / max(exact.shape[1], 1),
        "importance": table["importance"] - traits.USUAL_IMPORTANCE,
        "recency": freshness / freshness.max(),
    }


def _conversation(found: Candidates, scopes: Sequence[Scope]) -> _Conversation:
    """A turn's place is the number of turns before it, in all of its namespace's segments."""
    turns, count = found.table["turn"], len(found.table["turn"])
    namespaces = list(dict.fromkeys(scope.namespace for scope in scopes))
    owners = np.array([namespaces.index(scope.namespace) for scope in scopes])[found.table["scope"]]
    session_starts = turns >> traits.SEQ_BITS << traits.SEQ_BITS
    places = np.zeros(count, np.int64)
    for scope in scopes:
        if len(own := scope.part.turns[0]):
            starts = own.searchsorted(session_starts)
            is_here = (own.take(starts, mode="clip") ^ turns) >> traits.SEQ_BITS == 0
            here = (is_here & (owners == namespaces.index(scope.namespace))).nonzero()[0]
            places[here] += own.searchsorted(turns[here]) - starts[here]
    sessions = np.unique(session_starts + owners.astype(np.uint64), return_inverse=True)[1]
    spots = sessions << 32 | places
    order = spots.argsort()

    def at(offset: int) -> Array:
        nearest = order.take(spots[order].searchsorted(spots + offset), mode="clip")
        return np.where((spots[nearest] == spots + offset) & (turns > 0), nearest, count)

    return _Conversation(at(-1), at(-2), at(1), sessions, places == 0)


def _is_asked_of(found: Candidates, intent: Intent, has_speaker: Array) -> Array:
    """A note has no speaker. It counts if it names the person, or if nobody is named."""
    if not len(intent.speakers):
        return np.zeros(len(has_speaker))
    is_about = found.terms_held[:, intent.names].any(axis=1) if intent.names.any() else True
    return np.where(has_speaker, (found.table["speaker"] == intent.speakers[:, None]).any(axis=0), is_about)


def _closeness_to_periods(times: Array, intent: Intent) -> Array:
    closeness = np.zeros(len(times))
    for start, end in intent.periods:
        days_off = np.maximum(start - times, 0) / _DAYS_BEFORE + np.maximum(times - end, 0) / _DAYS_AFTER
        closeness = np.maximum(closeness, np.exp(-days_off / _DAY))
    return closeness
