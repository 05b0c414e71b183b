"""Makes a damaged store sound again. What cannot be read is set aside before its file is replaced."""

from collections.abc import Iterator
from contextlib import closing

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm import quarantine, sidecar
from agent_memory.store.lsm.chunk import chunks_of
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.edit import Edit, editing
from agent_memory.store.lsm.examine import examine_table
from agent_memory.store.lsm.filesystem import write_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.manifest import Run, TableInfo, new_store_id
from agent_memory.store.lsm.rebuild import rebuild
from agent_memory.store.lsm.table_writer import rebuild_sidecar


def repair(folder: Folder) -> list[str]:
    """Returns the problems that it found. Tables are mended while other processes go on working."""
    config, problems = LSMConfig(), []
    folder.make_subfolders()
    with closing(Journal(folder, config, read_only=False)) as journal:
        try:
            for log in journal.view().logs:
                log.verify_records()
        except CorruptionError as error:
            journal.forget()
            problems += [error.problem, *rebuild(folder, config)]
        with editing(folder, journal, wait=True) as edit:
            assert edit is not None
            runs = tuple(
                Run(run.is_merged, tuple(new for old in run.tables for new in _mended(edit, old, problems)))
                for run in edit.manifest.runs
            )
            if runs != edit.manifest.runs:
                # Keys have changed without a write, and a new name expires every cursor.
                edit.commit(edit.manifest._replace(runs=runs, store_id=new_store_id()))
    return problems


def _mended(edit: Edit, info: TableInfo, problems: list[str]) -> Iterator[TableInfo]:
    folder = edit.folder
    found = examine_table(folder, info.number, info)
    problems += found.problems
    if found.salvage:
        for stretch in found.salvage.unreadable:
            quarantine.keep(folder, folder.table_path(info.number), stretch)
        # Without a sidecar, only its range keeps a text that imitates records from upsetting the run's order.
        sections = found.salvage.sections.items()
        in_range = {key: section for key, section in sections if info.first_key <= key <= info.last_key}
        yield from edit.write_tables(chunks_of(in_range), 2 * info.size_bytes)
        return
    if not found.has_sound_sidecar:
        rebuilt = sidecar.encode(rebuild_sidecar(found.content), info.checksum)
        write_file(folder.filesystem, folder.sidecar_path(info.number), rebuilt)
    yield info
