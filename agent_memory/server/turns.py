"""Lets searches take turns. Dozens at once would spend their time passing the GIL around."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")

_MAX_AT_ONCE = 4
_MAX_THREADS = 32
_TURN_SECONDS = 0.05


class Turns:
    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(min(os.cpu_count() or 1, _MAX_AT_ONCE))
        self._threads = ThreadPoolExecutor(_MAX_THREADS, "agent-memory-search")

    async def run(self, work: Callable[[], _Result]) -> _Result:
        """Work that outlasts its turn, as when it waits for a model, goes on and holds nobody up."""
        async with self._turns:
            result = asyncio.get_running_loop().run_in_executor(self._threads, work)
            await asyncio.wait([result], timeout=_TURN_SECONDS)
        return await result
