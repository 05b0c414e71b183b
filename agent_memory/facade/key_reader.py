"""Opens a store only to read keys, which starts in half the time of an `AgentMemory`."""

from typing import Self

from agent_memory.clock import system_clock
from agent_memory.cognition.scope import Scope
from agent_memory.facade.lookup import Lookup
from agent_memory.paths import data_dir
from agent_memory.store.keys import DEFAULT_NAMESPACE
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_store


class KeyReader(Lookup):
    def __init__(self, config: LSMConfig) -> None:
        self._store, self._clock = open_store(data_dir(config.data_dir), config, system_clock), system_clock
        self._look_at(Scope(self._store, DEFAULT_NAMESPACE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()
