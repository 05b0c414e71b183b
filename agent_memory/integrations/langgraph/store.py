"""Answers LangGraph's four operations."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    TTLConfig,
    validate_op_namespace,
)

from agent_memory.aio.threads import in_thread
from agent_memory.checks import check_count
from agent_memory.errors import AgentMemoryError, InvalidTypeError
from agent_memory.integrations.langgraph import namespaces, paths, record
from agent_memory.integrations.langgraph.filters import Filter
from agent_memory.integrations.langgraph.items import Found, Items
from agent_memory.integrations.storage import Memory, folder_of, records_of
from agent_memory.log import warn

T = TypeVar("T")


class AgentMemoryStore(BaseStore):
    """Keeps LangGraph's items under `prefix`. A `query` runs the memory's own search.

    `fields` are the paths that a query is matched against, unless a put gives its own `index`.
    """

    supports_ttl = True

    def __init__(
        self,
        memory: Memory,
        *,
        prefix: str = "langgraph",
        fields: Sequence[str] = (record.WHOLE_VALUE,),
        ttl: TTLConfig | None = None,
    ) -> None:
        self._records, self._root = records_of(memory), folder_of(prefix)
        self._fields = record.checked_paths(fields, "fields")
        self.ttl_config = ttl
        interval = ttl.get("sweep_interval_minutes") if ttl else None
        self._sweep_every_us = record.ttl_us_of(interval, "sweep_interval_minutes") if interval else None
        self._swept_us = 0

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """Reads see the store as it was before the batch. Its writes are applied together, or not at all."""
        items, results = Items(self._records()), list[Result]()
        puts, renewed = dict[str, PutOp](), list[Found]()
        for op in ops:
            validate_op_namespace(op)
            if isinstance(op, GetOp):
                found = items.get(paths.key_of(self._root, op.namespace, op.key))
                results.append(found and _item(op, found))
                renewed += [found] if found and op.refresh_ttl else []
            elif isinstance(op, SearchOp):
                page = _page(self._matches(items, op), op)
                results.append(list(map(self._search_item, page)))
                renewed += page if op.refresh_ttl else []
            elif isinstance(op, ListNamespacesOp):
                results.append(_page(namespaces.matching(items, self._root, op), op))
            elif isinstance(op, PutOp):
                puts[paths.key_of(self._root, op.namespace, op.key)] = op
                results.append(None)
            else:
                raise InvalidTypeError(f"{type(op).__name__} is no operation of a store")
        mortal = [] if items.records.read_only else [found.key for found in renewed if found.record.ttl_us]
        if puts or mortal:
            items.write(puts, self._fields, mortal)
            self._sweep_if_due(items.now_us)
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await in_thread(self.batch, list(ops))

    def sweep_ttl(self) -> int:
        """Deletes the expired items, which no read returns anyway. Returns how many there were."""
        return Items(self._records()).sweep(self._root)

    def _matches(self, items: Items, op: SearchOp) -> Iterator[Found]:
        folder, filter = paths.folder_of(self._root, op.namespace_prefix), Filter(op.filter)
        return items.best_first(folder, filter, op.query) if op.query else items.in_order(folder, filter)

    def _search_item(self, found: Found) -> SearchItem:
        address = paths.address_of(self._root, found.key)
        return SearchItem(*address, found.record.value, *found.record.times, found.score)

    def _sweep_if_due(self, now_us: int) -> None:
        if self._sweep_every_us and now_us >= self._swept_us + self._sweep_every_us:
            self._swept_us = now_us
            threading.Thread(target=self._sweep, name="agent-memory-sweep", daemon=True).start()

    def _sweep(self) -> None:
        try:
            self.sweep_ttl()
        except AgentMemoryError as error:
            warn(f"expired items are left for the next sweep: {error}")


def _item(op: GetOp, found: Found) -> Item:
    created, updated = found.record.times
    return Item(
        value=found.record.value, key=op.key, namespace=op.namespace, created_at=created, updated_at=updated
    )


def _page(found: Iterator[T], op: SearchOp | ListNamespacesOp) -> list[T]:
    check_count(op.limit, "limit")
    check_count(op.offset, "offset")
    return list(islice(found, min(op.offset, sys.maxsize), min(op.offset + op.limit, sys.maxsize)))
