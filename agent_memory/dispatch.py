"""Runs work on other threads."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

T = TypeVar("T")
R = TypeVar("R")

_POLL_SECONDS = 0.1
_MAX_HELPERS = 3
_MAX_THREADS = 8


def in_threads(
    work: Callable[[T], R], items: Iterable[T], limit: int, stopped: threading.Event | None = None
) -> Iterator[R]:
    """Results as they come. Takes an item only when a thread is free.

    `stopped` leaves the threads behind, and exit does not wait for them as it would for an executor's.
    """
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


def on_all_cores(work: Callable[[T], R], items: Sequence[T], items_per_thread: int) -> list[R]:
    """For work that releases the GIL. Fewer items than that are not worth a thread."""
    threads = min(len(items) // items_per_thread, os.cpu_count() or 1, _MAX_THREADS)
    if threads < 2:
        return list(map(work, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads, "agent-memory-model") as pool:
        return list(pool.map(work, items))


def begun(tasks: Sequence[Callable[[], R]]) -> Callable[[], list[R]]:
    """Starts the tasks on other cores. The function returned does those not yet started, and gives all."""
    futures: list[Future[R]] = []
    with suppress(RuntimeError):  # An exiting interpreter takes no more.
        futures += map(_helpers(os.getpid()).submit, tasks) if tasks else ()

    def results() -> list[R]:
        own = {n: tasks[n]() for n in reversed(range(len(tasks))) if n >= len(futures) or futures[n].cancel()}
        return [own[n] if n in own else futures[n].result() for n in range(len(tasks))]

    return results


@cache
def _helpers(process: int) -> "ThreadPoolExecutor":
    """By process, since a forked child has none of its parent's threads."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(min(max((os.cpu_count() or 1) - 1, 1), _MAX_HELPERS), "agent-memory-scan")
