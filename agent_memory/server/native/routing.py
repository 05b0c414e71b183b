"""What the native routes share: the caller's view, paging, and answering with the library's own results."""

from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from inspect import iscoroutinefunction
from typing import Annotated, Any, TypeVar, get_type_hints

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute

from agent_memory import AgentMemory, InvalidInputError
from agent_memory.plain import to_json
from agent_memory.server.access import Caller, Visibility
from agent_memory.server.errors import not_found
from agent_memory.server.native.schemas import Page, schema_of

MAX_LIMIT = 1000

_Found = TypeVar("_Found")


async def _view(
    caller: Caller,
    entity_id: Annotated[str | None, Query(description="The namespace")] = None,
    agent_id: Annotated[str | None, Query(description="The agent that is acting")] = None,
    visibility: Annotated[Visibility | None, Query(description="Who may read what is written")] = None,
) -> AgentMemory:
    return caller.view(entity_id, agent_id, visibility)


async def _whole_store(caller: Caller) -> AgentMemory:
    return caller.whole_store()


View = Annotated[AgentMemory, Depends(_view)]


def _narrowed(
    memory: View,
    audience: Annotated[str | None, Query(description='"global", "private AGENT" or "team ID"')] = None,
) -> AgentMemory:
    """To one of several audiences that have a key of one name."""
    if audience is None:
        return memory
    return memory.within(
        found(next((to for to in memory.audiences() if str(to) == audience), None), "the key")
    )


Narrowed = Annotated[AgentMemory, Depends(_narrowed)]
WholeStore = Annotated[AgentMemory, Depends(_whole_store)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Offset = Annotated[int, Query(ge=0)]


def page_of(items: Sequence[_Found], offset: int, limit: int) -> Page[_Found]:
    end = offset + limit
    return Page(list(items[offset:end]), len(items), end if end < len(items) else None)


def found(value: _Found | None, what: str) -> _Found:
    if value is None:
        raise not_found(what)
    return value


class Routes(APIRouter):
    """A route is a function, whose result is sent as the command's `--json` would print it."""

    def __init__(self, tag: str) -> None:
        super().__init__(prefix="/api/v1", tags=[tag], route_class=_ClosedRoute)

    def add_api_route(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        @wraps(endpoint)
        def answer(**arguments: Any) -> Response:
            return _response_of(endpoint(**arguments))

        @wraps(endpoint)
        async def answer_later(**arguments: Any) -> Response:
            return _response_of(await endpoint(**arguments))

        options["response_model"] = schema_of(get_type_hints(endpoint)["return"])
        super().add_api_route(path, answer_later if iscoroutinefunction(endpoint) else answer, **options)


def _response_of(result: object) -> Response:
    body = to_json(result, indent=None).encode(errors="backslashreplace")
    return Response(body, media_type="application/json")


class _ClosedRoute(APIRoute):
    """Refuses unknown query parameters: a mistyped `entity_id` must not reach the default namespace."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {field.alias for field in get_flat_params(self.dependant)} - self.param_convertors.keys()

        async def handle_known(request: Request) -> Response:
            if unknown := request.query_params.keys() - known:
                takes = ", ".join(sorted(known)) or "none"
                raise InvalidInputError(
                    f"unknown query parameter {min(unknown)!r:.60}; this route takes {takes}"
                )
            return await handle(request)

        return handle_known
