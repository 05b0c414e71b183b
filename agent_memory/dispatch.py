"""Runs work on daemon threads, which exit does not wait for as it would for an executor's."""

import threading
from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.1


def in_threads(
    work: Callable[[T], R], items: Iterable[T], limit: int, stopped: threading.Event | None = None
) -> Iterator[R]:
    """Results as they come. Takes an item only when a thread is free. `stopped` leaves the threads behind."""
    finished = SimpleQueue[tuple[R] | BaseException]()

    def run(item: T) -> None:
        try:
            finished.put((work(item),))
        except BaseException as error:
            finished.put(error)

    def next_result() -> Iterator[R]:
        while not (stopped and stopped.is_set()):
            try:
                result = finished.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            if isinstance(result, BaseException):
                raise result
            yield result[0]
            return

    running = 0
    for item in items:
        threading.Thread(target=run, args=[item], name="agent-memory-task", daemon=True).start()
        if (running := running + 1) == limit:
            yield from next_result()
            running -= 1
    for _ in range(running):
        yield from next_result()
