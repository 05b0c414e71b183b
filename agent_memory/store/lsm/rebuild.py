"""For a store that does not open: gathers every sound record from its tables and logs into one new level."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count

from agent_memory.errors import CorruptionError, StoreError
from agent_memory.store.lsm import policy, quarantine, record, wal
from agent_memory.store.lsm.chunk import chunks_of
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.examine import examine_table
from agent_memory.store.lsm.filesystem import read_file
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import Manifest, Run, TableInfo, new_store_id
from agent_memory.store.lsm.merge import merged_chunks
from agent_memory.store.lsm.quarantine import Stretch
from agent_memory.store.lsm.salvage import UNKNOWN_TIME
from agent_memory.store.lsm.section import Section, section_of
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.table import Table
from agent_memory.store.lsm.table_writer import write_tables

_NOTHING_KNOWN = Manifest("", 0, 0, 0, 0, (), {}, {})


def rebuild(folder: Folder, config: LSMConfig) -> list[str]:
    """Returns what was lost. The old files stay until the next opening finds them unlisted."""
    with folder.locked("open", wait=False) as is_alone:
        if not is_alone:  # They would go on appending to a log that is no longer the store's.
            raise StoreError(f"{folder.path} is open elsewhere. Close it everywhere, then repair it.")
        return _Rebuild(folder, config).run()


class _Rebuild:
    def __init__(self, folder: Folder, config: LSMConfig) -> None:
        self._folder, self._config = folder, config
        self._problems: list[str] = []
        self._unreadable_bytes = 0
        try:
            self._old = folder.read_manifest()
        except CorruptionError:
            self._old = _NOTHING_KNOWN
            with suppress(FileNotFoundError):
                self._keep(
                    folder.manifest_path, Stretch(0, read_file(folder.filesystem, folder.manifest_path))
                )
        self._files = folder.numbered(folder.tables)
        self._numbers = count(max(self._old.next_table, 1, *(number + 1 for number, _ in self._files)))

    def run(self) -> list[str]:
        try:
            self._stage()
        except BaseException:
            with suppress(OSError):  # On a full disk, the next try needs the room.
                for _, path in set(self._folder.numbered(self._folder.tables)).difference(self._files):
                    self._folder.filesystem.remove(path)
            raise
        self._folder.commit_manifest()
        return self._problems

    def _stage(self) -> None:
        folder, old = self._folder, self._old
        logs = [number for number, _ in folder.numbered(folder.logs) if number >= old.first_log]
        sources = [
            *self._sound_tables(),
            *(table for number in logs for table in self._tables_of_log(number)),
        ]
        target = policy.table_target_bytes(sum(info.size_bytes for info in sources), self._config.table_bytes)
        chunks = merged_chunks([[Table(folder, info)] for info in sources], None, _union)
        tables = tuple(write_tables(folder, chunks, target, self._numbers.__next__))

        # A lost record is longer than a byte, so no number that was given out is given out again.
        last_seq = max([old.last_seq, *(info.last_seq for info in sources)]) + self._unreadable_bytes
        first_log, runs = max([old.first_log, *logs]) + 1, (Run(True, tables),) if tables else ()
        folder.filesystem.sync_folder(folder.tables)
        folder.create_log(first_log)
        folder.stage_manifest(
            Manifest(
                new_store_id(), old.generation + 1, first_log, last_seq, next(self._numbers), runs, {}, {}
            )
        )

    def _sound_tables(self) -> Iterator[TableInfo]:
        """Also those that are newer than the manifest, which may be an old copy."""
        listed = {info.number: info for info in self._old.tables}
        newer = {number for number, _ in self._files if number >= self._old.next_table}
        for number in sorted(newer.union(listed)):
            found = examine_table(self._folder, number, listed.get(number))
            self._problems += found.problems
            if found.salvage:
                for stretch in found.salvage.unreadable:
                    self._keep(self._folder.table_path(number), stretch)
                yield from self._write(found.salvage.sections)
            elif number in listed:
                yield listed[number]
            elif found.entries:
                keys, last_seq = list(found.entries), max(entry[4] for entry in found.entries.values())
                size, checksum = len(found.content), record.checksum(found.content)
                yield TableInfo(number, size, checksum, len(keys), 0, last_seq, keys[0], keys[-1])

    def _tables_of_log(self, number: int) -> Iterator[TableInfo]:
        """A batch is taken whole or not at all, also from beyond a gap."""
        path = self._folder.log_path(number)
        data = read_file(self._folder.filesystem, path)
        records: dict[str, list[Section]] = defaultdict(list)
        gaps, position = [], 0
        for frame in wal.Log(self._folder.filesystem.open(path, "read"), path, number, 0).salvage(data, 0):
            if not (frame.is_notice or wal.holds_sound_records(frame.payload)):
                continue
            gaps.append(Stretch(position, data[position : frame.offset]))
            position = frame.end
            if not frame.is_notice:
                for key, item, shape in record.items_in(frame.payload):
                    records[key].append(Section(item, len(item), shape, 0))
        for gap in [*gaps, Stretch(position, data[position:].rstrip(b"\0"))]:
            if gap.data:
                self._problems.append(f"{path}: {len(gap.data):,} bytes at {gap.offset:,} are unreadable")
                self._keep(path, gap)
        return self._write({key: _union(key, sections) for key, sections in records.items()})

    def _keep(self, path: str, stretch: Stretch) -> None:
        quarantine.keep(self._folder, path, stretch)
        self._unreadable_bytes += len(stretch.data)

    def _write(self, sections: Mapping[str, Section]) -> Iterator[TableInfo]:
        return write_tables(
            self._folder, chunks_of(sections), self._config.table_bytes, self._numbers.__next__
        )


def _union(key: str, sections: Iterable[Section]) -> Section:
    """In any order, and with repeats: a crash leaves both the inputs and the outputs of a compaction."""
    key_hash = hash_key(key.encode())
    found = [version for section in sections for version in record.versions_in(section.data, key_hash)]
    found.sort(
        key=lambda version: (version.seq, version.at != UNKNOWN_TIME)
    )  # A real one beats one made anew.
    return section_of(key, {version.seq: version for version in found}.values())
