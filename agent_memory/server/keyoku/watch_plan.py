"""What each watcher is to do. It is kept in the store, so that every server process agrees."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from agent_memory.cognition.heartbeat.signal import Tier
from agent_memory.cognition.record import digest
from agent_memory.errors import ConflictError
from agent_memory.server.access import Access
from agent_memory.server.keyoku.wire import OMITTED, Reply
from agent_memory.store.keys import INTERNAL, STORE_WIDE
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

_PREFIX = INTERNAL + "watchers/"


class Pace(NamedTuple):
    """In milliseconds. A fixed pace has all three the same."""

    base: int
    shortest: int
    longest: int


class Tick(Reply):
    timestamp: datetime
    entity_id: str
    decision: Literal["act", "skip"]
    decision_reason: str
    signal_count: int
    signal_summary: str | None = OMITTED
    """Their kinds, and no text: that might have been erased since."""
    urgency_tier: Tier | None = OMITTED


class Plan(BaseModel):
    id: str
    """New at each start."""
    token_digest: str | None
    """None for the server's own token."""
    agent: str | None
    entities: list[str]
    pace: Pace
    is_adaptive: bool
    options: dict[str, Any]
    acts: list[Tick] = []
    """Other beats are not stored, or a watched store would never fall quiet."""


def name_for(caller: Access) -> str:
    """Tokens with the same limits share a watcher."""
    return _PREFIX + digest(json.dumps([caller.namespace, caller.agent]))


class Plans:
    def __init__(self, store: Store) -> None:
        self._store = store

    def all(self) -> dict[str, Plan]:
        return {name: Plan.model_validate_json(text) for name, text in self._store.scan(STORE_WIDE, _PREFIX)}

    def get(self, name: str) -> Plan | None:
        return Plan.model_validate_json(text) if (text := self._store.get(STORE_WIDE, name)) else None

    def set(self, name: str, plan: Plan, if_seq: int | None = None) -> None:
        self._store.write(STORE_WIDE, [Write("set", name, plan.model_dump_json(), if_seq=if_seq)])

    def change(self, name: str, edit: Callable[[Plan], None]) -> None:
        """If there is one."""
        while records := [each for each in self._store.current(STORE_WIDE, name) if each.is_original]:
            edit(plan := Plan.model_validate_json(records[-1].text))
            with suppress(ConflictError):
                self.set(name, plan, records[-1].seq)
                return

    def delete(self, name: str) -> None:
        self._store.write(STORE_WIDE, [Write("delete", name)])
