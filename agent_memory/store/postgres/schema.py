"""Creates the tables, or brings them to this release's format. Any number of nodes may try at once."""

import os
from importlib.resources import files

import psycopg
from psycopg.sql import SQL, Identifier

from agent_memory.errors import NewerFormatError, NotAStoreError, StoreError
from agent_memory.store.postgres.database import Connection, Database, rows
from agent_memory.store.postgres.place import lock_of

FORMAT_VERSION = 1

_MIN_PGVECTOR = (0, 8)
_WHERE_TO_GET = "Install pgvector 0.8 or later on the server, and run CREATE EXTENSION vector as a superuser."


def prepare(database: Database, may_create: bool) -> tuple[str, bool]:
    """Returns the store's id, and whether this role and server can write to it."""
    with database.reporting(), database.connect() as connection:
        [(is_read_only,)] = rows(connection, "SELECT current_setting('transaction_read_only')::boolean")
        if (found := _recorded(database, connection)) is None or found[1] < FORMAT_VERSION:
            if found is None and (is_read_only or not may_create):
                raise NotAStoreError(f"there is no memory store at {database.address!r}")
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(%s)", [lock_of("schema")])
                found = _upgrade(database, connection)
        if found[1] > FORMAT_VERSION:
            raise NewerFormatError(
                f"{database.address!r} has format {found[1]}. Upgrade agent-memory to open it."
            )
        [(may_write,)] = rows(connection, "SELECT has_table_privilege('records', 'INSERT')")
        return found[0], may_write and not is_read_only


def _recorded(database: Database, connection: Connection) -> tuple[str, int] | None:
    query = "SELECT tablename::text FROM pg_tables WHERE schemaname = %s"
    if not (tables := {name for (name,) in rows(connection, query, [database.address.schema])}):
        return None
    if "agent_memory_store" not in tables:
        raise NotAStoreError(
            f"the schema of {database.address!r} has other tables. Name another with ?schema="
        )
    [(id, format)] = connection.execute(SQL("SELECT id, format FROM {}").format(_marker(database)))
    return id, format


def _marker(database: Database) -> Identifier:
    """In full, as the search path passes over a schema that the role may not use, and on to the next."""
    return Identifier(database.address.schema, "agent_memory_store")


def _upgrade(database: Database, connection: Connection) -> tuple[str, int]:
    """From whatever the node that had the lock before has left."""
    _require_pgvector(database, connection)
    if (found := _recorded(database, connection)) is None:
        [(encoding,)] = rows(connection, "SELECT current_setting('server_encoding')")
        if encoding != "UTF8":
            raise StoreError(f"{database.address!r} has the encoding {encoding}, and needs UTF8")
        # Not IF NOT EXISTS, which needs the right to create one.
        if not rows(connection, "SELECT FROM pg_namespace WHERE nspname = %s", [database.address.schema]):
            connection.execute(SQL("CREATE SCHEMA {}").format(Identifier(database.address.schema)))
        found = os.urandom(8).hex(), 0
        marker = _marker(database)
        connection.execute(SQL("CREATE TABLE {} (id text NOT NULL, format integer NOT NULL)").format(marker))
        connection.execute(SQL("INSERT INTO {} VALUES (%s, %s)").format(marker), found)
    for format in range(found[1] + 1, FORMAT_VERSION + 1):
        connection.execute(files(__package__).joinpath(f"format_{format}.sql").read_bytes(), prepare=False)
        connection.execute("UPDATE agent_memory_store SET format = %s", [format])
    return found[0], max(found[1], FORMAT_VERSION)


def _require_pgvector(database: Database, connection: Connection) -> None:
    try:
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
    except psycopg.DatabaseError as error:
        if connection.broken:
            raise
        cause = error.diag.message_primary
        raise StoreError(
            f"{database.address!r} lacks the extension vector: {cause}. {_WHERE_TO_GET}"
        ) from None
    [(version,)] = rows(connection, "SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    if tuple(map(int, version.split(".")[:2])) < _MIN_PGVECTOR:
        raise StoreError(f"{database.address!r} has pgvector {version}. {_WHERE_TO_GET}")
    database.set_up(connection)  # The extension's schema is known only now.
