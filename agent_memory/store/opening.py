"""Opens the store at a location: a folder, or a PostgreSQL URL."""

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
