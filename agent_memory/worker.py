"""The background daemon: a thread for each lane of work, so that a slow model never delays a flush."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from agent_memory.errors import BackgroundError
from agent_memory.log import warn
from agent_memory.pacing import become_background

_TICK_SECONDS = 0.4
_MAX_RETRY_SECONDS = 300.0


@dataclass(slots=True)
class Lane:
    name: str
    step: Callable[[bool], bool]
    """Does one piece of work, given whether the store is idle. Says whether there was any."""
    idle_after_seconds: float = 0.0
    writes: bool = False
    """Whether its steps write to the store. They must not end the quiet period that they wait for."""
    error: Exception | None = None
    """The last failure, until the lane has recovered."""
    is_reported: bool = False
    busy: threading.Lock = field(default_factory=threading.Lock)
    wake: threading.Event = field(default_factory=threading.Event)


class CompactionWorker:
    def __init__(self, lanes: Iterable[Lane], activity: Callable[[], int]) -> None:
        self._lanes = {lane.name: lane for lane in lanes}
        self._activity = activity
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
        retry_seconds = 0.0

        def is_idle() -> bool:
            nonlocal last_activity, quiet_since
            with suppress(Exception):  # The step will meet the same fault, and report it.
                if (activity := self._activity()) != last_activity:
                    last_activity, quiet_since = activity, time.monotonic()
            return time.monotonic() - quiet_since >= lane.idle_after_seconds

        while not self._stopping.is_set():
            lane.wake.wait(_TICK_SECONDS)
            lane.wake.clear()
            earlier_error, idle = lane.error, is_idle()
            while not self._stopping.is_set():
                with lane.busy:
                    if not self._step(lane, idle):
                        break
                idle = is_idle() or (idle and lane.writes)

            if (error := lane.error) and error is not earlier_error:
                if str(error) != str(earlier_error):
                    warn(_describe(lane, error))
                retry_seconds = min(2 * retry_seconds + 1, _MAX_RETRY_SECONDS)
                self._stopping.wait(retry_seconds)
            elif not error:
                retry_seconds = 0.0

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
