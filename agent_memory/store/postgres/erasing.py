"""Removes keys from the records and from the search index, in one transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from agent_memory.errors import InvalidInputError
from agent_memory.store import timeline
from agent_memory.store.audiences import describe
from agent_memory.store.keys import prefix_ranges
from agent_memory.store.postgres import reading, writing
from agent_memory.store.postgres.database import Connection, Database, rows
from agent_memory.store.postgres.place import HERE, Place, bound
from agent_memory.store.records import Version

_INDEX_TABLES = ("passages", "states")
_THESE_KEYS = "key = ANY (%(keys)b)"
_NOTE_LOSS = f"""
    WITH counted AS (
        UPDATE counters SET seq = seq + 1 WHERE namespace = %(namespace)s AND is_derived = %(is_derived)s
        RETURNING seq
    ) UPDATE spaces SET lost_seq = (SELECT seq FROM counted), lost_txid = pg_current_xact_id()::text::bigint
    WHERE {HERE}
"""
_FORGET_UNUSED_NAME = f"""
    UPDATE spaces SET name = NULL WHERE {HERE} AND (SELECT true FROM records WHERE {HERE} LIMIT 1) IS NULL
"""
# Whatever the store's durability, no crash may bring back what was erased.
_DURABLY = """
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)
"""


def erase_keys(database: Database, place: Place, keys: Sequence[str]) -> None:
    with _erasing(database, place) as connection:
        _remove(connection, place, _THESE_KEYS, keys=list(keys))


def erase_prefix(database: Database, place: Place, prefix: str) -> None:
    with _erasing(database, place) as connection:
        for low, high in prefix_ranges(prefix) if prefix else ():
            _remove(connection, place, "key >= %(low)s AND key < %(high)s", low=bound(low), high=bound(high))
        if not prefix:
            _remove(connection, place, "true")
            connection.execute(f"DELETE FROM indexes WHERE {HERE}", place.with_())


def erase_version(database: Database, place: Place, key: str, seq: int, now: datetime) -> None:
    with _erasing(database, place) as connection:
        [history] = reading.histories(connection, place, [key])
        if not any(record.seq == seq and (record.is_original or record.covers) for record in history):
            raise InvalidInputError(f"{describe(place.name, key)} has no version {seq}")
        if not (remaining := timeline.without_version(history, seq)):
            _remove(connection, place, _THESE_KEYS, keys=[key])
            return
        given = place.with_(
            keys=[key],
            kept=[record.seq for record in remaining],
            marks=[record.seq for record in remaining if record.kind == "mark"],
            live=[record.seq for record in timeline.live(remaining)],
        )
        own = f"{HERE} AND {_THESE_KEYS}"
        for change in (
            f"DELETE FROM records WHERE {own} AND seq <> ALL (%(kept)b::bigint[])",
            f"""UPDATE records SET kind = 'mark', text = '', dated = false, summary = NULL
            WHERE {own} AND seq = ANY (%(marks)b::bigint[])""",
            f"UPDATE records SET live = NOT live WHERE {own} AND live <> (seq = ANY (%(live)b::bigint[]))",
            *(f"DELETE FROM {table} WHERE {own}" for table in _INDEX_TABLES),
            _NOTE_LOSS,
        ):
            connection.execute(change, given)
        # Tells whatever follows the feeds that the key has changed.
        writing.append(connection, place, [(key, Version(0, "mark", now, ""))])


def drop_tombstones(database: Database, place: Place, before: datetime) -> None:
    """Until then they tell the feeds' readers of a delete."""
    with _erasing(database, place) as connection:
        dropped = rows(
            connection,
            f"""DELETE FROM records WHERE {HERE} AND kind = 'delete' AND at <= %(before)s
            RETURNING key, seq, txid""",
            place.with_(before=before),
        )
        if not dropped:
            return
        keys, seqs, txids = zip(*dropped, strict=True)
        given = place.with_(keys=[*keys], seq=max(seqs), txid=max(txids))
        is_gone = f"{_THESE_KEYS} AND NOT EXISTS (SELECT FROM records WHERE {HERE} AND key = old.key)"
        for table in _INDEX_TABLES:  # In case the index has yet to hear of it.
            connection.execute(f"DELETE FROM {table} AS old WHERE {HERE} AND {is_gone}", given)
        connection.execute(
            f"""UPDATE spaces
            SET lost_seq = greatest(lost_seq, %(seq)s), lost_txid = greatest(lost_txid, %(txid)s)
            WHERE {HERE}""",
            given,
        )


@contextmanager
def _erasing(database: Database, place: Place) -> Iterator[Connection]:
    """The index's lock comes first: indexing is slow, and writers should not wait for it."""
    with database.transaction(place.index_lock, place.write_lock) as connection:
        connection.execute(_DURABLY)
        yield connection
        connection.execute(_FORGET_UNUSED_NAME, place.with_())


def _remove(connection: Connection, place: Place, which: str, **parameters: Any) -> None:
    given = place.with_(**parameters)
    for table in _INDEX_TABLES:
        connection.execute(f"DELETE FROM {table} WHERE {HERE} AND {which}", given)
    if connection.execute(f"DELETE FROM records WHERE {HERE} AND {which}", given).rowcount:
        connection.execute(_NOTE_LOSS, given)
