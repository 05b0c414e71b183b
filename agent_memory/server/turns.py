"""Lets searches take turns. Dozens at once would spend their time passing the GIL around."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import TypeVar

_Result = TypeVar("_Result")

_MAX_AT_ONCE = 4
_SPARE_THREADS = 32
_STALL_SECONDS = 0.05


class Turns:
    def __init__(self, workers: int) -> None:
        """`workers` is how many server processes share the cores."""
        cores = max((os.cpu_count() or 1) // workers, 1)
        self._usual = ThreadPoolExecutor(min(cores, _MAX_AT_ONCE), "agent-memory-search")
        self._spare = ThreadPoolExecutor(_SPARE_THREADS, "agent-memory-slow-search")
        self._last_start = 0.0

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """If the queue stalls, as behind searches that wait for a model, the work moves to a spare thread."""
        queued = self._usual.submit(self._start, work)
        result = asyncio.wrap_future(queued)
        while not (queued.running() or queued.done()):
            await asyncio.wait([result], timeout=_STALL_SECONDS)
            if monotonic() - self._last_start >= _STALL_SECONDS and queued.cancel():
                return await asyncio.wrap_future(self._spare.submit(work))
        return await result

    def _start(self, work: Callable[[], _Result]) -> _Result:
        self._last_start = monotonic()
        return work()
