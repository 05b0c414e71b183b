"""Reads one Markdown table. Every byte that it returns has been checked."""

import struct
from collections.abc import Iterator, Sequence
from typing import Final

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm import record, sidecar, stored_keys
from agent_memory.store.lsm.filesystem import File, read_fully
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import TableInfo
from agent_memory.store.lsm.record import TEXT_SHIFT, TOMBSTONE, checksum
from agent_memory.store.lsm.sidecar import BLOOM_MASKS, BLOOM_SHIFT, ENTRY, Entry, KeyList
from agent_memory.store.records import Version

UNSETTLED: Final = ...
"""In place of a text: it takes more than one record, or a second look, to say what the key says."""

_ENTRY_SIZE, _unpack_entry = ENTRY.size, ENTRY.unpack_from


class DamagedTable(CorruptionError):
    def __init__(self, message: str, number: int = 0) -> None:
        super().__init__(message)
        self.number = number


class Table:
    """Opens its files on first use. `FileNotFoundError` usually means that compaction has replaced it."""

    def __init__(self, folder: Folder, info: TableInfo) -> None:
        self.info = info
        self.index: tuple[Sequence[int], int, bytes, File] | None = None
        """All that `find` needs, once it is loaded."""
        self._folder = folder
        self._bloom: Sequence[int] = ()
        self._file: File | None = None
        self._entries = b""
        self._keys: KeyList | None = None
        self._rebuilt_parts: Sequence[bytes] = ()
        self._shift = 0

    @property
    def path(self) -> str:
        return self._folder.table_path(self.info.number)

    # Not `cached_property`: before Python 3.12 it has a lock, which would make readers wait for compaction.

    @property
    def file(self) -> File:
        self._file = self._file or self._folder.filesystem.open(self.path, "read")
        return self._file

    @property
    def entries(self) -> bytes:
        self._entries = self._entries or self.sidecar_part(sidecar.ENTRIES)
        return self._entries

    @property
    def keys(self) -> KeyList:
        self._keys = self._keys or sidecar.key_list(self.sidecar_part(sidecar.KEYS), self.info.keys)
        return self._keys

    def pin(self) -> None:
        """Loads what a scan needs, so that it can go on after the files are removed."""
        if not self._bloom:
            self._load_bloom()
        if not self.index:
            self._load_index()
        _ = self.keys

    def _load_bloom(self) -> Sequence[int]:
        self._bloom = memoryview(self.sidecar_part(sidecar.BLOOM)).cast("Q")
        return self._bloom

    def _load_index(self) -> tuple[Sequence[int], int, bytes, File]:
        slots = memoryview(self.sidecar_part(sidecar.SLOTS)).cast("H")
        self.index = slots, 2 * self.info.keys, self.entries, self.file
        return self.index

    def sidecar_part(self, index: int) -> bytes:
        """From its file or, if that is missing or damaged, from the table."""
        if not self._rebuilt_parts:
            try:
                return self.stored_sidecar_part(index)
            except (FileNotFoundError, sidecar.DamagedSidecar):
                self._folder.filesystem.open(self.path, "read")  # A replaced table is not worth rebuilding.
                from agent_memory.store.lsm.table_writer import rebuild_sidecar

                parts = rebuild_sidecar(self.verified_content())
                if not (parts and sidecar.fits(parts[sidecar.ENTRIES], sidecar.ENTRIES, self.info.keys)):
                    raise self.damage() from None
                self._rebuilt_parts = parts
        return self._rebuilt_parts[index]

    def stored_sidecar_part(self, index: int) -> bytes:
        file = self._folder.filesystem.open(self._folder.sidecar_path(self.info.number), "read")
        part = sidecar.read_part(file.read, file.size(), index, self.info.checksum)
        if not sidecar.fits(part, index, self.info.keys):
            raise sidecar.DamagedSidecar
        return part

    def verified_content(self) -> bytes:
        content = read_fully(self.file, self.file.size())
        if checksum(content) != self.info.checksum:
            raise self.damage()
        return content

    def damage(self, part: str = "") -> DamagedTable:
        where = f"{self.path}: {part}" if part else self.path
        return DamagedTable(f"{where} is damaged or was edited", self.info.number)

    def may_hold(self, key: str, key_hash: int) -> bool:
        if not (words := self._bloom):
            if not self.info.first_key <= key <= self.info.last_key:
                return False
            words = self._load_bloom()
        mask = BLOOM_MASKS[key_hash >> BLOOM_SHIFT]
        # The range too: a scan has opened only the tables that overlap its own.
        return (
            words[key_hash % len(words)] & mask == mask and self.info.first_key <= key <= self.info.last_key
        )

    def find(self, key: bytes, key_hash: int) -> tuple[bytes, Entry] | None:
        """The head of the key's section, and its entry."""
        slots, home_slots, entries, file = self.index or self._load_index()
        slot = key_hash % home_slots
        try:
            while number := slots[slot]:
                entry = _unpack_entry(entries, (number - 1) * _ENTRY_SIZE)
                if entry[5] == key_hash:
                    head = file.read(entry[2], entry[0])
                    if checksum(head) != entry[3]:
                        if self.keys.between(number - 1, number) == [key.decode()]:
                            return self._find_moved(key, entry)
                    elif head.startswith(b"## %b\n" % key):
                        return head, entry
                slot += 1
        except (IndexError, struct.error, OverflowError, MemoryError):
            raise self.damage("its sidecar") from None
        return None

    def _find_moved(self, key: bytes, entry: Entry) -> tuple[bytes, Entry]:
        """An edit to one section moves all that follow it. Their checksums still tell them apart."""
        offset, _, head_size, head_checksum, seq = entry[:5]
        for candidate in self._places_of(key, offset):
            head = read_fully(self.file, head_size, candidate)
            if checksum(head) == head_checksum:
                self._shift = candidate - offset
                return head, (candidate, *entry[1:])
        raise self.damage(f"record {seq} of {stored_keys.describe(key.decode())}, near byte {offset:,},")

    def _places_of(self, key: bytes, offset: int) -> Iterator[int]:
        yield max(offset + self._shift, 0)
        content, position = read_fully(self.file, self.file.size()), -1
        while (position := content.find(record.heading(key), position + 1)) >= 0:
            yield position

    def history(self, key: bytes, head: bytes, entry: Entry) -> list[Version]:
        """Every record of a section that `find` returned, in no particular order."""
        offset, size = entry[:2]
        if size > self.info.size_bytes:
            raise self.damage("its sidecar")
        data = (
            head + read_fully(self.file, size - len(head), offset + len(head)) if size > len(head) else head
        )
        try:
            versions = record.versions_in(data, entry[5])
            if len(data) < size:
                raise record.DamagedRecord(len(data))
        except record.DamagedRecord as damaged:
            framing = record.FRAMING.match(data, damaged.offset)
            which = f"record {int(framing[5])}" if framing else "a record"
            described = stored_keys.describe(key.decode())
            raise self.damage(f"{which} of {described}, at byte {offset + damaged.offset:,},") from None
        return versions

    def span(self, low: str, high: str) -> range:
        """The positions of the keys from `low` up to `high`."""
        first = 0 if low <= self.info.first_key else self.keys.position(low)
        return range(first, self.info.keys if high > self.info.last_key else self.keys.position(high))

    def entries_in(self, span: range) -> list[Entry]:
        return list(ENTRY.iter_unpack(self.entries[span.start * _ENTRY_SIZE : span.stop * _ENTRY_SIZE]))

    def blank_texts(self, entries: Sequence[Entry]) -> list[object]:
        """As `texts`, with an empty one for each, and no I/O."""
        return [
            None if entry[6] & TOMBSTONE else "" if entry[6] >> TEXT_SHIFT else UNSETTLED for entry in entries
        ]

    def texts(self, entries: Sequence[Entry]) -> list[object]:
        """For each of these neighbours, its text, None if it is deleted, or `UNSETTLED`."""
        start, read = entries[0][0], self.file.read
        size = entries[-1][0] + entries[-1][2] - start
        if size < 0 or start + size > self.info.size_bytes:
            raise self.damage("its sidecar")
        if size > 4096 * len(entries):  # Long texts, or long histories that are better skipped.
            heads = [read(entry[2], entry[0]) if entry[6] >> TEXT_SHIFT else b"" for entry in entries]
        else:
            data = read(size, start)
            heads = [data[(offset := entry[0] - start) : offset + entry[2]] for entry in entries]
        return [
            head[text_start:-2].decode()
            if (text_start := entry[6] >> TEXT_SHIFT) and checksum(head) == entry[3]
            else (None if entry[6] & TOMBSTONE else UNSETTLED)
            for head, entry in zip(heads, entries, strict=True)
        ]
