"""Breadth-first walks. They step along pointers, and read evidence only for the edges they return."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from agent_memory.cognition import prefetching
from agent_memory.cognition.graph import edges, entities
from agent_memory.cognition.graph.edges import Edge
from agent_memory.cognition.graph.pointers import MENTIONED_WITH, Step, folder_of, step_of
from agent_memory.cognition.shelf import Shelf

MAX_HOPS = 5


class Neighbour(NamedTuple):
    name: str
    hops: int
    path: tuple[Edge, ...]


def neighbours(shelf: Shelf, start: str, max_hops: int, relation: str | None) -> Iterator[Neighbour]:
    """The nearest first."""
    frontier: list[tuple[list[str], tuple[Edge, ...]]] = [(entities.same_as(shelf, start), ())]
    seen = set(frontier[0][0])
    for hops in range(1, max_hops + 1):
        reached = []
        for ids, path in frontier:
            for id in ids:
                steps = (
                    step for step in edges.steps_from(shelf, id, with_mentions=True) if step.other not in seen
                )
                for other, edge in edges.edges_along(shelf, id, steps):
                    if other not in seen and edge.is_current and relation in (None, edge.relation):
                        reached.append((entities.same_as(shelf, other), (*path, edge)))
                        seen.update(reached[-1][0])
                        yield Neighbour(edge.object, hops, (*path, edge))
        frontier = reached


def shortest_path(
    shelf: Shelf, aliased: frozenset[str], start: str, goal: str, max_hops: int
) -> list[Edge] | None:
    """Names that merely share a sentence connect only what nothing else does."""
    search = _PathSearch(shelf, aliased, [None])
    if (path := search.between(start, goal, max_hops)) is None and any(shelf.targets("beside")):
        path = _PathSearch(shelf, aliased, [None, MENTIONED_WITH]).between(start, goal, max_hops)
    return path


class _PathSearch:
    """From both ends. When a route has an edge that no longer holds, it searches again without that."""

    def __init__(self, shelf: Shelf, aliased: frozenset[str], relations: list[str | None]) -> None:
        self._shelf, self._relations = shelf, relations
        self._aliased = aliased
        self._entries: dict[str, dict[str, list[tuple[str, str]]]] = {}
        """By id and neighbour, the pointers between them."""
        self._names: dict[str, list[str]] = {}

    def between(self, start: str, goal: str, max_hops: int) -> list[Edge] | None:
        while (route := self._route(start, goal, max_hops)) is not None:
            edges.prefetch(self._shelf, (self._steps(*pair) for pair in pairwise(route)))
            found = [self._edge(*pair) for pair in pairwise(route) if pair[1] not in self._same_as(pair[0])]
            if all(found):
                return list(filter(None, found))
        return None

    def _route(self, start: str, goal: str, max_hops: int) -> list[str] | None:
        """The ids along it. Both searches hold all names of what they reach, so either may meet the other."""
        parents = [{**dict.fromkeys(self._same_as(end), end), end: ""} for end in (start, goal)]
        frontiers = [list(each) for each in parents]
        met = next((id for id in parents[0] if id in parents[1]), None)
        for _ in range(max_hops):
            if met or not all(frontiers):
                break
            side = int(len(frontiers[1]) < len(frontiers[0]))
            frontiers[side], met = self._advance(frontiers[side], parents[side], parents[1 - side])
        return [*_back_from(met, parents[0])][::-1] + [*_back_from(met, parents[1])][1:] if met else None

    def _advance(
        self, frontier: list[str], own: dict[str, str], others: dict[str, str]
    ) -> tuple[list[str], str | None]:
        reached = []
        for id in prefetching.in_batches(self._shelf, frontier, self._prefetch):
            for neighbour in self._around(id):
                for other in () if neighbour in own else self._same_as(neighbour):
                    if other not in own:
                        own[other] = id if other == neighbour else neighbour
                        reached.append(other)
                        if other in others:
                            return reached, other
        return reached, None

    def _prefetch(self, ids: list[str]) -> None:
        self._shelf.prefetch(folders=(folder_of(id, relation) for id in ids for relation in self._relations))

    def _steps(self, id: str, other: str) -> Iterator[Step]:
        return (step_of(*entry) for entry in self._around(id).get(other, ()))

    def _around(self, id: str) -> dict[str, list[tuple[str, str]]]:
        if id not in self._entries:
            found = self._entries[id] = {}
            for relation in self._relations:
                for entry in self._shelf.listing(folder_of(id, relation)):
                    found.setdefault(entry[0].rpartition("-")[2], []).append(entry)
        return self._entries[id]

    def _same_as(self, id: str) -> list[str]:
        if id not in self._aliased:
            return [id]
        if id not in self._names:
            self._names[id] = entities.same_as(self._shelf, id)
        return self._names[id]

    def _edge(self, id: str, other: str) -> Edge | None:
        steps = self._steps(id, other)
        current = [edge for _, edge in edges.edges_along(self._shelf, id, steps) if edge.is_current]
        if not current:
            self._around(id).pop(other, None)
            self._around(other).pop(id, None)
        return max(current, key=lambda edge: edge.strength, default=None)


def _back_from(id: str, parents: dict[str, str]) -> Iterator[str]:
    while id:
        yield id
        id = parents[id]
