"""A namespace's index at one moment: segments in order, each key belonging to the last that has it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agent_memory.search import segment as segments
from agent_memory.search.arrays import Array, Mask
from agent_memory.search.lazy import lazy
from agent_memory.search.segment import Segment, Table
from agent_memory.search.traits import SEQ_BITS
from agent_memory.search.where import Condition

MAX_SEGMENT_ROWS = 131_072
"""Bounds the memory of a merge and the work of an erase."""

_SMALL_ROWS = 64


@dataclass(eq=False)
class Part:
    segment: Segment
    alive: Mask
    """The docs that no later segment replaces."""

    @lazy
    def _alive_rows(self) -> Mask:
        return self.alive.take(self.segment.rows["doc"])

    @lazy
    def _current_rows(self) -> Mask | None:
        rows = self._alive_rows & self.segment.rows["current"]
        return None if rows.all() else rows

    @lazy
    def current_size(self) -> tuple[int, int]:
        return self._measure(self._current_rows)

    def size_of(self, rows: Mask | None) -> tuple[int, int]:
        """How many passages these are, and how many words they have."""
        return self.current_size if rows is self._current_rows else self._measure(rows)

    def _measure(self, rows: Mask | None) -> tuple[int, int]:
        lengths = self.segment.rows["length"] if rows is None else self.segment.rows["length"][rows]
        return len(lengths), int(lengths.sum())

    @lazy
    def size(self) -> int:
        return int(max(np.count_nonzero(self._alive_rows), np.count_nonzero(self.alive)))

    @lazy
    def unembedded(self) -> Array:
        return (self._alive_rows & ~self.segment.rows["embedded"]).nonzero()[0]

    @lazy
    def turns(self) -> tuple[Array, Array]:
        """Those of the live docs, in order, and the docs."""
        docs = self.segment.docs_by_turn[self.alive[self.segment.docs_by_turn]]
        return self.segment.docs["turn"][docs], docs

    def docs_around(self, turns: Array, reach: int) -> Array:
        """With repeats. They include this part's share of each turn's nearest neighbours in its session."""
        own, docs = self.turns
        if not len(own):
            return docs
        places = (own.searchsorted(turns)[:, None] + np.arange(-reach, reach + 1)).clip(0, len(own) - 1)
        return np.asarray(docs[places[(own[places] ^ turns[:, None]) >> SEQ_BITS == 0]])

    def rows_for(self, prefix: str | None, where: Sequence[Condition], as_of: int | None) -> Mask | None:
        """The rows that a search may match. None means all."""
        if not prefix and not where and as_of is None:
            return self._current_rows
        docs = self.alive & self.segment.docs_under(prefix) if prefix else self.alive
        if where:
            docs = docs & self._docs_where(where, as_of)
        return docs.take(self.segment.rows["doc"]) & _counts_at(self.segment.rows, as_of)

    def _docs_where(self, where: Sequence[Condition], as_of: int | None) -> Mask:
        segment = self.segment
        states = _counts_at(segment.states, as_of)
        for condition in where:
            holds = np.full(len(states), condition.negated)
            for low, high in condition.ranges:
                holds[segment.states_labelled(low, high)] = not condition.negated
            states = states & holds
        docs = np.zeros(len(self.alive), np.bool_)
        docs[segment.states["doc"][states]] = True
        return docs


class Scope(NamedTuple):
    """The rows of one segment that a search may match."""

    namespace: str
    part: Part
    segment: Segment
    allowed: Mask | None


@dataclass(frozen=True, eq=False)
class View:
    parts: tuple[Part, ...] = ()

    @property
    def segments(self) -> list[Segment]:
        return [part.segment for part in self.parts]

    @lazy
    def row_count(self) -> int:
        return sum(part.segment.row_count for part in self.parts)

    @lazy
    def behind(self) -> int:
        """How many passages have no vector."""
        return sum(len(part.unembedded) for part in self.parts)

    def plus(self, additions: Iterable[Segment]) -> "View":
        parts = list(self.parts)
        for segment in additions:
            for position, part in enumerate(parts):
                replaced = part.segment.docs_by_digest.find(segment.docs_by_digest.sorted)[1]
                if len(replaced) and part.alive[replaced].any():
                    parts[position] = Part(part.segment, part.alive.copy())
                    parts[position].alive[replaced] = False
            parts.append(Part(segment, np.ones(len(segment.keys), np.bool_)))
        return View(tuple(parts))

    def seqs_of(self, key_digests: Array) -> Array:
        """How far each key is indexed: 0 if it is not."""
        seqs = np.zeros(len(key_digests), np.int64)
        for part in self.parts:
            which, docs = part.segment.docs_by_digest.find(key_digests)
            seqs[which] = part.segment.docs["seq"][docs]
        return seqs

    def live_keys(self) -> Iterable[str]:
        for part in self.parts:
            docs = (part.alive & (part.segment.docs["seq"] > 0)).nonzero()[0]
            yield from map(part.segment.keys.__getitem__, docs.tolist())

    def keys_behind(self) -> Iterable[str]:
        for part in self.parts:
            docs = np.unique(part.segment.rows["doc"][part.unembedded])
            yield from map(part.segment.keys.__getitem__, docs)

    def vectors_for(self, digests: Iterable[int]) -> dict[int, Array]:
        """Those that any segment has, also for a key since replaced."""
        wanted = np.fromiter(digests, np.uint64)
        found: dict[int, Array] = {}
        for segment in self.segments:
            which, slots = segment.slots_by_digest.find(wanted)
            if len(which):
                found.update(zip(wanted[which].tolist(), segment.vectors.take(slots), strict=True))
                wanted = np.delete(wanted, which)
        return found

    def merged(self, chosen: Sequence[Part]) -> tuple["View", Segment]:
        """The view without the chosen parts, and a segment of what was alive in them to go after it."""
        rest = View(tuple(part for part in self.parts if part not in chosen))
        kept = []
        for part in chosen:
            docs = part.alive & (part.segment.docs["seq"] > 0)
            # A deleted key's doc stays for as long as it has an older one to hide.
            if len(gone := (part.alive & ~docs).nonzero()[0]):
                for other in rest.segments:
                    docs[gone[other.docs_by_digest.find(part.segment.docs["digest"][gone])[0]]] = True
            kept.append((part.segment, docs))
        return rest, segments.merge(kept)


def due_for_merge(parts: Sequence[Part], at_least: int) -> list[Part]:
    """Parts of like size, so that a row is merged a logarithmic number of times; or one mostly dead."""
    ordered = sorted(parts, key=lambda part: part.size)
    chosen, total = 0, 0
    for count, part in enumerate(ordered, 1):
        if total + part.size > MAX_SEGMENT_ROWS:
            break
        if count >= at_least and part.size <= max(2 * total, _SMALL_ROWS):
            chosen = count
        total += part.size
    return (
        ordered[:chosen]
        or [part for part in parts if part.segment.row_count > 2 * part.size + _SMALL_ROWS][:1]
    )


def _counts_at(table: Table, as_of: int | None) -> Mask:
    return table["current"] if as_of is None else (table["since"] <= as_of) & (as_of < table["until"])
