"""Keeps one space's index up with its records. Any node may, and the first to commit a batch wins."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from agent_memory.search import entries
from agent_memory.search.arrays import Array
from agent_memory.search.embedding import Embedding
from agent_memory.search.entries import Entry
from agent_memory.search.postgres import graph, rows
from agent_memory.store.postgres import database
from agent_memory.store.postgres.database import Connection
from agent_memory.store.postgres.engine import PostgresEngine
from agent_memory.store.postgres.place import HERE

_HEAD = f"""
    SELECT spaces.seq, lost_seq, embedder, indexes.seq, passages, words, behind,
        (SELECT json_object_agg(lexeme, passages) FROM lexemes WHERE {HERE} AND lexeme = ANY (%(lexemes)b))
    FROM (SELECT * FROM spaces WHERE {HERE}) AS spaces
    LEFT JOIN (SELECT * FROM indexes WHERE {HERE}) AS indexes ON true
"""
_PENDING = f"""
    SELECT key, seq FROM records AS own
    WHERE {HERE} AND NOT is_internal AND seq > %(after)s::bigint AND seq <= %(last)s::bigint AND seq = (
        SELECT max(seq) FROM records WHERE {HERE} AND key = own.key AND seq <= %(last)s::bigint
    ) ORDER BY seq LIMIT %(count)s
"""
_UNCHANGED = f"""
    SELECT wanted FROM unnest(%(keys)b::text[]) AS wanted
    WHERE (SELECT max(seq) FROM records WHERE {HERE} AND key = wanted) <= %(last)s::bigint
"""
_ADD_PASSAGES = f"""
    INSERT INTO passages (namespace, space, graph, {", ".join(rows.Passage._fields)})
    SELECT %s, %s, CASE WHEN current AND embedding IS NOT NULL THEN %s::smallint END,
        key, id, digest, since, until, current, length, turn, traits, lexemes::tsvector, embedding
    FROM unnest(
        %b::text[], %b::bigint[], %b::bigint[], %b::bigint[], %b::bigint[], %b::boolean[], %b::integer[],
        %b::bigint[], %b::bytea[], %b::text[], %b::halfvec[]
    ) AS given ({", ".join(rows.Passage._fields)})
"""
_STATE_TYPES = ("uuid", "uuid", "text", "int4", "int8", "int8", "bool", "bytea[]", "int8[]")


class Head(NamedTuple):
    """Where a space and its index stand."""

    last_seq: int = 0
    lost_seq: int = 0
    embedder: str | None = None
    indexed_seq: int = 0
    passages: int = 0
    words: int = 0
    behind: int = 0
    lexemes: dict[str, int] | None = None
    """How many passages hold those that were asked about."""

    @property
    def is_current(self) -> bool:
        return self.indexed_seq >= self.last_seq


class Indexer:
    """For one piece of work. It keeps what it has embedded, in case another node commits first."""

    def __init__(self, store: PostgresEngine, space: str, embedding: Embedding) -> None:
        self.place = store.place(space)
        self._store, self._database, self._embedding = store, store.database, embedding
        self._spare_vectors: dict[int, Array] = {}

    def head(self, lexemes: Sequence[str] = ()) -> Head:
        with self._database.connection() as connection:
            return self._head(connection, lexemes)

    def pending(self, head: Head, count: int | None) -> dict[str, int]:
        """The keys that the index has yet to hear of, with their sequence numbers, oldest first."""
        given = self.place.with_(after=head.indexed_seq, last=head.last_seq, count=count)
        return {} if head.is_current else dict(self._database.rows(_PENDING, given))

    def keys_behind(self, count: int | None) -> list[str]:
        query = f"""SELECT DISTINCT key FROM passages WHERE {HERE} AND embedding IS NULL
            ORDER BY key LIMIT %(count)s"""
        return [key for (key,) in self._database.rows(query, self.place.with_(count=count))]

    def read(self, keys: Iterable[str], max_passages: float) -> list[Entry]:
        return entries.of_keys(self._store, self.place.name, keys, max_passages)

    def vectors(
        self, head: Head, batch: Sequence[Entry], max_embeddings: float
    ) -> tuple[dict[int, Array], int]:
        """Those that exist, and all the rest unless they are too many. Also how many it embedded."""
        texts = {piece.digest: piece.text for entry in batch for piece, _, _ in entry.pieces}
        found = {digest: self._spare_vectors[digest] for digest in texts.keys() & self._spare_vectors.keys()}
        if head.embedder:
            found |= self.stored_vectors(texts.keys() - found.keys())
        missing = {digest: text for digest, text in texts.items() if digest not in found}
        new = self._embedding.of_passages(missing) if len(missing) <= max_embeddings else {}
        self._spare_vectors |= new
        return found | new, len(new)

    def stored_vectors(self, digests: Iterable[int]) -> dict[int, Array]:
        wanted = {rows.salted(self.place, digest): digest for digest in digests}
        query = f"""SELECT DISTINCT ON (digest) digest, embedding FROM passages
            WHERE digest = ANY (%(digests)b::bigint[]) AND ({HERE} AND embedding IS NOT NULL) IS TRUE"""
        found = self._database.rows(query, self.place.with_(digests=[*wanted])) if wanted else []
        vectors = {wanted[digest]: vector.to_numpy().astype(np.float32) for digest, vector in found}
        self._embedding.check_dimensions(len(next(iter(vectors.values()), ())))
        return vectors

    def commit(
        self,
        head: Head,
        batch: Sequence[Entry],
        vectors: dict[int, Array],
        through_seq: int,
        graph_size: int = 0,
    ) -> bool:
        """Unless the index has moved since `head`, which was read before the batch. Erased keys stay out.

        With a `graph_size`, the space's number of passages, new vectors go straight into the HNSW index.
        """
        place, keys = self.place, [entry.key for entry in batch]
        passages = {each[:2]: each for each in rows.passages_of(place, batch, vectors)} if batch else {}
        given = place.with_(keys=keys, seq=through_seq, embedder=self._embedding.name)
        if head.embedder is None:  # Or two embedders would clear each other's work for ever.
            self._embedding.claim(probe=lambda: None)
        with self._database.transaction(place.index_lock) as connection:
            now = self._head(connection)
            if (now.embedder, now.indexed_seq) != (head.embedder, head.indexed_seq):
                return False
            if now.lost_seq != head.lost_seq:  # To start again would never end while erases go on.
                found = database.rows(connection, _UNCHANGED, given | {"last": head.last_seq})
                if not (kept := {key for (key,) in found}):
                    return False
                batch, keys = [entry for entry in batch if entry.key in kept], [*kept]
                passages = {name: each for name, each in passages.items() if each.key in kept}
                given["keys"] = keys
            if head.embedder is None:
                for table in ("passages", "states", "indexes"):
                    connection.execute(f"DELETE FROM {table} WHERE {HERE}", given)
            elif vectors:  # One of another length would fail every node's searches.
                for (dimensions,) in database.rows(connection, graph.DIMENSIONS, given):
                    self._embedding.check_dimensions(dimensions)
            connection.execute(
                """INSERT INTO indexes VALUES (%(namespace)s, %(space)s, %(embedder)s, %(seq)s)
                ON CONFLICT (namespace, space) DO UPDATE SET seq = excluded.seq""",
                given,
            )
            length = graph.length_for(len(next(iter(vectors.values()), ())), graph_size)
            self._replace_passages(connection, keys, passages, length)
            connection.execute(f"DELETE FROM states WHERE {HERE} AND key = ANY (%(keys)b::text[])", given)
            with connection.cursor().copy("COPY states FROM STDIN (FORMAT BINARY)") as copy:
                copy.set_types(_STATE_TYPES)
                for state in rows.states_of(place, batch):
                    copy.write_row((place.namespace, place.space, *state))
        self._spare_vectors = {}
        return True

    def _replace_passages(
        self,
        connection: Connection,
        keys: list[str],
        new: dict[tuple[str, int], rows.Passage],
        length: int | None,
    ) -> None:
        """Those that have not changed stay, and keep their place in the HNSW index."""
        place = self.place
        query = f"SELECT key, id, ctid::text FROM passages WHERE {HERE} AND key = ANY (%(keys)b::text[])"
        old = {(key, id): row for key, id, row in database.rows(connection, query, place.with_(keys=keys))}
        if gone := [old[name] for name in old.keys() - new.keys()]:
            connection.execute("DELETE FROM passages WHERE ctid = ANY (%s::tid[])", [gone])
        if added := [passage for name, passage in new.items() if name not in old]:
            columns = ([*column] for column in zip(*added, strict=True))
            connection.execute(_ADD_PASSAGES, [place.namespace, place.space, length, *columns])

    def _head(self, connection: Connection, lexemes: Sequence[str] = ()) -> Head:
        """An index of another embedder's counts as none."""
        found = database.rows(connection, _HEAD, self.place.with_(lexemes=list(lexemes)))
        head = Head(*found[0]) if found else Head()
        return head if head.embedder == self._embedding.name else Head(head.last_seq, head.lost_seq)
