"""The twins of the features that hang off `AgentMemory`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agent_memory.aio.stream import Stream
from agent_memory.aio.twin import Twin, awaited, streamed, viewed
from agent_memory.aio.watcher import AsyncWatcher, Callback
from agent_memory.cognition.catalog.api import Catalog
from agent_memory.cognition.contradictions import Contradictions
from agent_memory.cognition.dreams import Dreams
from agent_memory.cognition.facts import Facts
from agent_memory.cognition.graph.api import Graph
from agent_memory.cognition.heartbeat.api import Heartbeat, Watcher
from agent_memory.cognition.lifecycle import Lifecycle
from agent_memory.cognition.rules import Rules
from agent_memory.cognition.schedules.api import Schedules
from agent_memory.cognition.teams import Teams
from agent_memory.errors import InvalidTypeError
from agent_memory.events.api import Events
from agent_memory.events.event import Event
from agent_memory.memory import AgentMemory

if TYPE_CHECKING:
    from agent_memory.aio.memory import AsyncAgentMemory


class AsyncCatalog(Twin[Catalog]):
    add = awaited(Catalog.add)
    change = awaited(Catalog.change)
    counts = awaited(Catalog.counts)
    effect = awaited(Catalog.effect)
    get = awaited(Catalog.get)
    get_many = awaited(Catalog.get_many)
    newest = streamed(Catalog.newest)


class AsyncContradictions(Twin[Contradictions]):
    get = awaited(Contradictions.get)
    ignore = awaited(Contradictions.ignore)
    list = awaited(Contradictions.list)
    resolve = awaited(Contradictions.resolve)
    newest = streamed(Contradictions.newest)


class AsyncDreams(Twin[Dreams]):
    list = awaited(Dreams.list)
    revert = awaited(Dreams.revert)
    run = awaited(Dreams.run)
    schedule = awaited(Dreams.schedule)


class AsyncEvents(Twin[Events]):
    cursor = awaited(Events.cursor)
    poll = awaited(Events.poll)
    everywhere = viewed(Events.everywhere)

    def follow(self, cursor: str | None = None) -> Stream[Event]:
        """Each event after `cursor`, or else after the stream starts. While it waits it holds no thread."""

        def start() -> Iterator[list[Event]]:
            return (page.events for page in self.sync._pages(cursor))

        return Stream(start)


class AsyncFacts(Twin[Facts]):
    backlog = awaited(Facts.backlog)
    catch_up = awaited(Facts.catch_up)
    faults = awaited(Facts.faults)
    follow = awaited(Facts.follow)
    get = awaited(Facts.get)
    list = awaited(Facts.list)
    search = awaited(Facts.search)


class AsyncGraph(Twin[Graph]):
    edges = awaited(Graph.edges)
    entities = awaited(Graph.entities)
    entity = awaited(Graph.entity)
    episodes = awaited(Graph.episodes)
    explain = awaited(Graph.explain)
    links = awaited(Graph.links)
    neighbours = awaited(Graph.neighbours)
    overview = awaited(Graph.overview)
    path = awaited(Graph.path)
    profile = awaited(Graph.profile)
    relate = awaited(Graph.relate)


class AsyncHeartbeat(Twin[Heartbeat]):
    beat = awaited(Heartbeat.beat)
    check = awaited(Heartbeat.check)
    decisions = awaited(Heartbeat.decisions)
    resolve = awaited(Heartbeat.resolve)

    async def watch(
        self, callback: Callback, *, interval_seconds: float = 10.0, **options: Any
    ) -> AsyncWatcher:
        """Calls back on the loop with each decision to act. The callback may be `async`."""
        if not callable(callback):
            raise InvalidTypeError("callback must be a function that takes a decision")

        def watch(hand_over: Callback) -> Watcher:
            return self.sync.watch(hand_over, interval_seconds=interval_seconds, **options)

        return await AsyncWatcher(watch, callback)._started()


class AsyncLifecycle(Twin[Lifecycle]):
    of = awaited(Lifecycle.of)
    preview = awaited(Lifecycle.preview)
    revive = awaited(Lifecycle.revive)
    run = awaited(Lifecycle.run)


class AsyncRules(Twin[Rules]):
    add = awaited(Rules.add)
    enable = awaited(Rules.enable)
    list = awaited(Rules.list)
    remove = awaited(Rules.remove)


class AsyncSchedules(Twin[Schedules]):
    acknowledge = awaited(Schedules.acknowledge)
    cancel = awaited(Schedules.cancel)
    create = awaited(Schedules.create)
    due = awaited(Schedules.due)
    get = awaited(Schedules.get)
    list = awaited(Schedules.list)
    snooze = awaited(Schedules.snooze)
    update = awaited(Schedules.update)


class AsyncTeams(Twin[Teams[AgentMemory]]):
    add = awaited(Teams.add)
    create = awaited(Teams.create)
    delete = awaited(Teams.delete)
    get = awaited(Teams.get)
    list = awaited(Teams.list)
    members = awaited(Teams.members)
    of = awaited(Teams.of)
    remove = awaited(Teams.remove)
    restore = awaited(Teams.restore)

    def oversee(self) -> "AsyncAgentMemory":
        """A view of this namespace that reads every audience, the private ones too."""
        from agent_memory.aio.memory import AsyncAgentMemory

        return AsyncAgentMemory._standing_for(lambda: self.sync.oversee())
