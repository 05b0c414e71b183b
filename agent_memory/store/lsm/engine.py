"""The embedded store: an LSM tree of Markdown tables in one folder, which any number of processes share."""

import os
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from agent_memory.clock import Clock, system_clock
from agent_memory.errors import NotAStoreError, StoreError
from agent_memory.store import timeline
from agent_memory.store.conditions import Superseded, check_summary
from agent_memory.store.lsm import feed, report, scan, stored_keys
from agent_memory.store.lsm.batch import Composer
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.edit import Edit, editing, has_leftovers
from agent_memory.store.lsm.filesystem import Filesystem, OsFilesystem, reporting_io_errors, store_error
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.lease import lease
from agent_memory.store.lsm.maintenance import Maintenance
from agent_memory.store.lsm.record import TEXT_SHIFT
from agent_memory.store.lsm.scan import Wanted
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.stored_keys import prefix_of
from agent_memory.store.records import (
    Changes,
    History,
    Replay,
    Revisions,
    Selection,
    Summary,
    TablePage,
    Version,
    Write,
)

if TYPE_CHECKING:
    from agent_memory.store.transfer import Transfer

T = TypeVar("T")

_HISTORIES_PER_SNAPSHOT = 16


class LSMEngine:
    """Implements `Store`. It starts no thread: `on_work` asks its owner to call `maintain` soon."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        config: LSMConfig | None = None,
        *,
        clock: Clock = system_clock,
        filesystem: Filesystem | None = None,
    ) -> None:
        config = config or LSMConfig()
        self.path = os.path.abspath(path)
        self.on_work: Callable[[], None] = lambda: None
        self._clock = clock
        self._folder = folder = Folder(filesystem or OsFilesystem(), self.path)
        self._has_written = False
        with reporting_io_errors(self.path):
            if not folder.holds_store():
                if config.read_only or not config.create:
                    raise NotAStoreError(f"there is no memory store at {self.path}")
                folder.create()
            manifest = folder.read_manifest()  # A newer format is refused before anything is touched.
            self._read_only = config.read_only or not folder.is_writable()
            self._journal = Journal(folder, config, self._read_only)
            self._journal.view()
        self._maintenance = Maintenance(folder, self._journal, config)
        self._composer = Composer(clock, self._journal)
        _open_engines.add(self)

        # An erase that was cut short still has files to remove. A full disk must not prevent reading, though.
        with suppress(OSError, StoreError):
            if not self._read_only and has_leftovers(folder, manifest):
                with editing(folder, self._journal, wait=False):
                    pass

    @property
    def is_remote(self) -> bool:
        return False

    @property
    def read_only(self) -> bool:
        return self._read_only

    # Writing

    def write(self, namespace: str, writes: Sequence[Write]) -> int:
        journal = self._journal
        try:
            if not writes:
                return journal.view().last_seq
            # Before the write, so that an error here means that nothing was written.
            if journal.is_full():
                self._maintenance.make_room()
                self.on_work()
            if not self._has_written:
                self._begin_writing()
            return journal.write(self._composer.writes, (prefix_of(namespace) if namespace else "", writes))
        except OSError as error:
            raise store_error(error, self.path) from error

    def summarize(self, namespace: str, key: str, summary: Summary) -> int | None:
        key = prefix_of(namespace) + key
        self._journal.check_writable()
        with reporting_io_errors(self.path), self._folder.locked("erase", shared=True), suppress(Superseded):
            self._journal.refresh(reread_manifest=True)  # An eraser may have died before its notice.
            history = self._read(lambda snapshot: snapshot.history(key))
            check_summary(history, summary)
            self._begin_writing()
            return self._journal.write(self._composer.summary, (key, summary, history[-1].seq))
        return None

    def restore(self, namespace: str, histories: Sequence[History]) -> int:
        with reporting_io_errors(self.path):
            if self._journal.is_full():
                self._maintenance.make_room()
            self._begin_writing()
            return self._journal.write(self._composer.histories, (prefix_of(namespace), histories))

    def erase(self, namespace: str, key: str, seq: int | None = None) -> None:
        from agent_memory.store.lsm.erase import erase_ranges, erase_version  # Readers do not need NumPy.

        stored_key = prefix_of(namespace) + key
        with self._erasing() as edit:
            if seq is None:
                erase_ranges(edit, namespace, [(stored_key, stored_key + "\0")])
            elif erase_version(edit, namespace, stored_key, seq):
                # Tells whatever follows the feeds that the key has changed.
                self._journal.write(self._composer.writes, (prefix_of(namespace), [Write("mark", key)]))

    def erase_keys(self, namespace: str, keys: Iterable[str]) -> None:
        from agent_memory.store.lsm.erase import erase_ranges

        prefix = prefix_of(namespace)
        with self._erasing() as edit:
            erase_ranges(edit, namespace, [(prefix + key, prefix + key + "\0") for key in set(keys)])

    def erase_prefix(self, namespace: str, prefix: str) -> None:
        from agent_memory.store.lsm.erase import erase_ranges

        internal = [] if prefix else [stored_keys.internal_range(namespace)]
        with self._erasing() as edit:
            erase_ranges(edit, namespace, internal + stored_keys.ranges(namespace, prefix))

    @contextmanager
    def _erasing(self) -> Iterator[Edit]:
        """The erase lock keeps out summaries of what is being erased, and asks a long merge to give way."""
        self._begin_writing()
        with reporting_io_errors(self.path), self._folder.locked("erase"), self._editing() as edit:
            self._maintenance.flush(edit)
            yield edit

    def _begin_writing(self) -> None:
        self._journal.check_writable()
        self._has_written = True
        self.on_work()

    # Reading

    def get(self, namespace: str, key: str, raw: bool = False) -> str | None:
        if namespace:
            key = prefix_of(namespace) + key
        try:
            view = self._journal.view()
            for memtable in view.memtables:
                if key in memtable.newest:
                    index = memtable.newest.get(key, memtable.count)
                    if index < memtable.count and (text_start := memtable.shapes[index] >> TEXT_SHIFT):
                        return memtable.data[index][text_start:-2].decode()
                    break
            else:
                levels = view.levels
                if (cached := levels.cache.get(key)) is not None and not raw:
                    return cached
                text = levels.text(key)
                if text is not None and type(text) is not str:
                    text = Snapshot(view, with_memtables=False).text(key, raw)
                if text is not None and not raw:
                    levels.remember(key, text)
                return text
        except (OSError, UnicodeDecodeError):
            pass  # `_read` tells a replaced table from a failing disk or a malformed record.
        return self._settled_text(key, raw)

    def _read(self, query: Callable[[Snapshot], T]) -> T:
        try:
            return self._journal.read(query)
        except OSError as error:
            raise store_error(error, self.path) from error

    def _settled_text(self, key: str, raw: bool) -> str | None:
        return self._read(lambda snapshot: snapshot.text(key, raw))

    def current(self, namespace: str, key: str) -> list[Version]:
        return self._read(lambda snapshot: snapshot.current(prefix_of(namespace) + key))

    def currents(self, namespace: str, keys: Sequence[str]) -> list[list[Version]]:
        prefix = prefix_of(namespace)
        return self._read(lambda snapshot: [snapshot.current(prefix + key) for key in keys])

    def history(self, namespace: str, key: str) -> list[Version]:
        return timeline.annotated(self._read(lambda snapshot: snapshot.history(prefix_of(namespace) + key)))

    def histories(self, namespace: str, keys: Iterable[str]) -> Iterator[tuple[str, list[Version]]]:
        prefix, remaining = prefix_of(namespace), iter(keys)

        def some_of(batch: list[str], snapshot: Snapshot) -> list[list[Version]]:
            return [snapshot.history(prefix + key) for key in batch]

        while batch := list(islice(remaining, _HISTORIES_PER_SNAPSHOT)):
            yield from zip(batch, self._read(partial(some_of, batch)), strict=True)

    def scan(
        self, namespace: str, prefix: str = "", raw: bool = False, start: str = ""
    ) -> Iterator[tuple[str, str]]:
        return self._scan(namespace, prefix, "raw" if raw else "shown", start)

    def first_pages(self, namespace: str, folders: Sequence[str], count: int) -> list[list[tuple[str, str]]]:
        return [list(islice(self.scan(namespace, folder, raw=True), count)) for folder in folders]

    def keys(self, namespace: str, prefix: str = "", start: str = "") -> Iterator[str]:
        return map(itemgetter(0), self._scan(namespace, prefix, "keys", start))

    def _scan(
        self, namespace: str, prefix: str, wanted: Wanted, start: str = ""
    ) -> Iterator[tuple[str, str]]:
        batches = self._read(lambda snapshot: scan.scan(snapshot, namespace, prefix, wanted, start))
        return chain.from_iterable(self._reporting_while_iterating(batches))

    def _reporting_while_iterating(self, batches: Iterator[T]) -> Iterator[T]:
        with reporting_io_errors(self.path):
            yield from batches

    def namespaces(self, derived: bool = False) -> list[str]:
        return self._read(lambda snapshot: scan.namespaces(snapshot, derived))

    def spaces(self, namespace: str) -> list[str]:
        return self._read(lambda snapshot: scan.spaces(snapshot, namespace))

    def changes(self, namespace: str, cursor: str | None) -> Changes:
        return self._read(lambda snapshot: feed.changes(snapshot, namespace, cursor))

    def revisions(self, cursor: str | None) -> Revisions:
        return self._read(lambda snapshot: feed.revisions(snapshot, cursor))

    def replay(self, cursor: str | None, selection: Selection, limit: int) -> Replay:
        from agent_memory.store.lsm.replay import replay

        return self._read(lambda snapshot: replay(snapshot, cursor, selection, limit))

    def activity(self) -> int:
        return self._read(lambda snapshot: snapshot.last_seq)

    def stats(self) -> dict[str, Any]:
        return {
            **self._read(lambda snapshot: report.stats(self._folder, snapshot)),
            "read_only": self._read_only,
            "damaged_tables": sorted(map(self._folder.table_path, self._maintenance.damaged_tables)),
            "dropped_log_bytes": self._journal.dropped_bytes,
        }

    def layout(self) -> dict[str, Any]:
        """Every level, table and log, for people to look at."""
        return self._read(lambda snapshot: report.layout(self._folder, snapshot))

    def table_page(self, number: int, page: int) -> TablePage | None:
        from agent_memory.store.lsm.table_pages import page_of

        return self._read(lambda snapshot: page_of(self._folder, snapshot, number, page))

    # Housekeeping

    @contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[bool]:
        if self._read_only:
            yield False
            return
        with reporting_io_errors(self.path), lease(self._folder, self._clock, name, seconds) as is_ours:
            yield is_ours

    def sync(self) -> None:
        with reporting_io_errors(self.path):
            self._journal.sync()

    def maintain(self, idle: bool) -> bool:
        with reporting_io_errors(self.path):
            return not self._read_only and self._maintenance.step(idle)

    def flush(self) -> None:
        with self._editing() as edit:
            self._maintenance.flush_and_keep_level0_small(edit)

    def compact(self) -> None:
        with self._editing() as edit:
            self._maintenance.compact(edit)

    def backup(self, target: str) -> None:
        from agent_memory.store.lsm.backup import back_up

        with reporting_io_errors(target):
            back_up(self._folder, self._journal, Folder(self._folder.filesystem, target))

    def transfer(self) -> "Transfer":
        from agent_memory.store.lsm.transfer import FolderTransfer

        return FolderTransfer(self._folder, self._journal, self._maintenance)

    def is_unfinished_copy(self) -> bool:
        origin = self._read(lambda snapshot: snapshot.manifest.origin)
        return origin is not None and not origin.is_finished

    def interrupt(self) -> None:
        self._maintenance.closing.set()

    def close(self) -> None:
        if self not in _open_engines:
            return
        _open_engines.discard(self)
        try:
            if self._has_written:
                self.sync()
                # The writes are safe in the log, so a flush that fails is left to the next writer.
                with suppress(OSError, StoreError), editing(self._folder, self._journal, wait=False) as edit:
                    if edit:
                        self._maintenance.flush_and_keep_level0_small(edit)
        finally:
            self._journal.close()

    @contextmanager
    def _editing(self) -> Iterator[Edit]:
        with reporting_io_errors(self.path), editing(self._folder, self._journal, wait=True) as edit:
            assert edit is not None
            yield edit

    def _start_afresh(self) -> None:
        self._journal.forget()
        self._has_written = False


def _after_fork() -> None:
    for engine in _open_engines:
        engine._start_afresh()


_open_engines = weakref.WeakSet[LSMEngine]()
os.register_at_fork(after_in_child=_after_fork)
