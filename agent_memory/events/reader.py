"""Which of a store's records are events for one caller, and what each says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.heartbeat import announcements
from agent_memory.cognition.heartbeat.announcements import Announcement, Ring
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.scope import Scope
from agent_memory.cognition.shelf import Shelf, stored_key
from agent_memory.events.event import Event, EventType
from agent_memory.store.audiences import Audience, namespace_of, parted
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.records import Selection, Step

_DECISIONS, _CONTRADICTIONS, _INSIGHTS = map(stored_key, (announcements.FOLDER, "contradiction/", "insight/"))
_TYPES: dict[str, EventType] = {
    "put": "memory.updated",
    "append": "memory.updated",
    "revert": "memory.updated",
    "delete": "memory.deleted",
    "summary": "memory.merged",
}


class Reader:
    """For one replay. It looks membership up once the records are fixed, so a leaver gets no later one."""

    def __init__(self, scope: Scope, is_everywhere: bool, now: datetime) -> None:
        self._scope, self._store, self._is_everywhere, self._now = scope, scope.store, is_everywhere, now
        self._readable: dict[Audience, bool] = {}

    @property
    def selection(self) -> Selection:
        scope = self._scope
        if self._is_everywhere:
            return Selection(self._admits)
        if scope.oversees and not scope.only:
            return Selection(self._admits, [scope.namespace], [scope.namespace])
        return Selection(self._admits, scope.spaces())

    def expiry(self, cursor: str) -> Event:
        return Event(
            "cursor.expired", cursor, self._now, None if self._is_everywhere else self._scope.namespace
        )

    def events_of(self, step: Step, cursor_before: str) -> Iterator[Event]:
        record, space = step.record, step.namespace.removeprefix(DERIVED)
        if space == step.namespace:
            if kind := _TYPES.get(record.kind):
                kind = "memory.created" if step.is_first and record.is_original else kind
                place = *parted(space), step.key, record.seq
                yield Event(kind, step.cursor, record.at, *place, record.kind, step.text, step.previous)
        elif step.text is None:
            return
        elif step.key.startswith(_DECISIONS):
            yield from self._of_decision(step, Announcement.decoded(step.key, step.text), cursor_before)
        elif step.key.startswith(_CONTRADICTIONS):
            clash = Contradiction.decoded(step.key.removeprefix(INTERNAL), step.text)
            if self._exist(clash.sources, space):
                kind = "conflict.detected" if clash.status == "open" else "conflict.resolved"
                yield Event(kind, step.cursor, record.at, *parted(space), contradiction=clash)
        else:
            insight = Insight.decoded(step.key, step.text)
            if (
                insight.kind == "consolidation"
                and not insight.reverted
                and self._exist(insight.sources, space)
            ):
                event = Event("memory.merged", step.cursor, record.at, *parted(space), insight.sources[0])
                yield replace(event, reason=insight.kind, text=insight.text, sources=insight.sources)

    def _of_decision(self, step: Step, announcement: Announcement, cursor_before: str) -> Iterator[Event]:
        namespace = step.namespace.removeprefix(DERIVED)
        ring = Shelf(self._store, namespace, self._now).load(Ring, announcement.ring)
        if not (ring and all(map(self._reads, (ring.own, *ring.spaces)))):
            return
        if 0 < announcement.number <= ring.count - announcements.KEPT:  # The one before it is overwritten.
            yield self.expiry(cursor_before)
        decision, left = announcement.remains(self._store)
        if decision:
            event = Event("heartbeat.signal", step.cursor, decision.at, *parted(ring.own))
            yield replace(event, decision=decision, audiences=left)

    def _admits(self, namespace: str, key: str) -> bool:
        if not namespace.startswith(DERIVED):
            return not key.startswith(INTERNAL) and self._reads(namespace)
        if key.startswith(_DECISIONS):  # Each names its readers.
            return self._is_in_reach(namespace.removeprefix(DERIVED))
        return key.startswith((_CONTRADICTIONS, _INSIGHTS)) and self._reads(namespace.removeprefix(DERIVED))

    def _is_in_reach(self, space: str) -> bool:
        return self._is_everywhere or namespace_of(space) == self._scope.namespace

    def _reads(self, space: str) -> bool:
        if not self._is_in_reach(space):
            return False
        if (audience := parted(space)[1]) not in self._readable:
            self._readable[audience] = self._scope.reads(audience)
        return self._readable[audience]

    def _exist(self, keys: Sequence[str], space: str) -> bool:
        """A delete hides what was derived from a key at once, also from a reader that lags."""
        return all(self._store.get(space, key) is not None for key in keys)
