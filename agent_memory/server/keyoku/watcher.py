"""The routes for the watcher. Tokens with the same limits share one, and see no other."""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, FastAPI, Request
from pydantic import Field

from agent_memory.cognition.config import Autonomy
from agent_memory.errors import InvalidInputError
from agent_memory.server.access import Access, Caller
from agent_memory.server.errors import not_found
from agent_memory.server.keyoku.watch import Watch, Watches
from agent_memory.server.keyoku.watch_plan import Pace, Plan, Tick, name_for
from agent_memory.server.keyoku.wire import (
    OMITTED,
    Ask,
    Done,
    Id,
    Limit,
    Reply,
    TimeZone,
    duration_of,
    limited,
)

_MAX_ENTITIES = 1000
_SHORTEST_MS = 100

Interval = Annotated[int, Field(ge=0, le=86_400_000, description="0 is the default")]


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.watches = watches = Watches(app.state.service)
    yield
    await watches.stop()


async def _watches(request: Request) -> Watches:
    watches: Watches = request.app.state.watches
    return watches


AllWatches = Annotated[Watches, Depends(_watches)]
router = APIRouter(lifespan=_lifespan)


class Starting(Ask):
    entity_ids: Annotated[list[Id], Field(min_length=1, max_length=_MAX_ENTITIES)]
    agent_id: Id | None = None
    interval_ms: Interval = 0
    adaptive: bool = False
    base_interval_ms: Interval = 0
    min_interval_ms: Interval = 0
    max_interval_ms: Interval = 0
    delivery: dict[str, Any] | None = None
    """Refused: the server runs no program and calls no URL. Decisions go to `/events`."""
    autonomy: Autonomy | None = None
    time_zone: TimeZone | None = None


class Watching(Ask):
    entity_id: Id


class Started(Reply):
    status: Literal["started"]
    mode: Literal["fixed", "adaptive"]
    interval: str
    entities: list[str]
    delivery: bool = False


class Watched(Reply):
    status: Literal["watching", "unwatched"]
    entity_id: str


class WatcherStatus(Reply):
    running: bool
    adaptive: bool
    entities: list[str]
    current_interval_ms: int | None = OMITTED
    base_interval_ms: int | None = OMITTED
    min_interval_ms: int | None = OMITTED
    max_interval_ms: int | None = OMITTED
    last_decision: Literal["act", "skip", ""] | None = OMITTED
    decision_reason: str | None = OMITTED
    next_tick_at: datetime | None = OMITTED
    last_act_at: datetime | None = OMITTED
    last_check_at: datetime | None = OMITTED
    signal_summary: str | None = OMITTED


class Ticks(Reply):
    ticks: list[Tick]
    total: int


@router.post("/watcher/start")
async def start_watcher(caller: Caller, watches: AllWatches, body: Starting) -> Started:
    """It takes the place of one that is running."""
    entities = list(dict.fromkeys(map(caller.namespace_for, body.entity_ids)))
    agent, pace = caller.agent_for(body.agent_id), _pace_of(body)
    if body.delivery and any(body.delivery.values()):
        raise InvalidInputError(
            "delivery is not supported: the server runs no program and calls no URL. Read /api/v1/events."
        )
    plan = Plan(
        id=secrets.token_hex(8),
        token_digest=None if caller.digest == caller.service.main_digest else caller.digest,
        agent=agent,
        entities=entities,
        pace=pace,
        is_adaptive=body.adaptive,
        options=body.model_dump(include={"autonomy", "time_zone"}),
    )
    await to_thread.run_sync(watches.plans.set, name_for(caller), plan)
    await watches.survey()
    mode: Literal["fixed", "adaptive"] = "adaptive" if body.adaptive else "fixed"
    return Started(status="started", mode=mode, interval=duration_of(pace.base), entities=entities)


@router.post("/watcher/stop")
async def stop_watcher(caller: Caller, watches: AllWatches) -> Done:
    await _running(caller, watches)
    await to_thread.run_sync(watches.plans.delete, name_for(caller))
    await watches.survey()
    return Done(status="stopped")


@router.post("/watcher/watch")
async def watch_entity(caller: Caller, watches: AllWatches, body: Watching) -> Watched:
    def add(plan: Plan) -> None:
        plan.entities = list(dict.fromkeys([*plan.entities, entity_id]))
        if len(plan.entities) > _MAX_ENTITIES:
            raise InvalidInputError(f"a watcher takes {_MAX_ENTITIES:,} entities at most")

    entity_id = caller.namespace_for(body.entity_id)
    await _change(caller, watches, add)
    return Watched(status="watching", entity_id=entity_id)


@router.post("/watcher/unwatch")
async def unwatch_entity(caller: Caller, watches: AllWatches, body: Watching) -> Watched:
    def remove(plan: Plan) -> None:
        plan.entities = [each for each in plan.entities if each != entity_id]

    entity_id = caller.namespace_for(body.entity_id)
    await _change(caller, watches, remove)
    return Watched(status="unwatched", entity_id=entity_id)


@router.get("/watcher/status")
async def watcher_status(caller: Caller, watches: AllWatches) -> WatcherStatus:
    if not (watch := await _watch_of(caller, watches)):
        return WatcherStatus(running=False, adaptive=False, entities=[])
    plan, last = watch.plan, next(reversed(watch.ticks), None)
    return WatcherStatus(
        running=True,
        adaptive=plan.is_adaptive,
        entities=plan.entities,
        current_interval_ms=watch.interval_ms,
        base_interval_ms=plan.pace.base,
        min_interval_ms=plan.pace.shortest,
        max_interval_ms=plan.pace.longest,
        last_decision=last.decision if last else "",
        decision_reason=last.decision_reason if last else None,
        next_tick_at=watch.next_tick_at,
        last_act_at=plan.acts[-1].timestamp if plan.acts else None,
        last_check_at=last.timestamp if last else None,
        signal_summary=last.signal_summary if last else None,
    )


@router.get("/watcher/history")
async def watcher_history(caller: Caller, watches: AllWatches, limit: Limit = None) -> Ticks:
    """The last 100 beats, oldest first."""
    ticks = watch.ticks if (watch := await _watch_of(caller, watches)) else []
    return Ticks(ticks=ticks[-limited(limit, len(ticks)) :], total=len(ticks))


async def _watch_of(caller: Access, watches: Watches) -> Watch | None:
    return (await watches.survey()).get(name_for(caller))


async def _running(caller: Access, watches: Watches) -> None:
    if not await _watch_of(caller, watches):
        raise not_found("a running watcher")


async def _change(caller: Access, watches: Watches, edit: Callable[[Plan], None]) -> None:
    await _running(caller, watches)
    await to_thread.run_sync(watches.plans.change, name_for(caller), edit)
    await watches.survey()


def _pace_of(body: Starting) -> Pace:
    if not body.adaptive:
        pace = Pace(*[body.interval_ms or 10_000] * 3)
    else:
        base = body.base_interval_ms or 300_000
        pace = Pace(
            base, body.min_interval_ms or min(base, 60_000), body.max_interval_ms or max(base, 1_800_000)
        )
    if not _SHORTEST_MS <= pace.shortest <= pace.base <= pace.longest:
        raise InvalidInputError(
            f"intervals must be at least {_SHORTEST_MS} ms, with the base between the least and the greatest"
        )
    return pace
