"""Loads what a search needs, once the client has its first answer."""

import threading
from typing import Any, Self

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext

from agent_memory import AgentMemory, AgentMemoryError, log

_DELAY_SECONDS = 0.3
"""Loading competes for the interpreter, so the client's opening requests go first."""


class Warming:
    """Middleware. Clients give a server some ten seconds to answer, and a model may have to be downloaded."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        self._timer = threading.Timer(_DELAY_SECONDS, self._warm)

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.request_id is not None and self._timer.ident is None:
            self._timer.start()
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """The store must not close under a search."""
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()

    def _warm(self) -> None:
        try:
            self._memory.search("ready", 1, recalls=False)
        except AgentMemoryError as error:
            log.warn(f"search is not ready: {error}")
