"""Adds records. Writers to one namespace take turns, so its sequence numbers are in the order committed."""

import json
from collections.abc import Sequence
from datetime import datetime

from agent_memory.store import conditions, timeline
from agent_memory.store.keys import INTERNAL
from agent_memory.store.postgres import reading
from agent_memory.store.postgres.database import Connection, Database, rows
from agent_memory.store.postgres.place import HERE, Place
from agent_memory.store.records import History, Summary, Version, Write

_APPEND = """SELECT append(
    %s::timestamptz,
    %s::bigint, %s, %s, %s, %s, %s::integer, %s, %b::text[], %b::text[], %b::text[], %b::integer[],
    %b::text[], %b::timestamptz[], %b::bytea[], %b::boolean[], %b::boolean[], %b::text[], %b::boolean[]
)"""


def write(database: Database, place: Place, writes: Sequence[Write], now: datetime) -> int:
    conditional = [write for write in writes if write.if_seq is not None]
    unsettled = [write.key for write in writes if write.at or write.kind in ("revert", "mark")]
    records = [
        (each.key, Version(0, each.kind, each.at or now, each.text, each.at is not None, each.verbatim))
        for each in writes
    ]
    if not (conditional or unsettled):
        with database.connection() as connection:
            return append(connection, place, records, now)
    with database.transaction(place.write_lock) as connection:
        _check(connection, place, conditional)
        last_seq = append(connection, place, records, now)
        settle(connection, place, unsettled)
    return last_seq


def summarize(database: Database, place: Place, key: str, summary: Summary, now: datetime) -> int:
    """Raises `Superseded`."""
    covers = summary.sources[0], summary.sources[-1]
    with database.transaction(place.write_lock) as connection:
        conditions.check_summary(reading.histories(connection, place, [key])[0], summary)
        version = Version(0, "summary", now, summary.text, covers=covers, note=summary.note)
        seq = append(connection, place, [(key, version)], now)
        settle(connection, place, [key])
    return seq


def restore(database: Database, place: Place, histories: Sequence[History]) -> int:
    keys, records = [history.key for history in histories], list[tuple[str, Version]]()
    with database.transaction(place.write_lock) as connection:
        query = (
            "SELECT max(seq) FROM counters WHERE namespace = %(namespace)s AND is_derived = %(is_derived)s"
        )
        last_seq = rows(connection, query, place.with_())[0][0] or 0
        for history, stored in zip(histories, reading.histories(connection, place, keys), strict=True):
            new = conditions.renumbered(place.name, history, stored, last_seq + len(records) + 1)
            records += ((history.key, version) for version in new)
        last_seq = append(connection, place, records) if records else last_seq
        settle(connection, place, [history.key for history in histories if len(history.records) > 1])
    return last_seq


def append(
    connection: Connection, place: Place, records: Sequence[tuple[str, Version]], now: datetime | None = None
) -> int:
    """It numbers them. A delete or a set removes the records before it, and an undated put outdates them."""
    cleared, outdated, kept = set[str](), set[str](), []
    for back, (key, record) in enumerate(reversed(records)):
        if key in cleared:
            continue
        # No feed tells of a derived pointer, so its tombstone would be of no use.
        if record.kind != "delete" or not (place.is_derived and key.startswith(INTERNAL)):
            is_live = record.kind != "delete" and key not in outdated
            summary = json.dumps([record.covers, record.note]) if record.covers else None
            fields = record.kind, record.at, record.text.encode(), record.dated, record.verbatim, summary
            kept.append((key, back, *fields, is_live))
        if record.kind in ("delete", "set"):
            cleared.add(key)
        elif timeline.is_final(record):
            outdated.add(key)
    has_ordinary_key = not all(key.startswith(INTERNAL) for key, _ in records)
    columns = [[*column] for column in zip(*kept, strict=True)] or [[]] * 9
    batch = len(records), has_ordinary_key, [*cleared], [*outdated - cleared], *columns
    where = place.write_lock, place.namespace, place.space, place.is_derived, place.name
    last_seq: int = rows(connection, _APPEND, [now, *where, *batch])[0][0]
    return last_seq


def settle(connection: Connection, place: Place, keys: Sequence[str]) -> None:
    """Sets aside the records that a dated write or a summary has outdated, so that no read meets them."""
    keys = list(dict.fromkeys(keys))
    outdated = [
        (key, seq)
        for key, records in zip(keys, reading.currents(connection, place, keys), strict=True)
        for seq in _seqs(records) - _seqs(timeline.live(records))
    ]
    if outdated:
        connection.cursor().executemany(
            f"UPDATE records SET live = false WHERE {HERE} AND key = %(key)s AND seq = %(seq)s",
            [place.with_(key=key, seq=seq) for key, seq in outdated],
        )


def _check(connection: Connection, place: Place, writes: Sequence[Write]) -> None:
    def newest_seq(key: str) -> int:
        query = f"SELECT max(seq) FROM records WHERE {HERE} AND key = %(key)s"
        return rows(connection, query, place.with_(key=key))[0][0] or 0

    currents = reading.currents(connection, place, [write.key for write in writes])
    for write, records in zip(writes, currents, strict=True):
        conditions.check_seq(place.name, write.key, write.if_seq or 0, records, newest_seq)


def _seqs(records: Sequence[Version]) -> set[int]:
    return {record.seq for record in records}
