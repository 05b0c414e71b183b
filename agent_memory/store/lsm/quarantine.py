"""Bytes that could not be read, set aside in `damaged/`. Each file says which keys it may hold, for erase."""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from agent_memory.store.lsm.filesystem import read_file, write_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.record import checksum

_KEPT = re.compile(r".+\.[0-9a-f]{16}\.txt")


class Stretch(NamedTuple):
    offset: int
    data: bytes
    keys: tuple[str, str] | None = None
    """The first and the last stored key that it may hold, if that is known."""


def keep(folder: Folder, source_path: str, stretch: Stretch) -> str:
    """Returns the path of the copy, once it is durable."""
    with suppress(FileExistsError):
        folder.filesystem.make_folder(folder.damaged)
    name = os.path.basename(source_path)
    path = f"{folder.damaged}/{name}.{checksum(stretch.data):016x}.txt"
    label = json.dumps({"file": name, "offset": stretch.offset, "keys": stretch.keys})
    write_file(folder.filesystem, path, b"%b\n%b" % (label.encode(), stretch.data))
    for parent in (folder.damaged, folder.path):
        folder.filesystem.sync_folder(parent)
    return path


def erase(folder: Folder, ranges: Sequence[tuple[str, str]]) -> None:
    paths = [f"{folder.damaged}/{name}" for name in folder.names(folder.damaged) if _KEPT.fullmatch(name)]
    for path in paths:
        if _may_hold(read_file(folder.filesystem, path), ranges):
            folder.filesystem.remove(path)
    with suppress(FileNotFoundError):
        folder.filesystem.sync_folder(folder.damaged)


def _may_hold(content: bytes, ranges: Sequence[tuple[str, str]]) -> bool:
    try:
        first, last = json.loads(content.partition(b"\n")[0])["keys"]
        return any(first < high and low <= last for low, high in ranges)
    except (ValueError, TypeError, KeyError):
        return True
