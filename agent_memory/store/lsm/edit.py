"""Changing the set of tables: one process at a time writes new files, commits a manifest and cleans up."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from agent_memory.errors import StoreError
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.manifest import Manifest, TableInfo
from agent_memory.store.lsm.snapshot import View

if TYPE_CHECKING:
    from agent_memory.store.lsm.chunk import Chunk


@contextmanager
def editing(folder: Folder, journal: Journal, wait: bool) -> Iterator["Edit | None"]:
    """Takes the maintenance lock. None if somebody else has it and `wait` is false."""
    journal.check_writable()
    with folder.locked("maintenance", wait) as is_ours:
        if not is_ours:
            yield None
            return
        edit = Edit(folder, journal)
        edit.tidy()
        try:
            yield edit
        except Exception:
            with suppress(OSError, StoreError):  # On a full disk, half a table is the space that is missing.
                Edit(folder, journal).tidy()
            raise


def leftovers(folder: Folder, manifest: Manifest) -> list[tuple[int, str]]:
    """The numbers and paths of the files that the manifest does not need. Logs count as number 0."""
    listed = {table.number for table in manifest.tables}
    tables = [(number, path) for number, path in folder.numbered(folder.tables) if number not in listed]
    logs = [(0, path) for number, path in folder.numbered(folder.logs) if number < manifest.first_log]
    # A table goes before its sidecar, so that no reader sets about rebuilding one.
    return logs + tables[::-1]


def has_leftovers(folder: Folder, manifest: Manifest) -> bool:
    """Counts the files first, so that opening a large store stays quick."""
    is_usual = (
        len(folder.names(folder.tables)) == 2 * len(manifest.tables) and len(folder.names(folder.logs)) == 1
    )
    return not is_usual and bool(leftovers(folder, manifest))


class Edit:
    def __init__(self, folder: Folder, journal: Journal) -> None:
        self.folder = folder
        self.journal = journal
        # The lock's last holder may have died between its commit and its notice.
        self.manifest = journal.refresh(reread_manifest=True).manifest
        self._next_table = self.manifest.next_table
        self._uncommitted: set[int] = set()

    def view(self) -> View:
        return self.journal.view()

    def write_tables(self, chunks: Iterable["Chunk"], target_bytes: int) -> Iterator[TableInfo]:
        from agent_memory.store.lsm.table_writer import write_tables  # Readers do not need NumPy.

        return write_tables(self.folder, chunks, target_bytes, self._take_number)

    def _take_number(self) -> int:
        self._uncommitted.add(self._next_table)
        self._next_table += 1
        return self._next_table - 1

    def commit(self, changed: Manifest) -> None:
        self.journal.check_writable()
        manifest = changed._replace(
            generation=self.manifest.generation + 1,
            next_table=self._next_table,
            runs=tuple(run for run in changed.runs if run.tables),
        )
        if self._uncommitted:
            self.folder.filesystem.sync_folder(self.folder.tables)
        self.folder.stage_manifest(manifest)
        try:
            self.folder.commit_manifest()
        except OSError as error:
            self.journal.refuse_writes(error)
            raise
        self.manifest = manifest
        self._uncommitted -= {table.number for table in manifest.tables}
        self.journal.refresh(reread_manifest=True)
        self.journal.announce(manifest)
        for number, path in leftovers(self.folder, manifest):
            if number not in self._uncommitted:
                self.folder.filesystem.remove(path)

    def tidy(self) -> None:
        """Finishes what a crash interrupted."""
        self.journal.check_writable()
        was_listed = False
        for number, path in leftovers(self.folder, self.manifest):
            if number >= self.manifest.next_table:
                self.folder.filesystem.remove(path)
            else:
                was_listed = True
        if was_listed:  # The manifest that dropped it may not be durable yet.
            self.commit(self.manifest)
