"""A store's folder: where each file lies, and how the folder is recognised and created."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from agent_memory.errors import CorruptionError, NotAStoreError
from agent_memory.store.lsm import manifest
from agent_memory.store.lsm.filesystem import Filesystem, LockFile, read_file, write_file
from agent_memory.store.lsm.manifest import Manifest
from agent_memory.store.lsm.record import PREAMBLE

_MANIFEST, _NEW_MANIFEST = "MANIFEST", "MANIFEST.new"
_SUBFOLDERS = ("locks", "tables", "wal")
_HARMLESS = re.compile(r"\.DS_Store|\._.*|\.git(keep|ignore)|\.keep|lost\+found")
_NUMBERED = re.compile(r"(\d{6,})\.(md|idx|log)")
_NOT_WRITABLE = (errno.EACCES, errno.EPERM, errno.EROFS)


class Folder:
    def __init__(self, filesystem: Filesystem, path: str) -> None:
        self.filesystem = filesystem
        self.path = path
        self.manifest_path = f"{path}/{_MANIFEST}"
        self.tables = f"{path}/tables"
        self.logs = f"{path}/wal"
        self.damaged = f"{path}/damaged"
        self._folder_locks = {"open": path, "append": self.logs, "maintenance": self.tables}
        self._last_manifest: tuple[bytes, Manifest] | None = None

    def table_path(self, number: int) -> str:
        return f"{self.tables}/{number:06d}.md"

    def sidecar_path(self, number: int) -> str:
        return f"{self.tables}/{number:06d}.idx"

    def log_path(self, number: int) -> str:
        return f"{self.logs}/{number:06d}.log"

    def lock_path(self, name: str) -> str:
        return f"{self.path}/locks/{name}"

    def open_lock(self, name: str) -> LockFile:
        """Locks that guard data are on folders, since people delete lock files that look stale."""
        if folder := self._folder_locks.get(name):
            return self.filesystem.open_folder_lock(folder)
        try:
            return self.filesystem.open_lock(self.lock_path(name))
        except FileNotFoundError:
            self.make_subfolders()
            return self.filesystem.open_lock(self.lock_path(name))

    @contextmanager
    def locked(self, name: str, wait: bool = True, shared: bool = False) -> Iterator[bool]:
        """Says whether the lock was had. It excludes other threads as well as other processes."""
        lock_file = self.open_lock(name)
        try:
            is_held = lock_file.try_lock(shared)
            if wait and not is_held:
                lock_file.lock()
            yield is_held or wait
        finally:
            lock_file.unlock()

    def numbered(self, subfolder: str) -> list[tuple[int, str]]:
        """The numbers and paths of the files that the engine made there. It never touches any other."""
        matches = map(_NUMBERED.fullmatch, self.names(subfolder))
        return sorted((int(match[1]), f"{subfolder}/{match[0]}") for match in matches if match)

    def names(self, path: str) -> list[str]:
        try:
            return self.filesystem.names(path)
        except FileNotFoundError:
            return []

    def read_manifest(self) -> Manifest:
        try:
            data = read_file(self.filesystem, self.manifest_path)
        except FileNotFoundError:
            raise CorruptionError(f"{self.manifest_path} is missing") from None
        if not (last := self._last_manifest) or last[0] != data:
            last = self._last_manifest = data, manifest.decode(data, self.manifest_path)
        return last[1]

    def stage_manifest(self, new: Manifest) -> None:
        write_file(self.filesystem, f"{self.path}/{_NEW_MANIFEST}", manifest.encode(new))

    def commit_manifest(self) -> None:
        """If this fails, either manifest may be the one that a power cut leaves."""
        self.filesystem.replace(f"{self.path}/{_NEW_MANIFEST}", self.manifest_path)
        self.filesystem.sync_folder(self.path)

    def create_log(self, number: int) -> None:
        self.filesystem.open(self.log_path(number), "create")
        self.filesystem.sync_folder(self.logs)

    def holds_store(self) -> bool:
        """False if a store could be created here. Raises if the path holds something else."""
        try:
            names = {name for name in self.names(self.path) if not _HARMLESS.fullmatch(name)}
        except NotADirectoryError:
            raise NotAStoreError(f"{self.path} is a file, and a store is a folder") from None
        if _MANIFEST in names and "wal" in names:
            return True
        if "wal" in names and any(self._is_written(path) for _, path in self.numbered(self.logs)):
            return True
        if "tables" in names and self._holds_tables(is_store_folder="wal" in names):
            return True
        if _MANIFEST in names and self._starts_like_a_manifest():
            return True
        foreign = sorted(names - {*_SUBFOLDERS, _NEW_MANIFEST})
        if not foreign and "tables" in names and _MANIFEST not in self.names(self.path):
            foreign = [f"tables/{name}" for name in self.names(self.tables) if not _HARMLESS.fullmatch(name)]
        if foreign:
            raise NotAStoreError(
                f"{self.path} is not a memory store, and it is not empty: it holds {foreign[0]!r}."
                " Choose a new or an empty folder."
            )
        return False

    def _is_written(self, path: str) -> bool:
        try:
            return self.filesystem.open(path, "read").size() > 0
        except FileNotFoundError:  # Another process has just flushed it.
            return True

    def _holds_tables(self, is_store_folder: bool) -> bool:
        with suppress(NotADirectoryError):
            paths = [path for _, path in self.numbered(self.tables)]
            starts = (self.filesystem.open(path, "read").read(len(PREAMBLE), 0) for path in paths)
            return bool(paths) and (is_store_folder or PREAMBLE in starts)
        return False

    def _starts_like_a_manifest(self) -> bool:
        with suppress(IsADirectoryError):
            return read_file(self.filesystem, self.manifest_path).startswith(b"agent-memory format ")
        return False

    def create(self) -> None:
        """Safe to race, and to repeat after a crash: the manifest comes last."""
        self.make_durably(self.path)
        self.make_subfolders()
        with self.locked("append"):
            if not self.holds_store():
                self.create_log(1)
                self.stage_manifest(Manifest(manifest.new_store_id(), 1, 1, 0, 1, (), {}, {}))
                self.commit_manifest()

    def make_subfolders(self) -> None:
        for name in _SUBFOLDERS:
            with suppress(FileExistsError):
                self.filesystem.make_folder(f"{self.path}/{name}")
        self.filesystem.sync_folder(self.path)

    def make_durably(self, path: str) -> None:
        """Also syncs the name of the deepest folder that exists, whose maker may have died too soon."""
        parent = os.path.dirname(path)
        try:
            self.filesystem.names(path)
        except FileNotFoundError:
            self.make_durably(parent)
            with suppress(FileExistsError):
                self.filesystem.make_folder(path)
        except PermissionError:  # It can be entered but not listed, so it is not of our making.
            return
        try:
            self.filesystem.sync_folder(parent)
        except OSError as error:
            if error.errno not in (*_NOT_WRITABLE, errno.EINVAL):
                raise

    def is_writable(self) -> bool:
        try:
            # Git and some archivers drop empty folders.
            if not set(_SUBFOLDERS) <= set(self.filesystem.names(self.path)):
                self.make_subfolders()
            self.open_lock("erase")
        except OSError as error:
            if error.errno in _NOT_WRITABLE:
                return False
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
        return True
