"""One file of the write-ahead log: checksummed frames, each a whole batch or a notice to other processes."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm import record
from agent_memory.store.lsm.filesystem import File, read_fully
from agent_memory.store.lsm.memtable import MemTable
from agent_memory.store.lsm.record import checksum
from agent_memory.store.lsm.stored_keys import hash_key

_MAGIC = b"\xffAM\n"  # UTF-8 never holds 0xFF, so no text can imitate a frame.
_HEADER = struct.Struct("<4sQQQ")  # Magic, payload size, bytes of the log known to be synced, checksum.
_HEADER_SIZE = _HEADER.size
_pack_header = _HEADER.pack

SEAL = b"sealed\n"
"""The last frame of a log. The next log exists."""
MANIFEST = b"manifest "
"""Followed by the generation of a new manifest."""

_FIRST_READ_BYTES = 16 * 1024
_MAX_READ_BYTES = _MAX_ZERO_BYTES = 1024 * 1024


class Frame(NamedTuple):
    offset: int
    end: int
    synced: int
    payload: bytes
    is_moved: bool = False
    """Its records are sound, but it is not where it was written. Only an edit does that."""

    @property
    def is_notice(self) -> bool:
        return self.payload.startswith((SEAL, MANIFEST))


class Log:
    """Callers hold the append lock to change the file, and the journal's replay lock to replay it."""

    def __init__(self, file: File, path: str, number: int, first_seq: int) -> None:
        self.path = path
        self.number = number
        self.memtable = MemTable(first_seq)
        self.read = file.read
        self.is_sealed = False
        self.is_ready = False
        """Whether this process has checked that it is safe to append."""
        self.synced = 0
        self._file = file
        self._salt = number << 40
        self._zeroed_end = 0
        self._size_at_open = file.size()

    @property
    def end(self) -> int:
        return self.memtable.log_end + (_HEADER_SIZE + len(SEAL) if self.is_sealed else 0)

    def content(self, with_seal: bool) -> bytes:
        """The frames that have been replayed."""
        return read_fully(self._file, self.end if with_seal else self.memtable.log_end)

    def has_news(self) -> bool:
        return self.read(1, self.memtable.log_end) > b"\0"

    def replay(self) -> Iterator[int]:
        """Applies new frames. Yields each manifest generation, and moves past its notice only when resumed.

        It never moves past a seal, so that a thread which still holds this log always sees news.
        """
        memtable = self.memtable
        for frame in self._frames(memtable.log_end):
            self.synced = max(self.synced, frame.synced)
            if frame.payload == SEAL:
                self.is_sealed = True
                return
            try:
                if frame.payload.startswith(MANIFEST):
                    yield int(frame.payload[len(MANIFEST) :])
                    memtable.log_end = frame.end
                else:
                    memtable.add(record.items_in(frame.payload), frame.end)
            except (record.DamagedRecord, ValueError):
                raise CorruptionError(f"{self.path} is damaged at byte {frame.offset:,}") from None

    def verify_records(self) -> None:
        """Replay trusts a frame's checksum, and parses no record."""
        if not holds_sound_records(b"".join(self.memtable.data)):
            raise CorruptionError(f"{self.path} holds a malformed record")

    def append(self, payload: bytes, offset: int, zero_ahead: bool) -> int:
        """Writes one frame at the log's end, and returns the new end."""
        synced, size = self.synced, len(payload)
        end = offset + _HEADER_SIZE + size
        if zero_ahead and end > self._zeroed_end:
            self._zero_beyond(end)
        header = _pack_header(_MAGIC, size, synced, checksum(payload, self._salt + offset + 3 * synced))
        try:
            self._file.write(header + payload, offset)
        except BaseException:
            self.is_ready = False
            raise
        return end

    def _zero_beyond(self, end: int) -> None:
        """Syncing an overwrite is much faster than syncing an append, which also changes the file's size."""
        self._zeroed_end = self._file.size()
        if end > self._zeroed_end:
            size = min(max(end, _FIRST_READ_BYTES), _MAX_ZERO_BYTES)
            with suppress(OSError):  # The frame alone may still fit.
                self._file.write(bytes(size), end)
                self._zeroed_end = end + size

    def sync(self) -> None:
        end = self.end
        # If an earlier process's sync failed, the kernel holds these bytes but will never write them.
        if (inherited := min(end, self._size_at_open) - self.synced) > 0:
            self._file.write(read_fully(self._file, inherited, self.synced), self.synced)
        self._size_at_open = 0
        self._file.sync()
        self.synced = max(self.synced, end)

    def check_tail(self) -> bytes:
        """What follows the last whole frame. Raises if it hides a write that was once durable.

        Unsynced blocks reach the disk in any order, so a later frame alone proves nothing.
        """
        end = self.memtable.log_end
        tail = read_fully(self._file, max(self._file.size() - end, 0), end)
        if tail == bytes(len(tail)):
            return b""
        # Another process may have finished the frame since it was read.
        later = (frame for frame in self.salvage(tail, end) if frame.offset > end)
        if any(frame.synced > end or frame.is_moved for frame in later) and not self.has_whole_frame():
            raise CorruptionError(f"{self.path} is damaged at byte {end:,}")
        return tail.rstrip(b"\0")

    def has_whole_frame(self) -> bool:
        return next(self._frames(self.memtable.log_end), None) is not None

    def drop_tail(self) -> None:
        self._file.truncate(self.memtable.log_end)
        self._zeroed_end = 0
        self._file.sync()  # Or a power cut could put the dropped frames back, behind a new one.

    def salvage(self, data: bytes, offset: int) -> Iterator[Frame]:
        """Every whole frame in these bytes of the log, whatever lies between them."""
        position = data.find(_MAGIC)
        while position >= 0:
            if frame := self._frame_at(data, position, offset) or _moved_frame_at(data, position, offset):
                yield frame
            position = data.find(_MAGIC, frame.end - offset if frame else position + 1)

    def _frames(self, offset: int) -> Iterator[Frame]:
        read_size = _FIRST_READ_BYTES
        while True:
            data, position = read_fully(self._file, read_size, offset), 0
            while frame := self._frame_at(data, position, offset):
                yield frame
                position = frame.end - offset
            if len(data) < read_size:
                return
            needed = _HEADER_SIZE
            if position + needed <= len(data):
                magic, size, _, _ = _HEADER.unpack_from(data, position)
                needed += size
                was_read_whole = position + needed <= len(data)
                if magic != _MAGIC or was_read_whole or offset + position + needed > self._file.size():
                    return
            offset += position
            read_size = max(needed, min(4 * read_size, _MAX_READ_BYTES))

    def _frame_at(self, data: bytes, position: int, data_offset: int) -> Frame | None:
        start = position + _HEADER_SIZE
        if start > len(data):
            return None
        magic, size, synced, expected = _HEADER.unpack_from(data, position)
        offset = data_offset + position
        if magic != _MAGIC or start + size > len(data) or synced > offset:
            return None
        payload = data[start : start + size]
        if checksum(payload, self._salt + offset + 3 * synced) != expected:
            return None
        return Frame(offset, offset + _HEADER_SIZE + size, synced, payload)


def holds_sound_records(payload: bytes) -> bool:
    with suppress(record.DamagedRecord, UnicodeDecodeError):
        items = record.items_in(payload)
        return all(record.versions_in(item, hash_key(key.encode())) for key, item, _ in items)
    return False


def _moved_frame_at(data: bytes, position: int, data_offset: int) -> Frame | None:
    with suppress(struct.error):
        _, size, synced, _ = _HEADER.unpack_from(data, position)
        end = position + _HEADER_SIZE + size
        if size and end <= len(data) and data[end : end + 1] in (b"", b"\0", _MAGIC[:1]):
            payload = data[end - size : end]
            if holds_sound_records(payload):
                return Frame(data_offset + position, data_offset + end, synced, payload, is_moved=True)
    return None
