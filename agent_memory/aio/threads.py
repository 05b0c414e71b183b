"""Runs blocking calls away from the event loop."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar, TypeVarTuple

R = TypeVar("R")
Arguments = TypeVarTuple("Arguments")

MAX_THREADS = 64


def in_thread(call: Callable[[*Arguments], R], *arguments: *Arguments) -> asyncio.Future[R]:
    """Not the loop's own few threads: calls that wait for a model would starve its DNS look-ups."""

    def run() -> R:
        try:
            return call(*arguments)
        except StopIteration as error:  # A future cannot hold it, and would never finish.
            raise RuntimeError("the call raised StopIteration") from error

    return asyncio.get_running_loop().run_in_executor(_pool(os.getpid()), copy_context().run, run)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """By process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(MAX_THREADS, "agent-memory-async")
