"""Where a schedule stands: which firing is next, or is still to be acknowledged."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import islice, takewhile
from typing import Any

from agent_memory.cognition.extraction.cards import TIME_ZONE, is_over, zone_of
from agent_memory.cognition.record import Record, digest, oldest_first
from agent_memory.cognition.schedules import recurrence
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.errors import InvalidInputError
from agent_memory.search import front_matter

SCHEDULE, STATUS, CANCELLED = "schedule", "status", "cancelled"
"""In front matter."""

_MAX_COUNTED = 100


@dataclass(frozen=True, slots=True)
class Firing:
    id: str
    """The same each time that it is delivered, until it is acknowledged."""
    key: str
    text: str
    due_at: datetime
    missed: int
    """How many later times have passed since, up to 100. It stands for them too."""
    deliveries: int
    """Before this one."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Timer(Record):
    when: str
    time_zone: str
    due_at: datetime | None = None
    """None once it will never fire again."""
    snoozed_until: datetime | None = None
    delivered_at: datetime | None = None
    deliveries: int = 0
    seq: int = 0
    """Of the version that set it."""

    @property
    def firing_id(self) -> str:
        return f"{self.sources[0]}@{self.due_at:%Y-%m-%dT%H:%M:%SZ}"

    @property
    def next_at(self) -> datetime | None:
        return self.due_at and (self.snoozed_until or self.due_at)

    def firing(self, shelf: Shelf) -> Firing:
        assert self.due_at
        later = recurrence.parsed(self.when, self.time_zone).times_after(self.due_at, self.due_at)
        missed = sum(1 for _ in takewhile(lambda time: time <= shelf.now, islice(later, _MAX_COUNTED)))
        key = self.sources[0]
        return Firing(self.firing_id, key, text_of(shelf, key), self.due_at, missed, self.deliveries)

    def acknowledged(self, now: datetime) -> "Timer":
        """A time that came after the last delivery still fires."""
        assert self.due_at
        seen = max(self.delivered_at or now, self.due_at)
        due_at = recurrence.parsed(self.when, self.time_zone).next_after(seen, self.due_at)
        return replace(self, due_at=due_at, snoozed_until=None, delivered_at=None, deliveries=0)

    def pointers(self) -> dict[str, str]:
        return {f"due/{oldest_first(self.next_at)}-{digest(self.id)}": self.id} if self.next_at else {}


def timer_id(key: str) -> str:
    return f"timer/{digest(key)}"


def due(shelf: Shelf) -> Iterator[Timer]:
    """The longest overdue first."""
    for name, id in shelf.listing("due"):
        if name.partition("-")[0] > oldest_first(shelf.now):
            return
        if timer := shelf.fresh(Timer, id):
            yield timer


def text_of(shelf: Shelf, key: str) -> str:
    """A note may say it all in its title, or in its name."""
    return shelf.body_of(key) or str(front_matter.read(shelf.parts(key)[0].text)[0].get("title") or key)


def is_meant(metadata: Mapping[str, Any]) -> bool:
    """Other notes have a field called `schedule` too."""
    return str(metadata.get("type")).lower() == SCHEDULE or str(metadata.get(SCHEDULE)).startswith("cron:")


def follow(edit: Edit, key: str, metadata: Mapping[str, Any]) -> str | None:
    """Makes the timer agree with the front matter, and returns the fault in that, if any."""
    old, fault = edit.load(Timer, timer_id(key)), None
    if is_meant(metadata) and not is_over(metadata):
        try:
            edit.save(_timer_for(edit, key, metadata, old))
            return None
        except InvalidInputError as error:
            fault = str(error)
    if old:
        edit.drop(old)
    return fault


def _timer_for(edit: Edit, key: str, metadata: Mapping[str, Any], old: Timer | None) -> Timer:
    given = metadata.get(SCHEDULE)
    when = given.isoformat() if isinstance(given, date) else given
    if old and min((each.seq for each in edit.store.history(edit.namespace, key)), default=0) > old.seq:
        old = None  # The key has been deleted and written anew.
    # It keeps the zone that it began in, or an edit read by a process with other settings would move it.
    zone = old.time_zone if old and not metadata.get(TIME_ZONE) else zone_of(metadata, edit.zone).key
    times = recurrence.parsed(when, zone)
    if old and recurrence.parsed(old.when, old.time_zone) == times:
        return replace(old, when=str(when), time_zone=zone)
    due_at = times.first(edit.parts(key)[0].at)
    return Timer(
        id=timer_id(key), sources=(key,), when=str(when), time_zone=zone, due_at=due_at, seq=edit.seq_of(key)
    )
