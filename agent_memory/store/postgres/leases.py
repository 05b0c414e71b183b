"""Claims on background work. One ends at its deadline, or as soon as its holder's connection does."""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from agent_memory.errors import StoreError
from agent_memory.store.postgres.database import Connection, Database, is_alive
from agent_memory.store.postgres.place import lock_of

_CLAIM = """
    INSERT INTO leases
    VALUES (%(name)s, %(holder)s, %(token)s, clock_timestamp() + %(seconds)s * interval '1 s')
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, token = excluded.token, until = excluded.until
    WHERE leases.until < clock_timestamp() OR pg_try_advisory_xact_lock_shared(leases.holder)
    RETURNING true
"""


@dataclass(slots=True)
class _Presence:
    lock: threading.Lock = field(default_factory=threading.Lock)
    connection: Connection | None = None
    holder: int = 0
    unreleased: list[tuple[str, int]] = field(default_factory=list)


class Leases:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._presences: dict[int, _Presence] = {}
        """By process."""

    @contextmanager
    def lease(self, name: str, seconds: float) -> Iterator[bool]:
        presence = self._presences.setdefault(os.getpid(), _Presence())
        name, token = f"{lock_of(name):x}", secrets.randbits(63)  # A name may hold a key.
        self._release(presence)
        claim = {"name": name, "holder": self._holder(presence), "token": token, "seconds": float(seconds)}
        is_ours = True  # If the answer is lost, it may be.
        try:
            yield (is_ours := bool(self._database.rows(_CLAIM, claim)))
        finally:
            if is_ours:
                presence.unreleased.append((name, token))
                with suppress(StoreError):
                    self._release(presence)

    def close(self) -> None:
        if (presence := self._presences.get(os.getpid())) and presence.connection:
            presence.connection.close()

    def _release(self, presence: _Presence) -> None:
        with presence.lock:
            while presence.unreleased:
                query = "DELETE FROM leases WHERE name = %s AND token = %s RETURNING true"
                self._database.rows(query, presence.unreleased[0])
                del presence.unreleased[0]

    def _holder(self, presence: _Presence) -> int:
        with presence.lock, self._database.reporting():
            if not (presence.connection and is_alive(presence.connection)):
                if presence.connection:
                    presence.connection.close()
                connection, holder = self._database.connect(), secrets.randbits(63)
                connection.execute("SELECT pg_advisory_lock(%s)", [holder])
                presence.connection, presence.holder = connection, holder
            return presence.holder
