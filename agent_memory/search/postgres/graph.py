"""The HNSW index. Only large spaces are in it: a small one is scanned exactly, and pays nothing for it."""

from time import monotonic

from agent_memory.store.postgres.database import Database
from agent_memory.store.postgres.place import HERE, Place, lock_of

MIN_PASSAGES = 4096
OFF_GRAPH = "graph IS NULL AND current AND embedding IS NOT NULL"
DIMENSIONS = f"SELECT vector_dims(embedding) FROM passages WHERE {HERE} AND embedding IS NOT NULL LIMIT 1"

_MAX_DIMENSIONS = 4000
_RECHECK_SECONDS = 10.0
_SCANNED_PER_STEP = 20
"""A step through the graph costs as much as scanning this many vectors."""
_PROMOTE = f"""
    UPDATE passages SET graph = vector_dims(embedding)
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM passages WHERE {HERE} AND {OFF_GRAPH} LIMIT %(count)s))
"""
_MAY_BUILD = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'passages'::regclass"


def length_for(dimensions: int, passages: int) -> int | None:
    """For the column `graph`."""
    return dimensions if passages >= MIN_PASSAGES and dimensions <= _MAX_DIMENSIONS else None


class Graph:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sizes: dict[int, tuple[float, float | None]] = {}
        """By the vectors' length: when it was looked up, and about how many it holds, if it exists."""

    def pays(self, dimensions: int, passages: int, depth: int) -> bool:
        """Every other tenant's vectors are in the way, so the smaller its share, the longer the walk."""
        if passages < MIN_PASSAGES or (size := self._size(dimensions)) is None:
            return False
        return passages > _SCANNED_PER_STEP * depth * max(size / passages, 1)

    def extend(self, place: Place, passages: int, count: int) -> bool:
        """Adds up to `count` of the space's vectors, or else builds the index. Says whether it did either."""
        found = self._database.rows(DIMENSIONS, place.with_()) if passages >= MIN_PASSAGES else []
        if not (found and (dimensions := length_for(found[0][0], passages))):
            return False
        self._sizes.pop(dimensions, None)
        exists = self._size(dimensions) is not None
        if not (exists or self._database.rows(_MAY_BUILD)[0][0]):
            return False  # The space is scanned exactly, until a node of the tables' owner builds it.
        with self._database.transaction(place.index_lock) as connection:
            promoted = connection.execute(_PROMOTE, place.with_(count=count if exists else passages)).rowcount
        if not exists:
            self._build(dimensions)
        return bool(promoted) or not exists

    def _build(self, dimensions: int) -> None:
        """All at once, which is many times as fast as one by one."""
        with self._database.interruptible(lock_of("graph")) as connection:
            connection.execute("SET LOCAL maintenance_work_mem = '512MB'")
            # A parallel build needs that much shared memory, which containers seldom have.
            connection.execute("SET LOCAL max_parallel_maintenance_workers = 0")
            connection.execute(
                f"""CREATE INDEX IF NOT EXISTS passages_near_{dimensions} ON passages
                USING hnsw ((embedding::halfvec({dimensions})) halfvec_ip_ops) WHERE graph = {dimensions}""",
                prepare=False,
            )
        self._sizes.pop(dimensions, None)

    def _size(self, dimensions: int) -> float | None:
        known = self._sizes.get(dimensions)
        if known is None or monotonic() - known[0] > _RECHECK_SECONDS:
            query = "SELECT reltuples FROM pg_class WHERE oid = to_regclass(%s)"
            found = self._database.rows(query, [f"passages_near_{dimensions}"])
            known = self._sizes[dimensions] = monotonic(), found[0][0] if found else None
        return known[1]
