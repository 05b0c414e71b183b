"""Puts the routes, the guard and the docs together."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware

from agent_memory import AgentMemory
from agent_memory.server import events, inspector, keyoku, native
from agent_memory.server.access import Service
from agent_memory.server.errors import Failure, handle_errors
from agent_memory.server.guard import DOCS_ASSETS, MAX_BODY_BYTES, OPEN_PATHS, Guard, checked_origin
from agent_memory.server.main_token import check_token


def create_app(
    memory: AgentMemory,
    token: str,
    *,
    hosts: Sequence[str] = (),
    origins: Sequence[str] = (),
    max_body_bytes: int = MAX_BODY_BYTES,
    workers: int = 1,
) -> FastAPI:
    """An ASGI app on `memory`, which the caller closes. `token` is unlimited.

    `hosts` are names that it answers to besides localhost, and `origins` the web pages that may call it.
    `workers` is how many processes serve on this machine.
    """
    check_token(token, "token")
    origins = list(map(checked_origin, origins))
    app = FastAPIOffline(
        title="Agent Memory",
        version=version("agent-memory"),
        redoc_url=None,
        static_url=DOCS_ASSETS,
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        responses={"4XX": {"model": Failure, "description": "Refused"}},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service = Service(memory, token, workers)
    for part in (native, keyoku, events, inspector):
        app.include_router(part.router)
    handle_errors(app)
    app.add_middleware(Guard, service, hosts, origins, max_body_bytes)
    if origins:
        app.add_middleware(CORSMiddleware, allow_origins=origins, allow_methods=["*"], allow_headers=["*"])
    _document_tokens(app)
    return app


def _document_tokens(app: FastAPI) -> None:
    """The guard asks for the token, so FastAPI does not know of it."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        schema = generate()
        schema.setdefault("components", {})["securitySchemes"] = {
            "token": {"type": "http", "scheme": "bearer"}
        }
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
        return schema

    app.openapi = openapi  # type: ignore[method-assign]
