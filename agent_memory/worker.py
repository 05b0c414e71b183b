"""The background daemon: a thread for each lane of work, so that a slow model never delays a flush."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf

from agent_memory.errors import BackgroundError
from agent_memory.log import warn
from agent_memory.pacing import become_background

_TICK_SECONDS = 0.4
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 1.0, 300.0
_DORMANT_AFTER_SECONDS, _DORMANT_TICK_SECONDS = 10.0, 5.0
"""In a store that has been quiet for so long, a lane looks only for what time has made due."""


@dataclass(slots=True)
class Lane:
    name: str
    step: Callable[[bool], bool]
    """Does one piece of work, given whether the store is idle. Says whether there was any."""
    idle_after_seconds: float = 0.0
    writes: bool = False
    """Whether its steps write to the store. They must not end the quiet period that they wait for."""
    patience_seconds: float = inf
    """A store that never falls quiet counts as idle this often."""
    error: Exception | None = None
    """The last failure, until the lane has recovered."""
    is_reported: bool = False
    busy: threading.Lock = field(default_factory=threading.Lock)
    wake: threading.Event = field(default_factory=threading.Event)


class _Watch:
    """Asks the store for its activity once a tick, for all lanes."""

    def __init__(self, activity: Callable[[], int]) -> None:
        self._activity, self._lock = activity, threading.Lock()
        self._last: int | None = None
        self._asked_at, self._changed_at = -inf, time.monotonic()

    def quiet_seconds(self) -> float | None:
        """None while the store cannot be reached."""
        with self._lock:
            if (now := time.monotonic()) - self._asked_at >= _TICK_SECONDS:
                activity = None
                with suppress(Exception):  # A step will meet the same fault, and report it.
                    activity = self._activity()
                if activity != self._last:
                    self._last, self._changed_at = activity, now
                self._asked_at = time.monotonic()
            return None if self._last is None else now - self._changed_at


class CompactionWorker:
    def __init__(self, lanes: Iterable[Lane], activity: Callable[[], int]) -> None:
        self._lanes = {lane.name: lane for lane in lanes}
        self._activity, self._watch = activity, _Watch(activity)
        self._threads: list[threading.Thread] = []
        self._start_lock = threading.Lock()
        self._stopping = threading.Event()

    @property
    def is_started(self) -> bool:
        return bool(self._threads)

    def start(self) -> None:
        """Or wakes the lanes, if they are running."""
        with self._start_lock:
            if self._threads:
                for lane in self._lanes.values():
                    lane.wake.set()
            elif not self._stopping.is_set():
                # An exiting interpreter may refuse new threads. Closing does what they would have done.
                with suppress(RuntimeError):
                    for lane in self._lanes.values():
                        name = f"agent-memory-{lane.name}"
                        thread = threading.Thread(target=self._run, args=[lane], name=name, daemon=True)
                        thread.start()
                        self._threads.append(thread)

    def stop(self) -> None:
        """Waits for the steps under way, which the caller has asked to return soon."""
        with self._start_lock:
            self._stopping.set()
        for lane in self._lanes.values():
            lane.wake.set()
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()

    def wait(self) -> None:
        """Does all that is due in the caller's thread, without waiting for the store to fall quiet."""
        for lane in self._lanes.values():
            with lane.busy:
                while not self._stopping.is_set() and self._step(lane, idle=True):
                    pass
        self.raise_errors(*self._lanes)

    def raise_errors(self, *lane_names: str) -> None:
        """Each failure is raised once."""
        for lane in map(self._lanes.__getitem__, lane_names):
            if (error := lane.error) and not lane.is_reported:
                lane.is_reported = True
                raise BackgroundError(_describe(lane, error)) from error

    def errors(self) -> dict[str, str]:
        return {name: str(error) for name, lane in self._lanes.items() if (error := lane.error)}

    def _run(self, lane: Lane) -> None:
        become_background()
        last_activity, quiet_since = None, time.monotonic()
        stepped_at = idle_at = quiet_since
        retry_seconds = 0.0

        def is_idle() -> bool:
            nonlocal last_activity, quiet_since
            with suppress(Exception):  # The step will meet the same fault, and report it.
                if (activity := self._activity()) != last_activity:
                    last_activity, quiet_since = activity, time.monotonic()
            return time.monotonic() - quiet_since >= lane.idle_after_seconds

        while not self._stopping.is_set():
            may_sleep = not (lane.wake.wait(_TICK_SECONDS) or lane.error)
            may_sleep &= time.monotonic() - stepped_at < _DORMANT_TICK_SECONDS
            if may_sleep and (self._watch.quiet_seconds() or 0) > _DORMANT_AFTER_SECONDS:
                continue
            lane.wake.clear()
            earlier_error, idle = lane.error, is_idle() or time.monotonic() - idle_at > lane.patience_seconds
            while not self._stopping.is_set():
                with lane.busy:
                    if not self._step(lane, idle):
                        break
                idle = is_idle() or (idle and lane.writes)
            stepped_at = time.monotonic()
            idle_at = stepped_at if idle else idle_at

            if (error := lane.error) and error is not earlier_error:
                if str(error) != str(earlier_error):
                    warn(_describe(lane, error))
                retry_seconds = min(2 * retry_seconds + _FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS)
                if self._store_returns_within(retry_seconds):
                    retry_seconds = 0.0
            elif not error:
                retry_seconds = 0.0

    def _store_returns_within(self, seconds: float) -> bool:
        """Waits that long, unless an outage of the store ends first."""
        deadline, was_away = time.monotonic() + seconds, False
        while time.monotonic() < deadline and not self._stopping.is_set():
            if self._watch.quiet_seconds() is None:
                was_away = True
            elif was_away:
                return True
            self._stopping.wait(_TICK_SECONDS)
        return was_away and self._watch.quiet_seconds() is not None

    def _step(self, lane: Lane, idle: bool) -> bool:
        try:
            worked = lane.step(idle)
        except Exception as error:
            if not self._stopping.is_set():
                lane.error, lane.is_reported = error, False
            return False
        if worked or idle:  # An idle step retries all that is due.
            lane.error = None
        return worked


def _describe(lane: Lane, error: Exception) -> str:
    return f"background work ({lane.name}) failed and will be retried: {error}"
