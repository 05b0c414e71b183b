"""Flushes and mechanical compaction. They never wait for a model, and no reader or writer waits for them."""

import threading
from contextlib import suppress

from agent_memory.store.keys import INTERNAL
from agent_memory.store.lsm import policy, stored_keys
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.edit import Edit, editing
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.manifest import Manifest, Run, TableInfo, buckets_of
from agent_memory.store.lsm.policy import Load
from agent_memory.store.lsm.table import DamagedTable

_MAX_SEALED_LOGS = 1
_STALL_POLL_SECONDS = 0.002
_MAX_MERGE_ON_CLOSE_BYTES = 64 * 1024 * 1024


class _GaveWay(Exception):
    """A merge that nobody asked for stops for a close or an erase."""


class Maintenance:
    def __init__(self, folder: Folder, journal: Journal, config: LSMConfig) -> None:
        self.closing = threading.Event()
        self.damaged_tables: set[int] = set()
        self._folder = folder
        self._journal = journal
        self._config = config

    def step(self, idle: bool) -> bool:
        """One flush or one merge, if it is due and nobody else is at work."""
        view = self._journal.view()
        load = Load.IDLE if idle else Load.BUSY
        seals = self._journal.is_full() or (idle and view.memtables[0].count > 0)
        if not (seals or len(view.logs) > 1 or self._due(view.manifest, load)):
            return False
        with suppress(_GaveWay), editing(self._folder, self._journal, wait=False) as edit:
            if edit is None:
                return False
            if seals:
                self.seal()
            is_overfull = self._due(edit.manifest, Load.OVERFULL)
            if is_overfull or not self._flush_oldest(edit):
                self._merge(edit, self._due(edit.manifest, load), gives_way=not is_overfull)
            return True
        return False

    def make_room(self) -> None:
        """For a writer that finds the log full. It does the background's work if that has fallen behind."""
        self._journal.rotate(lambda _: self._journal.is_full())
        while len(self._journal.view().logs) - 1 > _MAX_SEALED_LOGS:
            with editing(self._folder, self._journal, wait=False) as edit:
                if edit:
                    self._flush_oldest(edit)
                    self._merge_if_sound(edit, self._due(edit.manifest, Load.OVERFULL))
                    continue
            threading.Event().wait(_STALL_POLL_SECONDS)

    def seal(self) -> None:
        self._journal.rotate(lambda log: log.memtable.count > 0)

    def flush(self, edit: Edit) -> None:
        """Writes out all that is in the logs now."""
        self.seal()
        for _ in edit.view().logs[1:]:
            self._flush_oldest(edit)

    def flush_and_keep_level0_small(self, edit: Edit) -> None:
        """For a writer that may be about to exit, and so cannot count on a background."""
        self.flush(edit)
        count = self._due(edit.manifest, Load.CLOSING)
        if sum(run.size_bytes for run in edit.manifest.runs[:count]) > _MAX_MERGE_ON_CLOSE_BYTES:
            count = self._due(edit.manifest, Load.OVERFULL)
        self._merge_if_sound(edit, count)

    def compact(self, edit: Edit) -> None:
        """Leaves one level, with no deleted data."""
        self.flush(edit)
        runs = edit.manifest.runs
        if len(runs) > 1 or (runs and (runs[0].tombstones or not runs[0].is_merged)):
            self._merge(edit, len(runs), gives_way=False)

    def target_bytes(self, manifest: Manifest, new_bytes: int = 0) -> int:
        store_bytes = new_bytes + sum(run.size_bytes for run in manifest.runs)
        return policy.table_target_bytes(store_bytes, self._config.table_bytes)

    def _due(self, manifest: Manifest, load: Load) -> int:
        """Compaction goes on above a damaged table, so that it does not stop the store."""
        for index, run in enumerate(manifest.runs):
            if any(table.number in self.damaged_tables for table in run.tables):
                count = policy.runs_to_merge(manifest.runs[:index], load, self._config.level0_runs)
                return count if count > 1 else 0
        return policy.runs_to_merge(manifest.runs, load, self._config.level0_runs)

    def _flush_oldest(self, edit: Edit) -> bool:
        log = edit.view().logs[-1]
        if not log.is_sealed:
            return False
        from agent_memory.store.lsm.chunk import memtable_chunks  # Readers do not need NumPy.

        memtable, manifest = log.memtable, edit.manifest
        chunks = memtable_chunks(memtable)
        tables = tuple(edit.write_tables(chunks, self.target_bytes(manifest, memtable.log_end)))
        last_seq = memtable.first_seq + memtable.count - 1
        runs = (Run(False, tables), *manifest.runs)
        edit.commit(manifest._replace(runs=runs, first_log=log.number + 1, last_seq=last_seq))
        return True

    def _merge_if_sound(self, edit: Edit, count: int) -> None:
        """Damage to an old table is no reason to fail a write."""
        with suppress(DamagedTable):
            self._merge(edit, count, gives_way=False)
            return
        fresh = Edit(self._folder, self._journal)
        fresh.tidy()
        self._merge_if_sound(fresh, self._due(fresh.manifest, Load.CLOSING))

    def _merge(self, edit: Edit, count: int, gives_way: bool) -> None:
        """Replaces the newest `count` runs with one."""
        if not count:
            return
        from agent_memory.store.lsm.merge import merged_chunks

        inputs, older = edit.manifest.runs[:count], edit.manifest.runs[count:]
        open_runs = edit.view().levels.runs[:count]
        target_bytes = self.target_bytes(edit.manifest)
        dropped = dict(edit.manifest.dropped_tombstones)

        def note_dropped(key: str, seq: int) -> None:
            space, key = stored_keys.split(key)
            for bucket in () if key.startswith(INTERNAL) else buckets_of(space):  # No feed promises those.
                dropped[bucket] = max(dropped.get(bucket, 0), seq)

        outputs: list[TableInfo] = []
        for step in policy.plan_merge(inputs, target_bytes, drops_tombstones=not older):
            if isinstance(step, TableInfo):
                outputs.append(step)
                continue
            runs = [[table for table in run if table.info.number in step] for run in open_runs]
            chunks = merged_chunks(runs, None if older else note_dropped)
            try:
                for table in edit.write_tables(chunks, target_bytes):
                    outputs.append(table)
                    if gives_way and (self.closing.is_set() or self._erase_is_waiting()):
                        raise _GaveWay
                    self._flush_oldest(edit)  # A long merge must not stall writers.
            except DamagedTable as damage:
                self.damaged_tables.add(damage.number)
                raise

        newer = edit.manifest.runs[: len(edit.manifest.runs) - len(inputs) - len(older)]
        merged = (*newer, Run(True, tuple(outputs)), *older)
        edit.commit(edit.manifest._replace(runs=merged, dropped_tombstones=dropped))

    def _erase_is_waiting(self) -> bool:
        with self._folder.locked("erase", wait=False, shared=True) as is_free:
            return not is_free
