"""A memory as a whole. Its front matter speaks first, and its facts say the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, islice
from statistics import fmean
from typing import Any

from agent_memory.cognition import prefetching, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat.closing import Done, ids_for, is_done
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.schedules.timer import Timer, timer_id
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id_of_memory
from agent_memory.search import front_matter
from agent_memory.store.audiences import Audience, parted
from agent_memory.store.records import Version

EDITED_AT = "edited_at"
"""In front matter, since a change to that alone keeps the time of the text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    key: str
    audience: Audience
    text: str
    """As written, without its front matter."""
    metadata: dict[str, Any]
    type: str
    state: str
    """Is "resolved" once it is done, "archived" if it is over or says nothing that stands, else its decay."""
    importance: float
    confidence: float
    sentiment: float
    tags: tuple[str, ...]
    deadline: datetime | None
    recalls: int
    created_at: datetime
    updated_at: datetime
    recalled_at: datetime | None


def prefetch(shelf: Shelf, keys: Iterable[str]) -> None:
    """For `entry_of` and `state_of`."""
    prefetching.memories(shelf, keys, lambda name: [timer_id(name), *ids_for(name)])


def entry_of(shelf: Shelf, reading: Reading, history: Sequence[Version]) -> Entry:
    key, parts, facts = reading.key, shelf.parts(reading.key), _facts_of(shelf, reading)
    metadata, vitals = front_matter.read(parts[0].text)[0], shelf.load(Vitals, vitals_id_of_memory(key))
    versions = (each for each in history if each.is_original)
    tags, edited_at = metadata.get("tags"), metadata.get(EDITED_AT)
    is_edited = isinstance(edited_at, datetime) and edited_at.tzinfo is not None
    return Entry(
        key=key,
        audience=parted(shelf.namespace)[1],
        text=shelf.body_of(key),
        metadata=metadata,
        type=reading.type,
        state=state_of(shelf, reading, facts),
        importance=reading.importance,
        confidence=_measure(metadata.get("confidence"), 0, [fact.confidence for fact in facts] or [1]),
        sentiment=_measure(metadata.get("sentiment"), -1, [fact.sentiment for fact in facts] or [0]),
        tags=tuple(
            map(str, tags) if isinstance(tags, list) else dict.fromkeys(t for f in facts for t in f.tags)
        ),
        deadline=min((fact.deadline for fact in facts if fact.deadline), default=None),
        recalls=vitals.accesses if vitals else 0,
        created_at=min((version.at for version in versions), default=reading.at),
        updated_at=max(reading.at, metadata[EDITED_AT]) if is_edited else reading.at,
        recalled_at=vitals.last_used if vitals and vitals.accesses else None,
    )


def state_of(shelf: Shelf, reading: Reading, facts: Sequence[Fact] | None = None) -> str:
    if reading.state != "active":
        return reading.state
    key, facts = reading.key, _facts_of(shelf, reading) if facts is None else facts
    plans, timer = [fact for fact in facts if fact.type == "plan"], shelf.load(Timer, timer_id(key))
    if is_done(shelf, key) or (plans and all(is_done(shelf, plan.id) for plan in plans)):
        return "resolved"
    is_replaced = reading.is_covered and all(fact.replaced_by not in (None, key) for fact in facts)
    if not timer.due_at if timer else facts and is_replaced:
        return "archived"
    vitals = shelf.load(Vitals, vitals_id_of_memory(key))
    return vitals.state if vitals else "active"


def possibly_inactive(shelf: Shelf) -> Iterator[str]:
    """The keys of all whose `state_of` may differ from their reading's, found without reading each memory."""
    for kind, folder in ((Timer, "timer"), (Done, "done"), (Contradiction, "contradiction")):
        yield from (key for record in shelf.all(kind, folder) for key in record.sources)
    yield from (each.name for each in shelf.all(Vitals, "vitals/memory") if each.state != "active")
    topics = groupby(shelf.listing("topics"), lambda pointer: pointer[0].partition("/")[0])
    ids = (text.rpartition(" ")[2] for _, on_topic in topics for _, text in islice(on_topic, 1, None))
    older = (shelf.load(Fact, id) for id in prefetching.in_batches(shelf, ids, shelf.prefetch))
    yield from (fact.source for fact in older if fact)


def _facts_of(shelf: Shelf, reading: Reading) -> list[Fact]:
    return [fact for id in reading.facts if (fact := standing.settled(shelf, id))]


def _measure(declared: Any, least: float, found: Sequence[float]) -> float:
    return float(declared) if type(declared) in (int, float) and least <= declared <= 1 else fmean(found)
