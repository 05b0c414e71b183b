"""`memory.schedules`: reminders that fire once or again and again."""

import builtins
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Any

from agent_memory.clock import Time, parse_time, zone_called
from agent_memory.cognition import enrichment, intake
from agent_memory.cognition.extraction.cards import TIME_ZONE
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.schedules import recurrence, timer
from agent_memory.cognition.schedules.timer import (
    CANCELLED,
    SCHEDULE,
    STATUS,
    Firing,
    Timer,
    timer_id,
)
from agent_memory.cognition.shelf import Shelf
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import ConflictError, InvalidInputError
from agent_memory.search import front_matter
from agent_memory.store.keys import check_key, check_text
from agent_memory.store.records import Write

_MAX_TEXT_BYTES = 64 * 1024


@dataclass(frozen=True, slots=True)
class Schedule:
    key: str
    text: str
    when: str
    time_zone: str
    next_at: datetime | None
    """In the past while a firing waits to be acknowledged. None once it is over."""


class Schedules(Feature):
    def create(
        self, text: str, when: Time, *, time_zone: str | None = None, key: str | None = None
    ) -> Schedule:
        """`when` is five-field cron, a `cron:` tag or a time. Raises `ConflictError` if the key exists."""
        if key is not None:
            check_key(key)
        key = key or f"schedules/{intake.new_id(self._mind.parts.clock)}"
        fields = {"type": SCHEDULE, **self._timing(when, time_zone, None)}
        self._write(self._scope.destination([key]), key, _checked(text), fields, 0)
        return self._existing(key)

    def update(
        self, key: str, *, text: str | None = None, when: Time | None = None, time_zone: str | None = None
    ) -> Schedule:
        """A new time replaces any firing that waits. It also starts a cancelled schedule again."""
        self._change(key, text if text is None else _checked(text), when, time_zone, is_cancelled=False)
        return self._existing(key)

    def cancel(self, key: str) -> None:
        """Its memory stays. Delete the key to be rid of that too."""
        self._change(key, None, None, None, is_cancelled=True)

    def get(self, key: str) -> Schedule | None:
        check_key(key)
        found = (shelf := self._shelf()).fresh(Timer, timer_id(key))
        return _schedule(shelf, found) if found else None

    def list(self) -> builtins.list[Schedule]:
        """Those that will fire, the soonest first."""
        shelf = self._shelf()
        timers = (shelf.fresh(Timer, id) for id in shelf.targets("due"))
        return [_schedule(shelf, each) for each in timers if each]

    def due(self) -> builtins.list[Firing]:
        """The firings that wait to be acknowledged. Looking changes nothing."""
        shelf = self._shelf()
        return [each.firing(shelf) for each in timer.due(shelf)]

    def acknowledge(self, firing_id: str) -> bool:
        """Takes a firing's id, or a schedule's key. False if that is not waiting, or no longer."""
        check_text(firing_id, "firing_id", _MAX_TEXT_BYTES)
        shelf = self._shelf()
        key = firing_id if shelf.load(Timer, timer_id(firing_id)) else firing_id.rpartition("@")[0]
        with self._editing(Timer, timer_id(key)) as edit:
            by_key, by_id = (
                edit.fresh(Timer, timer_id(key)) for key in (firing_id, firing_id.rpartition("@")[0])
            )
            found = by_key or (by_id if by_id and by_id.due_at and by_id.firing_id == firing_id else None)
            if not (found and found.due_at and found.due_at <= edit.now):
                return False
            edit.save(found.acknowledged(edit.now))
        return True

    def snooze(self, key: str, until: Time | timedelta = timedelta(minutes=10)) -> Schedule:
        """Holds back the firing that waits, or else the next one. It keeps its id."""
        self._existing(key)
        with self._editing(Timer, timer_id(key)) as edit:
            found = edit.fresh(Timer, timer_id(key))
            if not (found and found.due_at):
                raise InvalidInputError(f"the schedule {key!r} is over")
            start, zone = max(edit.now, found.due_at), zone_called(found.time_zone)
            try:
                moment = start + until if isinstance(until, timedelta) else parse_time(until, "until", zone)
            except OverflowError:
                raise InvalidInputError("until is too far away") from None
            if moment <= start:
                raise InvalidInputError(f"until must be after {start:%Y-%m-%d %H:%M:%S} UTC")
            edit.save(found := replace(found, snoozed_until=moment))
            return _schedule(edit, found)

    def _timing(self, when: Time, time_zone: str | None, earlier_zone: str | None) -> dict[str, Any]:
        """The zone is stored, so that every process agrees."""
        zone = time_zone or earlier_zone or self._mind.time_zone().key
        recurrence.parsed(when, zone)
        return {SCHEDULE: when.isoformat() if isinstance(when, date) else when.strip(), TIME_ZONE: zone}

    def _change(
        self, key: str, text: str | None, when: Time | None, time_zone: str | None, is_cancelled: bool
    ) -> None:
        check_key(key)
        while True:
            shelf = self._shelf_as_it_is()
            fields = front_matter.read(parts[0].text)[0] if (parts := shelf.parts(key)) else {}
            if not (SCHEDULE in fields and timer.is_meant(fields)):
                raise InvalidInputError(f"there is no schedule {key!r}")
            if text not in (None, shelf.body_of(key)):
                self._scope.check_rewrite(key, shelf.space_of(key))
            if not is_cancelled:
                old = shelf.load(Timer, timer_id(key))
                zone = fields.get(TIME_ZONE) or (old.time_zone if old else None)
                fields |= self._timing(fields[SCHEDULE] if when is None else when, time_zone, zone)
            fields = {name: value for name, value in fields.items() if name not in (STATUS, "done")}
            fields |= {"type": SCHEDULE}
            with suppress(ConflictError):
                fields |= {STATUS: CANCELLED} if is_cancelled else {}
                body = shelf.body_of(key) if text is None else text
                return self._write(shelf.space_of(key), key, body, fields, shelf.seq_of(key))

    def _write(self, space: str, key: str, text: str, fields: dict[str, Any], if_seq: int) -> None:
        write = Write("put", key, with_metadata("", fields) + text, verbatim=True, if_seq=if_seq)
        self._mind.follow(space)
        with self._mind.editing(space) as edit:
            self._mind.store.write(space, [write])
            # Now, or cancelling and updating at once would look like no change.
            enrichment.refresh(edit, key)

    def _existing(self, key: str) -> Schedule:
        if (found := self.get(key)) is None:
            raise InvalidInputError(f"there is no schedule {key!r}")
        return found


def _schedule(shelf: Shelf, found: Timer) -> Schedule:
    key = found.sources[0]
    return Schedule(key, timer.text_of(shelf, key), found.when, found.time_zone, found.next_at)


def _checked(text: str) -> str:
    check_text(text, max_bytes=_MAX_TEXT_BYTES)
    if not text.strip():
        raise InvalidInputError("a schedule needs a text")
    return text
