"""Cognition's background work. It imports the rest only once some namespace has derived records."""

import threading
from collections import OrderedDict
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import TYPE_CHECKING, Any

from agent_memory.cognition import state
from agent_memory.cognition.parts import Parts
from agent_memory.dispatch import in_threads
from agent_memory.errors import BudgetError, ModelError
from agent_memory.models.config import REMEMBER
from agent_memory.store.keys import DERIVED

if TYPE_CHECKING:
    from agent_memory.cognition.mind import Mind

_MAX_DELAY_SECONDS = 5.0
"""A store that never falls quiet is read after this long."""
_TALLY_SECONDS = _SURVEY_SECONDS = _OVER_BUDGET_SECONDS = 60.0
_FAILURES_IN_AN_OUTAGE = 3
_REST_PER_SURVEY = 300
"""After listing the namespaces, rest this many times as long, so that thousands cost 1% of a core."""


class Cognition:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._minds: list[Mind] = []
        self._to_read = OrderedDict[str, float]()
        """By namespace, when it was noticed."""
        self._held_by_others = set[str]()
        self._to_think: dict[str, None] = {}
        self._over_budget: dict[str, tuple[float, str]] = {}
        self._surveyed: tuple[int, float] | None = None
        self._survey_after = 0.0
        self._tally_after = monotonic() + _TALLY_SECONDS
        self._lock = threading.Lock()

    @property
    def mind(self) -> "Mind":
        if not self._minds:
            from agent_memory.cognition.mind import Mind

            with self._lock:
                self._minds = self._minds or [Mind(self._parts)]
        return self._minds[0]

    def follow(self, namespace: str) -> None:
        state.follow(self._parts.store, namespace)
        if namespace not in self._to_read:
            self._to_read[namespace] = monotonic()

    def erased(self, namespace: str, key: str | None = None, prefix: str = "") -> None:
        """Erases what was derived from the key, or else from all under the prefix."""
        if state.has_records(self._parts.store, namespace):
            from agent_memory.cognition import erasure

            if key is None:
                erasure.after_prefix(self.mind, namespace, prefix)
            else:
                erasure.after_keys(self.mind, namespace, [key])

    def hurry(self) -> None:
        """Makes the next steps do all that is due."""
        self._surveyed, self._survey_after, self._tally_after = None, 0.0, 0.0

    def read(self, idle: bool) -> bool:
        """One step of the work that needs no model."""
        if self._parts.store.read_only or self._parts.stopped.is_set():
            return False
        if self._minds and (self.mind.tally.has_revival or monotonic() >= self._tally_after):
            self._tally_after = monotonic() + _TALLY_SECONDS
            self.mind.write_tally()
        if not self._to_read:
            self._survey()
        if not self._to_read:
            while self._held_by_others:  # For the next tick.
                self._to_read[self._held_by_others.pop()] = 0.0
            return False
        namespace, noticed = self._to_read.popitem(last=False)  # First, so that a new write is noticed anew.
        is_due = has_more = idle or monotonic() - noticed > _MAX_DELAY_SECONDS
        try:
            has_more = not is_due or self._read(namespace)
        finally:
            if has_more:
                self._to_read[namespace] = noticed
                self._to_read.move_to_end(namespace, last=is_due)
        return is_due

    def think(self, idle: bool) -> bool:
        """One batch for the model in each of a few namespaces, which take turns."""
        now, stopped = self._parts.clock(), self._parts.stopped
        resting = {
            name for name, (since, _) in self._over_budget.items() if abs(now - since) < _OVER_BUDGET_SECONDS
        }
        if not (names := [name for name in list(self._to_think) if name not in resting]) or stopped.is_set():
            return False
        did_work, failures = False, list[ModelError]()
        # One outage is not met anew for every namespace.
        turns = takewhile(lambda _: len(failures) < _FAILURES_IN_AN_OUTAGE, names)
        # A request cannot be interrupted, so each gets a thread that `stop` can leave behind.
        limit = self._parts.budget().config.concurrent_calls
        for outcome in in_threads(partial(self._think, idle=idle), turns, limit, stopped):
            if isinstance(outcome, ModelError):
                failures.append(outcome)
            did_work |= outcome is True
        if failures:
            raise failures[0]
        return did_work

    def stats(self, spaces: list[str]) -> dict[str, Any] | None:
        if not (spaces := [space for space in spaces if state.is_followed(self._parts.store, space)]):
            return None
        overviews = [self.mind.shelf(space).overview for space in spaces]
        delay = next((self._over_budget[space][1] for space in spaces if space in self._over_budget), None)
        try:
            model = self._parts.models[REMEMBER]
        except ModelError as error:
            model, delay = None, str(error)
        last_dream = max(filter(None, (each.last_dream for each in overviews)), default=None)
        return {
            "unread": sum(map(self.mind.follower.behind, spaces)),
            "waiting_for_model": sum(each.waiting for each in overviews),
            "model": model.name if model else None,
            "delayed_by": delay,
            "remembered_bytes": sum(each.remembered_bytes for each in overviews),
            "dream_every_hours": min(filter(None, (each.dream_hours for each in overviews)), default=None),
            "last_dream_at": last_dream and last_dream.isoformat(),
        }

    def stop(self) -> None:
        self._parts.stopped.set()
        if self._minds:
            self.mind.write_tally(patience_seconds=1.0)

    def _survey(self) -> None:
        """For what other processes and plain puts have written, and for what time has made due."""
        started, store, now = monotonic(), self._parts.store, self._parts.clock()
        activity = store.activity()
        is_as_before = (
            self._surveyed
            and self._surveyed[0] == activity
            and abs(now - self._surveyed[1]) < _SURVEY_SECONDS
        )
        if started >= self._survey_after and not is_as_before:
            for name in store.namespaces(derived=True):
                self._to_read.setdefault(name.removeprefix(DERIVED), started)
            self._surveyed = activity, now
            self._survey_after = monotonic() + _REST_PER_SURVEY * (monotonic() - started)

    def _read(self, namespace: str) -> bool:
        """Says whether there may be more."""
        from agent_memory.cognition import dreams, lifecycle
        from agent_memory.cognition.shelf import BusyError

        mind = self.mind
        if not state.is_followed(mind.store, namespace):
            return False
        try:
            if mind.follower.step(namespace):
                return True
        except BusyError:  # Another node has it, and may have frozen. The other namespaces go first.
            self._held_by_others.add(namespace)
            return False
        shelf = mind.shelf(namespace)
        if lifecycle.is_due(mind, shelf):
            lifecycle.run(mind, namespace)
        if (shelf.overview.waiting and self._parts.models.is_asked_for(REMEMBER)) or dreams.is_due(shelf):
            self._to_think[namespace] = None
        return False

    def _think(self, namespace: str, idle: bool) -> bool | ModelError:
        from agent_memory.cognition import dreams

        mind, did_work = self.mind, False
        try:
            if (waiting := mind.shelf(namespace).overview.waiting) and self._parts.models[REMEMBER]:
                from agent_memory.cognition import model_reader

                if not idle and waiting < model_reader.BATCH_TURNS[0]:
                    return False  # More turns may yet join the batch.
                did_work = model_reader.read_batch(mind, namespace)
            if not did_work and dreams.is_due(mind.shelf(namespace)):
                if not idle:
                    return False
                dreams.run(mind, namespace)
        except BudgetError as error:  # No fault, and backing off would hold up the other namespaces.
            self._over_budget[namespace] = self._parts.clock(), str(error)
            return False
        except ModelError as error:
            self._to_think[namespace] = self._to_think.pop(
                namespace, None
            )  # To the back, so it holds up no other.
            return error
        self._over_budget = {name: since for name, since in self._over_budget.items() if name != namespace}
        if not did_work:
            self._to_think.pop(namespace, None)
        return did_work
