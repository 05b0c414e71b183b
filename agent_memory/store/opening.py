"""Opens the store at a location: a folder, or a PostgreSQL URL."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from agent_memory.clock import Clock
from agent_memory.errors import StoreError
from agent_memory.paths import is_url
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.lsm.filesystem import Filesystem

if TYPE_CHECKING:
    from agent_memory.store.postgres.engine import PostgresEngine


def open_store(
    location: str, config: LSMConfig, clock: Clock, filesystem: Filesystem | None = None
) -> "LSMEngine | PostgresEngine":
    store = open_engine(location, config, clock, filesystem)
    with ExitStack() as on_failure:
        on_failure.callback(store.close)
        if store.is_unfinished_copy():
            raise StoreError(f"{store.path} is an unfinished copy. Run `agent-memory migrate` again.")
        on_failure.pop_all()
    return store


def open_engine(
    location: str, config: LSMConfig, clock: Clock, filesystem: Filesystem | None = None
) -> "LSMEngine | PostgresEngine":
    """Even that of a migration's unfinished copy."""
    if not is_url(location):
        return LSMEngine(location, config, clock=clock, filesystem=filesystem)
    try:
        from agent_memory.store.postgres.engine import PostgresEngine
    except ImportError as error:
        raise StoreError(
            f"a store in PostgreSQL needs the extra `postgres` of agent-memory: {error}"
        ) from None
    is_durable = config.durability == "disk"
    return PostgresEngine(
        location, clock=clock, is_durable=is_durable, read_only=config.read_only, create=config.create
    )
