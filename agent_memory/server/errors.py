"""Every failure as `{error, code?, retryable?}`, with the status that tells a client what to do next."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from agent_memory.errors import (
    AgentMemoryError,
    BudgetError,
    ConflictError,
    CorruptionError,
    CursorExpiredError,
    InvalidInputError,
    ModelError,
    StoreError,
)
from agent_memory.log import warn

_MAX_FAULTS_SHOWN = 5


class Failure(BaseModel):
    error: str
    code: str | None = None
    retryable: bool | None = None
    current_seq: int | None = None


class Refusal(HTTPException):
    """Raise it from a route. `code` defaults to the status's name, such as `not_found`."""

    def __init__(
        self, status: int, message: str, code: str | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers)
        self.code = code


def not_found(what: str) -> Refusal:
    return Refusal(404, f"{what} was not found")


def forbidden(why: str) -> Refusal:
    return Refusal(403, why)


def response_to(error: Exception) -> Response:
    status, failure = _failure_of(error)
    failure.error = failure.error.encode(errors="backslashreplace").decode()
    headers = error.headers if isinstance(error, HTTPException) else None
    return Response(failure.model_dump_json(exclude_none=True), status, headers, "application/json")


def _failure_of(error: Exception) -> tuple[int, Failure]:
    match error:
        case HTTPException(status_code=status):
            code = getattr(error, "code", None) or HTTPStatus(status).name.lower()
            return status, Failure(error=error.detail, code=code)
        case RequestValidationError():
            faults = "; ".join(map(_described, error.errors()[:_MAX_FAULTS_SHOWN]))
            return 400, Failure(error=faults, code="invalid_input")
        case InvalidInputError():
            return 400, Failure(error=str(error), code="invalid_input")
        case ConflictError():
            return 409, Failure(error=str(error), code="conflict", current_seq=error.current_seq)
        case CursorExpiredError():
            return 410, Failure(error=str(error), code="cursor_expired")
        case BudgetError():
            return 429, Failure(error=str(error), code="budget_spent", retryable=True)

    # What these say may name files, endpoints and other tenants' keys, so only the log gets it.
    warn(f"A request failed: {error}")
    match error:
        case ModelError():
            return 503, _logged("a model is unavailable", "model_unavailable", retryable=True)
        case CorruptionError():
            return 500, _logged("the store is damaged", "store_damaged", retryable=False)
        case StoreError():
            return 503, _logged("the store cannot do this now", "store_unavailable", retryable=True)
    return 500, _logged("the request failed", "internal", retryable=None)


def _logged(what: str, code: str, retryable: bool | None) -> Failure:
    return Failure(error=f"{what}; the server's log has the cause", code=code, retryable=retryable)


def _described(fault: Mapping[str, Any]) -> str:
    source, *path = fault["loc"]
    return f"{'.'.join(map(str, path)) or source:.200}: {fault['msg']}"


def handle_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return response_to(error)

    for kind in (HTTPException, RequestValidationError, AgentMemoryError, Exception):
        app.add_exception_handler(kind, handle)
