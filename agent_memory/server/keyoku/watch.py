"""Carries out the watchers' plans. Every server process does, and one of them gets each decision to act."""

import asyncio
from collections import Counter, deque
from contextlib import suppress
from datetime import datetime, timedelta

from anyio import to_thread

from agent_memory.clock import now
from agent_memory.cognition.heartbeat.signal import Decision
from agent_memory.errors import StoreError
from agent_memory.log import warn
from agent_memory.server.access import Access, Service
from agent_memory.server.keyoku.report import reason_of, tier_of
from agent_memory.server.keyoku.watch_plan import Plan, Plans, Tick

_MAX_TICKS = 100
_AFTER_ACTING, _WHEN_IDLE = 0.5, 1.5
_SURVEY_SECONDS = 1.0


class Watch:
    """Decisions go to the event stream, and nowhere else."""

    def __init__(self, plans: Plans, name: str, plan: Plan, caller: Access) -> None:
        self.plan, self.interval_ms = plan, plan.pace.base
        self.next_tick_at: datetime | None = None
        self._plans, self._name, self._caller = plans, name, caller
        self._skips = deque[Tick](maxlen=_MAX_TICKS)
        self._stopped = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    @property
    def ticks(self) -> list[Tick]:
        """Every process's decisions to act, and this one's other beats. Oldest first."""
        return sorted([*self.plan.acts, *self._skips], key=lambda tick: tick.timestamp)[-_MAX_TICKS:]

    async def stop(self) -> None:
        """Waits for a beat that is under way."""
        self._stopped.set()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        while not self._stopped.is_set():
            ticks = []
            for entity_id in self.plan.entities:
                if not self._stopped.is_set() and (tick := await to_thread.run_sync(self._beat, entity_id)):
                    ticks.append(tick)
                    self._skips += [tick] if tick.decision == "skip" else []
            self.interval_ms = self._interval_after(ticks)
            self.next_tick_at = now(self._caller.service.clock) + timedelta(milliseconds=self.interval_ms)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), self.interval_ms / 1000)

    def _beat(self, entity_id: str) -> Tick | None:
        def note_act(plan: Plan) -> None:
            plan.acts = [*plan.acts, tick][-_MAX_TICKS:] if plan.id == self.plan.id else plan.acts

        try:
            plan = self._plans.get(self._name)  # Another process may just have changed it.
            if (
                not plan
                or plan.id != self.plan.id
                or entity_id not in plan.entities
                or self._caller.is_revoked
            ):
                return None
            tick = _tick_of(
                entity_id, self._caller.view(entity_id, plan.agent).heartbeat.beat(**plan.options)
            )
            if tick.decision == "act":
                self._plans.change(self._name, note_act)
            return tick
        except Exception as error:  # One failure must not silence every later reminder.
            warn(f"a heartbeat failed, and the next will follow: {error!r}")
            return None

    def _interval_after(self, ticks: list[Tick]) -> int:
        has_acted = any(tick.decision == "act" for tick in ticks)
        factor = _AFTER_ACTING if has_acted else 1 if any(tick.signal_count for tick in ticks) else _WHEN_IDLE
        pace = self.plan.pace
        return min(max(int(pace.base * factor), pace.shortest), pace.longest)


class Watches:
    """This process's, kept in step with the plans."""

    def __init__(self, service: Service) -> None:
        self.plans, self._service = Plans(service.memory._store), service
        self._running: dict[str, Watch] = {}
        self._surveying, self._stopped = asyncio.Lock(), asyncio.Event()
        self._task = asyncio.create_task(self._run())

    async def survey(self) -> dict[str, Watch]:
        async with self._surveying:
            wanted = await to_thread.run_sync(self._wanted)
            ended = [
                self._running.pop(name)
                for name, watch in list(self._running.items())
                if name not in wanted or wanted[name][0].id != watch.plan.id
            ]
            for name, (plan, caller) in wanted.items():
                if name not in self._running:
                    self._running[name] = Watch(self.plans, name, plan, caller)
                self._running[name].plan = plan
        await asyncio.gather(*(watch.stop() for watch in ended))
        return self._running

    async def stop(self) -> None:
        self._stopped.set()
        await self._task
        await asyncio.gather(*(watch.stop() for watch in self._running.values()))

    async def _run(self) -> None:
        while not self._stopped.is_set():
            with suppress(StoreError):  # Requests report it.
                await self.survey()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), _SURVEY_SECONDS)

    def _wanted(self) -> dict[str, tuple[Plan, Access]]:
        service = self._service
        return {
            name: (plan, caller)
            for name, plan in self.plans.all().items()
            if (caller := service.access_for(plan.token_digest or service.main_digest))
        }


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
