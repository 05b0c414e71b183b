"""The store in PostgreSQL, which any number of machines share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import datetime, timedelta
from itertools import islice
from time import monotonic
from typing import Any

from agent_memory.clock import Clock, now, system_clock
from agent_memory.errors import StoreError
from agent_memory.store import timeline
from agent_memory.store.audiences import SEPARATOR
from agent_memory.store.conditions import Superseded
from agent_memory.store.keys import DERIVED
from agent_memory.store.postgres import erasing, feed, moment, reading, replay, schema, writing
from agent_memory.store.postgres.address import address_of
from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.leases import Leases
from agent_memory.store.postgres.place import Place, place_of
from agent_memory.store.postgres.transfer import PostgresTransfer
from agent_memory.store.records import (
    Changes,
    History,
    Replay,
    Revisions,
    Selection,
    Summary,
    TablePage,
    Version,
    Write,
)

_HISTORIES_PER_QUERY = 128
_TOMBSTONES_STAY = timedelta(days=7)
_SWEEP_EVERY_SECONDS = 3600.0
_MAX_OPEN_TRANSACTIONS = 2**16

_NAMESPACES = f"""
    SELECT name FROM spaces WHERE is_derived = %s AND name <> '' AND (
        SELECT true FROM records WHERE (namespace, space) = (spaces.namespace, spaces.space) AND key >= ' '
            AND {reading.HAS_TEXT} ORDER BY key LIMIT 1
    )"""
_WITH_TOMBSTONES = """
    SELECT name FROM spaces WHERE (namespace, space) IN (
        SELECT namespace, space FROM records WHERE kind = 'delete' AND at <= %s
    )"""
_SIZES = """
    SELECT current_setting('server_version'), (SELECT coalesce(sum(seq), 0)::bigint FROM counters),
        pg_total_relation_size('records'), (SELECT count(*) FROM records WHERE kind = 'delete')"""


class PostgresEngine:
    """Implements `Store`. Unless it `is_durable`, a write may be acknowledged before the server syncs it."""

    def __init__(
        self,
        url: str,
        *,
        clock: Clock = system_clock,
        is_durable: bool = True,
        read_only: bool = False,
        create: bool = True,
    ) -> None:
        self.database = Database(address_of(url), is_durable, read_only)
        self.path = repr(self.database.address)
        self.on_work: Callable[[], None] = lambda: None
        self._id, self._is_writable = schema.prepare(self.database, create)
        if self._is_writable:  # Not just now, as the URL may come to name another server.
            self.database.on_connect = moment.forget_foreign_transactions
        self._clock, self._leases = clock, Leases(self.database)
        self._has_written = False
        self._sweep_after = monotonic() + _SWEEP_EVERY_SECONDS / 60

    @property
    def is_remote(self) -> bool:
        return True

    @property
    def read_only(self) -> bool:
        return not self._is_writable

    def place(self, namespace: str) -> Place:
        return place_of(self._id, namespace)

    # Writing

    def write(self, namespace: str, writes: Sequence[Write]) -> int:
        if not writes:
            return 0
        return writing.write(self._for_writing(), self.place(namespace), writes, now(self._clock))

    def summarize(self, namespace: str, key: str, summary: Summary) -> int | None:
        with suppress(Superseded):
            return writing.summarize(
                self._for_writing(), self.place(namespace), key, summary, now(self._clock)
            )
        return None

    def restore(self, namespace: str, histories: Sequence[History]) -> int:
        return writing.restore(self._for_writing(), self.place(namespace), histories)

    def erase(self, namespace: str, key: str, seq: int | None = None) -> None:
        if seq is None:
            self.erase_keys(namespace, [key])
        else:
            erasing.erase_version(self._for_writing(), self.place(namespace), key, seq, now(self._clock))

    def erase_keys(self, namespace: str, keys: Iterable[str]) -> None:
        erasing.erase_keys(self._for_writing(), self.place(namespace), list(keys))

    def erase_prefix(self, namespace: str, prefix: str) -> None:
        erasing.erase_prefix(self._for_writing(), self.place(namespace), prefix)

    def _for_writing(self) -> Database:
        if not self._is_writable:
            raise StoreError(f"the store at {self.path} is read-only")
        if not self._has_written:
            self._has_written = True
            self.on_work()
        return self.database

    # Reading

    def get(self, namespace: str, key: str, raw: bool = False) -> str | None:
        with self.database.connection() as connection:
            return reading.text(connection, self.place(namespace), key, raw)

    def current(self, namespace: str, key: str) -> list[Version]:
        return self.currents(namespace, [key])[0]

    def currents(self, namespace: str, keys: Sequence[str]) -> list[list[Version]]:
        with self.database.connection() as connection:
            return reading.currents(connection, self.place(namespace), keys)

    def history(self, namespace: str, key: str) -> list[Version]:
        [(_, records)] = self.histories(namespace, [key])
        return timeline.annotated(records)

    def histories(self, namespace: str, keys: Iterable[str]) -> Iterator[tuple[str, list[Version]]]:
        remaining = iter(keys)
        while batch := list(islice(remaining, _HISTORIES_PER_QUERY)):
            with self.database.connection() as connection:
                found = reading.histories(connection, self.place(namespace), batch)
            yield from zip(batch, found, strict=True)

    def scan(
        self, namespace: str, prefix: str = "", raw: bool = False, start: str = ""
    ) -> Iterator[tuple[str, str]]:
        return reading.scan(self.database, self.place(namespace), prefix, raw, start)

    def first_pages(self, namespace: str, folders: Sequence[str], count: int) -> list[list[tuple[str, str]]]:
        return reading.first_pages(self.database, self.place(namespace), folders, count)

    def keys(self, namespace: str, prefix: str = "", start: str = "") -> Iterator[str]:
        return reading.keys(self.database, self.place(namespace), prefix, start)

    def namespaces(self, derived: bool = False) -> list[str]:
        return sorted(name for (name,) in self.database.rows(_NAMESPACES, [derived]))

    def spaces(self, namespace: str) -> list[str]:
        query = "SELECT name FROM spaces WHERE namespace = %s AND name IS NOT NULL"
        names = (name for (name,) in self.database.rows(query, [self.place(namespace).namespace]))
        return sorted({name.removeprefix(DERIVED) for name in names if SEPARATOR in name})

    def changes(self, namespace: str, cursor: str | None) -> Changes:
        with self.database.connection() as connection:
            return feed.changes(connection, self._id, self.place(namespace), cursor)

    def revisions(self, cursor: str | None) -> Revisions:
        with self.database.connection() as connection:
            return feed.revisions(connection, cursor)

    def replay(self, cursor: str | None, selection: Selection, limit: int) -> Replay:
        return replay.replay(self.database, self._id, cursor, selection, limit)

    def activity(self) -> int:
        with self.database.connection() as connection:
            present = moment.now(connection).present
        return present.last * _MAX_OPEN_TRANSACTIONS - len(present.open)

    def stats(self) -> dict[str, Any]:
        [(version, last_seq, size_bytes, tombstones)] = self.database.rows(_SIZES)
        return {
            "path": self.path,
            "format": schema.FORMAT_VERSION,
            "server_version": version,
            "last_seq": last_seq,
            "table_bytes": size_bytes,
            "tombstones": tombstones,
            "read_only": self.read_only,
        }

    def layout(self) -> dict[str, Any]:
        """It has no files of its own to show."""
        return {"format": schema.FORMAT_VERSION, "manifest": None, "logs": [], "tables": []}

    def table_page(self, number: int, page: int) -> TablePage | None:
        return None

    # Housekeeping

    def lease(self, name: str, seconds: float) -> AbstractContextManager[bool]:
        return self._leases.lease(name, seconds) if self._is_writable else nullcontext(False)

    def maintain(self, idle: bool) -> bool:
        if self._is_writable and monotonic() >= self._sweep_after:
            self._sweep_after = monotonic() + _SWEEP_EVERY_SECONDS
            self._drop_tombstones(now(self._clock) - _TOMBSTONES_STAY)
        return False

    def compact(self) -> None:
        self._drop_tombstones(now(self._clock))

    def _drop_tombstones(self, before: datetime) -> None:
        for (name,) in self._for_writing().rows(_WITH_TOMBSTONES, [before]):
            erasing.drop_tombstones(self.database, self.place(name), before)

    def sync(self) -> None:
        """The server's log is in order, so nothing that is saved later can outlast what it rests on."""
        self.database.check_open()

    def flush(self) -> None:
        self.database.check_open()

    def transfer(self) -> PostgresTransfer:
        return PostgresTransfer(self.database, self._id, self.place)

    def is_unfinished_copy(self) -> bool:
        return bool(self.database.rows("SELECT is_unfinished FROM agent_memory_store")[0][0])

    def interrupt(self) -> None:
        self.database.interrupt()

    def close(self) -> None:
        self.database.close()
        self._leases.close()
