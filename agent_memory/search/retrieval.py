"""One search: rank what the indexes hold, then check each match against the store."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Protocol
from zlib import crc32

from agent_memory.search import entries, finishing, front_matter, labels, ranking, terms
from agent_memory.search.arrays import Array
from agent_memory.search.candidates import Pool
from agent_memory.search.hits import Hit, Hits
from agent_memory.search.intent import Intent, intent_of
from agent_memory.search.ranking import Match
from agent_memory.search.request import Request
from agent_memory.search.where import Condition
from agent_memory.store import timeline
from agent_memory.store.audiences import parted
from agent_memory.store.protocol import Store
from agent_memory.store.records import Version

_MIN_DEPTH = 80
_MIN_READ, _MIN_RERANKED = 8, 24
"""Hits are read beyond the limit, since one of them may outdate or outrank those within it."""
_ATTEMPTS = 3


@dataclass(frozen=True, slots=True)
class Query:
    request: Request
    embed: Callable[[str], Array]
    where: Sequence[Condition]
    now: datetime
    weights: Mapping[str, float]

    @property
    def as_of(self) -> int | None:
        return entries.microseconds(self.request.as_of) if self.request.as_of else None


class Source(Protocol):
    """The indexes of the spaces that a search names, with every write so far."""

    @property
    def behind(self) -> int:
        """How many passages have no vector."""

    @property
    def speakers(self) -> Collection[int]: ...

    def pool(self, intent: Intent, depth: int) -> Pool:
        """At least the `depth` best of each channel, and the turns around the very best."""


def search(store: Store, caught_up: Callable[[Mapping[str, Sequence[str]]], Source], query: Query) -> Hits:
    """A match that the store does not bear out is passed to `caught_up`, and the search repeated."""
    request, stale = query.request, dict[str, list[str]]()
    for _ in range(_ATTEMPTS):
        hits, stale = _search_in(store, source := caught_up(stale), query)
        if not stale:
            break
    if request.reranker:
        hits = finishing.reranked(hits, request.query, request.reranker)
    hits = finishing.marked(hits, puts_current_first=request.mode != "historical")[: request.limit]
    return Hits((hit for hit in hits if hit.score >= request.min_score), source.behind)


def _search_in(store: Store, source: Source, query: Query) -> tuple[list[Hit], dict[str, list[str]]]:
    request = query.request
    intent = intent_of(request.query, query.now, source.speakers, query.embed)
    wanted = request.limit and max(request.limit, _MIN_RERANKED if request.reranker else _MIN_READ)
    depth, has_more = max(_MIN_DEPTH, 2 * request.limit), True
    hits: list[Hit] = []
    stale: dict[str, list[str]] = {}
    while has_more and len(hits) < request.limit:  # The passages of a few long memories can fill any depth.
        matches, has_more = ranking.rank(source.pool(intent, depth), query.weights, depth)
        hits, stale = [], {}
        while batch := list(islice(matches, min(wanted - len(hits), sys.maxsize))):
            for match, records in zip(batch, _current_records(store, batch), strict=True):
                if hit := _confirm(store, match, records, query):
                    hits.append(hit)
                else:
                    stale.setdefault(match.namespace, []).append(match.key)
        depth *= 4
    return hits, stale


def _current_records(store: Store, matches: Sequence[Match]) -> list[list[Version]]:
    found = {
        name: iter(store.currents(name, [match.key for match in matches if match.namespace == name]))
        for name in {match.namespace for match in matches}
    }
    return [next(found[match.namespace]) for match in matches]


def _confirm(store: Store, match: Match, records: list[Version], query: Query) -> Hit | None:
    key = match.key
    if query.request.as_of:
        versions = parts = timeline.present(store.history(match.namespace, key), query.request.as_of)
    else:
        versions = parts = timeline.shown(records)
    found, replaced = _locate(match, versions), set[int]()
    if parts and parts[0].covers and not found:
        history = store.history(match.namespace, key)
        versions = entries.searchable(history, parts := timeline.shown(history))
        found = _locate(match, versions)
        current = [*parts, *timeline.present(history)]
        replaced = {each.seq for each in versions} - {each.seq for each in current}
    if not (found := found or _look_for(match, versions)):
        return None
    if hit := _hit(match.namespace, key, parts, *found, match.why, query.where, match.cosine):
        hit.is_earlier = hit.seq in replaced
    return hit


def hit_on(store: Store, namespace: str, key: str, about: str) -> Hit | None:
    """For a key that was found some other way, with the passage that has most of the words of `about`."""
    parts, wanted = timeline.shown(store.current(namespace, key)), set(terms.of_text(about))
    pieces = [(part, piece) for part in reversed(parts) for piece in entries.read(key, part.text)[0]]
    if not pieces:
        return None
    version, piece = max(pieces, key=lambda each: len(wanted.intersection(terms.of_text(each[1].text))))
    return _hit(namespace, key, parts, version, version.text[piece.start : piece.end], {}, ())


def _hit(
    namespace: str,
    key: str,
    parts: Sequence[Version],
    version: Version,
    passage: str,
    why: dict[str, float],
    where: Sequence[Condition],
    cosine: float = 0.0,
) -> Hit | None:
    metadata = front_matter.read(parts[0].text)[0]
    if where:
        own_labels = labels.of_metadata(metadata)
        if not all(condition.holds_for(own_labels) for condition in where):
            return None
    text, updated = timeline.text_of(parts) or "", parts[-1].at
    return Hit(
        key, text, metadata, why, *parted(namespace), version.seq, version.at, passage, updated, cosine
    )


def _locate(match: Match, versions: Sequence[Version]) -> tuple[Version, str] | None:
    """The passage, if it is where the index says."""
    rows, row = match.segment.rows, match.row
    seq = int(rows["seq"][row])
    for version in versions:
        if version.seq == seq:
            passage = version.text[rows["start"][row] : rows["end"][row]]
            return (version, passage) if crc32(passage.encode()) == rows["checksum"][row] else None
    return None


def _look_for(match: Match, versions: Sequence[Version]) -> tuple[Version, str] | None:
    """The passage in any of the versions: the index names just one of those that share it."""
    digest = int(match.segment.rows["digest"][match.row])
    for version in reversed(versions):
        for piece in entries.read(match.key, version.text)[0]:
            if piece.digest == digest:
                return version, version.text[piece.start : piece.end]
    return None
