"""Beats for some entities again and again. Decisions go to the event stream, and nowhere else."""

import asyncio
from collections import Counter, deque
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from anyio import to_thread

from agent_memory.clock import now
from agent_memory.cognition.heartbeat.signal import Decision, Tier
from agent_memory.log import warn
from agent_memory.server.access import Access
from agent_memory.server.keyoku.report import reason_of, tier_of
from agent_memory.server.keyoku.wire import OMITTED, Reply

_MAX_TICKS = 100
_AFTER_ACTING, _WHEN_IDLE = 0.5, 1.5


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


class Watch:
    """Only the event loop's thread touches it."""

    def __init__(
        self,
        caller: Access,
        agent: str | None,
        entities: list[str],
        pace: Pace,
        is_adaptive: bool,
        options: dict[str, Any],
    ) -> None:
        self.entities, self.pace, self.is_adaptive = dict.fromkeys(entities), pace, is_adaptive
        self.interval_ms, self.ticks = pace.base, deque[Tick](maxlen=_MAX_TICKS)
        self.last_act_at: datetime | None = None
        self.next_tick_at: datetime | None = None
        self._caller, self._agent, self._options = caller, agent, options
        self._stopped = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    @property
    def is_running(self) -> bool:
        return not self._task.done()

    async def stop(self) -> None:
        """Waits for a beat that is under way."""
        self._stopped.set()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        while not (self._stopped.is_set() or self._caller.is_revoked):
            ticks = []
            for entity_id in list(self.entities):
                is_wanted = entity_id in self.entities and not self._stopped.is_set()
                if is_wanted and (tick := await to_thread.run_sync(self._beat, entity_id)):
                    ticks.append(tick)
                    self.ticks.append(tick)
                    self.last_act_at = tick.timestamp if tick.decision == "act" else self.last_act_at
            self.interval_ms = self._interval_after(ticks)
            self.next_tick_at = now(self._caller.service.clock) + timedelta(milliseconds=self.interval_ms)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), self.interval_ms / 1000)

    def _beat(self, entity_id: str) -> Tick | None:
        try:
            return _tick_of(
                entity_id, self._caller.view(entity_id, self._agent).heartbeat.beat(**self._options)
            )
        except Exception as error:  # One failure must not silence every later reminder.
            warn(f"a heartbeat failed, and the next will follow: {error!r}")
            return None

    def _interval_after(self, ticks: list[Tick]) -> int:
        has_acted, is_idle = (
            any(tick.decision == "act" for tick in ticks),
            not any(tick.signal_count for tick in ticks),
        )
        factor = _AFTER_ACTING if has_acted else _WHEN_IDLE if is_idle else 1
        return min(max(int(self.pace.base * factor), self.pace.shortest), self.pace.longest)


def _tick_of(entity_id: str, decision: Decision) -> Tick:
    kinds = Counter(signal.kind for signal in decision.signals)
    return Tick(
        timestamp=decision.at,
        entity_id=entity_id,
        decision="act" if decision.should_act else "skip",
        decision_reason=reason_of(decision),
        signal_count=len(decision.signals),
        signal_summary=", ".join(f"{count} {kind}" for kind, count in kinds.items()) or None,
        urgency_tier=tier_of(decision),
    )
