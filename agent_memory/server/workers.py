"""More server processes on one port, since each has a GIL of its own."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import get_context, parent_process

from agent_memory.server.running import BACKLOG

Serve = Callable[[socket.socket], object]


@contextmanager
def helping(count: int, listener: socket.socket, serve: Serve) -> Iterator[Callable[[], None]]:
    """Enter it before any thread starts. On exit it stops them as SIGTERM does, and waits.

    They begin on the call that it gives, so that a bad setting is reported once, by this process.
    """
    if count:  # Only now that it is bound, so that a port that is in use has been refused.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    context = get_context("fork")
    begun = context.Semaphore(0)
    workers = [context.Process(target=_work, args=[begun.acquire, listener, serve]) for _ in range(count)]

    def begin() -> None:
        for _ in workers:
            begun.release()

    try:
        for worker in workers:
            worker.start()
        yield begin
    finally:
        started = [worker for worker in workers if worker.pid]
        for worker in started:
            worker.terminate()
        for worker in started:
            worker.join()


def _work(wait: Callable[[], object], first: socket.socket, serve: Serve) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the parent, or a second signal would cut requests short.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    address, family = first.getsockname(), first.family
    first.close()
    wait()
    # Linux spreads connections over a port's sockets. On one socket, the first to wake takes them all.
    serve(socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True))


def _end_with_parent() -> None:
    """Or after a `kill -9` the workers would keep the port."""
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
