"""Copies a store as it is at one instant, while every process goes on using it."""

from contextlib import suppress

from agent_memory.errors import CorruptionError, InvalidInputError, NotAStoreError
from agent_memory.store.lsm import sidecar
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.filesystem import write_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.manifest import new_store_id
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.table import Table
from agent_memory.store.lsm.table_writer import rebuild_sidecar


def back_up(folder: Folder, journal: Journal, target: Folder) -> None:
    """The copy is verified, and does not open until it is complete."""
    with suppress(NotAStoreError):
        if not target.holds_store():
            return _copy_into_vacant(folder, journal, target)
    raise InvalidInputError(f"{target.path} is not an empty folder. Back up to a new one.")


def _copy_into_vacant(folder: Folder, journal: Journal, target: Folder) -> None:
    def hold(snapshot: Snapshot) -> tuple[Snapshot, list[Table]]:
        """An open table can be read after compaction has removed it."""
        tables = [Table(folder, info) for info in snapshot.manifest.tables]
        for table in tables:
            _ = table.file
        return snapshot, tables

    snapshot, tables = journal.read(hold)
    target.make_durably(target.tables)
    try:
        while tables:
            _copy_table(tables.pop(), target)
        target.make_subfolders()
        for log in snapshot.logs:
            # The newest may have been sealed since, but the copy has no log to follow it.
            content = log.content(with_seal=log is not snapshot.logs[0])
            write_file(target.filesystem, target.log_path(log.number), content)
        for subfolder in (target.tables, target.logs):
            target.filesystem.sync_folder(subfolder)
        # The copy will have a future of its own, in which this store's cursors mean nothing.
        generation = folder.read_manifest().generation  # The logs may announce one later than the snapshot's.
        target.stage_manifest(snapshot.manifest._replace(store_id=new_store_id(), generation=generation))
        target.commit_manifest()
        if Journal(target, LSMConfig(), read_only=True).view().last_seq < snapshot.last_seq:
            raise CorruptionError(f"{snapshot.logs[0].path} is damaged")
    except BaseException:
        with suppress(OSError):
            _remove_files(target)
        raise


def _copy_table(table: Table, target: Folder) -> None:
    content = table.verified_content()
    try:
        parts = [table.stored_sidecar_part(part) for part in sidecar.PARTS]
    except (FileNotFoundError, sidecar.DamagedSidecar):
        parts = rebuild_sidecar(content)
    number, checksum = table.info.number, table.info.checksum
    write_file(target.filesystem, target.table_path(number), content)
    write_file(target.filesystem, target.sidecar_path(number), sidecar.encode(parts, checksum))


def _remove_files(target: Folder) -> None:
    with suppress(FileNotFoundError):
        target.filesystem.remove(target.manifest_path)
    for _, path in target.numbered(target.logs) + target.numbered(target.tables):
        target.filesystem.remove(path)
