"""Makes asynchronous methods of blocking ones, with their signatures and their docstrings."""

import threading
from collections.abc import Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from agent_memory.aio.stream import Stream, in_batches
from agent_memory.aio.threads import in_thread

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
AnyTwin = TypeVar("AnyTwin", bound="Twin[Any]")


class Twin(Generic[T]):
    """Stands for a blocking object. That is made on first need, so that making a twin never blocks."""

    @classmethod
    def _standing_for(cls, make: Callable[[], T]) -> Self:
        twin = object.__new__(cls)
        twin._stand_for(make)
        return twin

    def _stand_for(self, make: Callable[[], T]) -> None:
        self._make, self._making = make, threading.Lock()
        self._made: T | None = None

    @property
    def sync(self) -> T:
        """The blocking object, for code on other threads."""
        if self._made is None:
            with self._making:
                if self._made is None:
                    self._made = self._make()
        return self._made


def awaited(
    method: Callable[Concatenate[Any, P], R],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(twin: Twin[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await in_thread(lambda: method(twin.sync, *args, **kwargs))

    return call


def streamed(method: Callable[Concatenate[Any, P], Iterator[R]]) -> Callable[Concatenate[Any, P], Stream[R]]:
    @wraps(method)
    def call(twin: Twin[Any], /, *args: P.args, **kwargs: P.kwargs) -> Stream[R]:
        return Stream(lambda: in_batches(method(twin.sync, *args, **kwargs)))

    return call


def viewed(method: Callable[Concatenate[Any, P], object]) -> Callable[Concatenate[AnyTwin, P], AnyTwin]:
    """For a method that returns another of its own kind. Its errors come from the first call on that."""

    @wraps(method)
    def call(twin: AnyTwin, /, *args: P.args, **kwargs: P.kwargs) -> AnyTwin:
        return twin._standing_for(lambda: method(twin.sync, *args, **kwargs))

    return call
