"""Entities: the names that memories mention, joined by their aliases."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, islice

from agent_memory.cognition import prefetching
from agent_memory.cognition.extraction.findings import UNSURE
from agent_memory.cognition.extraction.names import entity_id, normalised
from agent_memory.cognition.graph import short_names
from agent_memory.cognition.graph.pointers import ALIAS, folder_of, step_of
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Shelf
from agent_memory.search.searcher import Searcher

_MAX_NAMES = 32
_MAX_DESCRIBING = 100
_SAME_MEANING = 0.75


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    type: str
    aliases: tuple[str, ...]
    mentions: int
    """How many memories mention it."""
    keys: tuple[str, ...]
    """Of the newest 100 of those, newest first."""
    last_seen: datetime


def same_as(shelf: Shelf, id: str) -> list[str]:
    """The ids of all of an entity's names, this one first."""
    found = [id]
    for each in found if shelf.overview.names_version else ():
        for step in (step_of(*entry) for entry in shelf.listing(folder_of(each, ALIAS))):
            is_new = step.other not in found and len(found) < _MAX_NAMES
            if is_new and (not step.evidence or shelf.reading(step.evidence)):
                found.append(step.other)
    return found


def prefetch(shelf: Shelf, ids: list[str], folder: Callable[[str], str]) -> None:
    """For `same_as`, and a folder of each."""
    aliased = ids if shelf.overview.names_version else []
    shelf.prefetch(folders=chain(map(folder, ids), (folder_of(id, ALIAS) for id in aliased)))


class AliasedIds:
    """Which entities have several names. Few do, and knowing them spares a walk a scan at each step."""

    def __init__(self) -> None:
        self._last: tuple[tuple[list[str], int], frozenset[str]] = ([], 0), frozenset()

    def of(self, shelf: Shelf) -> frozenset[str]:
        version, last = (shelf.spaces, shelf.overview.names_version), self._last
        if last[0] != version:
            last = self._last = (
                version,
                frozenset(name.partition("/")[0] for name, _ in shelf.listing("names")),
            )
        return last[1]


def entity_of(shelf: Shelf, id: str, max_mentions: int | None = None) -> Entity | None:
    """`max_mentions` bounds how many are read, and so counted, under each of its names."""
    ids = same_as(shelf, id)
    listed = sorted(
        entry for each in ids for entry in islice(shelf.listing(f"mentions/{each}"), max_mentions)
    )
    names, types, readings = Counter[str](), Counter[str](), dict[str, Reading]()
    mentions = [json.loads(text) for _, text in listed[:_MAX_DESCRIBING]]
    prefetching.readings(shelf, (key for _, _, key in mentions))
    for name, kind, key in mentions:
        if reading := shelf.reading(key):
            names[name] += 1
            types.update({} if kind == UNSURE else {kind: kind != "other"})
            readings[key] = reading
    if not types:
        return None
    fullest = max(names, key=lambda name: (len(normalised(name).split()), names[name]))
    ties = (tie for reading in readings.values() for tie in reading.ties)
    aliases = [
        *names,
        *(alias for _, relation, alias in ties if relation == ALIAS and entity_id(alias) in ids),
    ]
    return Entity(
        fullest,
        types.most_common(1)[0][0],
        tuple(alias for alias in dict.fromkeys(aliases) if alias.casefold() != fullest.casefold()),
        len({rank for rank, _ in listed}),
        tuple(readings),
        max(reading.at for reading in readings.values()),
    )


def all_in(shelf: Shelf) -> Iterator[Entity]:
    seen = set[str]()

    def prefetch_mentions(ids: list[str]) -> None:
        prefetch(shelf, ids, "mentions/{}".format)
        texts = (text for id in ids for text in islice(shelf.targets(f"mentions/{id}"), _MAX_DESCRIBING))
        prefetching.readings(shelf, (json.loads(text)[2] for text in texts))

    ids = dict.fromkeys(name.partition("/")[0] for name, _ in shelf.listing("mentions"))
    for id in prefetching.in_batches(shelf, ids, prefetch_mentions):
        if id not in seen and (entity := entity_of(shelf, id)):
            seen.update(same_as(shelf, id))
            yield entity


def resolve(shelf: Shelf, searcher: Searcher, name: str) -> str | None:
    """By name or alias, or else by meaning, among the entities of the memories that best match it."""
    mentions = (text for id in same_as(shelf, entity_id(name)) for text in shelf.targets(f"mentions/{id}"))
    if any(json.loads(text)[1] != UNSURE for text in mentions):
        return entity_id(name)
    if meaning := short_names.only_meaning(shelf, entity_id(name)):
        return meaning
    readings = (shelf.reading(hit.key) for hit in searcher.search(shelf.spaces, name, 10))
    known = dict.fromkeys(other for reading in readings if reading for other in reading.names[:20])
    if not (candidates := [other for other in known if _may_be_the_same(name, other)]):
        return None
    vectors = searcher.embed([name, *candidates])
    cosines = sorted(
        zip((vectors[1:] @ vectors[0]).tolist(), map(entity_id, candidates), strict=True), reverse=True
    )
    close = [id for cosine, id in cosines if cosine >= _SAME_MEANING]
    return close[0] if close and set(close) <= set(same_as(shelf, close[0])) else None


def _may_be_the_same(name: str, other: str) -> bool:
    """Vectors cannot tell "Ann Lee" from "Ann Li", "Ann" from "Anna", or "Apollo 11" from "Apollo 13"."""
    ours, theirs = set(normalised(name).split()), set(normalised(other).split())
    if re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return False
    differing = " ".join(word for word in name.split() if normalised(word) not in theirs)
    is_another_name = (
        differing.istitle() and (ours & theirs or len(ours) == len(theirs) == 1) and theirs - ours
    )
    return not is_another_name
