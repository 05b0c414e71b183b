"""A point in the history of the whole store, as the set of transactions that had committed by then.

Transactions commit out of the order of their ids, so "everything after this id" would skip some.
"""

from contextlib import suppress
from typing import Any, NamedTuple

from agent_memory.store.postgres.database import Connection, rows
from agent_memory.store.postgres.place import lock_of

_NOW = """
    SELECT
        greatest((SELECT max(txid) FROM records), (SELECT max(lost_txid) FROM spaces WHERE lost_txid > 0), 0),
        ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::bigint),
        pg_snapshot_xmax(pg_current_snapshot())::text::bigint,
        (SELECT id || '.' || xmin FROM agent_memory_store)
"""
_FUTURE = "pg_snapshot_xmax(pg_current_snapshot())::text::bigint"


class Moment(NamedTuple):
    last: int
    """Every transaction up to here had ended,"""
    open: tuple[int, ...] = ()
    """but for these."""

    def __str__(self) -> str:
        return "-".join(f"{number:x}" for number in (self.last, *(self.last - each for each in self.open)))

    def given(self, name: str) -> dict[str, Any]:
        return {name: self.last, f"{name}_open": list(self.open)}


class Now(NamedTuple):
    era: str
    """Moments compare only within one. Restoring a dump, which renumbers transactions, begins another."""
    present: Moment
    """It stays the same while nobody writes to this store."""
    future: int
    """The server's next transaction id."""


def now(connection: Connection) -> Now:
    [(last, running, future, era)] = rows(connection, _NOW)
    return Now(era, Moment(last, tuple(sorted(each for each in running if each < last))), future)


def forget_foreign_transactions(connection: Connection) -> None:
    """A dump that is restored to another server brings transaction ids that may lie in that one's future."""
    _, present, future = now(connection)
    if present.last >= future:
        with connection.transaction():
            connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock_of("schema")])
            connection.execute(f"UPDATE records SET txid = 0 WHERE txid >= {_FUTURE}")
            connection.execute(f"UPDATE spaces SET lost_txid = 0 WHERE lost_txid >= {_FUTURE}")


def parsed(text: str, future: int) -> Moment | None:
    """None for nonsense, and for a moment of the future, as after restoring a backup."""
    with suppress(ValueError):
        last, *gaps = (int(number, 16) for number in text.split("-"))
        if last < future and max(gaps, default=0) <= last:
            return Moment(last, tuple(last - gap for gap in gaps))
    return None


def later_than(column: str, name: str) -> tuple[str, str]:
    """Two conditions, each of which an index can serve. One or the other holds."""
    return f"{column} = ANY (%({name}_open)b::bigint[])", f"{column} > %({name})s::bigint"
