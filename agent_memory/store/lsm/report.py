"""Describes a snapshot for people."""

from typing import Any

from agent_memory.store.lsm import stored_keys
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import FORMAT_VERSION, TableInfo
from agent_memory.store.lsm.snapshot import Snapshot


def stats(folder: Folder, snapshot: Snapshot) -> dict[str, Any]:
    manifest = snapshot.manifest
    return {
        "path": folder.path,
        "format": FORMAT_VERSION,
        "last_seq": snapshot.last_seq,
        "log_records": sum(count for _, count in snapshot.memtables),
        "log_bytes": sum(memtable.log_end for memtable, _ in snapshot.memtables),
        "level0_runs": sum(not run.is_merged for run in manifest.runs),
        "deeper_levels": sum(run.is_merged for run in manifest.runs),
        "tables": len(manifest.tables),
        "table_bytes": sum(run.size_bytes for run in manifest.runs),
        "tombstones": sum(run.tombstones for run in manifest.runs),
    }


def layout(folder: Folder, snapshot: Snapshot) -> dict[str, Any]:
    manifest, level, tables = snapshot.manifest, 0, []
    for run in manifest.runs:
        level += run.is_merged
        tables += [_describe(folder, table, level if run.is_merged else 0) for table in run.tables]
    logs = [
        {"path": folder.log_path(number), "records": count, "bytes": memtable.log_end}
        for number, (memtable, count) in enumerate(reversed(snapshot.memtables), manifest.first_log)
    ]
    return {"format": FORMAT_VERSION, "manifest": folder.manifest_path, "logs": logs, "tables": tables}


def _describe(folder: Folder, table: TableInfo, level: int) -> dict[str, Any]:
    first, last = stored_keys.split(table.first_key), stored_keys.split(table.last_key)
    return {
        "level": level,
        "number": table.number,
        "path": folder.table_path(table.number),
        "keys": table.keys,
        "tombstones": table.tombstones,
        "bytes": table.size_bytes,
        "first": {"namespace": first[0], "key": first[1]},
        "last": {"namespace": last[0], "key": last[1]},
    }
