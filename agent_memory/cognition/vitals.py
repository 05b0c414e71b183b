"""How well a memory is retained: Ebbinghaus's curve, flattened by each recall."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from agent_memory.cognition.fact import FactType, State
from agent_memory.cognition.record import Record, digest, oldest_first

STABILITY_DAYS: dict[FactType, float] = {
    "identity": 365,
    "preference": 270,
    "relationship": 270,
    "event": 120,
    "activity": 90,
    "plan": 60,
    "context": 21,
    "ephemeral": 3,
}
ENTERED_BELOW: dict[State, float] = {"stale": 0.3, "archived": 0.1, "deleted": 0.01}
REMOVED = "removed"
"""What follows "deleted", after the days of grace."""

_DAY = timedelta(days=1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Vitals(Record):
    derived: str | None = None
    """The id of the fact or insight that this is about. Without one it is about its source."""
    type: FactType = "context"
    remembered: bool = False
    is_important: bool = False
    accesses: int = 0
    last_used: datetime
    """Or when it was stored: an old conversation that was imported today is fresh today."""
    state: State = "active"
    due: datetime | None = None
    """When to look at it again. A recall leaves this as it is, to spare a write."""

    @property
    def name(self) -> str:
        return self.derived or self.sources[0]

    @property
    def states_ahead(self) -> list[State]:
        """An original is never archived, and a plain put never leaves."""
        states: list[State] = ["active", "stale"]
        states += ["archived", "deleted"] if self.derived else ["deleted"] if self.remembered else []
        return states[states.index(self.state) + 1 :]

    @property
    def next_state(self) -> str | None:
        return REMOVED if self.state == "deleted" else next(iter(self.states_ahead), None)

    def retention(self, now: datetime) -> float:
        return math.exp(-max((now - self.last_used) / _DAY, 0) / self._stability_days)

    def scheduled(self, now: datetime) -> Self:
        """A deleted one is due from the day of its deletion, since the grace is a setting."""
        if self.state == "deleted" or not self.states_ahead:
            return replace(self, due=now if self.state == "deleted" else None)
        days = -math.log(ENTERED_BELOW[self.states_ahead[0]]) * self._stability_days
        return replace(self, due=self.last_used + days * _DAY + timedelta(seconds=1))

    def used(self, times: int, now: datetime) -> Self:
        revived = replace(self, accesses=self.accesses + times, last_used=now, state="active")
        return revived if self.state == "active" else revived.scheduled(now)

    def pointers(self) -> dict[str, str]:
        found = {}
        if self.due and self.next_state:
            found[f"fading/{self.next_state}/{oldest_first(self.due)}-{digest(self.id)}"] = self.id
        if self.is_important and self.state == "stale":
            found[f"decaying/{oldest_first(self.last_used)}-{digest(self.id)}"] = self.id
        return found

    @property
    def _stability_days(self) -> float:
        return STABILITY_DAYS[self.type] * (1 + 0.5 * math.log1p(self.accesses))


def vitals_id(derived: str) -> str:
    return f"vitals/{derived}"


def vitals_id_of_memory(key: str) -> str:
    return f"vitals/memory/{digest(key)}"
