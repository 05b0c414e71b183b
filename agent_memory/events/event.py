"""What `memory.events` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.heartbeat.signal import Decision
from agent_memory.store.audiences import Audience

EventType = Literal[
    "memory.created",
    "memory.updated",
    "memory.deleted",
    "memory.merged",
    "conflict.detected",
    "conflict.resolved",
    "heartbeat.signal",
    "cursor.expired",
]


@dataclass(frozen=True, slots=True)
class Event:
    type: EventType
    cursor: str
    """To go on right after this event."""
    at: datetime
    namespace: str | None = None
    audience: Audience | None = None
    key: str | None = None
    seq: int | None = None
    """Of the key's new version."""
    reason: str | None = None
    """For a memory: "put", "append", "revert", "delete", "summary" or "consolidation"."""
    text: str | None = None
    """What the key said afterwards. For an append, only what it added."""
    previous: str | None = None
    sources: tuple[str, ...] = ()
    """The keys that a consolidation merges. `key` is the first."""
    contradiction: Contradiction | None = None
    decision: Decision | None = None
    audiences: Mapping[str, Audience] = field(default_factory=dict)
    """Of the keys in the decision's signals."""


class EventPage(NamedTuple):
    events: list[Event]
    cursor: str
    has_more: bool
    """Whether to poll again at once."""
