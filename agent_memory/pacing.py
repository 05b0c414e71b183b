"""Keeps background work in Python from holding the GIL for the 5 ms that the interpreter would allow it."""

import threading
from collections.abc import Iterable, Iterator
from time import monotonic, sleep
from typing import TypeVar

T = TypeVar("T")

_TURN_SECONDS = 300e-6
_PAUSE_SECONDS = 10e-6  # A mere release would end before a waiting thread had woken.

_thread = threading.local()


def become_background() -> None:
    _thread.is_background = True


def paced(items: Iterable[T]) -> Iterable[T]:
    """In a background thread, pauses between the items. A caller's own work goes at full speed."""
    return _with_pauses(items) if hasattr(_thread, "is_background") else items


def _with_pauses(items: Iterable[T]) -> Iterator[T]:
    turn_ends = 0.0
    for item in items:
        if monotonic() > turn_ends:
            sleep(_PAUSE_SECONDS)
            turn_ends = monotonic() + _TURN_SECONDS
        yield item
