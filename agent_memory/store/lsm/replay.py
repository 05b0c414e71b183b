"""Every record since a cursor, in the order written. Like the change feed, it costs a write nothing."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain
from weakref import WeakKeyDictionary

from agent_memory.store.lsm import stored_keys
from agent_memory.store.lsm.feed import Position, cursor_at, position_of
from agent_memory.store.lsm.manifest import Manifest, audiences_bucket_of, bucket_of, is_users_bucket
from agent_memory.store.lsm.record import SEVERAL
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.table import Table
from agent_memory.store.lsm.walk import Walk, contents_of
from agent_memory.store.records import Replay, Selection, Step

_MAX_LOOKED_AT = 8192
_MAX_CHARS = 1024 * 1024
_ROW_BITS = 16
_ROW_MASK = (1 << _ROW_BITS) - 1

_orders = WeakKeyDictionary[Table, tuple[int, "array[int]"]]()
"""For a reader that lags: a sequence number, and the table's later records, as `seq << _ROW_BITS | row`."""


def replay(snapshot: Snapshot, cursor: str | None, selection: Selection, limit: int) -> Replay:
    position = None if cursor is None else position_of(snapshot, cursor)
    if position is None:
        now = cursor_at(snapshot, snapshot.last_seq)
        return Replay([], now, has_more=False, gap=None if cursor is None else now)
    gap = cursor_at(snapshot, position.seq) if _has_lost(snapshot.manifest, position, selection) else None
    end = min(position.seq + _MAX_LOOKED_AT, snapshot.last_seq)
    steps, chars, walks = list[Step](), 0, dict[str, Walk]()
    for seq, key in _written(snapshot, position.seq, end):
        if len(steps) >= limit or chars > _MAX_CHARS:
            end = seq - 1
            break
        space, name = stored_keys.split(key)
        if selection.admits(space, name):
            walk = walks[key] = walks.get(key) or Walk(snapshot, key, position.seq)
            if seq >= walk.first_seq:
                record, is_first, text, previous = walk.past(seq)
                steps.append(Step(space, name, record, is_first, text, previous, cursor_at(snapshot, seq)))
                chars += len(text or "") + len(previous or "")
    return Replay(steps, cursor_at(snapshot, end), has_more=end < snapshot.last_seq, gap=gap)


def _has_lost(manifest: Manifest, position: Position, selection: Selection) -> bool:
    if position.generation == manifest.generation:
        return False
    lost = {bucket for bucket, generation in manifest.erasures.items() if generation > position.generation}
    lost |= {bucket for bucket, seq in manifest.dropped_tombstones.items() if seq > position.seq}
    if selection.spaces is None:
        return any(map(is_users_bucket, lost))
    watched = chain(map(bucket_of, selection.spaces), map(audiences_bucket_of, selection.audiences_of))
    return not lost.isdisjoint(watched)


def _written(snapshot: Snapshot, after_seq: int, last_seq: int) -> Iterator[tuple[int, str]]:
    """The sequence numbers and keys of the records in this range, in order."""
    if after_seq < snapshot.manifest.last_seq:
        found = []
        for table in chain.from_iterable(snapshot.levels.runs):
            if table.info.last_seq > after_seq:
                order = _order_in(table, after_seq)
                start, stop = (bisect_left(order, seq + 1 << _ROW_BITS) for seq in (after_seq, last_seq))
                found += [(each, table) for each in order[start:stop]]
        for each, table in sorted(found, key=lambda pair: pair[0]):
            yield each >> _ROW_BITS, _key_at(table, each & _ROW_MASK)
    for memtable, count in reversed(snapshot.memtables):
        first = memtable.first_seq
        for index in range(max(after_seq + 1 - first, 0), min(last_seq + 1 - first, count)):
            yield first + index, memtable.keys[index]


def _order_in(table: Table, after_seq: int) -> "array[int]":
    """Worked out once, or each page of a long replay would look through the whole table."""
    if (known := _orders.get(table)) and known[0] <= after_seq:
        return known[1]
    order = []
    for row, entry in enumerate(table.entries_in(range(table.info.keys))):
        seqs: Sequence[int] = [entry[4]]
        if entry[4] > after_seq and entry[6] & SEVERAL:
            key = _key_at(table, row)
            if found := table.find(key.encode(), entry[5]):
                seqs = contents_of(table, key, found[1]).seqs
        order += [seq << _ROW_BITS | row for seq in seqs if seq > after_seq]
    _orders[table] = known = after_seq, array("Q", sorted(order))
    return known[1]


def _key_at(table: Table, row: int) -> str:
    return table.keys.between(row, row + 1)[0]
