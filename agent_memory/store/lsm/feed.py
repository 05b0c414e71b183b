"""What changed since a cursor. Derived from sequence numbers, so it costs a write nothing."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_memory.errors import CursorExpiredError
from agent_memory.store.keys import INTERNAL, RESERVED
from agent_memory.store.lsm import stored_keys
from agent_memory.store.lsm.levels import overlapping
from agent_memory.store.lsm.manifest import bucket_of
from agent_memory.store.lsm.record import SEVERAL
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.records import Changes, Revisions

_RECORDS_WORTH_SORTING = 1024
_CURSOR = re.compile(r"([^:]*):([0-9]{1,20}):([0-9]{1,20})")


class Position(NamedTuple):
    generation: int
    seq: int


def changes(snapshot: Snapshot, namespace: str, cursor: str | None) -> Changes:
    new_cursor = cursor_at(snapshot, snapshot.last_seq)
    if cursor == new_cursor:
        return Changes({}, new_cursor)
    after_seq = 0
    if cursor is not None:
        position, bucket, manifest = position_of(snapshot, cursor), bucket_of(namespace), snapshot.manifest
        if (
            position is None
            or position.generation < manifest.erasures.get(bucket, 0)
            or position.seq < manifest.dropped_tombstones.get(bucket, 0)
        ):
            raise CursorExpiredError("keys may have been removed since this cursor")
        after_seq = position.seq
    skip = len(stored_keys.prefix_of(namespace))
    [(low, high)] = stored_keys.ranges(namespace, "")
    return Changes({key[skip:]: seq for key, seq, _ in _written(snapshot, low, high, after_seq)}, new_cursor)


def revisions(snapshot: Snapshot, cursor: str | None) -> Revisions:
    position = position_of(snapshot, cursor) if cursor else None
    revised: dict[tuple[str, str], None] = {}
    for key, _, has_several in _written(snapshot, "", RESERVED, position.seq if position else 0):
        if has_several or _may_be_in_several_places(snapshot, key):
            name = stored_keys.split(key)
            if not name[1].startswith(INTERNAL):
                revised[name] = None
    return Revisions(list(revised), cursor_at(snapshot, snapshot.last_seq))


def _may_be_in_several_places(snapshot: Snapshot, key: str) -> bool:
    places = sum(key in memtable.newest for memtable, _ in snapshot.memtables)
    if places + len(snapshot.levels.runs) < 2:
        return False
    return places + len(snapshot.levels.candidates(key, stored_keys.hash_key(key.encode()))) > 1


def _written(snapshot: Snapshot, low: str, high: str, after_seq: int) -> Iterator[tuple[str, int, bool]]:
    """Keys, their sequence numbers, and whether more of their records lie in the same place. Oldest first."""
    if after_seq < snapshot.manifest.last_seq:
        for run in reversed(snapshot.levels.runs):
            for table in overlapping(run, low, high):
                if table.info.last_seq > after_seq and (span := table.span(low, high)):
                    keys = table.keys.between(span.start, span.stop)
                    for key, entry in zip(keys, table.entries_in(span), strict=True):
                        if entry[4] > after_seq:
                            yield key, entry[4], bool(entry[6] & SEVERAL)

    for memtable, count in reversed(snapshot.memtables):
        first = max(after_seq + 1 - memtable.first_seq, 0)
        # A small namespace need not look through everybody's writes.
        is_sparse = count - first > _RECORDS_WORTH_SORTING and low.endswith("]\t ")
        if is_sparse and len(keys := memtable.keys_between(low, high, count - first)) < count - first:
            indexes = [index for key in keys if (index := memtable.index_of(key, count)) >= first]
        else:
            indexes = [index for index in range(first, count) if low <= memtable.keys[index] < high]
        for index in indexes:
            yield memtable.keys[index], memtable.first_seq + index, memtable.previous[index] >= 0


def cursor_at(snapshot: Snapshot, seq: int) -> str:
    return f"{snapshot.manifest.store_id}:{snapshot.manifest.generation}:{seq}"


def position_of(snapshot: Snapshot, cursor: str) -> Position | None:
    """None for a cursor of another store, or of this one's future, as after restoring a backup."""
    if not (found := _CURSOR.fullmatch(cursor)) or found[1] != snapshot.manifest.store_id:
        return None
    position = Position(int(found[2]), int(found[3]))
    is_past = position.generation <= snapshot.manifest.generation and position.seq <= snapshot.last_seq
    return position if is_past else None
