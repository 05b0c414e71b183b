"""One record as Markdown. The log, the MemTable and the tables all hold these same bytes.

    ## user/profile

    <!-- 5e1f0c6a9b2d7c41 60 -->
    ### put 12 2026-03-01T09:30:00.000000Z
    The text, unchanged.

The comment gives the checksum and length of the rest, so no text can forge a record.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import cast

from xxhash import xxh3_64_intdigest as checksum

from agent_memory.errors import CorruptionError
from agent_memory.store.records import Kind, Version

__all__ = ["checksum"]

PREAMBLE = (
    b"<!-- An Agent Memory table. Read it freely, but do not edit it: every record has a checksum.\n"
    b"     Under each key come the records that make up its text, newest first, and then its history. -->\n\n"
)

# A shape is what readers and compaction need to know of some records of one key, without parsing them.
FINAL = 1  # Older records have no say in what the key says now.
CLEARS = 2  # Older records are deleted.
TOMBSTONE = 4  # There is only a delete.
SEVERAL = 8  # There is more than one record.
TEXT_SHIFT = 4  # The higher bits: where the text starts, if one put alone gives the key's text. Otherwise 0.

_FLAGS_IF_UNDATED = {"put": FINAL, "set": FINAL | CLEARS, "delete": FINAL | CLEARS | TOMBSTONE}

FRAMING = re.compile(rb"<!-- ([0-9a-f]{16}) (\d{1,9}) -->\n(?=(### ([a-z]+) (\d{1,18}) (\S+)(.*)\n))")
_ATTRIBUTES = re.compile(r"( dated)?(?: verbatim=(yes|no))?(?: covers=(\d+)-(\d+))?(?: note=(.*))?")
_LINE_BREAK = ord("\n")
_HEADING = re.compile(rb"## (.+)\n\n")

Item = tuple[str, bytes, int]
"""A stored key, one record under its heading, and that record's shape."""


class DamagedRecord(CorruptionError):
    def __init__(self, offset: int) -> None:
        super().__init__("a record in a log or a table is malformed")
        self.offset = offset


def heading(key: bytes) -> bytes:
    return b"## %b\n\n" % key


def encode(key: bytes, key_hash: int, title: str, text: str) -> tuple[bytes, int]:
    """The record under its heading, and where its text starts."""
    body = f"### {title}\n{text}\n\n".encode()
    data = b"## %b\n\n<!-- %016x %d -->\n%b" % (key, checksum(body, key_hash), len(body), body)
    return data, len(data) - len(body) + body.index(_LINE_BREAK) + 1


def title_of(version: Version) -> str:
    title = f"{version.kind} {version.seq} {format_time(version.at)}"
    if version.dated:
        title += " dated"
    if version.verbatim is not None:
        title += " verbatim=yes" if version.verbatim else " verbatim=no"
    if version.covers:
        title += f" covers={version.covers[0]}-{version.covers[1]}"
    if version.note:
        title += " note=" + " ".join(version.note.splitlines())
    return title


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def shape_of(kind: str, dated: bool, text_start: int) -> int:
    flags = 0 if dated else _FLAGS_IF_UNDATED.get(kind, 0)
    return flags | text_start << TEXT_SHIFT if flags and kind != "delete" else flags


def items_in(payload: bytes) -> list[Item]:
    """Splits records that each have a heading. The caller has verified the bytes."""
    items, position = [], 0
    while position < len(payload):
        title = _HEADING.match(payload, position)
        framing = title and FRAMING.match(payload, title.end())
        if not (title and framing):
            raise DamagedRecord(position)
        end = framing.end() + int(framing[2])
        dated = framing[7].startswith(b" dated")
        shape = shape_of(framing[4].decode(), dated, framing.end(3) - position)
        items.append((title[1].decode(), payload[position:end], shape))
        position = end
    return items


def version_at(data: bytes, position: int, key_hash: int) -> tuple[Version, int]:
    """The record at `position`, verified, and its end."""
    if not (framing := FRAMING.match(data, position)):
        raise DamagedRecord(position)
    expected, size, title, kind, seq, time, rest = framing.groups()
    start = framing.end()
    end = start + int(size)
    if checksum(data[start:end], key_hash) != int(expected, 16):
        raise DamagedRecord(position)
    try:
        version = Version(
            int(seq),
            cast(Kind, kind.decode()),
            datetime.fromisoformat(time.decode()),
            data[start + len(title) : end - 2].decode(),
        )
        if rest and (attributes := _ATTRIBUTES.match(rest.decode())):
            dated, verbatim, first, last, note = attributes.groups()
            version.dated, version.note = bool(dated), note or ""
            version.verbatim = verbatim == "yes" if verbatim else None
            version.covers = (int(first), int(last)) if first else None
    except ValueError:
        raise DamagedRecord(position) from None
    if version.at.tzinfo is None:
        raise DamagedRecord(position)
    return version, end


def decode(data: bytes, key_hash: int) -> Iterator[tuple[Version, int, int]]:
    """Each record under the heading that `data` starts with, and where it starts and ends."""
    start = data.index(b"\n") + 2
    while start < len(data):
        version, end = version_at(data, start, key_hash)
        yield version, start, end
        start = end


def versions_in(data: bytes, key_hash: int) -> list[Version]:
    versions, position = [], data.index(_LINE_BREAK) + 2
    while position < len(data):
        version, position = version_at(data, position, key_hash)
        versions.append(version)
    return versions
