"""Where a schedule stands: which firing is next, or is still to be acknowledged."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import islice, takewhile
from typing import Any

from agent_memory.cognition.extraction.cards import is_over
from agent_memory.cognition.record import Record, digest, oldest_first
from agent_memory.cognition.schedules import recurrence
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.errors import InvalidInputError

SCHEDULE, TIME_ZONE, STATUS, CANCELLED = "schedule", "time_zone", "status", "cancelled"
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
        return Firing(self.firing_id, key, shelf.body_of(key), self.due_at, missed, self.deliveries)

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


def follow(edit: Edit, key: str, metadata: Mapping[str, Any]) -> str | None:
    """Makes the timer agree with the front matter, and returns the fault in that, if any."""
    old, given, zone = (
        edit.load(Timer, timer_id(key)),
        metadata.get(SCHEDULE),
        str(metadata.get(TIME_ZONE) or "UTC"),
    )
    when, fault = given.isoformat() if isinstance(given, date) else given, None
    # Other notes have a field of that name too.
    is_meant = str(metadata.get("type")).lower() == SCHEDULE or (
        isinstance(when, str) and when.startswith("cron:")
    )
    if is_meant and not is_over(metadata):
        try:
            if not (old and (old.when, old.time_zone) == (when, zone)):
                first = recurrence.parsed(when, zone).first(edit.parts(key)[0].at)
                edit.save(
                    Timer(id=timer_id(key), sources=(key,), when=str(when), time_zone=zone, due_at=first)
                )
            return None
        except InvalidInputError as error:
            fault = str(error)
    if old:
        edit.drop(old)
    return fault
