"""Where a space's rows are, and the locks that guard them."""

from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple
from uuid import UUID

from agent_memory.store.audiences import namespace_of
from agent_memory.store.keys import DERIVED

HERE = "namespace = %(namespace)s AND space = %(space)s"


class Place(NamedTuple):
    name: str
    namespace: UUID
    space: UUID
    is_derived: bool
    write_lock: int
    """One for all of a namespace's audiences, which share their sequence numbers."""
    index_lock: int

    def with_(self, **parameters: Any) -> dict[str, Any]:
        """For a query that has `HERE` in it."""
        return {"namespace": self.namespace, "space": self.space, "is_derived": self.is_derived, **parameters}


@lru_cache(maxsize=4096)
def place_of(store_id: str, name: str) -> Place:
    tenant, is_derived = namespace_of(name.removeprefix(DERIVED)), name.startswith(DERIVED)
    locks = lock_of(store_id, "write", str(is_derived), tenant), lock_of(store_id, "index", name)
    return Place(name, _id_of(tenant), _id_of(name), is_derived, *locks)


def lock_of(*names: str) -> int:
    return int.from_bytes(_id_of("\0".join(["agent-memory", *names])).bytes[:8], signed=True)


def bound(key: str) -> str:
    """Of a range of keys. PostgreSQL has no U+0000, and neither have keys, so the next one does as well."""
    return key.replace("\0", "\1")


def _id_of(name: str) -> UUID:
    """Names can be too long for an index. Nobody can find two with one digest."""
    return UUID(bytes=blake2b(name.encode(), digest_size=16).digest())
