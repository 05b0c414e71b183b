"""Reads every memory that has changed, by following a namespace's feed."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from time import monotonic
from zoneinfo import ZoneInfo

from agent_memory.clock import Clock, now
from agent_memory.cognition import enrichment, prefetching
from agent_memory.cognition.extraction.by_rules import Source
from agent_memory.cognition.extraction.findings import Findings
from agent_memory.cognition.shelf import Shelf, editing
from agent_memory.errors import CorruptionError, CursorExpiredError
from agent_memory.log import warn
from agent_memory.pacing import paced
from agent_memory.progress import Progress
from agent_memory.store.protocol import Store

_SLICE_SECONDS = 0.25
"""How long one edit keeps others waiting."""
_READ_AHEAD = 32


@dataclass(slots=True)
class _Backlog:
    keys: deque[str]
    cursor: str
    """Once the keys are read, so is every change up to here."""
    stored_cursor: str | None
    """As it was when the keys were listed."""


class Follower:
    def __init__(self, store: Store, clock: Clock, zone: Callable[[], ZoneInfo]) -> None:
        self._store, self._clock, self._zone = store, clock, zone
        self._backlogs: dict[str, _Backlog] = {}

    def behind(self, namespace: str) -> int:
        return len(self._backlog(namespace)[0].keys)

    def catch_up(self, namespace: str, progress: Progress | None = None, waits: bool = True) -> None:
        """With every write so far. Later ones are not waited for: they may never end.

        Unless it `waits` for other editors, it may raise `BusyError`.
        """
        for _ in range(2):  # A backlog that was already there may end before this call began.
            backlog, is_new = self._backlog(namespace)
            total = len(backlog.keys)
            while backlog.keys:
                self._read_some(namespace, backlog, inf if waits else 0)
                if progress:
                    progress(total - len(backlog.keys), total)
            if is_new:
                break

    def step(self, namespace: str) -> bool:
        """Says whether there was anything to read. Raises `BusyError` if another node keeps it waiting."""
        if is_behind := bool((backlog := self._backlog(namespace)[0]).keys):
            self._read_some(namespace, backlog, _SLICE_SECONDS if self._store.is_remote else inf)
        return is_behind

    def _read_some(self, namespace: str, backlog: _Backlog, patience_seconds: float) -> None:
        with editing(self._store, namespace, now(self._clock), self._zone, patience_seconds) as edit:
            done, deadline = 0, monotonic() + _SLICE_SECONDS
            found: dict[str, tuple[Source, Findings]] = {}
            keys = prefetching.in_batches(
                edit, backlog.keys, lambda some: found.update(enrichment.read_ahead(edit, some)), _READ_AHEAD
            )
            for key in paced(keys):
                try:
                    enrichment.refresh(edit, key, found.pop(key, None))
                except CorruptionError as error:  # One damaged memory must not hold up the rest.
                    warn(str(error))
                done += 1
                if monotonic() > deadline:
                    break
            if done == len(backlog.keys) > 0:
                edit.save(replace(edit.overview, cursor=backlog.cursor))
            edit.commit()
            for _ in range(done):
                backlog.keys.popleft()

    def _backlog(self, namespace: str) -> tuple[_Backlog, bool]:
        """And whether it was listed just now."""
        shelf, known = Shelf(self._store, namespace, now(self._clock)), self._backlogs.get(namespace)
        if known and shelf.overview.cursor != known.stored_cursor:
            known = None  # This process or another has read on.
        if known and known.keys:
            return known, False
        # This process's own cursor goes further than the stored one, which is saved only with a change.
        cursors = [known.cursor] if known and shelf.overview.cursor else []
        for cursor in (*cursors, shelf.overview.cursor, None):
            try:
                changed, new_cursor = self._store.changes(namespace, cursor)
                break
            except CursorExpiredError:
                continue
        if cursor is None:
            read = {key: seq for seq, key in shelf.changed_since(0)}
            changed = {key: 0 for key in read if key not in changed} | {
                key: seq for key, seq in changed.items() if read.get(key) != seq
            }
        backlog = self._backlogs[namespace] = _Backlog(
            deque(sorted(changed, key=changed.__getitem__)), new_cursor, shelf.overview.cursor
        )
        return backlog, True
