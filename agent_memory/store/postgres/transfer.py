"""A database's side of a migration. A counter that has left its `copied_seq` shows another writer."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from agent_memory.store import timeline, transfer
from agent_memory.store.audiences import namespace_of
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.postgres.database import Connection, Database, rows
from agent_memory.store.postgres.place import HERE, Place
from agent_memory.store.transfer import Replacement

_PAGE_RECORDS, _PAGE_BYTES = 1024, 16 * 1024 * 1024

_SOME_RECORDS = f"""
    SELECT key, octet_length(text) FROM records WHERE {HERE} AND key > %(after)s
    ORDER BY key, seq LIMIT {_PAGE_RECORDS}
"""
_ORIGIN = "SELECT copy_of, EXISTS (SELECT FROM counters WHERE seq <> copied_seq) FROM agent_memory_store"
# Rewriting this row expires the cursors of events, so a run that finds nothing to do leaves it alone.
_MARK = """
    UPDATE agent_memory_store SET copy_of = %(source)s, is_unfinished = %(is_unfinished)s
    WHERE copy_of IS NULL OR is_unfinished <> %(is_unfinished)s
"""
_RAISE_COUNTER = """
    INSERT INTO counters (namespace, is_derived, seq, copied_seq)
    VALUES (%(namespace)s, %(is_derived)s, %(seq)s::bigint, %(seq)s::bigint)
    ON CONFLICT (namespace, is_derived) DO UPDATE SET
        seq = greatest(counters.seq + %(step)s::bigint, excluded.seq),
        copied_seq = greatest(counters.seq + %(step)s::bigint, excluded.seq)
    WHERE counters.seq = counters.copied_seq RETURNING seq
"""
_ADD_RECORDS = """
    COPY records (namespace, space, key, seq, kind, at, text, dated, verbatim, summary, live)
    FROM STDIN (FORMAT BINARY)
"""
_TYPES = ("uuid", "uuid", "text", "int8", "text", "timestamptz", "bytea", "bool", "bool", "text", "bool")
_NOTE_SPACE = """
    INSERT INTO spaces (namespace, space, is_derived, name, seq, lost_seq, lost_txid) VALUES (
        %(namespace)s, %(space)s, %(is_derived)s, %(name)s, %(last)s, %(lost)s,
        pg_current_xact_id()::text::bigint
    ) ON CONFLICT (namespace, space) DO UPDATE SET name = excluded.name,
        seq = greatest(spaces.seq, excluded.seq), lost_seq = excluded.lost_seq, lost_txid = excluded.lost_txid
"""
_REWIND_INDEX = f"UPDATE indexes SET seq = least(seq, %(first)s::bigint - 1) WHERE {HERE}"


class PostgresTransfer:
    """Implements `Transfer`."""

    def __init__(self, database: Database, store_id: str, place: Callable[[str], Place]) -> None:
        self._database, self.store_id, self._place = database, store_id, place

    def every_space(self) -> list[str]:
        return [name for (name,) in self._database.rows("SELECT name FROM spaces WHERE name IS NOT NULL")]

    def some_keys(self, space: str, after: str) -> list[str]:
        keys, size_bytes = dict[str, None](), 0
        for key, text_bytes in self._database.rows(_SOME_RECORDS, self._place(space).with_(after=after)):
            keys[key] = None
            if (size_bytes := size_bytes + text_bytes) > _PAGE_BYTES:
                break
        return [*keys]

    def highest_seq(self) -> int:
        return self._database.rows("SELECT max(seq) FROM counters")[0][0] or 0

    def state(self) -> object:
        return self._database.rows("SELECT sum(seq) FROM counters")

    def check_takes(self, source_id: str) -> None:
        transfer.check_takes(repr(self._database.address), source_id, *self._database.rows(_ORIGIN)[0])

    def begin(self, source_id: str, highest_seq: int) -> None:
        self._mark(source_id, is_unfinished=True)

    def take(self, replacements: Sequence[Replacement]) -> None:
        for space, own in groupby(replacements, attrgetter("space")):
            place = self._place(space)
            with self._database.transaction(place.index_lock, place.write_lock) as connection:
                self._replace(connection, place, [*own])

    def finish(self, source_id: str, highest_seq: int, spaces: Collection[str]) -> None:
        for namespace in {namespace_of(space.removeprefix(DERIVED)) for space in spaces}:
            places = self._place(namespace), self._place(DERIVED + namespace)
            with self._database.transaction(*(place.write_lock for place in places)) as connection:
                for place in places:
                    self._raise_counter(connection, place, highest_seq, step=0)
        self._mark(source_id, is_unfinished=False)

    def _mark(self, source_id: str, is_unfinished: bool) -> None:
        self.check_takes(source_id)
        with self._database.connection() as connection:
            connection.execute(_MARK, {"source": source_id, "is_unfinished": is_unfinished})

    def _replace(self, connection: Connection, place: Place, replacements: list[Replacement]) -> None:
        newest = {each.key: each.records[-1].seq for each in replacements if each.records}
        # A number past every cursor, so that they all expire.
        lost_seq = self._raise_counter(connection, place, max(newest.values(), default=0) + 1, step=1)
        ordinary = [seq for key, seq in newest.items() if not key.startswith(INTERNAL)]
        given = place.with_(
            keys=[each.key for each in replacements if not each.is_new],
            name=place.name,
            first=min(ordinary, default=lost_seq),
            last=max(ordinary, default=0),
            lost=lost_seq,
        )
        for table in ("records", "passages", "states") if given["keys"] else ():
            connection.execute(f"DELETE FROM {table} WHERE {HERE} AND key = ANY (%(keys)b::text[])", given)
        with connection.cursor().copy(_ADD_RECORDS) as copy:
            copy.set_types(_TYPES)
            for replacement in replacements:
                for row in _rows_of(replacement):
                    copy.write_row((place.namespace, place.space, *row))
        if newest or rows(connection, f"SELECT FROM records WHERE {HERE} LIMIT 1", given):
            connection.execute(_REWIND_INDEX, given)
        else:  # The name of an erased namespace must go too.
            connection.execute(f"DELETE FROM indexes WHERE {HERE}", given)
            given["name"] = None
        connection.execute(_NOTE_SPACE, given)

    def _raise_counter(self, connection: Connection, place: Place, seq: int, step: int) -> int:
        """To `seq`, and by at least `step`. Needs the write lock."""
        raised = rows(connection, _RAISE_COUNTER, place.with_(seq=seq, step=step))
        if not raised:
            raise transfer.written_to(repr(self._database.address))
        return int(raised[0][0])


def _rows_of(replacement: Replacement) -> Iterator[tuple[Any, ...]]:
    live = {record.seq for record in timeline.live(replacement.records)}
    for each in replacement.records:
        summary = json.dumps([each.covers, each.note]) if each.covers else None
        fields = each.kind, each.at, each.text.encode(), each.dated, each.verbatim, summary
        yield replacement.key, each.seq, *fields, each.seq in live
