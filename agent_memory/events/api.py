"""`memory.events`: what any process has written or decided since a cursor."""

from collections.abc import Iterator
from copy import copy
from typing import Self

from agent_memory.checks import check_count
from agent_memory.clock import now
from agent_memory.cognition.feature import Feature
from agent_memory.errors import StoreError
from agent_memory.events.event import Event, EventPage
from agent_memory.events.reader import Reader
from agent_memory.store.keys import check_text
from agent_memory.store.records import Selection

POLL_SECONDS = 0.1

_MAX_CURSOR_BYTES = 8192  # On PostgreSQL it lists the transactions that were open.
_NOTHING = Selection(lambda *_: False)


class Events(Feature):
    _is_everywhere = False

    def everywhere(self) -> Self:
        """The same caller's events in every namespace, also in those to come."""
        wider = copy(self)
        wider._is_everywhere = True
        return wider

    def cursor(self) -> str:
        """That of the present. It takes microseconds, and nothing has happened while it stays the same."""
        return self._mind.store.replay(None, _NOTHING, 0).cursor

    def poll(self, cursor: str, limit: int = 100) -> EventPage:
        """The events after `cursor`, oldest first: up to `limit`, and any `cursor.expired`. Never waits."""
        check_text(cursor, "cursor", _MAX_CURSOR_BYTES)
        check_count(limit, "limit", least=1)
        page = self._page_after(cursor, limit)
        while page.has_more and not page.events:
            page = self._page_after(page.cursor, limit)
        if page.cursor != cursor:
            self._mind.store.sync()  # Or after a power cut the cursor could lie past new writes.
        return page

    def follow(self, cursor: str | None = None) -> Iterator[Event]:
        """Each event after `cursor`, or else after this call. It waits for more until the store is closed."""
        return self._following(self._pages(cursor))

    def _following(self, pages: Iterator[EventPage]) -> Iterator[Event]:
        for page in pages:
            yield from page.events
            self._mind.parts.stopped.wait(0 if page.has_more else POLL_SECONDS)

    def _pages(self, cursor: str | None = None) -> Iterator[EventPage]:
        """A poll at each step, until the store is closed. The waiting is the caller's."""
        cursor = self.cursor() if cursor is None else cursor
        check_text(cursor, "cursor", _MAX_CURSOR_BYTES)
        return self._polling(cursor)

    def _polling(self, cursor: str) -> Iterator[EventPage]:
        closed = self._mind.parts.stopped
        while not closed.is_set():
            try:
                page = self.poll(cursor)
            except StoreError:
                if closed.is_set():
                    return
                raise
            cursor = page.cursor
            yield page

    def _page_after(self, cursor: str, limit: int) -> EventPage:
        reader = Reader(self._scope, self._is_everywhere, now(self._mind.parts.clock))
        replay = self._mind.store.replay(cursor, reader.selection, limit)
        events = [reader.expiry(cursor := replay.gap)] if replay.gap else []
        for step in replay.steps:
            events += reader.events_of(step, cursor)
            cursor = step.cursor
        return EventPage(events, replay.cursor, replay.has_more)
