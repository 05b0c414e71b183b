"""A part of the graph that is small enough to draw. Its cost does not grow with the store."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.graph import edges, entities
from agent_memory.cognition.graph.pointers import MENTIONED_WITH, Step, folder_of, step_of
from agent_memory.cognition.shelf import Shelf

MAX_NODES = 200

_MAX_MEMORIES = 500
_MAX_STEPS = 200
_MAX_EVIDENCE = 3
_MAX_DESCRIBING = 10
_ARCS_PER_NODE = 3


class Node(NamedTuple):
    name: str
    type: str


class Arc(NamedTuple):
    subject: str
    relation: str
    object: str
    is_current: bool
    statement: str
    key: str
    """Of the newest memory that states it."""


class Sketch(NamedTuple):
    nodes: list[Node]
    arcs: list[Arc]
    is_complete: bool
    """False if a limit may have left some out."""


def of_newest(shelf: Shelf, limit: int) -> Sketch:
    """The entities that the newest memories mention most, and what they are related to."""
    keys = [text.split(" ", 3)[3] for text in islice(shelf.targets("newest"), _MAX_MEMORIES + 1)]
    readings = filter(None, map(shelf.reading, keys[:_MAX_MEMORIES]))
    counts = Counter(entity_id(name) for reading in readings for name in reading.names)
    sketcher = _Sketcher(shelf, limit, is_complete=len(keys) <= _MAX_MEMORIES)
    ranked = [id for id, _ in counts.most_common()]
    sketcher.add(ranked[: max(limit // 2, 1)])
    sketcher.add_neighbours()
    sketcher.add(ranked)
    return sketcher.finished()


def around(shelf: Shelf, id: str, limit: int) -> Sketch:
    """The entity first, then its newest neighbours, then theirs."""
    sketcher = _Sketcher(shelf, limit, is_complete=True)
    sketcher.add([id])
    sketcher.add_neighbours()
    sketcher.add_neighbours()
    return sketcher.finished()


class _Sketcher:
    def __init__(self, shelf: Shelf, limit: int, is_complete: bool) -> None:
        self._shelf, self._limit, self._is_complete = shelf, limit, is_complete
        self.nodes: dict[str, Node] = {}
        """By id. An entity with several names is here under each."""
        self._count = 0
        self._tried = set[str]()
        self._steps: dict[str, list[Step]] = {}

    def add(self, ids: Iterable[str]) -> None:
        for id in (id for id in ids if id not in self.nodes and id not in self._tried):
            if self._count == self._limit:
                self._is_complete = False
                return
            self._tried.add(id)
            if entity := entities.entity_of(self._shelf, id, _MAX_DESCRIBING):
                self._count += 1
                self.nodes |= dict.fromkeys(entities.same_as(self._shelf, id), Node(entity.name, entity.type))

    def add_neighbours(self) -> None:
        """Of each node in turn, so that a hub does not take all the room."""
        turns = chain.from_iterable(zip_longest(*map(self._steps_from, self.nodes)))
        self.add(step.other for step in turns if step)

    def _steps_from(self, id: str) -> list[Step]:
        """The newest relations, and then the newest mere mentions."""
        if id not in self._steps:
            self._steps[id] = []
            for relation in (None, MENTIONED_WITH):
                entries = list(islice(self._shelf.listing(folder_of(id, relation)), _MAX_STEPS + 1))
                self._is_complete &= len(entries) <= _MAX_STEPS
                self._steps[id] += (step_of(*entry) for entry in entries[:_MAX_STEPS])
        return self._steps[id]

    def finished(self) -> Sketch:
        most = _ARCS_PER_NODE * self._limit
        arcs = list(islice(self._arcs(), most + 1))
        return Sketch(
            [*dict.fromkeys(self.nodes.values())], arcs[:most], self._is_complete and len(arcs) <= most
        )

    def _arcs(self) -> Iterator[Arc]:
        """Each as it was stated. Names that merely share a sentence are joined only if nothing else does."""
        groups = defaultdict[tuple[Node, str, Node], dict[str, tuple[str, Step]]](dict)
        for id, node in self.nodes.items():
            for step in self._steps_from(id):
                if (other := self.nodes.get(step.other, node)) != node:
                    first, second = (node, other) if step.is_forward else (other, node)
                    groups[first, step.relation, second].setdefault(step.rank + step.evidence, (id, step))
        joined = set[frozenset[Node]]()
        for first, relation, second in sorted(groups, key=lambda group: group[1] == MENTIONED_WITH):
            if relation == MENTIONED_WITH and frozenset((first, second)) in joined:
                continue
            newest = sorted(groups[first, relation, second].items())[:_MAX_EVIDENCE]
            stated = [edge for _, (id, step) in newest if (edge := edges.edge_of(self._shelf, id, [step]))]
            if edge := max(stated, key=lambda edge: edge.is_current, default=None):
                joined.add(frozenset((first, second)))
                yield Arc(
                    first.name, relation, second.name, edge.is_current, edge.statement, edge.evidence[0]
                )
