"""The heartbeat's watcher, with its callback on the event loop."""

import asyncio
from collections.abc import Callable
from inspect import isawaitable
from typing import Self

from agent_memory.aio.threads import in_thread
from agent_memory.cognition.heartbeat.api import Watcher
from agent_memory.cognition.heartbeat.signal import Decision

Callback = Callable[[Decision], object]

_running = set[asyncio.Task[None]]()  # The loop holds its tasks weakly.


class AsyncWatcher:
    """Also an asynchronous context manager. It ends by itself with the store, or with `asyncio.run`."""

    def __init__(self, watch: Callable[[Callback], Watcher], callback: Callback) -> None:
        self._callback, self._loop = callback, asyncio.get_running_loop()
        self._calling: asyncio.Task[object] | None = None
        self._stopped = asyncio.Event()
        self._starting = in_thread(watch, self._hand_over)
        self._task = self._loop.create_task(self._run())
        _running.add(self._task)
        self._task.add_done_callback(_running.discard)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        """Waits for a callback that is under way, unless that is the caller."""
        self._stopped.set()
        if asyncio.current_task() is not self._calling:
            await asyncio.wait([self._task])

    async def _started(self) -> Self:
        try:
            await asyncio.shield(self._starting)
        except BaseException:
            self._stopped.set()
            raise
        return self

    async def _run(self) -> None:
        """A watcher that outlived its loop would use up decisions that nobody hears."""
        try:
            await self._stopped.wait()
        finally:
            await asyncio.wait([self._starting])
            if not self._starting.exception():
                await in_thread(self._starting.result().stop)

    def _hand_over(self, decision: Decision) -> None:
        asyncio.run_coroutine_threadsafe(self._call_back(decision), self._loop).result()

    async def _call_back(self, decision: Decision) -> None:
        self._calling = asyncio.current_task()
        if isawaitable(result := self._callback(decision)):
            await result
