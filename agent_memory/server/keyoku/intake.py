"""The routes that store memories."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any, get_args

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, FastAPI, Request
from pydantic import Field

from agent_memory.clock import parse_past_time
from agent_memory.errors import ConflictError, InvalidInputError
from agent_memory.server.access import Access, Caller, Visibility
from agent_memory.server.keyoku.ids import Place
from agent_memory.server.keyoku.memory import Type, fields_for_tags
from agent_memory.server.keyoku.wire import (
    OMITTED,
    Ask,
    Content,
    Id,
    Label,
    Labels,
    Moment,
    Reply,
    Share,
    TimeZone,
)

_MAX_WAITING = 256
_SEEDED_CONFIDENCE = 0.9


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Threads of their own, or requests that wait for a slow model would leave none for the other routes.
    app.state.remembering = CapacityLimiter(_MAX_WAITING)
    yield


router = APIRouter(lifespan=_lifespan)


class Remembering(Ask):
    entity_id: Id
    content: Content
    session_id: Id | None = None
    agent_id: Id | None = None
    source: Label | None = None
    schema_id: str | None = None
    """Refused: there are no custom extraction schemas."""
    team_id: Id | None = None
    """Must be the agent's team."""
    visibility: Visibility | None = None
    created_at: Moment | None = None
    time_zone: TimeZone | None = None
    """The speaker's, in which "tomorrow" is meant."""


class Remembered(Reply):
    memories_created: int
    memories_updated: int
    """Earlier memories with a fact that this one superseded."""
    memories_deleted: int = 0
    """Always 0: no model deletes a memory."""
    skipped: int
    """1 for small talk or a mere repeat. It is stored all the same."""
    id: str
    warning: str | None = OMITTED
    """Why the model has yet to read it. The counts are then the rules' alone."""


class Seed(Ask):
    entity_id: Id
    content: Content
    type: str = "CONTEXT"
    importance: Share = 0.5
    agent_id: Id | None = None
    visibility: Visibility | None = None
    tags: Labels = Field(default_factory=list)
    expires_at: Moment | None = None
    sentiment: Annotated[float, Field(ge=-1, le=1)] = 0
    confidence_factors: Labels | None = None
    created_at: Moment | None = None
    time_zone: TimeZone | None = None
    """For a `cron:` tag."""


class Seeding(Ask):
    memories: Annotated[list[Seed], Field(min_length=1)]


class Seeded(Reply):
    created: int
    ids: list[str]


@router.post("/remember")
async def remember(caller: Caller, body: Remembering, request: Request) -> Remembered:
    """Stores a text, and returns once its facts have been found."""
    return await to_thread.run_sync(_remember, caller, body, limiter=request.app.state.remembering)


@router.post("/seed")
def seed(caller: Caller, body: Seeding) -> Seeded:
    """Stores memories as given, with no model. If one is refused, none is stored."""
    batches = defaultdict[tuple[str, str | None, Visibility | None], dict[int, Any]](dict)
    for index, each in enumerate(body.memories):
        agent = caller.agent_for(each.agent_id)
        at = None if each.created_at is None else parse_past_time(caller.service.clock, each.created_at)
        batches[each.entity_id, agent, each.visibility][index] = each.content, _fields_of(each, agent), at
    ids: dict[int, str] = {}
    for whose, view in {whose: caller.view(*whose) for whose in batches}.items():
        keys = view.catalog.add(batches[whose].values())
        if audience := view.audience(keys[0]):
            places = (Place(whose[0], audience, key) for key in keys)
            ids |= {index: place.id for index, place in zip(batches[whose], places, strict=True)}
    return Seeded(created=len(ids), ids=[ids[index] for index in sorted(ids)])


def _remember(caller: Access, body: Remembering) -> Remembered:
    view, agent = caller.view(body.entity_id, body.agent_id, body.visibility), caller.agent_for(body.agent_id)
    if body.schema_id:
        raise InvalidInputError("schema_id is not supported: there are no custom extraction schemas")
    if body.team_id and not (agent and (team := view.teams.of(agent)) and team.id == body.team_id):
        raise InvalidInputError("team_id must be the team of which agent_id is a member")
    fields = {name: value for name, value in (("agent_id", agent), ("source", body.source)) if value}
    [key] = view.remember(
        body.content, at=body.created_at, session=body.session_id, metadata=fields, time_zone=body.time_zone
    )
    if not ((audience := view.audience(key)) and (effect := view.catalog.effect(key))):
        raise ConflictError("the memory was stored, and deleted by another request before it had been read")
    return Remembered(
        memories_created=effect.is_news,
        memories_updated=len(effect.supersedes),
        skipped=not effect.is_news,
        id=Place(body.entity_id, audience, key).id,
        warning=effect.delayed_by,
    )


def _fields_of(seed: Seed, agent: str | None) -> dict[str, Any]:
    return {
        "type": seed.type.lower() if seed.type.upper() in get_args(Type) else "context",
        "importance": seed.importance,
        "confidence": _SEEDED_CONFIDENCE,
        "confidence_factors": seed.confidence_factors,
        "sentiment": seed.sentiment or None,
        "due": seed.expires_at,
        "agent_id": agent,
        "time_zone": seed.time_zone,
        **(fields_for_tags(seed.tags) if seed.tags else {}),
    }
