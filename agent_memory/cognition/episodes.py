"""Conversations in time order: a session's turns, cut wherever half an hour passed in silence."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from agent_memory.cognition import standing
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Shelf

_SILENCE = timedelta(minutes=30)
_MAX_ENTITIES = _MAX_HIGHLIGHTS = 5


@dataclass(frozen=True, slots=True)
class Episode:
    session: str | None
    start: datetime
    end: datetime
    keys: tuple[str, ...]
    entities: tuple[str, ...]
    """The most mentioned."""
    highlights: tuple[Fact, ...]
    """Its most important facts, in the order said."""


def episodes_in(shelf: Shelf, session: str | None, limit: int | None) -> list[Episode]:
    """The last `limit` of them, oldest first."""
    keys = shelf.targets("timeline" if session is None else f"sessions/{digest(session)}")
    runs = _runs(filter(None, map(shelf.reading, keys)))
    return [_episode(shelf, run) for run in runs[max(len(runs) - limit, 0) if limit is not None else 0 :]]


def turns_around(shelf: Shelf, key: str, before: int, after: int) -> list[str]:
    """The keys of its neighbours in its episode, in time order."""
    if not ((reading := shelf.reading(key)) and reading.session):
        return []
    keys = list(shelf.targets(f"sessions/{digest(reading.session)}"))
    position = keys.index(key) if key in keys else 0
    runs = _runs(filter(None, map(shelf.reading, keys[max(position - before, 0) : position + after + 1])))
    return [turn.key for run in runs if reading in run for turn in run if turn is not reading]


def _runs(oldest_first: Iterable[Reading]) -> list[list[Reading]]:
    runs: list[list[Reading]] = []
    latest: dict[str | None, list[Reading]] = {}
    for reading in oldest_first:
        run = latest.get(reading.session)
        if run is None or reading.at - run[-1].at > _SILENCE:
            run = latest[reading.session] = []
            runs.append(run)
        run.append(reading)
    return runs


def _episode(shelf: Shelf, turns: list[Reading]) -> Episode:
    mentions = Counter(name for turn in turns for name in turn.names)
    facts = [fact for turn in turns for id in turn.facts if (fact := shelf.fresh(Fact, id))]
    chosen = {fact.id for fact in sorted(facts, key=lambda fact: -fact.importance)[:_MAX_HIGHLIGHTS]}
    return Episode(
        turns[0].session,
        turns[0].at,
        turns[-1].at,
        tuple(turn.key for turn in turns),
        tuple(name for name, _ in mentions.most_common(_MAX_ENTITIES)),
        tuple(filter(None, (standing.settled(shelf, fact.id) for fact in facts if fact.id in chosen))),
    )
