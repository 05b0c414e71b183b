"""`GET /api/v1/events`: `memory.events` as server-sent events.

A stream holds only its cursor. It reads the next page once its client has taken the last, so a slow client
costs one page, and nothing waits for it.
"""

import asyncio
from collections.abc import AsyncIterator
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from agent_memory.errors import AgentMemoryError
from agent_memory.events.api import POLL_SECONDS, Events
from agent_memory.log import warn
from agent_memory.server import frames
from agent_memory.server.access import Access, Caller, Service

PATH = "/api/v1/events"
KEEP_ALIVE_SECONDS = 15.0

_PAGE_EVENTS = 256
_CURSOR = r"^[!-~]{0,8192}$"  # It is sent back in a frame.

router = APIRouter(tags=["events"])


class _Stream(StreamingResponse):
    media_type = "text/event-stream"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        service: Service = scope["app"].state.service
        service.streams += 1
        try:
            await super().__call__(scope, receive, send)
        finally:
            service.streams -= 1


@router.get(PATH, response_class=_Stream)
def stream_events(
    caller: Caller,
    entity_id: Annotated[
        str | None, Query(description="The namespace. By default, all of the token's")
    ] = None,
    agent_id: Annotated[str | None, Query(description="Only what this agent can read")] = None,
    cursor: Annotated[str | None, Query(description="A frame's id, to go on after", pattern=_CURSOR)] = None,
    last_event_id: Annotated[str | None, Header(description="Overrides `cursor`", pattern=_CURSOR)] = None,
) -> _Stream:
    """What any process writes or decides from now on, or since an earlier frame. It does not end."""
    events = caller.view(entity_id, agent_id).events
    if entity_id is None and caller.namespace is None:
        events = events.everywhere()
    chunks = _chunks(caller, events, last_event_id or cursor or events.cursor())
    return _Stream(chunks, headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})


async def _chunks(caller: Access, events: Events, cursor: str) -> AsyncIterator[bytes]:
    yield frames.connected(cursor)
    last_sent, has_more = monotonic(), True
    try:
        while not caller.service.stopping.is_set():
            if not has_more:
                await asyncio.sleep(POLL_SECONDS)
            chunk, has_more = b"", False
            if events.cursor() != cursor:
                chunk, cursor, has_more = await asyncio.to_thread(_read, events, cursor)
                if caller.is_revoked:  # Revoking is a write, so an idle stream need not ask.
                    return
            if chunk or monotonic() - last_sent >= KEEP_ALIVE_SECONDS:
                yield chunk or frames.keep_alive(cursor)
                last_sent = monotonic()
    except AgentMemoryError as error:
        warn(f"An event stream failed, and its client may resume it: {error}")
    yield frames.keep_alive(cursor)


def _read(events: Events, cursor: str) -> tuple[bytes, str, bool]:
    page = events.poll(cursor, _PAGE_EVENTS)
    return b"".join(map(frames.of_event, page.events)), page.cursor, page.has_more
