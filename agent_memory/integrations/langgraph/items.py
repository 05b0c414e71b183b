"""The items under one prefix, at one moment: reading, ranking and writing them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from langgraph.store.base import PutOp

from agent_memory.facade.records import Change, Cursor, Records
from agent_memory.integrations.langgraph import paths, record
from agent_memory.integrations.langgraph.filters import Filter
from agent_memory.integrations.langgraph.record import FIELDS, Record

_FIRST_HITS, _WIDENING = 12, 4


class Found(NamedTuple):
    key: str
    """The store's."""
    record: Record
    score: float | None = None


class Items:
    """An item's note says when a read last renewed its time to live, so that renewals add no versions."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.now_us = int(records.clock() * 1e6)

    def get(self, key: str) -> Found | None:
        return self._alive(key, self.records.get(key))

    def has_own(self, cursor: Cursor, folder: str) -> bool:
        """Whether there is an item in this very namespace."""
        own = takewhile(lambda entry: entry[0].startswith(paths.ITEM), cursor.listing(folder, paths.ITEM))
        return any(self._alive(folder + name, text) for name, text in own)

    def in_order(self, folder: str, filter: Filter) -> Iterator[Found]:
        pairs = self.records.scan(folder)
        for pattern in filter.patterns:
            pairs = _holding(pattern, pairs)
        found = (self._alive(key, text) for key, text in pairs)
        return (each for each in found if each and filter.admits(each.record.value))

    def best_first(self, folder: str, filter: Filter, query: str) -> Iterator[Found]:
        """Those that are not indexed come last, with no score.

        A ranking shifts a little with its depth. The depths are the same for every page, so no two overlap.
        """
        seen, depth, score = set[str](), _FIRST_HITS, 1.0
        while True:
            hits = self.records.search(query, depth, folder, record.where(filter.marks))
            for hit in hits:
                if (key := hit.key.removesuffix(FIELDS)) not in seen:
                    seen.add(key)
                    if (found := self.get(key)) and filter.admits(found.record.value):
                        yield found._replace(score=(score := min(score, hit.score)))
            if len(hits) < depth:
                break
            depth *= _WIDENING
        yield from (found for found in self.in_order(folder, filter) if found.key not in seen)

    def write(self, puts: Mapping[str, PutOp], fields: Sequence[str], renewed: Iterable[str]) -> None:
        def apply(change: Change) -> None:
            for key in renewed:
                change.set_note(key, str(self.now_us))
            for key, op in puts.items():
                text = change.get(key)
                if op.value is not None:
                    self._put(change, key, op, fields, self._alive(key, text))
                elif text is not None:
                    self._remove(change, key)

        self.records.change(apply)

    def sweep(self, root: str) -> int:
        """Deletes the expired items, each unless it is written or renewed meanwhile."""

        def remove(change: Change) -> int:
            removed = 0
            for key, _ in _holding(record.HAS_TTL, self.records.scan(root)):
                found, renewal = _item_in(key, change.get(key)), change.note(key)
                if found and self._has_expired(found, renewal):
                    self._remove(change, key)
                    removed += 1
            return removed

        return self.records.change(remove)

    def _put(self, change: Change, key: str, op: PutOp, fields: Sequence[str], old: Found | None) -> None:
        created_us = old.record.created_us if old else self.now_us
        text, searched = record.written(op, fields, created_us, self.now_us)
        change.put(key, text)
        if searched:
            change.put(key + FIELDS, searched)
        else:
            self._remove_fields(change, key)

    def _remove(self, change: Change, key: str) -> None:
        change.delete(key)
        change.set_note(key, None)
        self._remove_fields(change, key)

    def _remove_fields(self, change: Change, key: str) -> None:
        if self.records.get(key + FIELDS) is not None:
            change.delete(key + FIELDS)

    def _alive(self, key: str, text: str | None) -> Found | None:
        found = _item_in(key, text)
        if not found or (found.ttl_us and self._has_expired(found, self.records.note(key))):
            return None
        return Found(key, found)

    def _has_expired(self, found: Record, renewal: str | None) -> bool:
        return found.ttl_us > 0 and max(found.updated_us, int(renewal or 0)) + found.ttl_us <= self.now_us


def _item_in(key: str, text: str | None) -> Record | None:
    return record.read(key, text) if text is not None and paths.is_item(key) else None


def _holding(pattern: re.Pattern[str], pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    search = pattern.search
    return (pair for pair in pairs if search(pair[1]))
