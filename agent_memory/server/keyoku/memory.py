"""A memory as Keyoku's clients know it, and how its fields map onto front matter."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any, Literal, Self

from agent_memory import AgentMemory
from agent_memory.cognition.catalog.entry import Entry
from agent_memory.cognition.schedules import recurrence
from agent_memory.errors import InvalidInputError
from agent_memory.server.access import Access, Visibility
from agent_memory.server.keyoku.ids import Place
from agent_memory.server.keyoku.wire import OMITTED, Reply
from agent_memory.store.audiences import Audience

MESSAGES_KEY = "heartbeat/messages"
"""Each version is something that the agent said unasked."""

_CRON = "cron:"

Type = Literal["IDENTITY", "PREFERENCE", "RELATIONSHIP", "EVENT", "ACTIVITY", "PLAN", "CONTEXT", "EPHEMERAL"]
State = Literal["active", "stale", "resolved", "archived", "deleted"]


class Memory(Reply):
    id: str
    entity_id: str
    agent_id: str | None = OMITTED
    team_id: str | None = OMITTED
    visibility: Visibility
    content: str
    type: Type
    state: State
    importance: float
    confidence: float
    sentiment: float
    tags: list[str] | None = OMITTED
    access_count: int
    created_at: datetime
    updated_at: datetime
    last_accessed_at: datetime | None = OMITTED
    expires_at: datetime | None = OMITTED
    key: str
    """For the routes that take a key. Keyoku has no such field."""

    @classmethod
    def of(cls, entity_id: str, entry: Entry) -> Self:
        audience, author = entry.audience, entry.metadata.get("agent_id")
        return cls.model_validate(
            {
                "id": Place(entity_id, audience, entry.key).id,
                "entity_id": entity_id,
                "agent_id": audience.agent or (author if isinstance(author, str) else None),
                "team_id": audience.team,
                "visibility": audience.visibility,
                "content": entry.text,
                "type": entry.type.upper(),
                "state": entry.state,
                "importance": entry.importance,
                "confidence": entry.confidence,
                "sentiment": entry.sentiment,
                "tags": [*_cron_tags(entry.metadata), *entry.tags] or None,
                "access_count": entry.recalls,
                "created_at": entry.created_at,
                "updated_at": entry.updated_at,
                "last_accessed_at": entry.recalled_at,
                "expires_at": entry.deadline,
                "key": entry.key,
            }
        )


class Hit(Reply):
    memory: Memory
    similarity: float
    score: float


def memories_at(caller: Access, places: Sequence[Place]) -> dict[Place, Memory]:
    """In their order, without any that have just been deleted."""
    keys, found = defaultdict[tuple[str, Audience], list[str]](list), dict[Place, Memory]()
    for entity_id, audience, key in places:
        keys[entity_id, audience].append(key)
    for (entity_id, audience), own_keys in keys.items():
        for key, entry in caller.view(entity_id).within(audience).catalog.get_many(own_keys).items():
            found[Place(entity_id, audience, key)] = Memory.of(entity_id, entry)
    return {place: found[place] for place in places if place in found}


def memories_under(view: AgentMemory, entity_id: str, keys: Iterable[str]) -> dict[str, Memory]:
    return {key: Memory.of(entity_id, entry) for key, entry in view.catalog.get_many(keys).items()}


def hits_for(
    caller: Access,
    view: AgentMemory,
    entity_id: str,
    query: str,
    limit: int,
    min_score: float,
    **options: Any,
) -> list[Hit]:
    """Keyoku's `min_score` is a cosine. A good score passes too, for hits by keyword or graph alone."""
    hits = {
        Place(entity_id, hit.audience, hit.key): hit
        for hit in view.search(query, limit + 1, **options)
        if hit.key != MESSAGES_KEY and max(hit.similarity, hit.score) >= min_score
    }
    return [
        Hit(memory=memory, similarity=hits[place].similarity, score=hits[place].score)
        for place, memory in memories_at(caller, list(hits)[:limit]).items()
    ]


def when_of(cron_tag: str) -> str:
    """Five-field cron may come as a tag too, which is how it is shown."""
    return cron_tag.removeprefix(_CRON) if len(cron_tag.split()) == 5 else cron_tag


def fields_for_tags(tags: Sequence[str], was_schedule: bool = False) -> dict[str, Any]:
    """A `cron:` tag makes a memory a schedule, and without one it is a plan again."""
    times = [when_of(tag) for tag in tags if tag.startswith(_CRON)]
    fields: dict[str, Any] = {"tags": [tag for tag in tags if not tag.startswith(_CRON)]}
    if len(times) > 1:
        raise InvalidInputError("a memory takes one cron: tag at most")
    if times:
        recurrence.parsed(times[0], "UTC")
        return fields | {"type": "schedule", "schedule": times[0]}
    return fields | ({"type": "plan", "schedule": None} if was_schedule else {})


def is_schedule(metadata: dict[str, Any]) -> bool:
    return bool(_cron_tags(metadata))


def _cron_tags(metadata: dict[str, Any]) -> list[str]:
    when = metadata.get("schedule")
    if not isinstance(when := when.isoformat() if isinstance(when, date) else when, str):
        return []
    if when.startswith(_CRON):
        return [when]
    tag = _CRON + when if len(when.split()) == 5 else f"{_CRON}once:{when}"
    return [tag] if metadata.get("type") == "schedule" else []
