"""What a caller reaches, and a browser's session."""

from typing import Literal, NamedTuple

from fastapi import Request
from pydantic import Field

from agent_memory.server.access import Caller
from agent_memory.server.bodies import ClosedBody
from agent_memory.server.native.routing import MAX_LIMIT, Routes
from agent_memory.server.sessions import bearer_in

router = Routes("callers")


class Opening(ClosedBody):
    secret: str = Field(pattern="^[0-9a-f]{64}$")
    """256 random bits, which the client then sends in place of the token."""


class SessionState(NamedTuple):
    status: Literal["opened", "closed"]


class Reach(NamedTuple):
    only_namespace: str | None
    only_agent: str | None
    namespaces: list[str]
    agents: list[str]


@router.get("/reach")
def reach(caller: Caller, entity_id: str | None = None) -> Reach:
    """The token's limits, the first 1,000 namespaces within them, and the agents of one namespace."""
    memory = caller.view(entity_id)
    agents = {each.agent for each in memory.audiences() if each.agent}
    if caller.is_unlimited:
        teams = (each.team for each in memory.audiences() if each.team)
        agents |= {member.agent for team in teams for member in memory.teams.members(team)}
    namespaces = memory.namespaces() if caller.namespace is None else [caller.namespace]
    return Reach(caller.namespace, caller.agent, namespaces[:MAX_LIMIT], sorted(agents)[:MAX_LIMIT])


@router.put("/session")
def open_session(caller: Caller, request: Request, body: Opening) -> SessionState:
    """For 12 hours the secret can read what the token reads, revert, and settle contradictions."""
    caller.service.sessions.open(body.secret, caller.digest, bearer_in(request.headers["authorization"]))
    return SessionState("opened")


@router.delete("/session")
def close_session(caller: Caller, request: Request) -> SessionState:
    """Ends the session that makes this request."""
    caller.service.sessions.close(bearer_in(request.headers["authorization"]))
    return SessionState("closed")
