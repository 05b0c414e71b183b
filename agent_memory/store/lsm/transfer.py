"""A folder's side of a migration. A log numbers its own records, so these go straight into tables."""

from collections.abc import Collection, Sequence

from agent_memory.errors import StoreError
from agent_memory.store import transfer
from agent_memory.store.keys import DEFAULT_NAMESPACE
from agent_memory.store.lsm import scan, stored_keys
from agent_memory.store.lsm.chunk import chunks_of
from agent_memory.store.lsm.edit import editing
from agent_memory.store.lsm.erase import erase_ranges
from agent_memory.store.lsm.filesystem import reporting_io_errors
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.levels import overlapping
from agent_memory.store.lsm.maintenance import Maintenance
from agent_memory.store.lsm.manifest import Manifest, Origin, Run, buckets_of
from agent_memory.store.lsm.section import section_of
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.wal import Log
from agent_memory.store.transfer import Replacement

_PAGE_KEYS = 1024


class FolderTransfer:
    """Implements `Transfer`."""

    def __init__(self, folder: Folder, journal: Journal, maintenance: Maintenance) -> None:
        self._folder, self._journal, self._maintenance = folder, journal, maintenance

    @property
    def store_id(self) -> str:
        return self._journal.view().manifest.store_id

    def every_space(self) -> list[str]:
        def named(snapshot: Snapshot) -> list[str]:
            ranges = stored_keys.NAMED, stored_keys.DERIVED_NAMED
            return [space for each in ranges for space in scan.stored_between(snapshot, *each)]

        return [DEFAULT_NAMESPACE, *self._journal.read(named)]

    def some_keys(self, space: str, after: str) -> list[str]:
        prefix = stored_keys.prefix_of(space)

        def page(snapshot: Snapshot) -> list[str]:
            for low, high in (stored_keys.internal_range(space), *stored_keys.ranges(space, "")):
                if (low := max(low, f"{prefix}{after}\0")) < high and (keys := _first(snapshot, low, high)):
                    return [key.removeprefix(prefix) for key in keys]
            return []

        return self._journal.read(page)

    def highest_seq(self) -> int:
        return self._journal.view().last_seq

    def state(self) -> object:
        view = self._journal.refresh(reread_manifest=True)  # An eraser may have died before its notice.
        return view.last_seq, view.manifest.erasures

    def check_takes(self, source_id: str) -> None:
        view = self._journal.refresh(reread_manifest=True)
        self._check(source_id, view.manifest, view.last_seq > view.manifest.last_seq)

    def begin(self, source_id: str, highest_seq: int) -> None:
        self._mark(source_id, highest_seq, is_finished=False)

    def take(self, replacements: Sequence[Replacement]) -> None:
        stored = {stored_keys.prefix_of(each.space) + each.key: each for each in replacements}
        sections = {key: section_of(key, each.records) for key, each in stored.items() if each.records}
        buckets = [bucket for space in {each.space for each in replacements} for bucket in buckets_of(space)]
        with reporting_io_errors(self._folder.path), editing(self._folder, self._journal, wait=True) as edit:
            assert edit is not None
            if old := [(key, key + "\0") for key, each in stored.items() if not each.is_new]:
                erase_ranges(edit, replacements[0].space, old)
            manifest = edit.manifest
            size_bytes = sum(len(section.data) for section in sections.values())
            target_bytes = self._maintenance.target_bytes(manifest, size_bytes)
            run = Run(False, tuple(edit.write_tables(chunks_of(sections), target_bytes)))
            erasures = manifest.erasures | dict.fromkeys(buckets, manifest.generation + 1)
            edit.commit(manifest._replace(runs=(run, *manifest.runs), erasures=erasures))
            self._maintenance.flush_and_keep_level0_small(edit)

    def finish(self, source_id: str, highest_seq: int, spaces: Collection[str]) -> None:
        origin = self._journal.view().manifest.origin
        if not (origin and origin.is_finished and origin.last_seq >= highest_seq):
            self._mark(source_id, highest_seq, is_finished=True)

    def _mark(self, source_id: str, highest_seq: int, is_finished: bool) -> None:
        """The empty log's first number moves, so nobody may be following it: not even this process."""
        folder = self._folder
        self._journal.check_writable()
        self._journal.forget()
        with reporting_io_errors(folder.path), folder.locked("open", wait=False) as is_alone:
            if not is_alone:
                raise StoreError(f"{folder.path} is open elsewhere. Close it everywhere, then migrate again.")
            old = folder.read_manifest()
            self._check(source_id, old, self._has_logged_writes(old))
            generation, last_seq = old.generation + 1, max(old.last_seq, highest_seq)
            origin = Origin(source_id, generation, last_seq, is_finished)
            folder.stage_manifest(old._replace(generation=generation, last_seq=last_seq, origin=origin))
            folder.commit_manifest()

    def _has_logged_writes(self, manifest: Manifest) -> bool:
        path = self._folder.log_path(manifest.first_log)
        log = Log(self._folder.filesystem.open(path, "read"), path, manifest.first_log, manifest.last_seq + 1)
        list(log.replay())
        return log.memtable.count > 0

    def _check(self, source_id: str, manifest: Manifest, has_logged_writes: bool) -> None:
        origin = manifest.origin
        is_used = has_logged_writes or manifest.last_seq != (origin.last_seq if origin else 0)
        if origin and origin.is_finished:
            is_used |= max(manifest.erasures.values(), default=0) > origin.generation
        transfer.check_takes(self._folder.path, source_id, origin.store_id if origin else None, is_used)


def _first(snapshot: Snapshot, low: str, high: str) -> list[str]:
    keys = {key for memtable, _ in snapshot.memtables for key in memtable.keys_between(low, high, _PAGE_KEYS)}
    for run in snapshot.levels.runs:
        room = _PAGE_KEYS
        for table in overlapping(run, low, high):
            if span := table.span(low, high)[:room]:
                keys.update(table.keys.between(span.start, span.stop))
            if not (room := room - len(span)):
                break
    return sorted(keys)[:_PAGE_KEYS]
