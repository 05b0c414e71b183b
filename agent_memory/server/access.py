"""Who is calling, and what they may reach. Routes get at the memory only through a `Caller`."""

import asyncio
import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from agent_memory import AgentMemory, InvalidInputError
from agent_memory.server.errors import forbidden
from agent_memory.server.sessions import Sessions
from agent_memory.server.tokens import Tokens, digest_of
from agent_memory.server.turns import Turns
from agent_memory.store.audiences import Visibility
from agent_memory.store.keys import DEFAULT_NAMESPACE

__all__ = ["Access", "Caller", "Service", "Shared", "Visibility"]


class Service:
    """What all requests share. It is `app.state.service`."""

    def __init__(self, memory: AgentMemory, token: str, workers: int) -> None:
        self.memory, self.clock, self.tokens = memory, memory._clock, Tokens(memory)
        self.searches = Turns(workers)
        self.stopping = asyncio.Event()
        """Set when the server begins to stop. A stream must end then, or it holds the server up."""
        self.streams = 0
        """How many clients are reading events."""
        self.main_digest = digest_of(token)
        self.sessions = Sessions(memory, self.main_digest)

    def access_for(self, digest: str) -> "Access | None":
        if hmac.compare_digest(digest, self.main_digest):
            return Access(self, digest, None, None)
        grant = self.tokens.find(digest)
        return Access(self, digest, grant.namespace, grant.agent) if grant else None


@dataclass(frozen=True, slots=True)
class Access:
    """One token's reach. `namespace` and `agent` are its limits, and None is no limit."""

    service: Service
    digest: str
    namespace: str | None
    agent: str | None

    @property
    def is_unlimited(self) -> bool:
        return self.namespace is None and self.agent is None

    @property
    def is_revoked(self) -> bool:
        """For work that outlasts its request, such as a stream."""
        return self.service.access_for(self.digest) is None

    def namespace_for(self, entity_id: str | None) -> str:
        """The namespace that a request means: the one that it names, the token's own, or the default."""
        if self.namespace is None:
            return entity_id or DEFAULT_NAMESPACE
        if entity_id not in (None, self.namespace):
            raise forbidden(f"this token is limited to the namespace {self.namespace!r}")
        return self.namespace

    def agent_for(self, agent_id: str | None) -> str | None:
        """The agent that a request acts as: the one that it names, or the token's own."""
        if self.agent is not None and agent_id and agent_id != self.agent:
            raise forbidden(f"this token is limited to the agent {self.agent!r}")
        return self.agent or agent_id or None

    def view(
        self, entity_id: str | None, agent_id: str | None = None, visibility: Visibility | None = None
    ) -> AgentMemory:
        """The memory as this caller may see it. With no agent, it reads every audience of the namespace."""
        memory, namespace, agent = (
            self.service.memory,
            self.namespace_for(entity_id),
            self.agent_for(agent_id),
        )
        if agent is not None:
            return memory.namespace(namespace, agent=agent, visibility=visibility)
        if visibility not in (None, "global"):
            raise InvalidInputError(f"visibility {visibility!r} needs an agent_id")
        view = memory.namespace(namespace) if namespace else memory
        return view.teams.oversee()

    def whole_store(self) -> AgentMemory:
        """For what concerns every tenant: teams, namespaces, statistics and upkeep."""
        if not self.is_unlimited:
            raise forbidden("this concerns the whole store, so it needs an unlimited token")
        return self.service.memory


async def _caller(request: Request) -> Access:
    access: Access = request.scope["access"]  # The guard put it there.
    return access


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Caller = Annotated[Access, Depends(_caller)]
"""A route's parameter: `def route(caller: Caller)`."""
Shared = Annotated[Service, Depends(_service)]
"""For `/health`, which has no caller."""
