"""The store at one instant, and what can be read from it a key at a time."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

from agent_memory.store import timeline
from agent_memory.store.lsm import record
from agent_memory.store.lsm.levels import Levels
from agent_memory.store.lsm.manifest import Manifest
from agent_memory.store.lsm.record import CLEARS, FINAL
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.wal import Log
from agent_memory.store.records import Version

_SEQ = attrgetter("seq")


class View:
    """What readers see. It is replaced whole, never changed: only the newest MemTable grows."""

    __slots__ = ("levels", "logs", "manifest", "memtables")

    def __init__(self, manifest: Manifest, levels: Levels, logs: tuple[Log, ...]) -> None:
        self.manifest = manifest
        self.levels = levels
        self.logs = logs
        """Newest first."""
        self.memtables = tuple(log.memtable for log in logs)

    @property
    def last_seq(self) -> int:
        return self.memtables[0].first_seq + self.memtables[0].count - 1


class Snapshot:
    __slots__ = ("last_seq", "levels", "logs", "manifest", "memtables")

    def __init__(self, view: View, with_memtables: bool = True) -> None:
        self.manifest = view.manifest
        self.levels = view.levels
        self.logs = view.logs
        self.memtables = [(memtable, memtable.count) for memtable in view.memtables] if with_memtables else []
        self.last_seq = view.manifest.last_seq + sum(count for _, count in self.memtables)

    def text(self, key: str, raw: bool) -> str | None:
        if not raw and (parts := timeline.summary_and_appends(self._newest_first(key))):
            return timeline.text_of(parts)
        records = self.current(key)
        if len(records) == 1 and records[0].is_original:
            return records[0].text
        return timeline.text_of(timeline.present(records) if raw else timeline.shown(records))

    def _newest_first(self, key: str) -> Iterator[Version]:
        """Parses each record only when it is asked for. Of a table, it gives only the head."""
        encoded = key.encode()
        key_hash = hash_key(encoded)
        for memtable, count in self.memtables:
            for section in memtable.sections(memtable.index_of(key, count)):
                yield from record.versions_in(section.data, key_hash)
        for table in self.levels.candidates(key, key_hash):
            if found := table.find(encoded, key_hash):
                yield from (version for version, _, _ in record.decode(found[0], key_hash))

    def current(self, key: str) -> list[Version]:
        """The records that can still affect the key's text, in the order written."""
        encoded = key.encode()
        key_hash = hash_key(encoded)
        records: list[Version] = []
        for memtable, count in self.memtables:
            if (index := memtable.index_of(key, count)) >= 0:
                live = memtable.live(index, key_hash)
                records[:0] = live
                if live and timeline.is_final(live[0]):
                    return _after_delete(records)
        for table in self.levels.candidates(key, key_hash):
            if found := table.find(encoded, key_hash):
                head, entry = found
                records[:0] = reversed(record.versions_in(head, key_hash))
                if entry[6] & FINAL:
                    break
        return _after_delete(records)

    def history(self, key: str) -> list[Version]:
        return _after_delete(self.records(key))

    def records(self, key: str, after_seq: int = 0, with_deleted: bool = False) -> list[Version]:
        """In the order written, back to the last delete, which is included."""
        encoded = key.encode()
        key_hash = hash_key(encoded)
        records: list[Version] = []
        for memtable, count in self.memtables:
            if key in memtable.newest:
                for section in memtable.sections(memtable.index_of(key, count)):
                    records += record.versions_in(section.data, key_hash)
                    if section.seq <= after_seq or (section.shape & CLEARS and not with_deleted):
                        return _in_order(records, after_seq)
        for table in self.levels.candidates(key, key_hash):
            if table.info.last_seq > after_seq and (found := table.find(encoded, key_hash)):
                head, entry = found
                if entry[4] > after_seq:
                    records += table.history(encoded, head, entry)
                if entry[6] & CLEARS and not with_deleted:
                    break
        return _in_order(records, after_seq)

    def newest_seq(self, key: str) -> int:
        """Of any record of the key, or 0."""
        for memtable, count in self.memtables:
            if (index := memtable.index_of(key, count)) >= 0:
                return memtable.first_seq + index
        encoded = key.encode()
        key_hash = hash_key(encoded)
        for table in self.levels.candidates(key, key_hash):
            if found := table.find(encoded, key_hash):
                return found[1][4]
        return 0


def _in_order(records: list[Version], after_seq: int) -> list[Version]:
    records.sort(key=_SEQ)
    return records[bisect_right(records, after_seq, key=_SEQ) :] if after_seq else records


def _after_delete(records: list[Version]) -> list[Version]:
    return records[1:] if records and records[0].kind == "delete" else records
