"""Runs the app on uvicorn, and stops it without dropping a request that has begun."""

import asyncio
import ipaddress
import signal
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from agent_memory.errors import InvalidInputError
from agent_memory.server import events
from agent_memory.server.errors import Refusal, response_to

BACKLOG = 2048

_GRACE_SECONDS = 20
_MAX_HEAD_BYTES = 64 * 1024
_STREAM_GRACE_SECONDS = 0.5


def listen(host: str, port: int) -> socket.socket:
    """Connections queue from now on. Port 0 takes a free one."""
    if not 0 <= port <= 65535:
        raise InvalidInputError(f"the port must be from 0 to 65535, not {port}")
    if not host.strip():  # A socket would take it to mean every interface.
        raise InvalidInputError("the host must not be empty")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=BACKLOG)


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's fast parser would buffer a URL or a header of any size, before any token is checked."""

    _room_bytes: int | None = _MAX_HEAD_BYTES
    """None within a body."""

    def data_received(self, data: bytes) -> None:
        if self._room_bytes is not None:
            head, data = data[: self._room_bytes], data[self._room_bytes :]
            self._room_bytes -= len(head)
            super().data_received(head)
        if self.transport.is_closing():
            return
        if self._room_bytes == 0:
            self._refuse()
        elif data:
            super().data_received(data)

    def on_headers_complete(self) -> None:
        self._room_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._room_bytes = _MAX_HEAD_BYTES
        super().on_message_complete()

    def _refuse(self) -> None:
        why = f"the URL and headers are over the limit of {_MAX_HEAD_BYTES:,} bytes"
        body = bytes(response_to(Refusal(431, why, "too_large")).body)
        self.transport.write(
            b"HTTP/1.1 431 Request Header Fields Too Large\r\nconnection: close\r\n"
            b"content-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)
        )
        self.transport.close()


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                loop="uvloop",
                http=_BoundedProtocol,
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
