"""This process's share in the logs: it follows what others append, and appends under a file lock."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from agent_memory.errors import CorruptionError, StoreError
from agent_memory.log import warn
from agent_memory.store.lsm import quarantine, wal
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.filesystem import LockFile
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.levels import Levels
from agent_memory.store.lsm.manifest import Manifest
from agent_memory.store.lsm.record import Item
from agent_memory.store.lsm.snapshot import Snapshot, View
from agent_memory.store.lsm.wal import Log

A = TypeVar("A")
R = TypeVar("R")

_BYTES_PER_RECORD = 1024  # Small records cost more memory than bytes, so their number is limited too.


class Journal:
    """Three locks, so that a reader never waits for a writer's I/O, nor an append for a sync."""

    def __init__(self, folder: Folder, config: LSMConfig, read_only: bool) -> None:
        self.dropped_bytes = 0
        self._folder = folder
        self._read_only = read_only
        self._syncs_each_write = config.durability == "disk"
        self._cache_bytes = config.cache_bytes
        self._max_log_bytes = config.memtable_bytes
        self._max_records = max(config.memtable_bytes // _BYTES_PER_RECORD, 16)
        self._is_closed = False
        self._refusal = f"{folder.path} is open for reading only" if read_only else None
        self.forget()

    def forget(self) -> None:
        """Drops all state, to be loaded again on next use. A forked child inherits it half changed."""
        self._append_mutex = threading.Lock()
        self._replay_lock = threading.Lock()
        self._sync_round: dict[None, threading.Lock] = {}  # A dict, for its atomic `setdefault`.
        self._append_lock: LockFile | None = None
        self._presence: LockFile | None = None
        self._log: Log | None = None
        self._view: View | None = None

    def close(self) -> None:
        with self._append_mutex, self._replay_lock:
            self._is_closed, self._refusal = True, f"{self._folder.path} is closed"
            self._log = self._view = self._append_lock = self._presence = None

    # Reading

    def view(self) -> View:
        """Includes every write acknowledged so far, by any process. Usually one `pread` and no lock."""
        log = self._log
        # The view is taken after the look at the tail: a notice is passed only once its view is in place.
        if (
            log is not None
            and log.read(1, log.memtable.log_end) <= b"\0"
            and (view := self._view) is not None
        ):
            return view
        return self.refresh()

    def read(self, query: Callable[[Snapshot], R]) -> R:
        """Another process may remove a table before this one opens it. A newer manifest then replaces it."""
        view = self.view()
        while True:
            try:
                return query(Snapshot(view))
            except FileNotFoundError as missing:
                outdated, view = view, self.refresh(reread_manifest=True)
                if view.manifest.generation == outdated.manifest.generation:
                    raise _missing(missing) from None

    def refresh(self, reread_manifest: bool = False) -> View:
        with self._replay_lock:
            if self._is_closed:
                raise StoreError(self._refusal)
            view = self._view
            is_first_look = view is None
            try:
                if is_first_look:
                    self._register()
                if view is None or reread_manifest:
                    view = self._publish(view)
                view = self._follow(view)
                while (is_first_look or view.logs[0].has_news()) and self._tail_hides_more(view.logs[0]):
                    view = self._follow(view)
            except BaseException:
                if is_first_look:
                    self._view = self._presence = None
                raise
            self._log = view.logs[0]
            return view

    def _register(self) -> None:
        """A repair that replaces the logs must know that nobody is following them."""
        self._presence = self._folder.open_lock("open")
        if not self._presence.try_lock(shared=True):
            raise StoreError(f"{self._folder.path} is being repaired")

    def _follow(self, view: View) -> View:
        while True:
            log = view.logs[0]
            for generation in log.replay():
                if generation > view.manifest.generation:
                    view = self._publish(view)
                    if generation > view.manifest.generation:
                        raise CorruptionError(
                            f"{self._folder.manifest_path} is an old copy, and is missing changes"
                        )
                    if view.logs[0] is not log:
                        break
            else:
                if not log.is_sealed:
                    return view
                view = self._publish(view)

    def _tail_hides_more(self, log: Log) -> bool:
        """Raises if the log ends early through damage. True if it has merely grown in the meantime."""
        log.check_tail()
        try:
            is_continued = self._folder.filesystem.open(self._folder.log_path(log.number + 1), "read").size()
        except FileNotFoundError:
            is_continued = False
        if is_continued and not log.has_whole_frame():
            raise CorruptionError(f"{log.path} is damaged at byte {log.end:,}")
        return bool(is_continued)

    def _publish(self, old: View | None) -> View:
        """Swaps in the manifest on disk, and the next log if the newest one is sealed."""
        manifest = self._folder.read_manifest()
        while True:
            try:
                logs = self._logs_for(manifest, old.logs if old else ())
                break
            except FileNotFoundError as missing:
                outdated, manifest = manifest, self._folder.read_manifest()
                if manifest.generation == outdated.generation:
                    raise _missing(missing) from None
        if old and old.manifest.runs == manifest.runs:
            levels = old.levels
        else:
            levels = Levels(self._folder, manifest, self._cache_bytes, old.levels if old else None)
        self._view = View(manifest, levels, logs)
        return self._view

    def _logs_for(self, manifest: Manifest, known: tuple[Log, ...]) -> tuple[Log, ...]:
        logs = tuple(log for log in known if log.number >= manifest.first_log)
        if not logs:
            return (self._open_log(manifest.first_log, manifest.last_seq + 1),)
        if logs[0].is_sealed:
            memtable = logs[0].memtable
            return self._open_log(logs[0].number + 1, memtable.first_seq + memtable.count), *logs
        return logs

    def _open_log(self, number: int, first_seq: int) -> Log:
        path = self._folder.log_path(number)
        file = self._folder.filesystem.open(path, "read" if self._read_only else "update")
        return Log(file, path, number, first_seq)

    # Writing

    def is_full(self) -> bool:
        log = self._log
        return log is not None and (
            log.memtable.log_end >= self._max_log_bytes or log.memtable.count >= self._max_records
        )

    def write(self, compose: Callable[[int, A], list[Item]], batch: A) -> int:
        """Appends `compose(first_seq, batch)` as one frame, and returns the last sequence number.

        `compose` runs under the lock, so whatever it reads is still true when its records land.
        """
        log, end, last_seq = self._exclusively(self._append_batch, (compose, batch))
        if self._syncs_each_write:
            self._sync(log, end)
        return last_seq

    def rotate(self, is_due: Callable[[Log], bool]) -> None:
        """Seals the newest log, if that is still due once the lock is held."""
        self._exclusively(self._seal, is_due)

    def announce(self, manifest: Manifest) -> None:
        self._exclusively(self._append_notice, b"%b%d\n" % (wal.MANIFEST, manifest.generation))

    def sync(self) -> None:
        if not self._read_only:
            for log in reversed(self.view().logs):
                self._sync(log, log.end)

    def check_writable(self) -> None:
        if self._refusal:
            raise StoreError(self._refusal)

    def refuse_writes(self, error: OSError) -> None:
        """After a failed sync nobody knows what is on disk, and a second sync can falsely succeed."""
        self._refusal = (
            f"{self._folder.path} could not be synced ({error.strerror}). Reopen it to write again."
        )

    def _exclusively(self, action: Callable[[Log, A], R], argument: A) -> R:
        with self._append_mutex:
            if self._refusal:
                raise StoreError(self._refusal)
            if not (lock := self._append_lock):
                lock = self._append_lock = self._folder.open_lock("append")
            try:
                lock.lock()
                log = self._log
                if not (log and log.is_ready) or log.read(1, log.memtable.log_end) > b"\0":
                    log = self._prepare_to_append()
                return action(log, argument)
            finally:
                lock.unlock()

    def _prepare_to_append(self) -> Log:
        log = self.refresh().logs[0]
        if (not log.is_ready or log.has_news()) and (torn := log.check_tail()):
            with suppress(OSError):  # Rot in the last write looks the same as a tear.
                quarantine.keep(self._folder, log.path, quarantine.Stretch(log.end, torn))
            log.drop_tail()
            self.dropped_bytes += len(torn)
            warn(f"{log.path}: dropped {len(torn):,} bytes of an unfinished write at byte {log.end:,}")
        if not log.is_ready:
            # Whoever made this log or this manifest may have died before syncing what it builds on.
            self._folder.filesystem.sync_folder(self._folder.path)
            self.sync()
            log.is_ready = True
        return log

    def _append_batch(self, log: Log, work: tuple[Callable[[int, A], list[Item]], A]) -> tuple[Log, int, int]:
        memtable = log.memtable
        offset, first_seq = memtable.log_end, memtable.first_seq + memtable.count
        items = work[0](first_seq, work[1])
        payload = items[0][1] if len(items) == 1 else b"".join([item[1] for item in items])
        end = log.append(payload, offset, self._syncs_each_write)
        with self._replay_lock:
            if memtable.log_end == offset:  # Unless a reader has seen the frame first.
                memtable.add(items, end)
        return log, end, first_seq + len(items) - 1

    def _seal(self, log: Log, is_due: Callable[[Log], bool]) -> None:
        if is_due(log):
            self._folder.create_log(log.number + 1)
            self._append_notice(log, wal.SEAL)

    def _append_notice(self, log: Log, payload: bytes) -> None:
        log.append(payload, log.memtable.log_end, zero_ahead=False)
        self.refresh()

    def _sync(self, log: Log, end: int) -> None:
        """Group commit: one thread syncs for all that have appended, and the others wait for its round.

        Each round has a lock of its own, or newcomers would overtake the threads that it has covered. A
        `Condition` would do, but Ctrl-C can leave one locked.
        """
        under_way = self._sync_round
        while log.synced < end:
            with (own := threading.Lock()):
                if (current := under_way.setdefault(None, own)) is own:
                    self._sync_now(log)
                    under_way.clear()
                    return
            with current:
                if under_way.get(None) is current:  # Its thread has failed.
                    under_way.clear()

    def _sync_now(self, log: Log) -> None:
        if self._refusal and not self._is_closed:
            raise StoreError(self._refusal)
        try:
            log.sync()
        except OSError as error:
            self.refuse_writes(error)
            raise


def _missing(error: FileNotFoundError) -> CorruptionError:
    return CorruptionError(f"{error.filename} is missing")
