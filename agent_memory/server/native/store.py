"""The store as a whole. These concern every tenant, so they need an unlimited token."""

from typing import Annotated, Any, NamedTuple

from fastapi import Query

from agent_memory import PlannedMerge
from agent_memory.server.native.routing import Limit, Offset, Routes, WholeStore, found, page_of
from agent_memory.server.native.schemas import Page
from agent_memory.store.records import TablePage

router = Routes("store")


class Compacted(NamedTuple):
    merged: int


@router.get("/namespaces")
def list_namespaces(memory: WholeStore, offset: Offset = 0, limit: Limit = 100) -> Page[str]:
    """Those that hold a key, in order."""
    return page_of(memory.namespaces(), offset, limit)


@router.get("/compaction")
def plan_compaction(memory: WholeStore, offset: Offset = 0, limit: Limit = 100) -> Page[PlannedMerge]:
    """What would be merged, and the tokens that it would probably take. It changes nothing."""
    return page_of(memory.planned_merges(), offset, limit)


@router.post("/compaction")
def compact(memory: WholeStore, entity_id: str | None = None) -> Compacted:
    """Merges every key that has unmerged versions, or those of one namespace, and then all tables."""
    return Compacted((memory.namespace(entity_id) if entity_id else memory).compact())


@router.get("/store/stats")
def store_stats(memory: WholeStore) -> dict[str, Any]:
    """Sizes, backlogs and errors."""
    return memory.stats()


@router.get("/store/layout")
def store_layout(memory: WholeStore) -> dict[str, Any]:
    """Logs and tables, with their levels and key ranges."""
    return memory.inspect()


@router.get("/store/tables/{number}")
def table_page(memory: WholeStore, number: int, page: Annotated[int, Query(ge=1)] = 1) -> TablePage:
    """A table's Markdown, about 32 KiB at a time. The layout gives the numbers."""
    return found(memory.table(number, page) if number >= 0 else None, "the table or its page")
