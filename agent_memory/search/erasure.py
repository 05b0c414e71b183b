"""Takes keys out of the index files around an erase in the store.

The index goes first, under the folder's lock, so a crash never leaves it with more than the store has.
An erase expires the store's cursors, which stops others from saving what they had read before it.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from agent_memory.errors import InvalidInputError, StoreError
from agent_memory.search.folder import Folder, new_token
from agent_memory.store.protocol import Store

_NOTES = "erasing"
"""Holds a note for each erase under way: the names of the segments that are known to be clean."""


@contextmanager
def erasing(
    store: Store, directory: Path, namespace: str, keys: Sequence[str], prefix: str | None
) -> Iterator[None]:
    folder = Folder.of(directory, namespace)
    note = directory / _NOTES / folder.path.name
    with ExitStack() as stack:
        try:
            stack.enter_context(folder.locked(wait=True))
            _finish(folder, note)
            vectors = _purge(folder, keys, prefix)
            folder.sync()
        except OSError as error:
            raise StoreError(
                f"nothing was erased, as the index in {folder.path} cannot be changed: {error}"
            ) from error
        with suppress(OSError):  # A full disk must not stand in the way of erasing.
            _leave_note(folder, note)
        try:
            yield
        except InvalidInputError:
            _remove_note(note)  # The store refused, so there is nothing to finish.
            raise
        finally:
            if vectors:
                from agent_memory.search import published

                with suppress(OSError, StoreError):
                    published.restore(folder, keys[0], store.history(namespace, keys[0]), vectors)
        _remove_note(note)
        with suppress(OSError):
            folder.path.rmdir()  # Only if it is empty.


def recover(directory: Path) -> None:
    """Drops what others saved between an eraser's death and the store's finishing the erase."""
    try:
        names = os.listdir(os.path.join(directory, _NOTES))
    except OSError:
        return
    for name in names:
        folder = Folder(directory / name)
        with suppress(OSError), folder.locked(wait=False) as is_held:
            if is_held:
                _finish(folder, directory / _NOTES / name)


def _purge(folder: Folder, keys: Sequence[str], prefix: str | None) -> dict[int, Any]:
    if (manifest := folder.manifest()) and (keys or prefix):
        from agent_memory.search import published

        with suppress(OSError):
            return published.purge(folder, manifest, keys, prefix)
    folder.keep_only([])
    return {}


def _leave_note(folder: Folder, note: Path) -> None:
    manifest = folder.manifest()
    note.parent.mkdir(0o700, exist_ok=True)
    note.touch(0o600)
    note.write_text(" ".join(manifest.segments if manifest else ()))


def _finish(folder: Folder, note: Path) -> None:
    try:
        clean = note.read_text(errors="replace").split()
    except (FileNotFoundError, NotADirectoryError):
        return
    if manifest := folder.manifest():
        segments = tuple(name for name in manifest.segments if name in clean)
        folder.publish(manifest._replace(segments=segments, cursor=None, content=new_token()))
    else:
        folder.keep_only([])
    folder.sync()
    _remove_note(note)


def _remove_note(note: Path) -> None:
    with suppress(OSError):
        note.unlink()
