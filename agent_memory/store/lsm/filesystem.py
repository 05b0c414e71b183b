"""All of the engine's I/O, behind an interface that a test can replace with a disk that loses power."""

import errno
import fcntl
import os
import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from types import MethodType
from typing import Literal, Protocol

from agent_memory.errors import StoreError

Mode = Literal["read", "update", "create"]


class File(Protocol):
    """Unbuffered. It closes with its last reference, so a reader can keep a replaced table."""

    @property
    def read(self) -> Callable[[int, int], bytes]:
        """Takes a size and an offset. May return less."""

    def write(self, data: bytes, offset: int) -> None: ...

    def truncate(self, size: int) -> None: ...

    def sync(self) -> None: ...

    def size(self) -> int: ...


class LockFile(File, Protocol):
    """Excludes every other opening of its path, in any process. Its holder's death releases it."""

    @property
    def lock(self) -> Callable[[], object]: ...

    @property
    def unlock(self) -> Callable[[], object]: ...

    def try_lock(self, shared: bool = False) -> bool: ...

    def is_removed(self) -> bool: ...


class Filesystem(Protocol):
    """Failures are `OSError`s. What it creates is for its owner only."""

    def open(self, path: str, mode: Mode) -> File:
        """The mode "create" empties a file that exists."""

    def open_lock(self, path: str) -> LockFile: ...

    def open_folder_lock(self, path: str) -> LockFile: ...

    def replace(self, source: str, target: str) -> None: ...

    def remove(self, path: str) -> None: ...

    def names(self, folder: str) -> list[str]: ...

    def make_folder(self, path: str) -> None: ...

    def sync_folder(self, path: str) -> None: ...


def store_error(error: OSError, store_path: str) -> StoreError:
    return StoreError(f"{error.filename or store_path}: {error.strerror or error}")


@contextmanager
def reporting_io_errors(store_path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise store_error(error, store_path) from error


def read_fully(file: File, size: int, offset: int = 0) -> bytes:
    """Stops short only at the end of the file. One system call reads at most 2 GiB."""
    data = file.read(min(size, 1 << 30), offset)
    while len(data) < size and (more := file.read(min(size - len(data), 1 << 30), offset + len(data))):
        data += more
    return data


def read_file(filesystem: Filesystem, path: str) -> bytes:
    file = filesystem.open(path, "read")
    return read_fully(file, file.size())


def write_file(filesystem: Filesystem, path: str, data: bytes) -> None:
    """Makes the content durable. The name is not, until its folder is synced."""
    file = filesystem.open(path, "create")
    file.write(data, 0)
    file.sync()


_FLAGS = {"read": os.O_RDONLY, "update": os.O_RDWR, "create": os.O_RDWR | os.O_CREAT | os.O_TRUNC}

if sys.platform == "darwin":

    def _sync_all(descriptor: int) -> None:
        # Plain fsync leaves data in the drive's cache, but some volumes offer nothing more.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
                raise
            os.fsync(descriptor)

    _sync_data = _sync_all
else:
    _sync_all, _sync_data = os.fsync, os.fdatasync


class _Descriptor(int):
    """Closes with its last reference, which may be a bound `read` or `unlock`."""

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self)


class _OsFile:
    def __init__(self, path: str, flags: int) -> None:
        self.descriptor = _Descriptor(os.open(path, flags, 0o600))
        # As `partial` would, at less cost to every get.
        self.read: Callable[[int, int], bytes] = MethodType(os.pread, self.descriptor)

    def write(self, data: bytes, offset: int) -> None:
        written = os.pwrite(self.descriptor, data, offset)
        while written < len(data):
            more = os.pwrite(self.descriptor, memoryview(data)[written:], offset + written)
            if not more:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            written += more

    def truncate(self, size: int) -> None:
        os.ftruncate(self.descriptor, size)

    def sync(self) -> None:
        _sync_data(self.descriptor)

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size


class _OsLockFile(_OsFile):
    def __init__(self, path: str, flags: int) -> None:
        super().__init__(path, flags)
        self.lock: Callable[[], object] = partial(fcntl.flock, self.descriptor, fcntl.LOCK_EX)
        self.unlock: Callable[[], object] = partial(fcntl.flock, self.descriptor, fcntl.LOCK_UN)
        _lock_files.add(self)

    def try_lock(self, shared: bool = False) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            return True
        return False

    def is_removed(self) -> bool:
        return os.fstat(self.descriptor).st_nlink == 0


class OsFilesystem:
    def open(self, path: str, mode: Mode) -> File:
        return _OsFile(path, _FLAGS[mode])

    def open_lock(self, path: str) -> LockFile:
        return _OsLockFile(path, os.O_RDWR | os.O_CREAT)

    def open_folder_lock(self, path: str) -> LockFile:
        return _OsLockFile(path, os.O_RDONLY)

    def replace(self, source: str, target: str) -> None:
        os.replace(source, target)

    def remove(self, path: str) -> None:
        os.remove(path)

    def names(self, folder: str) -> list[str]:
        return os.listdir(folder)

    def make_folder(self, path: str) -> None:
        os.mkdir(path, 0o700)

    def sync_folder(self, path: str) -> None:
        folder = _OsFile(path, os.O_RDONLY)
        _sync_all(folder.descriptor)


def _disown_locks() -> None:
    """A forked child would share its parent's locks: it could release them, or keep them past its death."""
    for lock_file in _lock_files:
        nothing = _OsFile(os.devnull, os.O_RDONLY)
        os.dup2(nothing.descriptor, lock_file.descriptor, inheritable=False)


_lock_files = weakref.WeakSet[_OsLockFile]()
os.register_at_fork(after_in_child=_disown_locks)
