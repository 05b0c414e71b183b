"""Removes keys from every file, by flushing the logs and rewriting only the tables that hold them.

The manifest's commit is the one step that erases. After a crash, either nothing has been erased, or the next
process to open the store removes the files that the manifest no longer lists.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import attrgetter

from agent_memory.errors import InvalidInputError
from agent_memory.store import timeline
from agent_memory.store.lsm import quarantine, stored_keys
from agent_memory.store.lsm.chunk import Chunk, chunk_of, table_chunks
from agent_memory.store.lsm.edit import Edit
from agent_memory.store.lsm.manifest import Run, TableInfo, buckets_of
from agent_memory.store.lsm.section import section_of
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.table import Table

Range = tuple[str, str]


def erase_ranges(edit: Edit, namespace: str, ranges: Sequence[Range], kept: Chunk | None = None) -> None:
    """`kept` takes the place of the erased keys in the newest table that held any."""
    runs, manifest, ranges = [], edit.manifest, sorted(ranges)
    for run, tables in zip(manifest.runs, edit.view().levels.runs, strict=True):
        rewritten: list[TableInfo] = []
        for table in tables:
            if spans := _spans(table, ranges):
                chunks = _without(table, spans, kept)
                rewritten += edit.write_tables(
                    chunks, 2 * table.info.size_bytes + len(kept.data if kept else b"")
                )
                kept = None
            else:
                rewritten.append(table.info)
        runs.append(Run(run.is_merged, tuple(rewritten)))

    if tuple(runs) != manifest.runs:
        erasures = manifest.erasures | dict.fromkeys(buckets_of(namespace), manifest.generation + 1)
        edit.commit(manifest._replace(runs=tuple(runs), erasures=erasures))
    quarantine.erase(edit.folder, ranges)
    # Or a power cut could bring the removed files back.
    edit.folder.filesystem.sync_folder(edit.folder.tables)
    edit.folder.filesystem.sync_folder(edit.folder.logs)


def erase_version(edit: Edit, namespace: str, key: str, seq: int) -> bool:
    """Says whether anything is left of the key."""
    # Only the tables: what was written since the flush stays in its log.
    snapshot = Snapshot(edit.view(), with_memtables=False)
    records = snapshot.records(key, with_deleted=True)
    if not any(record.seq == seq and (record.is_original or record.covers) for record in records):
        raise InvalidInputError(f"{stored_keys.describe(key)} has no version {seq}")
    remaining = timeline.without_version(snapshot.history(key), seq)
    kept = chunk_of([key], [section_of(key, remaining)]) if remaining else None
    erase_ranges(edit, namespace, [(key, key + "\0")], kept)
    return bool(remaining)


def _spans(table: Table, ranges: Sequence[Range]) -> list[range]:
    info = table.info
    spans = (table.span(low, high) for low, high in ranges if info.first_key < high and low <= info.last_key)
    return [span for span in spans if span]


def _without(table: Table, spans: list[range], kept: Chunk | None) -> Iterator[Chunk]:
    if len(spans[0]) == table.info.keys:  # Nothing stays, so it need not even be readable.
        yield from [kept] if kept else []
        return
    first = 0
    for chunk in table_chunks(table):
        start, size = 0, len(chunk.keys)
        for index in range(bisect_right(spans, first, key=attrgetter("stop")), len(spans)):
            if (span := spans[index]).start >= first + size:
                break
            if span.start - first > start:
                yield chunk.slice(start, span.start - first)
            if kept:
                yield kept
            start, kept = span.stop - first, None
        if start < size:
            yield chunk.slice(start, size)
        first += size
