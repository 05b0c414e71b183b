"""Runs the app on uvicorn, and stops it without dropping a request that has begun."""

import asyncio
import ipaddress
import signal
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from agent_memory.errors import InvalidInputError
from agent_memory.server import events

_GRACE_SECONDS = 20
_STREAM_GRACE_SECONDS = 0.5


def listen(host: str, port: int) -> socket.socket:
    """Connections queue from now on. Port 0 takes a free one."""
    if not 0 <= port <= 65535:
        raise InvalidInputError(f"the port must be from 0 to 65535, not {port}")
    if not host.strip():  # A socket would take it to mean every interface.
        raise InvalidInputError("the host must not be empty")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                loop="uvloop",
                http="httptools",
                ws="none",
                lifespan="on",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )
        self._service = app.state.service

    def run_until_signalled(self, listener: socket.socket, announce: Callable[[], object]) -> None:
        """Returns after SIGTERM or SIGINT, so that the caller can close the store."""
        # uvicorn raises the signal again once it has stopped, which by default would end the process.
        before = {
            number: signal.signal(number, self.handle_exit) for number in (signal.SIGTERM, signal.SIGINT)
        }
        try:
            announce()
            self.run([listener])
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stopping.set()
        asyncio.get_running_loop().call_later(_STREAM_GRACE_SECONDS, self._cut_streams)
        await super().shutdown(sockets)

    def _cut_streams(self) -> None:
        """One whose client has stopped reading cannot end by itself. The client can resume it."""
        for connection in list(self.server_state.connections):
            if (getattr(connection, "scope", None) or {}).get("path") == events.PATH:
                connection.transport.abort()
