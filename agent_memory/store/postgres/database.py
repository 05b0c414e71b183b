"""A pool of connections, with PostgreSQL's errors as ours. It recovers by itself when the server returns."""

import logging
import os
import select
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from time import monotonic
from typing import Any

import psycopg
from pgvector.psycopg import register_vector
from psycopg_pool import ConnectionPool, PoolTimeout

from agent_memory.errors import StoreError
from agent_memory.store.postgres.address import Address

Connection = psycopg.Connection[tuple[Any, ...]]
Parameters = Sequence[Any] | Mapping[str, Any]

_MAX_CONNECTIONS, _MAX_LENT = 16, 8
_RECHECK_SECONDS, _MAX_WAIT_SECONDS = 0.5, 30.0
_SETTINGS = {
    "TimeZone": "UTC",
    "default_transaction_isolation": "read committed",
    # Each query is written for one index. Statistics mislead here: tenants differ, and new tables have none.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "hnsw.ef_search": "100",
    "hnsw.iterative_scan": "relaxed_order",
    # So that the server notices a node that has vanished, and frees its locks.
    "tcp_keepalives_idle": "20",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
}
_SET_UP = """
    SELECT set_config(name, value, false) FROM unnest(%s::text[], %s::text[]) AS settings (name, value)
    UNION ALL SELECT set_config('search_path', concat_ws(',', quote_ident(%s), (
        SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'
    )), false)
    UNION ALL SELECT set_config('synchronous_commit', CASE
        WHEN NOT %s THEN 'off' ELSE replace(current_setting('synchronous_commit'), 'off', 'on')
    END, false)
"""
_inherited = list[ExitStack]()
"""Transactions of a parent process. To let go of one would roll it back, over the parent's socket."""

logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())  # Callers get the same news as errors.


class Database:
    def __init__(self, address: Address, is_durable: bool, read_only: bool) -> None:
        self.address, self._is_durable = address, is_durable
        self._settings = _SETTINGS | ({"default_transaction_read_only": "on"} if read_only else {})
        self._options = {**address.parameters, "autocommit": True, "prepare_threshold": 0}
        self._pools: dict[int, ConnectionPool[Connection]] = {}
        """By process, since a forked child must leave its parent's sockets alone."""
        self.on_connect: Callable[[Connection], None] = lambda connection: None
        self._long_running: dict[Connection, int] = {}
        """With the process that runs each."""
        self._loans = threading.Semaphore(_MAX_LENT)
        self._is_closed = False
        self._lock = threading.Lock()

    def rows(self, query: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
        """Of one statement, in a transaction of its own."""
        with self.connection() as connection:
            return rows(connection, query, parameters)

    @contextmanager
    def transaction(self, *locks: int) -> Iterator[Connection]:
        with self.connection() as connection, connection.transaction():
            for lock in locks:
                connection.execute("SELECT take_turn(%s)", [lock])
            yield connection

    @contextmanager
    def interruptible(self, lock: int) -> Iterator[Connection]:
        """A transaction that may take long, and that closing need not wait for."""
        with self.transaction(lock) as connection:
            self._long_running[connection] = os.getpid()
            try:
                yield connection
            finally:
                del self._long_running[connection]

    def interrupt(self) -> None:
        for connection, pid in self._long_running.copy().items():
            if pid == os.getpid():
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=_RECHECK_SECONDS)

    def pages(self, query: str, parameters: Parameters, sizes: Iterator[int]) -> Iterator[list[Any]]:
        """The rows of one moment. It holds a connection from the first page until it ends or is dropped."""
        pid = os.getpid()
        with ExitStack() as held:
            held.enter_context(self.reporting())
            if self._loans.acquire(blocking=False):
                held.callback(self._loans.release)
                connection = held.enter_context(self.connection())
            else:  # Its reader may need the pool before it reads on, so readers must not empty that.
                connection = held.enter_context(self.connect())
            held.enter_context(connection.transaction())
            cursor = held.enter_context(connection.cursor("pages", binary=True)).execute(query, parameters)
            while len(page := cursor.fetchmany(size := next(sizes))) == size:
                try:
                    yield page
                finally:
                    if pid != os.getpid():
                        _inherited.append(held.pop_all())
                if pid != os.getpid():
                    raise StoreError("a scan cannot go on in a forked process")
        yield page

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        with self.reporting():
            pool = self._pool()
            connection = self._take(pool)
            try:
                yield connection
            finally:
                pool.putconn(connection)

    def connect(self) -> Connection:
        """One outside the pool."""
        self.check_open()
        with self.reporting():
            connection = psycopg.connect(**self._options)
            self.set_up(connection)
        return connection

    def set_up(self, connection: Connection) -> None:
        names, values = zip(*self._settings.items(), strict=True)
        connection.execute(_SET_UP, [[*names], [*values], self.address.schema, self._is_durable])

    @contextmanager
    def reporting(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            self.check_open()
            cause = " ".join((error.diag.message_primary or str(error)).split())
            raise StoreError(f"{self.address!r}: {cause}") from None

    def check_open(self) -> None:
        if self._is_closed:
            raise StoreError("the store is closed")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if pool := self._pools.get(os.getpid()):
            pool.close(_RECHECK_SECONDS)

    def _pool(self) -> ConnectionPool[Connection]:
        if (pool := self._pools.get(pid := os.getpid())) is None:
            with self._lock:
                self.check_open()
                pool = self._pools[pid] = self._pools.get(pid) or ConnectionPool(
                    kwargs=self._options,
                    min_size=1,
                    max_size=_MAX_CONNECTIONS,
                    open=True,
                    configure=self._configure,
                    reconnect_timeout=0,  # The next caller asks again, so no back-off delays the recovery.
                    num_workers=1,
                )
        return pool

    def _configure(self, connection: Connection) -> None:
        self.set_up(connection)
        register_vector(connection)
        self.on_connect(connection)

    def _take(self, pool: ConnectionPool[Connection]) -> Connection:
        deadline = monotonic() + _MAX_WAIT_SECONDS
        while monotonic() < deadline:
            with suppress(PoolTimeout):
                if is_alive(connection := pool.getconn(_RECHECK_SECONDS)):
                    return connection
                connection.close()
                pool.putconn(connection)
                continue
            if pool.get_stats()["pool_size"] < _MAX_CONNECTIONS:
                with psycopg.connect(**self._options) as probe:  # The pool does not tell why it has none.
                    self._configure(probe)
        raise StoreError(f"{self.address!r}: all {_MAX_CONNECTIONS} connections are busy")


def rows(connection: Connection, query: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    return connection.execute(query, parameters, binary=True).fetchall()


def is_alive(connection: Connection) -> bool:
    """A server speaks unasked only to say goodbye. Sending a write to find out would leave it in doubt."""
    if connection.closed:
        return False
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return not socket.poll(0)
