"""Reads one key's records by sequence number, so that a replay parses a long history only once."""

from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from agent_memory.store import timeline
from agent_memory.store.lsm import record, stored_keys
from agent_memory.store.lsm.filesystem import read_fully
from agent_memory.store.lsm.record import CLEARS, SEVERAL
from agent_memory.store.lsm.sidecar import Entry
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.table import Table
from agent_memory.store.records import Version


class Contents(NamedTuple):
    """Of a key's section, in the order written."""

    seqs: "array[int]"
    starts: "array[int]"
    ends: "array[int]"


_long_contents = WeakKeyDictionary[Table, dict[str, Contents]]()
_RECORDS_WORTH_KEEPING = 16


def contents_of(table: Table, key: str, entry: Entry) -> Contents:
    if not entry[6] & SEVERAL:
        return Contents(*(array("Q", [n]) for n in (entry[4], len(record.heading(key.encode())), entry[1])))
    if not (contents := (known := _long_contents.setdefault(table, {})).get(key)):
        try:
            decoded = record.decode(read_fully(table.file, entry[1], entry[0]), entry[5])
            rows = sorted((version.seq, start, end) for version, start, end in decoded)
        except record.DamagedRecord:
            raise table.damage(f"a record of {stored_keys.describe(key)}") from None
        contents = Contents(*(array("Q", column) for column in zip(*rows, strict=True)))
        if len(rows) >= _RECORDS_WORTH_KEEPING:
            known[key] = contents
    return contents


class Walk:
    """Goes forwards through a key's records after a sequence number."""

    def __init__(self, snapshot: Snapshot, key: str, after_seq: int) -> None:
        self._snapshot, self._key, self._hash = snapshot, key, stored_keys.hash_key(key.encode())
        self._sections: dict[Table, tuple[Entry, Contents] | None] = {}
        self._live: list[Version] | None = None
        self.first_seq = self._last_clearing(after_seq)
        """A delete or a set hides the records before this."""

    def past(self, seq: int) -> tuple[Version, bool, str | None, str | None]:
        """A step's `record`, `is_first`, `text` and `previous`."""
        back = self._back_from(seq)
        version = next(back)
        is_first, text, previous, self._live = timeline.effect_of(version, back, self._live)
        return version, is_first, text, previous

    def _last_clearing(self, after_seq: int) -> int:
        for memtable, count in self._snapshot.memtables:
            index = memtable.index_of(self._key, count)
            while index >= 0 and (seq := memtable.first_seq + index) > after_seq:
                if memtable.shapes[index] & CLEARS:
                    return seq
                index = memtable.previous[index]
        if after_seq < self._snapshot.manifest.last_seq:
            for _, entry, contents in self._in_tables():
                if entry[6] & CLEARS:
                    return contents.seqs[0]
        return 0

    def _back_from(self, seq: int) -> Iterator[Version]:
        """That record, and then the earlier ones, back to the last delete or set."""
        for version in self._stored_back_from(seq):
            yield version
            if version.kind in ("delete", "set"):
                return

    def _stored_back_from(self, seq: int) -> Iterator[Version]:
        for memtable, count in self._snapshot.memtables:
            if (index := seq - memtable.first_seq) >= 0:
                for each in memtable.sections(
                    index if index < count else memtable.index_of(self._key, count)
                ):
                    yield from record.versions_in(each.data, self._hash)
        for table, entry, (seqs, starts, ends) in self._in_tables():
            for index in reversed(range(bisect_right(seqs, seq))):
                data = read_fully(table.file, ends[index] - starts[index], entry[0] + starts[index])
                try:
                    yield record.version_at(data, 0, self._hash)[0]
                except record.DamagedRecord:
                    raise table.damage(f"record {seqs[index]} of {stored_keys.describe(self._key)}") from None

    def _in_tables(self) -> Iterator[tuple[Table, Entry, Contents]]:
        for table in self._snapshot.levels.candidates(self._key, self._hash):
            if table not in self._sections:
                found = table.find(self._key.encode(), self._hash)
                self._sections[table] = found and (found[1], contents_of(table, self._key, found[1]))
            if section := self._sections[table]:
                yield table, *section
