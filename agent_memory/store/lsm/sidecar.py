"""A table's Bloom filter, hash index and key list. Derived from the table, and loaded a part at a time."""

import struct
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm.record import checksum

ENTRY = struct.Struct("<QQQQQII")
Entry = tuple[int, int, int, int, int, int, int]
"""Of a key's section: offset, size, head size, head checksum, newest sequence number, key hash and shape."""

BLOOM, SLOTS, ENTRIES, KEYS = PARTS = range(4)
_HEADER = struct.Struct("<13Q")  # Each part's offset, size and checksum, then the table's checksum.

KEYS_PER_BLOOM_WORD = 4


def _bloom_masks() -> list[int]:
    """A key sets up to six bits of one 64-bit word, so a lookup is one read and one comparison."""
    pairs = [[1 << bit | 1 << (bit * step + 17) % 64 for bit in range(64)] for step in (11, 21, 39)]
    return [
        pairs[0][low] | pairs[1][high] | pairs[2][(5 * low + 27 * high + low * high) % 64]
        for low in range(64)
        for high in range(64)
    ]


BLOOM_MASKS = _bloom_masks()
"""Indexed by the top 12 bits of a key's hash."""
BLOOM_SHIFT = 20


class DamagedSidecar(CorruptionError):
    def __init__(self) -> None:
        super().__init__("a table's sidecar is malformed")


class KeyList(NamedTuple):
    """The keys in order, each ending in a line break."""

    starts: Sequence[int]
    """Where each key starts in `data`, and where the last one ends."""
    data: bytes

    def between(self, first: int, end: int) -> list[str]:
        try:
            keys = self.data[self.starts[first] : self.starts[end]].decode().split("\n")[:-1]
        except (IndexError, UnicodeDecodeError):
            raise DamagedSidecar from None
        if first <= end and len(keys) != end - first:
            raise DamagedSidecar
        return keys

    def position(self, key: str) -> int:
        """Of the first key that is not less. UTF-8 sorts as its code points do."""
        starts, data = self
        return bisect_left(
            range(len(starts) - 1), key.encode(), key=lambda i: data[starts[i] : starts[i + 1] - 1]
        )


def key_list(part: bytes, count: int) -> KeyList:
    return KeyList(memoryview(part)[: 4 * (count + 1)].cast("I"), part)


def fits(part: bytes, index: int, keys: int) -> bool:
    """Whether a part has the size for that many keys. Looking at each value would slow a first read."""
    size = len(part)
    return (
        size == 8 * (keys // KEYS_PER_BLOOM_WORD + 1),
        size >= 4 * keys and size % 2 == 0,
        size == ENTRY.size * keys,
        size > 4 * (keys + 1),
    )[index]


def encode(parts: Sequence[bytes], table_checksum: int) -> bytes:
    fields, offset = [], _HEADER.size
    for index, part in enumerate(parts):
        fields += [offset, len(part), checksum(part, table_checksum ^ index)]
        offset += len(part)
    return b"".join([_HEADER.pack(*fields, table_checksum), *parts])


def checksum_of_table(read: Callable[[int, int], bytes]) -> int:
    """As the sidecar claims. Reading a part with it shows whether that is true."""
    return int.from_bytes(read(8, _HEADER.size - 8), "little")


def read_part(read: Callable[[int, int], bytes], size: int, index: int, table_checksum: int) -> bytes:
    """The checksum's seed ties the part to its table."""
    header = read(_HEADER.size, 0)
    if len(header) == _HEADER.size:
        offset, part_size, expected = _HEADER.unpack(header)[3 * index : 3 * index + 3]
        if offset + part_size <= size:
            part = read(part_size, offset)
            if checksum(part, table_checksum ^ index) == expected:
                return part
    raise DamagedSidecar
