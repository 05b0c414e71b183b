"""The routes about the server, and about all that a caller can read."""

from collections import Counter
from datetime import datetime
from importlib.metadata import version
from sys import maxsize
from typing import Literal

from fastapi import APIRouter

from agent_memory.clock import now
from agent_memory.server.access import Access, Caller, Shared
from agent_memory.server.keyoku.ids import entities_of
from agent_memory.server.keyoku.wire import Done, Id, IdOrBlank, Reply

_VERSION = version("agent-memory")

router = APIRouter()


class Health(Reply):
    status: Literal["ok"]
    version: str
    timestamp: datetime
    sse_clients: int


class Stats(Reply):
    total_memories: int
    active_memories: int
    entity_count: int
    by_type: dict[str, int]
    by_state: dict[str, int]


@router.get("/health")
async def health(service: Shared) -> Health:
    return Health(status="ok", version=_VERSION, timestamp=now(service.clock), sse_clients=service.streams)


@router.get("/entities")
def list_entities(caller: Caller) -> list[str]:
    return entities_of(caller)


@router.get("/stats")
def count_memories(caller: Caller, entity_id: IdOrBlank = "") -> Stats:
    return _stats(caller, [entity_id] if entity_id else entities_of(caller))


@router.get("/stats/{entity_id}")
def count_entitys_memories(caller: Caller, entity_id: Id) -> Stats:
    return _stats(caller, [entity_id])


@router.post("/consolidate")
def consolidate(caller: Caller) -> Done:
    """Merges similar memories, in every entity that the caller can read. The originals stay."""
    for entity_id in entities_of(caller):
        caller.view(entity_id).dreams.run(["consolidation"], limit=maxsize)
    return Done(status="ok")


def _stats(caller: Access, entities: list[str]) -> Stats:
    counts = [caller.view(entity_id).catalog.counts() for entity_id in entities]
    by_type = sum((each.by_type for each in counts), Counter[str]())
    by_state = sum((each.by_state for each in counts), Counter[str]())
    return Stats(
        total_memories=by_state.total(),
        active_memories=by_state["active"],
        entity_count=sum(bool(each.by_state) for each in counts),
        by_type={name.upper(): count for name, count in by_type.items()},
        by_state=by_state,
    )
