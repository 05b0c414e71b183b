"""The routes that find, list, change and delete memories."""

import random
from collections.abc import Iterable, Iterator
from functools import partial
from heapq import merge, nlargest
from itertools import islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response

from agent_memory import AgentMemory
from agent_memory.cognition.catalog.api import Heading
from agent_memory.server.access import Access, Caller
from agent_memory.server.errors import not_found
from agent_memory.server.keyoku.ids import Place, entities_of, located
from agent_memory.server.keyoku.memory import Hit, Memory, fields_for_tags, hits_for, is_schedule, memories_at
from agent_memory.server.keyoku.wire import (
    Ask,
    Content,
    Done,
    Id,
    IdOrBlank,
    Labels,
    Limit,
    Reply,
    Share,
    TimeZone,
    limited,
)

NEXT_CURSOR = "X-Next-Cursor"

_MODES = ("recent", "important", "historical")
_PAGED: dict[int | str, dict[str, Any]] = {
    200: {"headers": {NEXT_CURSOR: {"description": "Set if there are more", "schema": {"type": "string"}}}}
}

router = APIRouter()


class Searching(Ask):
    entity_id: Id
    query: Content
    limit: int = 10
    mode: str | None = None
    """`recent`, `important` or `historical`. Any other is the usual ranking."""
    agent_id: Id | None = None
    team_aware: bool = True
    """Ignored: an agent always finds its team's memories."""
    min_score: Share = 0.2
    """Keyoku's default is 0.3, but the default embedder gives related texts lower cosines than that."""
    time_zone: TimeZone | None = None


class Entity(Ask):
    entity_id: Id


class Editing(Ask):
    content: Content | None = None
    importance: Share | None = None
    state: Literal["active", "resolved", "archived"] | None = None
    tags: Labels | None = None


class Tagging(Ask):
    tags: Labels


class Tagged(Reply):
    status: Literal["updated"]
    memory_id: str
    tags: list[str]


@router.post("/search")
async def search(caller: Caller, body: Searching) -> list[Hit]:
    view, mode = caller.view(body.entity_id, body.agent_id), body.mode if body.mode in _MODES else None
    options: dict[str, Any] = {"mode": mode, "min_score": body.min_score, "time_zone": body.time_zone}
    work = partial(hits_for, caller, view, body.entity_id, body.query, limited(body.limit, 10), **options)
    return await caller.service.searches.run(work)


@router.get("/memories", responses=_PAGED)
def list_memories(
    caller: Caller,
    response: Response,
    entity_id: IdOrBlank = "",
    agent_id: IdOrBlank = "",
    limit: Limit = None,
    cursor: Annotated[str, Query(pattern="^([0-9a-f]{41})?$", description=f"A page's {NEXT_CURSOR}")] = "",
) -> list[Memory]:
    """Newest first. Without an `entity_id`, those of every entity."""
    headings = _newest(caller, entity_id, agent_id, cursor)
    page = list(islice(headings, limited(limit, 100)))
    if next(headings, None) is not None:
        response.headers[NEXT_CURSOR] = page[-1].position
    return _memories(caller, page)


@router.get("/memories/sample")
def sample_memories(
    caller: Caller, entity_id: IdOrBlank = "", agent_id: IdOrBlank = "", limit: Limit = None
) -> list[Memory]:
    """A third by importance, a third the newest, and the rest at random."""
    headings, size = list(_newest(caller, entity_id, agent_id)), limited(limit, 150)
    important = nlargest(size // 3, headings, key=lambda heading: heading.importance)
    any_others = random.sample(headings, min(size, len(headings)))
    return _memories(caller, islice(dict.fromkeys([*important, *headings[: size // 3], *any_others]), size))


@router.delete("/memories")
def erase_memories(caller: Caller, body: Entity) -> Done:
    """Erases the entity from every file. A token that is limited to an agent erases only its private part."""
    caller.view(body.entity_id).erase_all()
    return Done(status="deleted_all")


@router.get("/memories/{id}")
def get_memory(caller: Caller, id: Id) -> Memory:
    view, place = _existing(caller, id)
    if not (entry := view.catalog.get(place.key)):
        raise not_found("the memory")
    return Memory.of(place.entity_id, entry)


@router.delete("/memories/{id}")
def delete_memory(caller: Caller, id: Id) -> Done:
    """An unknown id succeeds too."""
    if found := located(caller, id):
        found[0].delete(found[1].key)
    return Done(status="deleted")


@router.put("/memories/{id}")
def edit_memory(caller: Caller, id: Id, body: Editing) -> Memory:
    """Makes a new version with what is given, and keeps the rest."""
    view, place = _existing(caller, id)
    fields: dict[str, Any] = {} if body.importance is None else {"importance": body.importance}
    if body.state:
        fields["status"] = None if body.state == "active" else body.state
    if body.state == "active":
        fields["done"] = None
    if body.tags is not None and (entry := view.catalog.get(place.key)):
        fields |= fields_for_tags(body.tags, is_schedule(entry.metadata))
    if not (entry := view.catalog.change(place.key, text=body.content, metadata=fields)):
        raise not_found("the memory")
    if entry.state in ("resolved", "archived"):
        view.heartbeat.resolve(place.key)  # A status ends plans, but not the deadlines of other facts.
    return Memory.of(place.entity_id, entry)


@router.put("/memories/{id}/tags")
def tag_memory(caller: Caller, id: Id, body: Tagging) -> Tagged:
    memory = edit_memory(caller, id, Editing(tags=body.tags))
    return Tagged(status="updated", memory_id=id, tags=memory.tags or [])


@router.post("/memories/{id}/resolve")
def resolve_memory(caller: Caller, id: Id) -> Memory:
    """Marks it as done, which ends the heartbeat's nudges about it."""
    return edit_memory(caller, id, Editing(state="resolved"))


def _existing(caller: Access, id: str) -> tuple[AgentMemory, Place]:
    if not (found := located(caller, id)):
        raise not_found("the memory")
    return found


def _newest(caller: Access, entity_id: str, agent_id: str, after: str = "") -> Iterator[Heading]:
    entities = [entity_id] if entity_id else entities_of(caller)
    return merge(*(caller.view(each, agent_id).catalog.newest(after) for each in entities))


def _memories(caller: Access, headings: Iterable[Heading]) -> list[Memory]:
    places = [Place(each.namespace, each.audience, each.key) for each in headings]
    return list(memories_at(caller, places).values())
