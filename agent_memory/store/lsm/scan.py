"""Reads ranges of keys from a snapshot."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, cast

from agent_memory.errors import CorruptionError
from agent_memory.store.keys import DERIVED
from agent_memory.store.lsm import stored_keys
from agent_memory.store.lsm.levels import overlapping
from agent_memory.store.lsm.memtable import MemTable
from agent_memory.store.lsm.record import TEXT_SHIFT
from agent_memory.store.lsm.sidecar import Entry
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.table import UNSETTLED, Table
from agent_memory.store.lsm.windows import windows

Wanted = Literal["shown", "raw", "keys"]
Pairs = list[tuple[str, str]]

_FIRST_BATCH_KEYS = 4
_MAX_BATCH_KEYS = 512
_MAX_BATCH_BYTES = 256 * 1024


class _Texts(NamedTuple):
    keys: list[str]
    texts: Sequence[object]


def scan(snapshot: Snapshot, namespace: str, prefix: str, wanted: Wanted, start: str = "") -> Iterator[Pairs]:
    """Batches of keys and texts. Opens every table at once, so that no later compaction can disturb it."""
    ranges = stored_keys.ranges(namespace, prefix)
    for run in snapshot.levels.runs:
        for table in overlapping(run, ranges[0][0], ranges[-1][1]):
            table.pin()
    skip = len(stored_keys.prefix_of(namespace))
    if start:
        first = stored_keys.prefix_of(namespace) + start
        ranges = [(max(low, first), high) for low, high in ranges if first < high]
    return (batch for low, high in ranges for batch in _batches(snapshot, low, high, skip, wanted))


def namespaces(snapshot: Snapshot, derived: bool) -> list[str]:
    stored = stored_between(snapshot, *stored_keys.DERIVED_NAMED if derived else stored_keys.NAMED)
    return sorted(namespace for namespace in stored if any(scan(snapshot, namespace, "", "keys")))


def spaces(snapshot: Snapshot, namespace: str) -> list[str]:
    ranges = (stored_keys.audiences_range(name) for name in (namespace, DERIVED + namespace))
    return sorted({name.removeprefix(DERIVED) for each in ranges for name in stored_between(snapshot, *each)})


def stored_between(snapshot: Snapshot, position: str, end: str) -> Iterator[str]:
    """Skips from each namespace to the next, so their sizes do not matter."""
    while key := _first_key(snapshot, position, end):
        yield (namespace := stored_keys.split(key)[0])
        position = stored_keys.ranges(namespace, "")[0][1]


def _first_key(snapshot: Snapshot, low: str, high: str) -> str | None:
    keys = [key for memtable, _ in snapshot.memtables for key in memtable.keys_between(low, high, limit=1)]
    for run in snapshot.levels.runs:
        if (table := next(overlapping(run, low, high), None)) and (span := table.span(low, high)):
            keys += table.keys.between(span.start, span.start + 1)
    return min(keys, default=None)


def _batches(snapshot: Snapshot, low: str, high: str, skip: int, wanted: Wanted) -> Iterator[Pairs]:
    read = Table.blank_texts if wanted == "keys" else Table.texts
    oldest_first = [_from_run(run, low, high, read) for run in reversed(snapshot.levels.runs)]
    oldest_first += [_from_memtable(*counted, low, high) for counted in reversed(snapshot.memtables)]
    for window in windows(oldest_first):
        batch, start, end = window[0]
        if len(window) == 1 and set(map(type, texts := batch.texts[start:end])) == {str}:
            keys = [key[skip:] for key in batch.keys[start:end]] if skip else batch.keys[start:end]
            yield list(zip(keys, cast(list[str], texts), strict=True))
            continue
        newest: dict[str, object] = {}
        for batch, start, end in window:
            newest.update(zip(batch.keys[start:end], batch.texts[start:end], strict=True))
        settled: Pairs = []
        for key in sorted(newest) if len(window) > 1 else newest:
            if (text := newest[key]) is UNSETTLED:
                yield settled  # Such texts may be long, or damaged: what precedes them goes out first.
                settled, text = [], _settle(snapshot, key, wanted)
            if type(text) is str:
                settled.append((key[skip:], text))
        yield settled


def _settle(snapshot: Snapshot, key: str, wanted: Wanted) -> str | None:
    try:
        return snapshot.text(key, raw=wanted != "shown")
    except CorruptionError:
        if wanted != "keys":
            raise
        return ""


def _from_run(
    run: list[Table], low: str, high: str, read: Callable[[Table, list[Entry]], list[object]]
) -> Iterator[_Texts]:
    limit = _FIRST_BATCH_KEYS
    for table in overlapping(run, low, high):
        span = table.span(low, high)
        while span:
            entries = table.entries_in(span[:limit])
            while len(entries) > 1 and entries[-1][0] - entries[0][0] > _MAX_BATCH_BYTES:
                entries = entries[: len(entries) // 2]
            yield _Texts(table.keys.between(span.start, span.start + len(entries)), read(table, entries))
            span, limit = span[len(entries) :], min(len(entries) + len(entries) // 2 + 1, _MAX_BATCH_KEYS)


def _from_memtable(memtable: MemTable, count: int, low: str, high: str) -> Iterator[_Texts]:
    limit, data, shapes = _FIRST_BATCH_KEYS, memtable.data, memtable.shapes
    while keys := memtable.keys_between(low, high, limit):
        if indexes := [index for key in keys if (index := memtable.index_of(key, count)) >= 0]:
            try:
                texts = [
                    data[index][start:-2].decode() if (start := shapes[index] >> TEXT_SHIFT) else UNSETTLED
                    for index in indexes
                ]
            except UnicodeDecodeError:
                texts = [UNSETTLED] * len(indexes)  # A second look finds the malformed one.
            yield _Texts([memtable.keys[index] for index in indexes], texts)
        low, limit = keys[-1] + "\0", min(2 * limit, _MAX_BATCH_KEYS)
