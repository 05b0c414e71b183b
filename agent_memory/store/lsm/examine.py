"""Verifies every byte of a store, and changes none. Other processes may be using it."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import NamedTuple

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm import sidecar
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.filesystem import read_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.manifest import TableInfo
from agent_memory.store.lsm.record import checksum
from agent_memory.store.lsm.salvage import Salvage
from agent_memory.store.lsm.sidecar import ENTRY, Entry
from agent_memory.store.lsm.table_writer import rebuild_sidecar


class Examination(NamedTuple):
    """Of one table."""

    content: bytes
    entries: dict[str, Entry] | None
    salvage: Salvage | None
    """None if the table is whole."""
    has_sound_sidecar: bool
    problems: list[str]


def problems(folder: Folder) -> Iterator[str]:
    """A sentence for each, starting with the file's path."""
    try:
        tables = folder.read_manifest().tables
    except CorruptionError as error:
        yield error.problem
        return
    try:
        for log in Journal(folder, LSMConfig(), read_only=True).view().logs:
            log.verify_records()
    except CorruptionError as error:
        yield error.problem
    for info in tables:
        found = examine_table(folder, info.number, info).problems
        if found and info in folder.read_manifest().tables:  # Or compaction has just replaced it.
            yield from found


def examine_table(folder: Folder, number: int, info: TableInfo | None) -> Examination:
    """Without `info`, the table counts as whole if its sidecar vouches for it."""
    path = folder.table_path(number)
    try:
        content, state = read_file(folder.filesystem, path), "is damaged or was edited"
    except FileNotFoundError:
        content, state = b"", "is missing"
    expected, parts = _sound_parts(folder, number, info)
    index = _index_in(parts)
    has_sound_sidecar = len(parts) == len(sidecar.PARTS) and (not info or expected == info.checksum)
    is_vouched_for = checksum(content) == (info.checksum if info else expected) and (
        info or has_sound_sidecar
    )
    if is_vouched_for and (rebuilt := rebuild_sidecar(content)) and _is_as_listed(content, rebuilt, info):
        has_sound_sidecar = has_sound_sidecar and index is not None and _agree(content, parts, rebuilt)
        found = [] if has_sound_sidecar else [f"{folder.sidecar_path(number)} is damaged or missing"]
        return Examination(content, index, None, has_sound_sidecar, found)

    salvage = Salvage(content, index)
    found = [
        f"{path} {state}" if info or parts else f"{path} has no sidecar, so whether it is whole is not known"
    ]
    found += [f"{path}: {loss}" for loss in salvage.losses]
    if index is None:
        found += [
            f"{path}: {len(data):,} bytes at {offset:,} are unreadable"
            for offset, data, _ in salvage.unreadable
        ]
        if info and (lost := info.keys - len(salvage.sections)) > 0:
            found.append(f"{path}: {lost:,} of its {info.keys:,} keys are unreadable")
    return Examination(content, index, salvage, has_sound_sidecar, found)


def _index_in(parts: dict[int, bytes]) -> dict[str, Entry] | None:
    with suppress(KeyError, struct.error, sidecar.DamagedSidecar):
        entries = list(ENTRY.iter_unpack(parts[sidecar.ENTRIES]))
        if sidecar.fits(parts[sidecar.KEYS], sidecar.KEYS, len(entries)):
            keys = sidecar.key_list(parts[sidecar.KEYS], len(entries)).between(0, len(entries))
            return dict(zip(keys, entries, strict=True))
    return None


def _is_as_listed(content: bytes, rebuilt: list[bytes], info: TableInfo | None) -> bool:
    keys = len(rebuilt[sidecar.ENTRIES]) // ENTRY.size
    return not info or (info.size_bytes, info.keys) == (len(content), keys)


def _agree(content: bytes, parts: dict[int, bytes], rebuilt: list[bytes]) -> bool:
    """Heads and shapes may differ, since a merge can know less of a key than parsing it does."""
    pairs = zip_longest(
        ENTRY.iter_unpack(parts[sidecar.ENTRIES]),
        ENTRY.iter_unpack(rebuilt[sidecar.ENTRIES]),
        fillvalue=(0,) * 7,
    )
    return all(parts[part] == rebuilt[part] for part in sidecar.PARTS if part != sidecar.ENTRIES) and all(
        (*stored[:2], stored[5]) == (*true[:2], true[5])
        and stored[2] <= stored[1]
        and checksum(content[stored[0] : stored[0] + stored[2]]) == stored[3]
        for stored, true in pairs
    )


def _sound_parts(folder: Folder, number: int, info: TableInfo | None) -> tuple[int, dict[int, bytes]]:
    """Also the table's checksum according to the sidecar."""
    claimed, parts = 0, {}
    with suppress(FileNotFoundError):
        file = folder.filesystem.open(folder.sidecar_path(number), "read")
        claimed = sidecar.checksum_of_table(file.read)
        for part in sidecar.PARTS:
            with suppress(sidecar.DamagedSidecar):
                parts[part] = sidecar.read_part(
                    file.read, file.size(), part, info.checksum if info else claimed
                )
    return claimed, parts
