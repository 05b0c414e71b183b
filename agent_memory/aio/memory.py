"""`AsyncAgentMemory`."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any, Concatenate, ParamSpec, Self

from agent_memory.aio import features
from agent_memory.aio.threads import in_thread
from agent_memory.aio.twin import Twin, awaited, streamed, viewed
from agent_memory.errors import InvalidTypeError
from agent_memory.memory import AgentMemory

P = ParamSpec("P")


def _with_arguments_of(
    opener: Callable[P, AgentMemory],
) -> Callable[[Callable[..., None]], Callable[Concatenate[Any, P], None]]:
    def decorate(init: Any) -> Any:
        init.__signature__ = signature(vars(opener)["__init__"])
        return init

    return decorate


class AsyncAgentMemory(Twin[AgentMemory]):
    """`AgentMemory` for asyncio, with the same arguments. It opens on `async with`, or at its first call.

    A call that is cancelled after it has begun runs to its end, so a cancelled write may still appear.
    """

    @_with_arguments_of(AgentMemory)
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        signature(AgentMemory).bind(*args, **kwargs)  # So that a misspelt option fails here.
        self._stand_for(partial(AgentMemory, *args, **kwargs))

    @classmethod
    def of(cls, memory: AgentMemory) -> Self:
        """The asynchronous side of a store that is open, or of one of its views."""
        if not isinstance(memory, AgentMemory):
            raise InvalidTypeError(f"memory must be an AgentMemory, not {type(memory).__name__}")
        twin = cls._standing_for(lambda: memory)
        twin._made = memory
        return twin

    async def __aenter__(self) -> Self:
        await in_thread(lambda: self.sync)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def __repr__(self) -> str:
        return "<AsyncAgentMemory, not yet used>" if self._made is None else f"Async{self._made!r}"

    async def path(self) -> str:
        return await in_thread(lambda: self.sync.path)

    put = awaited(AgentMemory.put)
    put_many = awaited(AgentMemory.put_many)
    append = awaited(AgentMemory.append)
    remember = awaited(AgentMemory.remember)
    delete = awaited(AgentMemory.delete)
    revert = awaited(AgentMemory.revert)
    erase = awaited(AgentMemory.erase)
    erase_all = awaited(AgentMemory.erase_all)

    get = awaited(AgentMemory.get)
    history = awaited(AgentMemory.history)
    diff = awaited(AgentMemory.diff)
    search = awaited(AgentMemory.search)
    context = awaited(AgentMemory.context)
    ask = awaited(AgentMemory.ask)
    scan = streamed(AgentMemory.scan)
    keys = streamed(AgentMemory.keys)

    namespaces = awaited(AgentMemory.namespaces)
    audience = awaited(AgentMemory.audience)
    audiences = awaited(AgentMemory.audiences)
    namespace = viewed(AgentMemory.namespace)
    within = viewed(AgentMemory.within)

    flush = awaited(AgentMemory.flush)
    compact = awaited(AgentMemory.compact)
    planned_merges = awaited(AgentMemory.planned_merges)
    index = awaited(AgentMemory.index)
    is_indexed = awaited(AgentMemory.is_indexed)
    wait = awaited(AgentMemory.wait)
    stats = awaited(AgentMemory.stats)
    spending = awaited(AgentMemory.spending)
    inspect = awaited(AgentMemory.inspect)
    table = awaited(AgentMemory.table)
    backup = awaited(AgentMemory.backup)
    close = awaited(AgentMemory.close)

    @property
    def catalog(self) -> features.AsyncCatalog:
        return features.AsyncCatalog._standing_for(lambda: self.sync.catalog)

    @property
    def contradictions(self) -> features.AsyncContradictions:
        return features.AsyncContradictions._standing_for(lambda: self.sync.contradictions)

    @property
    def dreams(self) -> features.AsyncDreams:
        return features.AsyncDreams._standing_for(lambda: self.sync.dreams)

    @property
    def events(self) -> features.AsyncEvents:
        return features.AsyncEvents._standing_for(lambda: self.sync.events)

    @property
    def facts(self) -> features.AsyncFacts:
        return features.AsyncFacts._standing_for(lambda: self.sync.facts)

    @property
    def graph(self) -> features.AsyncGraph:
        return features.AsyncGraph._standing_for(lambda: self.sync.graph)

    @property
    def heartbeat(self) -> features.AsyncHeartbeat:
        return features.AsyncHeartbeat._standing_for(lambda: self.sync.heartbeat)

    @property
    def lifecycle(self) -> features.AsyncLifecycle:
        return features.AsyncLifecycle._standing_for(lambda: self.sync.lifecycle)

    @property
    def rules(self) -> features.AsyncRules:
        return features.AsyncRules._standing_for(lambda: self.sync.rules)

    @property
    def schedules(self) -> features.AsyncSchedules:
        return features.AsyncSchedules._standing_for(lambda: self.sync.schedules)

    @property
    def teams(self) -> features.AsyncTeams:
        return features.AsyncTeams._standing_for(lambda: self.sync.teams)
