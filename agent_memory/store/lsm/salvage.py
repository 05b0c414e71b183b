"""Finds what is still sound in a damaged or edited table. Only a record whose checksum holds is believed."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from operator import itemgetter

from agent_memory.store.keys import LAST_KEY
from agent_memory.store.lsm import record
from agent_memory.store.lsm.quarantine import Stretch
from agent_memory.store.lsm.record import CLEARS, FRAMING, PREAMBLE, TOMBSTONE, DamagedRecord, checksum
from agent_memory.store.lsm.section import Section, section_of
from agent_memory.store.lsm.sidecar import Entry
from agent_memory.store.lsm.stored_keys import describe, hash_key
from agent_memory.store.records import Version

_HEADING = re.compile(rb"^## (.+)\n\n", re.MULTILINE)
_KEY_HEADING = re.compile(rb"## (.+)\n\n<!-- [0-9a-f]{16} ")
_BOUNDARY = re.compile(rb"(?:## .+\n\n)?<!-- [0-9a-f]{16} |\n*\Z")
_HEADINGS_TO_TRY = 16
UNKNOWN_TIME = datetime.fromtimestamp(0, UTC)


class Salvage:
    """`index` is the table's sidecar, in key order. Without one, losses cannot be named."""

    def __init__(self, content: bytes, index: Mapping[str, Entry] | None) -> None:
        self.sections: dict[str, Section] = {}
        self.losses: list[str] = []
        self.unreadable: list[Stretch] = []
        self._content = content = _as_before_an_editor(content)

        places = self._keep_sound_sections(index or {})
        missed = {key: entry for key, entry in (index or {}).items() if key not in places}
        missed_keys, found = list(missed), defaultdict[str, dict[int, Version]](dict)
        position, previous = 0, ""
        for key, start in [*sorted(places.items(), key=itemgetter(1)), (LAST_KEY, len(content))]:
            gap = content[position:start]
            # Sections may have been moved, too.
            named = (name.decode(errors="replace") for name in _HEADING.findall(gap))
            between = (
                missed_keys[bisect_right(missed_keys, previous) : bisect_left(missed_keys, key)]
                if gap
                else []
            )
            expected = {key: missed[key] for key in sorted({*between, *named}) if key in missed}
            self._sift(gap, position, expected if index else None, found)
            if key in places:
                position, previous = max(position, start + len(self.sections[key].data)), key

        for key in missed if index else sorted(found):
            versions = [found[key][seq] for seq in sorted(found[key])]
            if index:
                self._note_loss(key, versions, missed[key])
                versions = _still_clearing(versions, missed[key])
            if versions:
                self.sections[key] = section_of(key, versions)

    def _keep_sound_sections(self, index: Mapping[str, Entry]) -> dict[str, int]:
        """Returns where each starts."""
        headings = defaultdict(list)
        for heading in _HEADING.finditer(self._content):
            headings[heading[1]].append(heading.start())
        places, shift = {}, 0
        for key, entry in index.items():
            offset, size, head_size, _, seq, _, shape = entry
            for start in (max(offset + shift, 0), *headings[key.encode()]):
                if _is_sound(data := self._content[start : start + size], entry):
                    self.sections[key] = Section(data, head_size, shape, seq)
                    places[key], shift = start, start - offset
                    break
        return places

    def _sift(
        self,
        gap: bytes,
        start: int,
        expected: Mapping[str, Entry] | None,
        found: dict[str, dict[int, Version]],
    ) -> None:
        """Goes through the bytes between two sound sections."""
        leftovers, position = [], 0
        for key, version, record_start, record_end in _records(gap, expected):
            found[key].setdefault(version.seq, version)
            leftovers.append(
                (position, gap[position:record_start].removesuffix(record.heading(key.encode())))
            )
            position = record_end
        for offset, leftover in [*leftovers, (position, gap[position:])]:
            if leftover.strip() not in (b"", PREAMBLE.strip()):
                keys = [
                    *(expected or ()),
                    *(name.decode(errors="replace") for name in _KEY_HEADING.findall(leftover)),
                ]
                self.unreadable.append(
                    Stretch(start + offset, leftover, (min(keys), max(keys)) if expected else None)
                )

    def _note_loss(self, key: str, versions: list[Version], entry: Entry) -> None:
        _, size, _, head_checksum, seq, _, shape = entry
        left = section_of(key, versions) if versions else Section(b"", 0, 0, 0)
        if len(left.data) >= size or shape & TOMBSTONE:
            return
        if checksum(left.data[: left.head_size]) == head_checksum:
            self.losses.append(f"part of the history of {describe(key)} is unreadable")
        else:
            which = f"record {seq}" if left.seq < seq else f"a record before {seq}"
            self.losses.append(
                f"{which} of {describe(key)} is unreadable, so its text may be an older one or none"
            )


def _as_before_an_editor(content: bytes) -> bytes:
    """Undoes what saving a file often does to all of it. Checksums tell whether that was right."""
    if content[: len(PREAMBLE)].partition(b"\n")[0].endswith(b"\r"):
        content = content.replace(b"\r\n", b"\n")
    return content.removeprefix("\ufeff".encode()) + b"\n" * 64


def _is_sound(data: bytes, entry: Entry) -> bool:
    _, size, head_size, head_checksum, _, key_hash, _ = entry
    if len(data) != size or checksum(data[:head_size]) != head_checksum:
        return False
    with suppress(DamagedRecord):
        return size == head_size or bool(record.versions_in(data, key_hash))
    return False


def _records(data: bytes, expected: Mapping[str, Entry] | None) -> Iterator[tuple[str, Version, int, int]]:
    """Each sound record, its key and its place. A checksum holds for one key only, so keys can be guessed."""
    following = dict(pairwise(["", *(expected or ())]))
    position, key = 0, ""
    headings: list[str] = []
    while framing := FRAMING.search(data, position):
        headings += [
            name.decode(errors="replace") for name in _HEADING.findall(data, position, framing.start())
        ]
        del headings[:-_HEADINGS_TO_TRY]
        position = framing.end() + int(framing[2])
        for guess in (key, *reversed(headings), following.get(key, "")):
            if guess and (expected is None or guess in expected):
                with suppress(DamagedRecord):
                    version, _ = record.version_at(data, framing.start(), hash_key(guess.encode()))
                    if expected is None or version.seq <= expected[guess][4]:
                        key, headings = guess, []
                        yield key, version, framing.start(), position
                        break
        else:
            # While its length is believable, a damaged text is not searched: it might imitate records.
            if position > len(data) or not _BOUNDARY.match(data, position):
                position = framing.end()


def _still_clearing(versions: list[Version], entry: Entry) -> list[Version]:
    """A lost delete is made anew, or what it deleted would come back from older tables."""
    if not entry[6] & CLEARS or any(version.kind in ("delete", "set") for version in versions):
        return versions
    return [Version(versions[0].seq - 1 if versions else entry[4], "delete", UNKNOWN_TIME, ""), *versions]
