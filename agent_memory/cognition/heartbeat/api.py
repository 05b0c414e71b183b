"""`memory.heartbeat`: what deserves the user's attention, and whether to say so now."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from inspect import iscoroutinefunction
from itertools import islice
from typing import Any, Self

from agent_memory.checks import check_choice, check_count
from agent_memory.cognition.config import AUTONOMIES, Autonomy
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.heartbeat import announcements, checking, closing
from agent_memory.cognition.heartbeat.announcements import Announcer
from agent_memory.cognition.heartbeat.outlook import Outlook
from agent_memory.cognition.heartbeat.pulse import pulse_on
from agent_memory.cognition.heartbeat.signal import Decision
from agent_memory.cognition.schedules.timer import Timer, timer_id
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.errors import InvalidInputError, InvalidTypeError, ModelError, StoreError
from agent_memory.log import warn
from agent_memory.models.config import HEARTBEAT
from agent_memory.store.keys import check_key

_MAX_DEADLINE_HOURS = 1_000_000


class Watcher:
    """Also a context manager. It ends by itself when the store is closed."""

    def __init__(self, tick: Callable[[], None], interval_seconds: float, closed: threading.Event) -> None:
        self._stopped, self._closed = threading.Event(), closed
        self._thread = threading.Thread(
            target=self._run, args=(tick, interval_seconds), name="agent-memory-heartbeat", daemon=True
        )
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Waits for a callback that is under way."""
        self._stopped.set()
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self, tick: Callable[[], None], interval_seconds: float) -> None:
        while not (self._stopped.is_set() or self._closed.is_set()):
            try:
                tick()
            except Exception as error:  # One failure must not silence every later reminder.
                if not self._closed.is_set():
                    warn(f"a heartbeat failed, and the next will follow: {error!r}")
            self._stopped.wait(interval_seconds)


class Heartbeat(Feature):
    def check(
        self,
        *,
        autonomy: Autonomy | None = None,
        time_zone: str | None = None,
        in_conversation: bool | None = None,
        deadline_hours: float | None = None,
    ) -> Decision:
        """What `beat` would decide. It records nothing, and calls no model or embedder."""
        check_choice(autonomy, AUTONOMIES, "autonomy")
        return self._decide(self._shelf(), autonomy, time_zone, in_conversation, deadline_hours)[1]

    def beat(
        self,
        *,
        autonomy: Autonomy | None = None,
        time_zone: str | None = None,
        in_conversation: bool | None = None,
        deadline_hours: float | None = None,
        uses_model: bool = True,
    ) -> Decision:
        """Decides, and records that. Of processes that beat at once, one gets each decision to act."""
        check_choice(autonomy, AUTONOMIES, "autonomy")
        options = autonomy, time_zone, in_conversation, deadline_hours
        outlook, decision = self._decide(self._shelf(), *options)
        if not decision.should_act and checking.pulse_after(outlook, decision) == outlook.pulse:
            return decision
        own, announcer = outlook.shelf.own.namespace, Announcer(self._mind, self._scope)
        spaces = {own, *(outlook.shelf.space_of(firing.key) for firing in decision.firings)}
        with ExitStack() as locks:  # In order, so that two members of a team cannot wait for each other.
            edits = {space: locks.enter_context(self._mind.editing(space)) for space in sorted(spaces)}
            outlook, decision = self._decide(self._shelf_as_it_is(), *options)
            edits[own].save(checking.pulse_after(outlook, decision))
            for firing in decision.firings:
                if edit := edits.get(outlook.shelf.space_of(firing.key)):
                    _note_delivery(edit, firing.key, outlook.now)
        decision = self._worded(decision) if decision.should_act and uses_model else decision
        if decision.should_act:
            try:
                announcer.announce(decision, outlook.shelf)
            except StoreError as error:  # It counts as said by now, so the caller must still get it.
                warn(f"a decision of the heartbeat is missing from the events: {error}")
        return decision

    def watch(
        self, callback: Callable[[Decision], object], *, interval_seconds: float = 10.0, **options: Any
    ) -> Watcher:
        """Beats on a thread, and calls back with each decision to act. Takes the options of `beat`."""
        if not callable(callback) or iscoroutinefunction(callback):  # Nothing would await it.
            raise InvalidTypeError("callback must be a plain function, not async, that takes a decision")
        if not (type(interval_seconds) in (int, float) and 0 < interval_seconds <= threading.TIMEOUT_MAX):
            raise InvalidInputError(
                f"interval_seconds must be a positive number, not {interval_seconds!r:.40}"
            )
        # So that a bad option fails here, and not on the thread.
        self.check(**{name: value for name, value in options.items() if name != "uses_model"})

        def tick() -> None:
            if (decision := self.beat(**options)).should_act:
                callback(decision)

        return Watcher(tick, interval_seconds, self._mind.parts.stopped)

    def decisions(self, limit: int = 20) -> list[Decision]:
        """The last decisions to act, of any process, the newest first."""
        check_count(limit, "limit")
        return list(islice(announcements.newest(self._mind, self._scope), limit))

    def resolve(self, name: str) -> bool:
        """Ends the nudges about a memory or a fact, until the memory changes. False if there is none."""
        check_key(name, "name")
        shelf, is_fact = self._shelf(), name.startswith("fact/")
        space = shelf.space_holding(Fact, name) if is_fact and not shelf.parts(name) else shelf.space_of(name)
        with self._mind.editing(space) as edit:
            found = edit.reading(name) or (edit.fresh(Fact, name) if is_fact else None)
            if found:
                closing.mark_done(edit, name, found.sources[:1])
        return found is not None

    def _decide(
        self,
        shelf: Shelf,
        autonomy: Autonomy | None,
        time_zone: str | None,
        in_conversation: bool | None,
        deadline_hours: float | None,
    ) -> tuple[Outlook, Decision]:
        outlook, config = Outlook(shelf, self._mind.time_zone(time_zone)), self._mind.parts.heartbeat
        if deadline_hours is not None:
            if not (type(deadline_hours) in (int, float) and 0 <= deadline_hours <= _MAX_DEADLINE_HOURS):
                raise InvalidInputError(f"deadline_hours must be from 0 to {_MAX_DEADLINE_HOURS:,}")
            config = replace(config, deadline_hours=deadline_hours)
        return outlook, checking.decide(outlook, config, autonomy or config.autonomy, in_conversation)

    def _worded(self, decision: Decision) -> Decision:
        try:
            model = self._mind.model(HEARTBEAT, self._scope.namespace)
        except ModelError as error:
            warn(str(error))
            return decision
        if model is None:
            return decision
        from agent_memory.cognition.heartbeat.wording import worded

        if not (decision := worded(model, decision)).should_act:
            # Its topics stay raised, so that the model is not asked again, but nobody was nudged.
            with self._mind.editing(self._scope.own) as edit:
                pulse = pulse_on(edit)
                edit.save(
                    replace(pulse, nudges=tuple(at for at in pulse.nudges if at != decision.at.timestamp()))
                )
        return decision


def _note_delivery(edit: Edit, key: str, now: datetime) -> None:
    """The edit's own time is from before it waited for its lock, and may precede the firing."""
    if timer := edit.load(Timer, timer_id(key)):
        edit.save(replace(timer, delivered_at=now, deliveries=timer.deliveries + 1))
