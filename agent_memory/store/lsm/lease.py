"""Claims on background work, as lock files that hold their deadline."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent_memory.clock import Clock
from agent_memory.store.lsm.filesystem import LockFile
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.record import checksum


@contextmanager
def lease(folder: Folder, clock: Clock, name: str, seconds: float) -> Iterator[bool]:
    file_name = f"lease-{checksum(name.encode()):016x}"
    lock_file = _claim(folder, clock, file_name)
    if lock_file is None:
        yield False
        return
    try:
        with suppress(OSError):  # On a full disk, the lease ends only with its holder.
            lock_file.write(b"%020.3f" % (clock() + seconds), 0)
        yield True
    finally:
        with suppress(OSError):
            if not lock_file.is_removed():
                folder.filesystem.remove(folder.lock_path(file_name))
        lock_file.unlock()


def _claim(folder: Folder, clock: Clock, file_name: str) -> LockFile | None:
    while True:
        lock_file = folder.open_lock(file_name)
        if lock_file.try_lock():
            if not lock_file.is_removed():
                return lock_file
        elif clock() < float(lock_file.read(20, 0).strip(b"\0") or "inf"):
            return None
        elif not lock_file.is_removed():
            with suppress(FileNotFoundError):  # Its holder is stuck, and keeps a lock on a file that is gone.
                folder.filesystem.remove(folder.lock_path(file_name))
