"""Serves the inspector's files. They hold no data, so they need no token: the page calls the API."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from agent_memory.errors import StoreError
from agent_memory.server.access import Service

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_FILES = {
    f"/inspector/{file.relative_to(_FOLDER).as_posix()}".removesuffix("index.html"): file
    for file in _FOLDER.rglob("*")
    if file.suffix in _MEDIA_TYPES
}
_SHORTCUTS = ("/", "/inspector")
_HEADERS = {
    # With Trusted Types required and none allowed, the browser refuses to parse any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Referrer-Policy": "same-origin",  # With none at all, a browser may send "Origin: null".
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

PATHS = frozenset({*_FILES, *_SHORTCUTS})


def link(service: Service, url: str) -> str:
    """Signs one browser in. The ticket is in the fragment, which is in no request and no Referer."""
    try:
        return f"{url}/inspector/#ticket={service.sessions.ticket()}"
    except StoreError:  # A read-only store or a full disk can still be looked at, with a pasted token.
        return f"{url}/inspector/"


async def _serve(request: Request) -> Response:
    if (file := _FILES.get(request.scope["path"])) is None:
        return RedirectResponse("inspector/")
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], headers=_HEADERS)


router = APIRouter()
for path in sorted(PATHS):
    router.add_route(path, _serve, ["GET"], include_in_schema=False)
