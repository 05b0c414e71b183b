"""What to compact, and when. Pure functions of the manifest.

History is kept, so a merge frees little. It pays only in fewer runs to search, and is therefore put off until
a level is about as large as the next: each byte is then rewritten a logarithmic number of times.
"""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from agent_memory.store.lsm.manifest import Run, TableInfo

MAX_TABLE_KEYS = 16_384
"""Keeps a sidecar quick to load, and its slots within 16 bits."""

_SMALL_BYTES = 1024 * 1024
_CHEAP_BYTES = 16 * _SMALL_BYTES
_BYTES_PER_FREED_BYTE = 8
_TABLES_PER_STORE = 8


class Pace(NamedTuple):
    level0_factor: int
    """Times `level0_runs` is how many flushes make a merge due."""
    size_ratio: int
    """A level joins the merge if it is at most this many times as large as the runs above it."""


class Load(Pace, Enum):
    IDLE = 1, 4
    CLOSING = 1, 1
    BUSY = 2, 1
    OVERFULL = 3, 1
    """The background has fallen behind, or there is none."""


def runs_to_merge(runs: Sequence[Run], load: Load, level0_runs: int) -> int:
    """How many of the newest runs to merge now. Often none."""
    if not runs:
        return 0
    # A tombstone counts for the bytes that it will probably free.
    key_bytes = runs[-1].size_bytes // sum(table.keys for table in runs[-1].tables)
    weights = [run.size_bytes + run.tombstones * key_bytes for run in runs]
    level0 = next((index for index, run in enumerate(runs) if run.is_merged), len(runs))

    is_crowded = level0 >= load.level0_factor * level0_runs
    if not (is_crowded or load is Load.IDLE):
        return 0
    count = level0 if is_crowded else 1
    small_bytes = _SMALL_BYTES if is_crowded else 0
    weight = sum(weights[:count])
    while count < len(runs) and weights[count] <= max(load.size_ratio * weight, small_bytes):
        weight += weights[count]
        count += 1
    # Unless it frees space, a large merge waits for a crowded level 0.
    size_bytes = sum(run.size_bytes for run in runs[:count])
    if not is_crowded and size_bytes > max(_CHEAP_BYTES, _BYTES_PER_FREED_BYTE * (weight - size_bytes)):
        return 0
    if count < level0:  # Level 0 is merged whole or not at all.
        return 0
    return count if count > 1 or (len(runs) == 1 and runs[0].tombstones) else 0


def table_target_bytes(store_bytes: int, max_table_bytes: int) -> int:
    """A small store is one file. In a larger one, an erase rewrites only a fraction."""
    return min(max(store_bytes // _TABLES_PER_STORE, _SMALL_BYTES), max_table_bytes)


def plan_merge(runs: Sequence[Run], target_bytes: int, drops_tombstones: bool) -> list[TableInfo | set[int]]:
    """In key order: tables that can be kept as they are, and the numbers of those to rewrite together."""
    clusters: list[list[TableInfo]] = []
    last_key = ""
    for table in sorted((table for run in runs for table in run.tables), key=lambda table: table.first_key):
        if not clusters or table.first_key > last_key:
            clusters.append([])
        clusters[-1].append(table)
        last_key = max(last_key, table.last_key)

    plan: list[TableInfo | set[int]] = []
    for table, *others in clusters:
        is_large = table.size_bytes >= target_bytes // 2 or table.keys >= MAX_TABLE_KEYS // 2
        if is_large and not others and not (drops_tombstones and table.tombstones):
            plan.append(table)
            continue
        numbers = {table.number, *(other.number for other in others)}
        if plan and isinstance(plan[-1], set):
            plan[-1] |= numbers
        else:
            plan.append(numbers)
    return plan
