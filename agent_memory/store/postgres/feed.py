"""What changed since a cursor: in one space by its sequence numbers, and in all by transaction."""

from agent_memory.errors import CursorExpiredError
from agent_memory.store.postgres import moment
from agent_memory.store.postgres.database import Connection, rows
from agent_memory.store.postgres.place import HERE, Place
from agent_memory.store.records import Changes, Revisions

_CHANGES = f"""
    SELECT position, lost_seq, changed.key, changed.seq
    FROM (SELECT greatest(seq, lost_seq) AS position, lost_seq FROM spaces WHERE {HERE}) AS head
    LEFT JOIN (
        SELECT key, max(seq) AS seq FROM records WHERE {HERE} AND NOT is_internal AND seq > %(after)s::bigint
        GROUP BY key
    ) AS changed ON true ORDER BY changed.seq
"""
_REVISED = f"""
    SELECT name, key FROM records AS new JOIN spaces USING (namespace, space)
    WHERE ({" OR ".join(moment.later_than("txid", "since"))}) AND NOT (is_internal OR is_derived) AND (
        SELECT true FROM records
        WHERE (namespace, space, key) = (new.namespace, new.space, new.key) AND seq < new.seq LIMIT 1
    ) GROUP BY name, key ORDER BY min(txid), min(new.seq)
"""


def changes(connection: Connection, store_id: str, place: Place, cursor: str | None) -> Changes:
    id, _, number = (cursor or f"{store_id}:0").partition(":")
    if id != store_id or not (number.isdecimal() and len(number) < 19):
        raise CursorExpiredError("this cursor is another store's")
    found = rows(connection, _CHANGES, place.with_(after=int(number)))
    position, lost_seq = found[0][:2] if found else (0, 0)
    if cursor is not None and not lost_seq <= int(number) <= position:
        raise CursorExpiredError("keys may have been removed since this cursor")
    return Changes({key: seq for _, _, key, seq in found if key}, f"{store_id}:{position}")


def revisions(connection: Connection, cursor: str | None) -> Revisions:
    era, present, future = moment.now(connection)
    if cursor == (new_cursor := f"{era}:{present}"):
        return Revisions([], new_cursor)
    id, _, text = (cursor or "").partition(":")
    since = (id == era and moment.parsed(text, future)) or moment.Moment(-1)
    return Revisions(
        [(name, key) for name, key in rows(connection, _REVISED, since.given("since"))], new_cursor
    )
