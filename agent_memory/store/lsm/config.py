"""The settings of the embedded store: `config.lsm`."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Literal

_MIB = 1024 * 1024


@dataclass(slots=True)
class LSMConfig:
    data_dir: str | PathLike[str] | None = field(default=None, repr=False)  # It may hold a password.
    """A folder or a PostgreSQL URL. By default `AGENT_MEMORY_DATA_DIR`, or else `~/.agent-memory`."""
    durability: Literal["disk", "process"] = "disk"
    """With "disk" a write is synced before it returns. With "process" it survives a killed process at once,
    and a power cut within a second."""
    read_only: bool = False
    create: bool = True
    """Whether to make a new store where there is none."""
    memtable_bytes: int = 32 * _MIB
    """The log is flushed to a table at this size, or at one record for each KiB of it."""
    table_bytes: int = 64 * _MIB
    """The largest table that holds several keys. It bounds what an erase rewrites on each level."""
    level0_runs: int = 4
    """This many flushes are merged once the store is idle, and twice as many while it is busy."""
    cache_bytes: int = 32 * _MIB
    """For texts that were read from tables."""
