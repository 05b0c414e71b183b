"""Merges sorted runs. Sections move as byte ranges; only a key that is in several runs is looked at."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from agent_memory.store.lsm import section
from agent_memory.store.lsm.chunk import (
    OFFSET,
    SEQ,
    SIZE,
    Chunk,
    chunk_of,
    hashes,
    lay_out,
    shapes,
    table_chunks,
)
from agent_memory.store.lsm.record import TOMBSTONE, DamagedRecord
from agent_memory.store.lsm.section import Section
from agent_memory.store.lsm.table import Table
from agent_memory.store.lsm.windows import windows

Combine = Callable[[str, Iterable[Section]], Section]


def merged_chunks(
    runs: list[list[Table]], on_dropped: Callable[[str, int], None] | None, combine: Combine = section.combine
) -> Iterator[Chunk]:
    """Takes runs newest first. With `on_dropped`, it drops tombstones and reports each."""
    try:
        for window in windows(chain.from_iterable(map(table_chunks, run)) for run in runs):
            if chunk := _merge(window, on_dropped, combine):
                yield chunk
    except DamagedRecord:
        for table in chain.from_iterable(runs):
            table.verified_content()  # Raises, naming the file.
        raise


def _merge(
    window: list[tuple[Chunk, int, int]], on_dropped: Callable[[str, int], None] | None, combine: Combine
) -> Chunk | None:
    buffers = [chunk.data for chunk, _, _ in window]
    unsorted_keys = list(chain.from_iterable(chunk.keys[start:end] for chunk, start, end in window))
    order = sorted(range(len(unsorted_keys)), key=unsorted_keys.__getitem__)  # Stable: newest first.
    keys = list(map(unsorted_keys.__getitem__, order))
    rows = np.array(order)
    entries = np.concatenate([chunk.entries[start:end] for chunk, start, end in window])[rows]
    sources = np.repeat(np.arange(len(window)), [end - start for _, start, end in window])[rows]
    keep = np.ones(len(keys), bool)

    if groups := _repeats(keys, hashes(entries)):
        everything = [Chunk(keys, entries, data) for data in buffers]
        source_of = sources.tolist()
        firsts = [group[0] for group in groups]
        combined = chunk_of(
            [keys[first] for first in firsts],
            [
                combine(keys[group[0]], (everything[source_of[row]].section(row) for row in group))
                for group in groups
            ],
        )
        keep[[row for group in groups for row in group[1:]]] = False
        entries[firsts], sources[firsts] = combined.entries, len(buffers)
        buffers.append(combined.data)

    if on_dropped:
        for row in np.flatnonzero(keep & (shapes(entries) & TOMBSTONE > 0)).tolist():
            on_dropped(keys[row], int(entries[row, SEQ]))
            keep[row] = False

    if not keep.all():
        keys = [keys[row] for row in np.flatnonzero(keep).tolist()]
        entries, sources = entries[keep], sources[keep]
    if not keys:
        return None
    data = b"".join(_byte_ranges(buffers, sources, entries))
    lay_out(entries)
    return Chunk(keys, entries, data)


def _repeats(keys: list[str], key_hashes: NDArray[np.uint64]) -> list[list[int]]:
    """The rows of each key that has several."""
    groups: list[list[int]] = []
    for row in np.flatnonzero(key_hashes[1:] == key_hashes[:-1]).tolist():
        if keys[row] == keys[row + 1]:
            if not groups or groups[-1][-1] != row:
                groups.append([row])
            groups[-1].append(row + 1)
    return groups


def _byte_ranges(
    buffers: list[bytes], sources: NDArray[np.int64], entries: NDArray[np.uint64]
) -> Iterable[memoryview]:
    """One range for each stretch of sections that already lie together."""
    starts, ends = entries[:, OFFSET], entries[:, OFFSET] + entries[:, SIZE]
    breaks = np.flatnonzero((sources[1:] != sources[:-1]) | (starts[1:] != ends[:-1]))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, len(entries) - 1)
    views = [memoryview(data) for data in buffers]
    ranges = zip(sources[firsts].tolist(), starts[firsts].tolist(), ends[lasts].tolist(), strict=True)
    return [views[source][start:end] for source, start, end in ranges]
