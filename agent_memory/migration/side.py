"""One of a migration's two stores, with its records and its search index."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agent_memory.migration.indexes import FolderIndex, Index
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.records import Version
from agent_memory.store.transfer import Transfer

if TYPE_CHECKING:
    from agent_memory.store.postgres.engine import PostgresEngine


class Side:
    def __init__(self, store: "LSMEngine | PostgresEngine") -> None:
        self.store = store
        self.transfer: Transfer = store.transfer()

    def index(self, embedder_name: str) -> Index:
        """As it is saved now."""
        if isinstance(self.store, LSMEngine):
            return FolderIndex(self.store, embedder_name)
        from agent_memory.migration.postgres_index import PostgresIndex

        return PostgresIndex(self.store, embedder_name)

    def count_keys(self) -> int:
        return sum(len(page) for space in self.transfer.every_space() for page in self._pages(space))

    def histories(self, space: str) -> Iterator[tuple[str, list[Version]]]:
        """In key order, without deleted keys. Those that it has passed may be changed meanwhile."""
        for page in self._pages(space):
            yield from ((key, records) for key, records in self.store.histories(space, page) if records)

    def _pages(self, space: str) -> Iterator[list[str]]:
        after = ""
        while page := self.transfer.some_keys(space, after):
            yield page
            after = page[-1]
