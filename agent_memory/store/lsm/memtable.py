"""The records of one log, in memory. It only grows, so a count of records is a snapshot."""

import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from agent_memory.store import timeline
from agent_memory.store.lsm import record
from agent_memory.store.lsm.section import Section
from agent_memory.store.records import Version

if TYPE_CHECKING:
    from sortedcontainers import SortedList

_RECORDS_WORTH_CACHING = 8


class MemTable:
    """One thread adds at a time. Any number read, each up to a `count` that it noted."""

    def __init__(self, first_seq: int) -> None:
        self.first_seq = first_seq
        self.count = 0
        self.log_end = 0
        """How many bytes of its log this reflects."""
        # Parallel lists, by sequence number: an object per record would keep the garbage collector busy.
        self.keys: list[str] = []
        self.data: list[bytes] = []
        self.shapes: list[int] = []
        self.previous: list[int] = []
        """The index of the same key's record before this one, or -1."""
        self.newest: dict[str, int] = {}
        self._live: dict[str, tuple[int, list[Version]]] = {}
        self._sorted_keys: SortedList[str] | None = None
        self._sorted_count = 0
        self._sort_lock = threading.Lock()

    def add(self, items: Sequence[record.Item], log_end: int) -> None:
        """All or nothing, even if interrupted."""
        index, newest = self.count, self.newest
        try:
            for key, data, shape in items:
                self.previous.append(newest.get(key, -1))
                self.keys.append(key)
                self.data.append(data)
                self.shapes.append(shape)
                newest[key] = index
                index += 1
            self.count, self.log_end = index, log_end
        except BaseException:
            self._roll_back()
            raise

    def _roll_back(self) -> None:
        for index in reversed(range(self.count, len(self.keys))):
            if self.previous[index] < 0:
                self.newest.pop(self.keys[index], None)
            else:
                self.newest[self.keys[index]] = self.previous[index]
        for column in (self.keys, self.data, self.shapes, self.previous):
            del column[self.count :]

    def index_of(self, key: str, count: int) -> int:
        """Of the key's newest record among the first `count`, or -1."""
        index = self.newest.get(key, -1)
        while index >= count:
            index = self.previous[index]
        return index

    def sections(self, index: int) -> Iterator[Section]:
        """The record at `index`, then the same key's earlier ones."""
        while index >= 0:
            data = self.data[index]
            yield Section(data, len(data), self.shapes[index], self.first_seq + index)
            index = self.previous[index]

    def live(self, index: int, key_hash: int) -> list[Version]:
        """`timeline.live` of a key's records up to `index`. Parses each record of a long chain only once."""
        key = self.keys[index]
        known_index, known = self._live.get(key, (-1, []))
        versions: list[Version] = []
        position = index
        while position >= 0:
            if position == known_index:
                versions += reversed(known)
                break
            versions += record.versions_in(self.data[position], key_hash)
            if self.shapes[position] & record.FINAL:
                break
            position = self.previous[position]
        live = timeline.live(versions[::-1]) if len(versions) > 1 else versions
        if len(versions) >= _RECORDS_WORTH_CACHING or known_index >= 0:
            self._live[key] = index, live
        return live

    def keys_between(self, low: str, high: str, limit: int | None = None) -> list[str]:
        """In order. May include keys that are newer than the caller's snapshot."""
        if not (count := self.count):
            return []
        # Sorted on demand, so that writers who never scan do not pay for it.
        with self._sort_lock:
            if self._sorted_keys is None:
                from sortedcontainers import SortedList

                self._sorted_keys, self._sorted_count = SortedList(), 0
            if count > self._sorted_count:
                keys, self._sorted_keys = self._sorted_keys, None  # An interrupted update starts over.
                added = range(self._sorted_count, count)
                keys.update([self.keys[index] for index in added if self.previous[index] < 0])
                self._sorted_keys, self._sorted_count = keys, count
            return list(islice(self._sorted_keys.irange(low, high, inclusive=(True, False)), limit))
