"""A table's Markdown in pages, for people to read. It is not checked, so that damage can be looked at."""

from agent_memory.store.lsm.filesystem import File, read_fully
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.records import TablePage

_PAGE_BYTES = 32 * 1024
_LOOK_AHEAD_BYTES = 4096


def page_of(folder: Folder, snapshot: Snapshot, number: int, page: int) -> TablePage | None:
    if not any(table.number == number for table in snapshot.manifest.tables):
        return None
    file = folder.filesystem.open(folder.table_path(number), "read")
    pages = max(1, -(-(file.size() - _LOOK_AHEAD_BYTES) // _PAGE_BYTES))
    if page > pages:
        return None
    start, end = _end_of(file, page - 1), file.size() if page == pages else _end_of(file, page)
    return TablePage(read_fully(file, end - start, start).decode(errors="replace"), page, pages)


def _end_of(file: File, page: int) -> int:
    """At a heading if one is near, or else at a line, or else at a character."""
    if not page:
        return 0
    ahead = read_fully(file, _LOOK_AHEAD_BYTES, offset := page * _PAGE_BYTES)
    for mark in (b"\n## ", b"\n"):
        if (found := ahead.find(mark)) >= 0:
            return offset + found + 1
    return offset + next((index for index, byte in enumerate(ahead) if byte & 0xC0 != 0x80), 0)
