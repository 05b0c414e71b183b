"""Neighbouring sections as one buffer and one array: the unit that flushes and compactions move."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from agent_memory.store.lsm import sidecar
from agent_memory.store.lsm.filesystem import read_fully
from agent_memory.store.lsm.memtable import MemTable
from agent_memory.store.lsm.record import checksum
from agent_memory.store.lsm.section import Section, combine
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.table import Table

# The columns of `sidecar.ENTRY`. The last holds the key's hash and, above it, the shape.
OFFSET, SIZE, HEAD_SIZE, CHECKSUM, SEQ, HASH_AND_SHAPE = range(6)

# Small, so that the GIL changes hands often.
_MAX_KEYS = 512
_MAX_BYTES = 512 * 1024


class Chunk(NamedTuple):
    keys: list[str]
    entries: NDArray[np.uint64]
    """A row for each key. Offsets count from the start of `data`."""
    data: bytes

    def section(self, index: int) -> Section:
        offset, size, head_size, _, seq, hash_and_shape = self.entries[index].tolist()
        return Section(self.data[offset : offset + size], head_size, hash_and_shape >> 32, seq)

    def slice(self, start: int, end: int) -> "Chunk":
        """Not empty."""
        entries = self.entries[start:end].copy()
        first, last = int(entries[0, OFFSET]), int(entries[-1, OFFSET] + entries[-1, SIZE])
        entries[:, OFFSET] -= first
        return Chunk(self.keys[start:end], entries, self.data[first:last])


def shapes(entries: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return entries[:, HASH_AND_SHAPE] >> np.uint64(32)


def hashes(entries: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return entries[:, HASH_AND_SHAPE] & np.uint64(0xFFFFFFFF)


def lay_out(entries: NDArray[np.uint64]) -> None:
    """Sets the offsets for sections that follow each other from the start."""
    entries[:, OFFSET] = entries[:, SIZE].cumsum() - entries[:, SIZE]


def chunk_of(keys: list[str], sections: Sequence[Section]) -> Chunk:
    data, head_sizes, shapes, seqs = zip(*sections, strict=True)
    return _from_columns(
        keys, data, [whole[:size] for whole, size in zip(data, head_sizes, strict=True)], shapes, seqs
    )


def chunks_of(sections: Mapping[str, Section]) -> Iterator[Chunk]:
    all_keys = sorted(sections)
    for start in range(0, len(all_keys), _MAX_KEYS):
        keys = all_keys[start : start + _MAX_KEYS]
        yield chunk_of(keys, [sections[key] for key in keys])


def _from_columns(
    keys: list[str], data: Sequence[bytes], heads: Sequence[bytes], shapes: Sequence[int], seqs: Sequence[int]
) -> Chunk:
    entries = np.empty((len(keys), 6), np.uint64)
    entries[:, SIZE] = list(map(len, data))
    entries[:, HEAD_SIZE] = list(map(len, heads))
    entries[:, CHECKSUM] = np.fromiter(map(checksum, heads), np.uint64, len(keys))
    entries[:, SEQ] = seqs
    entries[:, HASH_AND_SHAPE] = list(map(hash_key, map(str.encode, keys)))
    entries[:, HASH_AND_SHAPE] |= np.array(shapes, np.uint64) << 32
    lay_out(entries)
    return Chunk(keys, entries, b"".join(data))


def memtable_chunks(memtable: MemTable) -> Iterator[Chunk]:
    """Of a sealed MemTable."""
    all_keys = sorted(memtable.newest)
    step = max(min(_MAX_KEYS, _MAX_BYTES * len(all_keys) // max(memtable.log_end, 1)), 1)
    for start in range(0, len(all_keys), step):
        keys = all_keys[start : start + step]
        indexes = list(map(memtable.newest.__getitem__, keys))
        data = list(map(memtable.data.__getitem__, indexes))
        heads, shapes = data.copy(), list(map(memtable.shapes.__getitem__, indexes))
        if len(all_keys) < memtable.count:
            for row, index in enumerate(indexes):
                if memtable.previous[index] >= 0:
                    data[row], head_size, shapes[row], _ = combine(keys[row], memtable.sections(index))
                    heads[row] = data[row][:head_size]
        yield _from_columns(keys, data, heads, shapes, [memtable.first_seq + index for index in indexes])


def table_chunks(table: Table) -> Iterator[Chunk]:
    """The table is verified as a whole, so nothing made from its chunks is sound until the last is read."""
    entries = np.frombuffer(table.sidecar_part(sidecar.ENTRIES), np.uint64).reshape(-1, 6)
    keys = sidecar.key_list(table.sidecar_part(sidecar.KEYS), table.info.keys)
    ends = (entries[:, OFFSET] + entries[:, SIZE]).astype(np.int64)
    if table.file.size() != table.info.size_bytes:
        raise table.damage()
    if ends[-1] != table.info.size_bytes or (ends[:-1] != entries[1:, OFFSET]).any() or ends.min() < 0:
        raise table.damage("its sidecar")
    offset = int(entries[0, OFFSET])
    digest = xxh3_64(table.file.read(offset, 0))
    start = 0
    while start < len(entries):
        end = min(
            max(int(ends.searchsorted(offset + _MAX_BYTES)), start + 1), start + _MAX_KEYS, len(entries)
        )
        data = read_fully(table.file, int(ends[end - 1]) - offset, offset)
        digest.update(data)
        if end == len(entries) and digest.intdigest() != table.info.checksum:
            raise table.damage()
        rows = entries[start:end].copy()
        rows[:, OFFSET] -= offset
        yield Chunk(keys.between(start, end), rows, data)
        start, offset = end, offset + len(data)
