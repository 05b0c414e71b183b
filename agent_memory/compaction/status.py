"""What the store records about merging, so that every process sees the same."""

from agent_memory.errors import ModelError
from agent_memory.store import keys
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

LOCAL, MODEL = "local", "model"

_MAX_DELAY_CHARS = 200


class Recorded:
    """One line of text under an internal key."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._key = store, f"{keys.INTERNAL}compaction/{name}"

    def get(self) -> str | None:
        return self._store.get(keys.DEFAULT_NAMESPACE, self._key) or None

    def set(self, text: str | None) -> None:
        if text != self.get():
            self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", self._key, text or "")])


def cause_of(error: ModelError) -> str:
    """Without the provider's own words, which might quote a memory that is later erased."""
    return str(error).partition(": ")[0][:_MAX_DELAY_CHARS]
