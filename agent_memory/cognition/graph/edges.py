"""Edges: all the evidence that two entities are related in one way."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from math import prod
from typing import NamedTuple

from agent_memory.cognition import prefetching, standing
from agent_memory.cognition.extraction import relations
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.graph.pointers import LINKS_TO, MENTIONED_WITH, Step, folder_of, step_of
from agent_memory.cognition.shelf import Shelf

_MAX_EVIDENCE = 20
_CONFIDENCE = {LINKS_TO: 1.0, MENTIONED_WITH: 0.3}
_WEIGHT_OF_ONE = 0.6


@dataclass(frozen=True, slots=True)
class Edge:
    """As seen from `subject`. From its other end it has the relation `inverse`."""

    subject: str
    relation: str
    object: str
    inverse: str
    strength: float
    """From 0 to 1. It grows with each memory that states it."""
    confidence: float
    is_current: bool
    valid_from: datetime | None
    valid_until: datetime | None
    evidence: tuple[str, ...]
    """The keys of the memories that state it, newest first."""
    statement: str
    """The newest of them on it."""


class _Evidence(NamedTuple):
    ends: tuple[str, str]
    key: str
    statement: str
    at: datetime
    confidence: float
    is_current: bool = True
    fact: Fact | None = None


def steps_from(shelf: Shelf, id: str, with_mentions: bool = False) -> Iterator[Step]:
    """The newest first. They are not checked: `edge_of` does that."""
    for relation in (None, MENTIONED_WITH) if with_mentions else (None,):
        for name, text in shelf.listing(folder_of(id, relation)):
            yield step_of(name, text)


def edges_along(shelf: Shelf, id: str, steps: Iterable[Step]) -> Iterator[tuple[str, Edge]]:
    """Each with the id of its other end."""
    groups = defaultdict[tuple[str, str], list[Step]](list)
    for step in steps:
        groups[step.other, _names_of(step)[0]].append(step)
    batches = prefetching.in_batches(
        shelf, groups.items(), lambda some: prefetch(shelf, (each[1][:_MAX_EVIDENCE] for each in some))
    )
    for (other, _), group in batches:
        if edge := edge_of(shelf, id, group):
            yield other, edge


def prefetch(shelf: Shelf, groups: Iterable[Iterable[Step]]) -> None:
    if shelf.store.is_remote:
        steps = [step for group in groups for step in group]
        prefetching.facts(shelf, (step.evidence for step in steps if step.is_fact))
        prefetching.readings(shelf, (step.evidence for step in steps if step.evidence and not step.is_fact))


def edge_of(shelf: Shelf, id: str, steps: list[Step]) -> Edge | None:
    found = list(islice(filter(None, (_evidence(shelf, id, step) for step in steps)), _MAX_EVIDENCE))
    if not found:
        return None
    counted = [each for each in found if each.is_current] or found
    newest, (relation, inverse) = counted[0], _names_of(steps[0])
    return Edge(
        subject=newest.ends[0],
        relation=relation,
        object=newest.ends[1],
        inverse=inverse,
        strength=round(1 - prod(1 - _WEIGHT_OF_ONE * each.confidence for each in counted), 3),
        confidence=max(each.confidence for each in counted),
        is_current=newest.is_current,
        valid_from=min(
            (each.fact and (each.fact.valid_from or each.fact.true_at)) or each.at for each in counted
        ),
        valid_until=_end_of(shelf, newest.fact) if newest.fact else None,
        evidence=tuple(dict.fromkeys(each.key for each in counted)),
        statement=newest.statement,
    )


def holds(fact: Fact) -> bool:
    return (fact.stands or fact.status == "duplicate") and fact.state in ("active", "stale")


def _end_of(shelf: Shelf, fact: Fact) -> datetime | None:
    successor = shelf.reading(fact.replaced_by) if fact.status == "superseded" and fact.replaced_by else None
    return fact.valid_until or (successor.at if successor else None)


def _names_of(step: Step) -> tuple[str, str]:
    inverse = relations.named(step.relation)[0].inverse
    return (step.relation, inverse) if step.is_forward else (inverse, step.relation)


def _evidence(shelf: Shelf, id: str, step: Step) -> _Evidence | None:
    order = 1 if step.is_forward else -1
    if step.is_fact:
        if not ((fact := standing.settled(shelf, step.evidence)) and fact.subject and fact.object):
            return None
        first, second = (fact.subject, fact.object)[::order]
        return _Evidence((first, second), fact.source, fact.text, fact.at, fact.confidence, holds(fact), fact)
    reading = shelf.reading(step.evidence)
    for subject, relation, object in reading.ties if reading else ():
        first, second = (subject, object)[::order]
        if reading and (entity_id(first), relation, entity_id(second)) == (id, step.relation, step.other):
            statement = f"{subject} {'links to' if relation == LINKS_TO else 'is mentioned with'} {object}."
            return _Evidence((first, second), reading.key, statement, reading.at, _CONFIDENCE[relation])
    return None
