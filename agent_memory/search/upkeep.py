"""Checks, mends and copies the index files. They are derived, so mending is dropping."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from agent_memory.search import segment_file
from agent_memory.search.folder import Folder, Manifest, new_token
from agent_memory.search.vectors import DamagedIndexError


def problems(directory: Path) -> Iterator[str]:
    for folder in Folder.all_in(directory):
        manifest = folder.manifest()
        found = _problems(folder, manifest)
        if folder.manifest() == manifest:  # Or a merge has just replaced those files.
            yield from found.values()


def repair(directory: Path) -> Iterator[str]:
    for folder in Folder.all_in(directory):
        with folder.locked(wait=True):
            manifest = folder.manifest()
            found = _problems(folder, manifest)
            if found and manifest:
                segments = tuple(name for name in manifest.segments if name not in found)
                folder.publish(manifest._replace(segments=segments, cursor=None, content=new_token()))
            elif found:
                folder.keep_only([])
        yield from found.values()


def copy(directory: Path, target: Path) -> None:
    """Saves the copy's owner from embedding again. A segment that a merge removes first is left out."""
    for folder in Folder.all_in(directory):
        copied = Folder(target / folder.path.name)
        if manifest := folder.manifest():
            with copied.locked(wait=True):
                names = []
                for name in manifest.segments:
                    with suppress(FileNotFoundError):
                        shutil.copy(folder.path / name, copied.path)
                        names.append(name)
                copied.publish(manifest._replace(segments=tuple(names), cursor=None))


def _problems(folder: Folder, manifest: Manifest | None) -> dict[str, str]:
    """By file name."""
    if manifest:
        names = [name for name in manifest.segments if not _is_sound(folder.path / name)]
    else:
        names = [path.name for path in folder.path.glob("*.json")]
    return {name: f"{folder.path / name} is damaged or missing, and will be indexed again" for name in names}


def _is_sound(path: Path) -> bool:
    with suppress(DamagedIndexError):
        if segment := segment_file.load(path):
            segment.vectors.take(np.arange(len(segment.row_of_slot)))
            return True
    return False
