"""Follows the graph from the entities that a question names, along the relations that it asks about."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from agent_memory.cognition import prefetching, standing
from agent_memory.cognition.extraction.findings import USER
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, entity_id, normalised
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.graph import edges, entities
from agent_memory.cognition.graph.labels import LabelVectors, label_of
from agent_memory.cognition.graph.pointers import Step, folder_of
from agent_memory.cognition.shelf import Shelf
from agent_memory.search.arrays import Array

_MAX_HOPS, _BEAM = 4, 3
_MAX_STEPS = 32
"""Of an entity's edges, only so many of the newest are looked at."""
_MAX_WORDS = 12
_UNRELATED = 0.35
"""The cosine up to which a word and a relation have nothing to do with each other."""
_MIN_GAIN = 0.1
_OLDER, _BACKWARDS = 0.3, 0.7
"""An edge's worth if a newer one of its kind leads elsewhere, and if it is followed against its sense."""


class _Chain(NamedTuple):
    facts: tuple[Fact, ...]
    ids: tuple[str, ...]
    covered: Array
    """For each word of the question, how well some relation accounts for it."""
    weight: float = 1.0

    @property
    def score(self) -> float:
        return self.weight * float(self.covered.sum())


def named_in(query: str, names: Iterable[str]) -> list[str]:
    """Those of the names that the query holds, but for any that is only part of a longer one."""
    said = f" {normalised(query)} " + f"{USER.lower()} " * bool(re.search(r"\b(?:I|[Mm]y)\b", query))
    found = {plain: name for name in names if f" {(plain := normalised(name))} " in said}
    return [
        name
        for plain, name in found.items()
        if not any(f" {plain} " in f" {other} " for other in found if other != plain)
    ]


def facts_along(shelf: Shelf, labels: LabelVectors, query: str, names: list[str]) -> list[Fact]:
    """Those of the best chains of two or more relations, each of which accounts for more of the question."""
    own_words = {word for name in names for word in normalised(name).split()}
    words = [
        word for word in dict.fromkeys(normalised(query).split()) if word not in FUNCTION_WORDS | own_words
    ]
    if not (names and 2 <= len(words) <= _MAX_WORDS):
        return []
    beam = [_Chain((), (entity_id(name),), np.zeros(len(words))) for name in names[:_BEAM]]
    chains: list[_Chain] = []
    for _ in range(_MAX_HOPS):
        entities.prefetch(shelf, [chain.ids[-1] for chain in beam], folder_of)
        options = [option for chain in beam for option in _options(shelf, labels, words, chain)]
        options.sort(key=lambda option: -option[0].score)
        prefetching.facts(shelf, (step.evidence for _, step in options[:_BEAM]))
        beam = list(islice(_confirmed(shelf, options), _BEAM))
        chains += (chain for chain in beam if len(chain.facts) > 1)
    chains.sort(key=lambda chain: -chain.score)
    return list({fact.id: fact for chain in chains for fact in chain.facts}.values())


def _options(
    shelf: Shelf, labels: LabelVectors, words: list[str], chain: _Chain
) -> Iterator[tuple[_Chain, Step]]:
    ids = entities.same_as(shelf, chain.ids[-1])
    steps = [step for id in ids for step in islice(edges.steps_from(shelf, id), _MAX_STEPS) if step.is_fact]
    if not (steps := [step for step in steps if step.other not in chain.ids]):
        return
    cosines = labels.of([label_of(step.relation, step.is_forward) for step in steps]) @ labels.of(words).T
    matches = np.maximum(cosines - _UNRELATED, 0) / (1 - _UNRELATED)
    newest: dict[tuple[str, bool], str] = {}
    for step, match in zip(steps, matches, strict=True):
        is_older = newest.setdefault((step.relation, step.is_forward), step.other) != step.other
        covered = np.maximum(chain.covered, match)
        if covered.sum() - chain.covered.sum() >= _MIN_GAIN:
            weight = chain.weight * (_OLDER if is_older else 1) * (1 if step.is_forward else _BACKWARDS)
            yield _Chain(chain.facts, (*chain.ids, step.other), covered, weight), step


def _confirmed(shelf: Shelf, options: list[tuple[_Chain, Step]]) -> Iterator[_Chain]:
    for chain, step in options:
        if (fact := standing.settled(shelf, step.evidence)) and fact.stands and edges.holds(fact):
            yield chain._replace(facts=(*chain.facts, fact))
