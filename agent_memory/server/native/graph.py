"""Entities, relations, links and episodes."""

from typing import NamedTuple

from agent_memory import Edge, Entity, Episode, Profile
from agent_memory.cognition.graph.links import Links
from agent_memory.cognition.graph.paths import MAX_HOPS, Neighbour
from agent_memory.server.bodies import ClosedBody
from agent_memory.server.native.routing import Limit, Offset, Routes, View, found, page_of
from agent_memory.server.native.schemas import Page

router = Routes("graph")


class Relation(ClosedBody):
    subject: str
    relation: str
    object: str
    confidence: float = 1.0
    valid_from: str | None = None
    valid_until: str | None = None


class Stated(NamedTuple):
    key: str


class Connection(NamedTuple):
    path: list[Edge]
    explanation: str | None


@router.get("/graph/nodes")
def list_nodes(memory: View, type: str | None = None, offset: Offset = 0, limit: Limit = 100) -> Page[Entity]:
    """The people, places and things that memories mention, the most mentioned first."""
    return page_of(memory.graph.entities(type), offset, limit)


@router.get("/graph/profile")
def profile(memory: View, name: str) -> Profile:
    """All that is known of an entity."""
    return found(memory.graph.profile(name), "the entity")


@router.get("/graph/edges")
def edges(
    memory: View, name: str, history: bool = False, offset: Offset = 0, limit: Limit = 100
) -> Page[Edge]:
    """As seen from this entity, the strongest first."""
    return page_of(memory.graph.edges(name, history=history), offset, limit)


@router.post("/graph/edges")
def relate(memory: View, body: Relation) -> Stated:
    """Puts a memory that states the relation. Delete its key to take it back."""
    return Stated(memory.graph.relate(**vars(body)))


@router.get("/graph/neighbours")
def neighbours(
    memory: View, name: str, hops: int = 1, relation: str | None = None, limit: Limit = 100
) -> list[Neighbour]:
    """The nearest first, each with a path to it."""
    return memory.graph.neighbours(name, hops, relation=relation, limit=limit)


@router.get("/graph/connection")
def connection(memory: View, start: str, goal: str, max_hops: int = MAX_HOPS) -> Connection:
    """A shortest path, and the same in words."""
    path = found(memory.graph.path(start, goal, max_hops), "a path")
    return Connection(path, memory.graph.explain(start, goal, max_hops))


@router.get("/graph/links/{key:path}")
def links(memory: View, key: str) -> Links:
    """A note's links, its backlinks and the notes that share its entities."""
    return found(memory.graph.links(key), "the key")


@router.get("/graph/episodes")
def episodes(memory: View, session: str | None = None, limit: Limit = 20) -> list[Episode]:
    """The last stretches of conversation, oldest first."""
    return memory.graph.episodes(session, limit=limit)
