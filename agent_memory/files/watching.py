"""Imports a folder, and then each change to it."""

import os
import threading
from collections.abc import Iterator

from agent_memory.files import ledger
from agent_memory.files.importing import Importer, ImportReport
from agent_memory.memory import AgentMemory

_POLL_MILLISECONDS = 100


def watch_folder(
    memory: AgentMemory,
    path: str | os.PathLike[str],
    *,
    prefix: str = "",
    force: bool = False,
    settle_seconds: float = 1.0,
    stop: threading.Event | None = None,
) -> Iterator[ImportReport]:
    """Yields a report for the first import and for each change, until `stop` is set.

    A file is read once nothing has touched it for `settle_seconds`, so that half of one is not stored.
    """
    return _reports(Importer(memory, path, prefix, force), settle_seconds, stop)


def _reports(
    importer: Importer, settle_seconds: float, stop: threading.Event | None
) -> Iterator[ImportReport]:
    """An event only says when to look. What to read follows from the files, so none can be missed."""
    import watchfiles

    def matters(_: object, path: str) -> bool:
        inside = path.removeprefix(str(importer.root))
        return "/." not in inside or inside.endswith(ledger.NAME) or path == str(importer.source)

    is_first, told = True, dict[str, str]()
    for changes in watchfiles.watch(
        importer.root,
        watch_filter=matters,
        recursive=importer.source == importer.root,
        stop_event=stop,
        rust_timeout=_POLL_MILLISECONDS,
        yield_on_timeout=True,
        ignore_permission_denied=True,
    ):
        if is_first or changes or importer.is_waiting:
            report = importer.run(settle_seconds=settle_seconds)
            skipped, told = report.skipped.items() - told.items(), report.skipped
            if is_first or skipped or report.imported or report.moved or report.stale:
                yield report
            is_first = False
