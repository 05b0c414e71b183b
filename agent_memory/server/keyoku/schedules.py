"""The routes for reminders."""

from typing import Literal

from fastapi import APIRouter

from agent_memory import AgentMemory
from agent_memory.errors import InvalidInputError
from agent_memory.server.access import Access, Caller, Visibility
from agent_memory.server.keyoku.ids import Place, located
from agent_memory.server.keyoku.memory import Memory, is_schedule, memories_under, when_of
from agent_memory.server.keyoku.wire import Ask, Content, Id, IdOrBlank, Label, Reply, TimeZone

_IMPORTANCE = 0.9

router = APIRouter()


class Scheduling(Ask):
    entity_id: Id
    agent_id: Id | None = None
    visibility: Visibility | None = None
    content: Content
    cron_tag: Label
    """Such as `cron:daily:09:00`, or five-field cron."""
    time_zone: TimeZone | None = None


class Rescheduling(Ask):
    cron_tag: Label
    new_content: Content | None = None
    time_zone: TimeZone | None = None


class Acknowledging(Ask):
    memory_id: Id


class ScheduleDone(Reply):
    status: Literal["acknowledged", "cancelled"]
    memory_id: str


@router.post("/schedule", status_code=201)
def create_schedule(caller: Caller, body: Scheduling) -> Memory:
    view = caller.view(body.entity_id, body.agent_id, body.visibility)
    fields = {
        "type": "schedule",
        "schedule": when_of(body.cron_tag),
        "time_zone": body.time_zone,
        "importance": _IMPORTANCE,
        "agent_id": caller.agent_for(body.agent_id),
    }
    [key] = view.catalog.add([(body.content, fields, None)])
    return _schedule(view, body.entity_id, key)


@router.post("/schedule/ack")
def acknowledge_schedule(caller: Caller, body: Acknowledging) -> ScheduleDone:
    """Ends the firing that waits. If none does, it changes nothing."""
    view, place = _existing(caller, body.memory_id)
    view.schedules.acknowledge(place.key)
    return ScheduleDone(status="acknowledged", memory_id=body.memory_id)


@router.put("/schedule/{id}")
def update_schedule(caller: Caller, id: Id, body: Rescheduling) -> Memory:
    """It also starts a cancelled schedule again."""
    view, place = _existing(caller, id)
    view.schedules.update(
        place.key, text=body.new_content, when=when_of(body.cron_tag), time_zone=body.time_zone
    )
    return _schedule(view, place.entity_id, place.key)


@router.delete("/schedule/{id}")
def cancel_schedule(caller: Caller, id: Id) -> ScheduleDone:
    view, place = _existing(caller, id)
    view.schedules.cancel(place.key)
    return ScheduleDone(status="cancelled", memory_id=id)


@router.get("/scheduled")
def list_schedules(caller: Caller, entity_id: Id, agent_id: IdOrBlank = "") -> list[Memory]:
    """Those that will fire, the soonest first."""
    view = caller.view(entity_id, agent_id)
    return list(memories_under(view, entity_id, (each.key for each in view.schedules.list())).values())


def _existing(caller: Access, id: str) -> tuple[AgentMemory, Place]:
    if not (found := located(caller, id)):
        raise _unknown()
    _schedule(found[0], found[1].entity_id, found[1].key)
    return found


def _schedule(view: AgentMemory, entity_id: str, key: str) -> Memory:
    if not ((entry := view.catalog.get(key)) and is_schedule(entry.metadata)):
        raise _unknown()
    return Memory.of(entity_id, entry)


def _unknown() -> InvalidInputError:
    return InvalidInputError("there is no schedule with that id")
