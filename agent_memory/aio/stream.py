"""A blocking iterator as an asynchronous one."""

import asyncio
from collections import deque
from collections.abc import Callable, Generator, Iterator
from time import monotonic
from typing import Any, Generic, Self, TypeVar

from agent_memory.aio.threads import in_thread
from agent_memory.events.api import POLL_SECONDS

T = TypeVar("T")

_FIRST_BATCH_ITEMS, _MAX_BATCH_ITEMS = 16, 1024
_MAX_BATCH_SECONDS = 0.005


class Stream(Generic[T]):
    """For `async for`. It starts at its first step, or when it is awaited. A cancelled step loses nothing."""

    def __init__(self, start: Callable[[], Iterator[list[T]]]) -> None:
        """An empty batch means that there is nothing yet."""
        self._start = start
        self._batches: Iterator[list[T]] | None = None
        self._ready = deque[T]()
        self._reading: asyncio.Future[list[T] | None] | None = None
        self._turn = asyncio.Lock()

    def __await__(self) -> Generator[Any, None, Self]:
        return self._started().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T:
        if not self._ready:
            async with self._turn:
                while not self._ready:
                    await self._read()
        return self._ready.popleft()

    async def _started(self) -> Self:
        async with self._turn:
            await self._source()
        return self

    async def _source(self) -> Iterator[list[T]]:
        if self._batches is None:
            self._batches = await in_thread(self._start)
        return self._batches

    async def _read(self) -> None:
        batches = await self._source()
        reading = self._reading = self._reading or in_thread(lambda: next(batches, None))
        await asyncio.wait([reading])  # Which, if cancelled, leaves the batch for the next step.
        self._reading = None
        if (batch := reading.result()) is None:
            raise StopAsyncIteration
        self._ready += batch
        if not batch:
            await asyncio.sleep(POLL_SECONDS)


def in_batches(items: Iterator[T]) -> Iterator[list[T]]:
    """A trip to a thread costs as much as a hundred items. The time limit also bounds a batch's bytes."""
    batch, limit, deadline = list[T](), _FIRST_BATCH_ITEMS, monotonic() + _MAX_BATCH_SECONDS
    try:
        for item in items:
            batch.append(item)
            if len(batch) == limit or monotonic() > deadline:
                yield batch
                batch, limit = [], min(4 * limit, _MAX_BATCH_ITEMS)
                deadline = monotonic() + _MAX_BATCH_SECONDS
    except Exception:
        yield from filter(None, [batch])  # What precedes a damaged record still arrives.
        raise
    yield from filter(None, [batch])
