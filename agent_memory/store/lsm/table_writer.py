"""Writes chunks out as Markdown tables and their sidecars."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64

from agent_memory.store.lsm import record, sidecar
from agent_memory.store.lsm.chunk import OFFSET, SEQ, SIZE, Chunk, chunk_of, hashes, lay_out, shapes
from agent_memory.store.lsm.filesystem import write_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import TableInfo
from agent_memory.store.lsm.policy import MAX_TABLE_KEYS
from agent_memory.store.lsm.record import PREAMBLE
from agent_memory.store.lsm.section import Section
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.timeline import is_final, live

_BLOOM_MASKS = np.array(sidecar.BLOOM_MASKS, np.uint64)


def write_tables(
    folder: Folder, chunks: Iterable[Chunk], target_bytes: int, next_number: Callable[[], int]
) -> Iterator[TableInfo]:
    """Yields each table once its content is durable. Its name is not, until the folder is synced."""
    writer: _Writer | None = None
    for chunk in chunks:
        start = 0
        while start < len(chunk.keys):
            writer = writer or _Writer(folder, next_number())
            room = int(chunk.entries[start, OFFSET]) + max(target_bytes - writer.size_bytes, 1)
            end = min(
                int(chunk.entries[:, OFFSET].searchsorted(room)), start + MAX_TABLE_KEYS - len(writer.keys)
            )
            writer.add(chunk if end - start == len(chunk.keys) else chunk.slice(start, end))
            start = end
            if writer.size_bytes >= target_bytes or len(writer.keys) == MAX_TABLE_KEYS:
                yield writer.finish()
                writer = None
    if writer:
        yield writer.finish()


class _Writer:
    def __init__(self, folder: Folder, number: int) -> None:
        self.keys: list[str] = []
        self.size_bytes = 0
        self._folder = folder
        self._number = number
        self._file = folder.filesystem.open(folder.table_path(number), "create")
        self._digest = xxh3_64()
        self._entries: list[NDArray[np.uint64]] = []
        self._write(PREAMBLE)

    def add(self, chunk: Chunk) -> None:
        self.keys += chunk.keys
        self._entries.append(chunk.entries)
        self._write(chunk.data)

    def _write(self, data: bytes) -> None:
        self._file.write(data, self.size_bytes)
        self._digest.update(data)
        self.size_bytes += len(data)

    def finish(self) -> TableInfo:
        entries, checksum = np.concatenate(self._entries), self._digest.intdigest()
        index = sidecar.encode(_sidecar_parts(self.keys, entries, len(PREAMBLE)), checksum)
        write_file(self._folder.filesystem, self._folder.sidecar_path(self._number), index)
        self._file.sync()
        tombstones = int(np.count_nonzero(shapes(entries) & record.TOMBSTONE))
        last_seq = int(entries[:, SEQ].max())
        return TableInfo(
            self._number,
            self.size_bytes,
            checksum,
            len(self.keys),
            tombstones,
            last_seq,
            self.keys[0],
            self.keys[-1],
        )


def _sidecar_parts(keys: list[str], entries: NDArray[np.uint64], first_offset: int) -> list[bytes]:
    lay_out(entries)
    entries[:, OFFSET] += first_offset
    count, key_hashes = len(keys), hashes(entries).astype(np.int64)

    bloom = np.zeros(count // sidecar.KEYS_PER_BLOOM_WORD + 1, np.uint64)
    np.bitwise_or.at(bloom, key_hashes % len(bloom), _BLOOM_MASKS[key_hashes >> sidecar.BLOOM_SHIFT])

    # Linear probing, all at once: in order of home slot, each key takes the first slot after the one before.
    homes = key_hashes % (2 * count)
    order = homes.astype(np.uint16).argsort(kind="stable")
    ranks = np.arange(count)
    places = np.maximum.accumulate(homes[order] - ranks) + ranks
    slots = np.zeros(max(2 * count, int(places[-1]) + 2), np.uint16)
    slots[places] = order + 1

    lines = ("\n".join(keys) + "\n").encode()
    starts = np.zeros(count + 1, np.uint32)
    starts[1:] = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1
    starts += starts.nbytes
    return [bloom.tobytes(), slots.tobytes(), entries.tobytes(), starts.tobytes() + lines]


def rebuild_sidecar(content: bytes) -> list[bytes]:
    """From a table whose checksum holds. There are no parts if it is malformed all the same."""
    try:
        return _parts_for(content)
    except (record.DamagedRecord, ValueError, IndexError):
        return []


def _parts_for(content: bytes) -> list[bytes]:
    first_offset = position = content.index(b"\n\n## ") + 2
    keys, sections = [], []
    while position < len(content):
        key = content[position + 3 : content.index(b"\n", position)]
        end = position + len(record.heading(key))
        while framing := record.FRAMING.match(content, end):
            end = framing.end() + int(framing[2])
        keys.append(key.decode())
        sections.append(_measure(content[position:end], hash_key(key)))
        position = end
    entries = chunk_of(keys, sections).entries
    if int(entries[:, SIZE].sum()) + first_offset != len(content) or keys != sorted(set(keys)):
        raise record.DamagedRecord(len(content))
    return _sidecar_parts(keys, entries, first_offset)


def _measure(data: bytes, key_hash: int) -> Section:
    records = sorted(record.decode(data, key_hash), key=lambda found: found[0].seq)
    versions = [version for version, _, _ in records]
    alive = live(versions)
    ends = {version.seq: end for version, _, end in records}
    head_size = max((ends[version.seq] for version in alive), default=data.index(b"\n") + 2)
    shape = record.SEVERAL if len(versions) > 1 else 0
    if len(alive) == 1:
        text_start = head_size - len(alive[0].text.encode()) - 2
        shape |= record.shape_of(alive[0].kind, alive[0].dated, text_start if text_start < 1 << 28 else 0)
    if alive and is_final(alive[0]):
        shape |= record.FINAL
    if versions[0].kind in ("delete", "set"):
        shape |= record.CLEARS
    return Section(data, head_size, shape, versions[-1].seq)
