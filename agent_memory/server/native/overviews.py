"""Bounded answers for people to look at, as the inspector does. None reads a whole namespace."""

from itertools import islice
from typing import Annotated, NamedTuple

from fastapi import Query

from agent_memory import Contradiction, Fact
from agent_memory.cognition.facts import Backlog
from agent_memory.cognition.graph.overview import MAX_NODES, Sketch
from agent_memory.cognition.heartbeat.signal import Decision
from agent_memory.models.spending import Spending
from agent_memory.server.access import Caller
from agent_memory.server.errors import forbidden
from agent_memory.server.native.routing import Limit, Routes, View, WholeStore, found

router = Routes("overviews")

_MAX_SPENDERS = 20


class Dispute(NamedTuple):
    contradiction: Contradiction
    older: Fact
    newer: Fact


class Disputes(NamedTuple):
    items: list[Dispute]
    next_after: str | None


class Spender(NamedTuple):
    namespace: str
    tokens: int


class StoreSpending(NamedTuple):
    spending: Spending
    namespaces: list[Spender]


@router.get("/reading")
def backlog(memory: View) -> Backlog:
    """How far the memories have been read for facts. Other routes on facts wait until they all are."""
    return memory.facts.backlog()


@router.post("/reading")
def start_reading(memory: View) -> Backlog:
    """Has the background read them, from now on."""
    memory.facts.follow()
    return memory.facts.backlog()


@router.get("/graph/overview")
def graph_overview(
    memory: View, name: str | None = None, limit: Annotated[int, Query(ge=1, le=MAX_NODES)] = 40
) -> Sketch:
    """The entities around one, or else those of the newest memories, and the edges between them."""
    return found(memory.graph.overview(name, limit), "the entity")


@router.get("/contradictions/open")
def open_contradictions(memory: View, after: str = "", limit: Limit = 20) -> Disputes:
    """The newest first, each with its two facts. For the next page, pass `next_after` as `after`."""
    chosen = list(islice(memory.contradictions.newest(after), limit + 1))
    sides = ((each, map(memory.facts.get, each.facts)) for each in chosen[:limit])
    disputes = [Dispute(each, older, newer) for each, (older, newer) in sides if older and newer]
    return Disputes(disputes, chosen[limit - 1].position if len(chosen) > limit else None)


@router.get("/heartbeat/outlook")
def heartbeat_outlook(memory: View) -> Decision:
    """What a beat would decide now. It records nothing."""
    return memory.heartbeat.check()


@router.get("/heartbeat/decisions")
def heartbeat_decisions(memory: View, limit: Limit = 20) -> list[Decision]:
    """The last decisions to act, the newest first."""
    return memory.heartbeat.decisions(limit)


@router.get("/spending")
def spending(memory: View, caller: Caller) -> Spending:
    """The namespace's, all of its agents together."""
    if caller.agent is not None:
        raise forbidden("spending is counted for all agents together, and this token is limited to one")
    return memory.spending()


@router.get("/store/spending")
def store_spending(memory: WholeStore) -> StoreSpending:
    """The whole store's, and the namespaces that spent the most."""
    views = [("", memory), *((name, memory.namespace(name)) for name in memory.namespaces())]
    spenders = (Spender(name, view.spending().total) for name, view in views)
    most = sorted((each for each in spenders if each.tokens), key=lambda each: -each.tokens)
    return StoreSpending(memory.spending(everywhere=True), most[:_MAX_SPENDERS])
