"""Checks each request before any route sees it: its host, its origin, its token and its body."""

import asyncio
import ipaddress
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_memory.errors import AgentMemoryError, InvalidInputError
from agent_memory.server import inspector
from agent_memory.server.access import Access, Service
from agent_memory.server.bodies import check_json
from agent_memory.server.errors import Refusal, response_to
from agent_memory.server.sessions import bearer_in
from agent_memory.server.tokens import digest_of
from agent_memory.store.keys import CONTROL

MAX_BODY_BYTES = 1024 * 1024
DOCS_ASSETS = "/docs/assets"
OPEN_PATHS = frozenset({"/api/v1/health", "/docs", "/openapi.json", *inspector.PATHS})
"""Every other path needs a token, so that a new route cannot forget to ask for one."""

_BODY_TIMEOUT_SECONDS = 30
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^\s/*?#@]+")
_Headers = dict[bytes, bytes]


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        service: Service,
        hosts: Iterable[str],
        origins: Iterable[str],
        max_body_bytes: int,
    ) -> None:
        self._app, self._service, self._max_body_bytes = app, service, max_body_bytes
        self._hosts = frozenset({"localhost", *map(str.lower, hosts)})
        self._origins = frozenset(origins)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers: _Headers = dict(scope["headers"])
        try:
            self._check_site(headers)
            _check_url(scope)
            if scope["path"] not in OPEN_PATHS and not scope["path"].startswith(DOCS_ASSETS + "/"):
                scope["access"] = self._access_of(headers, scope)
                if self._has_body(headers):
                    body = await _body_of(receive)
                    check_json(body)
                    receive = _replaying(body, receive)
        except (Refusal, AgentMemoryError) as error:
            return await response_to(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_site(self, headers: _Headers) -> None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not _is_known(host, self._hosts):
            raise Refusal(403, f"the host {host!r:.80} is not allowed; see --allow-host", "host_not_allowed")
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1")
            if origin not in self._origins and origin not in (f"http://{host}", f"https://{host}"):
                message = f"the origin {origin!r:.80} is not allowed; see --allow-origin"
                raise Refusal(403, message, "origin_not_allowed")

    def _access_of(self, headers: _Headers, scope: Scope) -> Access:
        service, secret = self._service, bearer_in(headers.get(b"authorization", b"").decode("latin-1"))
        if access := service.access_for(digest_of(secret)):
            return access
        digest = service.sessions.token_behind(secret, scope.get("method", ""), scope["path"])
        if digest and (access := service.access_for(digest)):
            return access
        raise Refusal(401, "unauthorized", headers={"WWW-Authenticate": "Bearer"})

    def _has_body(self, headers: _Headers) -> bool:
        """Refuses one that could not be accepted, without reading it."""
        if b"transfer-encoding" in headers:
            raise Refusal(411, "a body needs a Content-Length, and must not be chunked")
        size_bytes = int(headers.get(b"content-length", 0))  # The HTTP parser has checked its form.
        if size_bytes > self._max_body_bytes:
            raise Refusal(413, f"the body is over the limit of {self._max_body_bytes:,} bytes", "too_large")
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if size_bytes and media_type != b"application/json":
            raise Refusal(415, "a body needs the header Content-Type: application/json")
        return size_bytes > 0


def checked_origin(url: str) -> str:
    """As a browser sends it."""
    if not _ORIGIN.fullmatch(origin := url.lower().removesuffix("/")):
        raise InvalidInputError(f"an origin must be like http://localhost:3000, not {url!r:.80}")
    return origin


def _check_url(scope: Scope) -> None:
    """Routing would drop a last line break and replace bad UTF-8, and so reach another key."""
    if CONTROL.search(scope["path"]):
        raise InvalidInputError("the path holds a control character")
    try:
        unquote_to_bytes(scope["raw_path"] + b"?" + scope["query_string"]).decode("utf-8")
        scope["query_string"].decode("ascii")
    except UnicodeDecodeError:
        raise InvalidInputError("the URL is not percent-encoded UTF-8") from None


@lru_cache(maxsize=64)
def _is_known(host: str, names: frozenset[str]) -> bool:
    """Any address passes, since a web page can rebind only a name to this machine."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in names
    return True


async def _body_of(receive: Receive) -> bytes:
    chunks = []
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            while (message := await receive())["type"] == "http.request":
                chunks.append(message.get("body", b""))
                if not message.get("more_body"):
                    return b"".join(chunks)
    except TimeoutError:
        raise Refusal(408, f"the body did not arrive within {_BODY_TIMEOUT_SECONDS} seconds") from None
    raise InvalidInputError("the connection closed before the body had arrived")


def _replaying(body: bytes, receive: Receive) -> Receive:
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
