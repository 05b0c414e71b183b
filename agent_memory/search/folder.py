"""One namespace's index folder: its manifest, its segment files and its lock."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

FORMAT = 2
"""Raise it when files, terms or passages change: an index in another format is rebuilt."""

_MANIFEST = "manifest.json"
_SYNC_FROM_BYTES = 1 << 20  # Losing a smaller segment to a power cut costs less than syncing them all.
_lock_descriptors: set[int] = set()


class Manifest(NamedTuple):
    embedder: str
    segments: tuple[str, ...] = ()
    cursor: str | None = None
    """The segments hold every change up to here. With None, compare them with all of the store."""
    content: str = ""
    """A token that changes with what is indexed, but not with a merge."""
    passages: int = 0
    behind: int = 0
    format: int = FORMAT


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._manifest_path = os.path.join(path, _MANIFEST)
        self._last_read: tuple[bytes, Manifest | None] = b"", None

    @classmethod
    def of(cls, directory: Path, namespace: str) -> "Folder":
        return cls(directory / hashlib.sha256(namespace.encode()).hexdigest()[:32])

    @classmethod
    def all_in(cls, directory: Path) -> list["Folder"]:
        return [cls(path) for path in sorted(directory.glob("[0-9a-f]" * 32))]

    def manifest(self) -> Manifest | None:
        """None if it is missing, damaged or in another format."""
        try:
            with open(self._manifest_path, "rb", buffering=0) as file:
                data = file.read()
        except OSError:
            return None
        last = self._last_read
        if data != last[0]:
            last = self._last_read = data, _decode(data)
        return last[1]

    @contextmanager
    def locked(self, wait: bool) -> Iterator[bool]:
        """The right to change the folder, among threads and processes. Says whether it was obtained."""
        while True:
            self.path.parent.mkdir(0o700, exist_ok=True)
            self.path.mkdir(0o700, exist_ok=True)
            try:
                descriptor = os.open(self.path, os.O_RDONLY)
            except FileNotFoundError:
                continue
            _lock_descriptors.add(descriptor)
            try:
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                    is_held = True
                    if not os.path.samestat(os.fstat(descriptor), os.stat(self.path)):
                        continue
                except BlockingIOError:
                    is_held = False
                except FileNotFoundError:  # The last holder erased the namespace.
                    continue
                yield is_held
                return
            finally:
                if descriptor in _lock_descriptors:  # Not so in a forked child.
                    fcntl.flock(descriptor, fcntl.LOCK_UN)
                    _lock_descriptors.discard(descriptor)
                    os.close(descriptor)

    # All that follows needs the lock.

    def add_segment(self, chunks: Iterable[bytes | memoryview]) -> str:
        name = f"{new_token()}.segment"
        _write(self.path / name, chunks)
        return name

    def publish(self, manifest: Manifest) -> None:
        """Replaces the manifest, and removes every file that it does not name."""
        fields = json.dumps(manifest._asdict())
        _write(
            self.path / "manifest.new",
            [f'{{"crc32": {crc32(fields.encode())}, "index": {fields}}}\n'.encode()],
        )
        os.replace(self.path / "manifest.new", self._manifest_path)
        self.keep_only({_MANIFEST, *manifest.segments})

    def keep_only(self, names: Iterable[str]) -> None:
        for name in set(os.listdir(self.path)).difference(names):
            (self.path / name).unlink(missing_ok=True)

    def sync(self) -> None:
        """Makes removals durable."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def new_token() -> str:
    return os.urandom(8).hex()


def _write(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.writelines(chunks)
            if file.tell() >= _SYNC_FROM_BYTES:
                file.flush()
                os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _decode(data: bytes) -> Manifest | None:
    with suppress(ValueError, TypeError, KeyError):
        stored = json.loads(data)
        manifest = Manifest(**stored["index"])
        if stored["crc32"] == crc32(json.dumps(stored["index"]).encode()) and manifest.format == FORMAT:
            return manifest._replace(segments=tuple(manifest.segments))
    return None


def _drop_inherited_locks() -> None:
    """Otherwise a child would keep its parent's locks alive after the parent's death."""
    while _lock_descriptors:
        os.close(_lock_descriptors.pop())


os.register_at_fork(after_in_child=_drop_inherited_locks)
