"""The vendors' official clients, which are slow to import and so are loaded by the first call."""

import re
from typing import TYPE_CHECKING, Any

from agent_memory.errors import ModelError
from agent_memory.models.chat import NotChargedError, PromptTooLongError
from agent_memory.models.endpoint import Endpoint

if TYPE_CHECKING:
    from mistralai.client import Mistral
    from openai import OpenAI

_TOO_LONG = re.compile(
    r"context[ _](?:length|size|window)|too (?:long|large)|too many tokens|token count.{0,30}exceeds",
    re.IGNORECASE,
)
_ESSENTIAL_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")


def openai_client(endpoint: Endpoint, timeout_seconds: float, retries: int) -> "OpenAI":
    from openai import OpenAI

    return OpenAI(
        api_key=endpoint.api_key,
        base_url=endpoint.base_url,
        timeout=timeout_seconds,
        max_retries=retries,
        default_headers={"Authorization": f"Bearer {endpoint.api_key}"},
    )


def without_ambient_headers(client: "OpenAI", endpoint: Endpoint) -> dict[str, Any]:
    """The client would send any server the headers in OPENAI_* variables, credentials among them."""
    from openai import omit

    if endpoint.is_openais_own:
        return {}
    return {name: omit for name in client.default_headers if name not in _ESSENTIAL_HEADERS}


def mistral_client(endpoint: Endpoint, timeout_seconds: float, retries: int) -> "Mistral":
    from mistralai.client import Mistral
    from mistralai.client.utils import BackoffStrategy, RetryConfig

    # This client retries for a time, not a number of times: allow about that many doubling pauses.
    backoff = BackoffStrategy(500, 8000, 2.0, 500 * (2**retries - 1), jitter_ms=100)
    return Mistral(
        api_key=endpoint.api_key,
        server_url=endpoint.base_url and endpoint.base_url.rstrip("/").removesuffix("/v1"),
        timeout_ms=round(timeout_seconds * 1000),
        retry_config=RetryConfig("backoff" if retries else "none", backoff, True),
    )


def explain(error: Exception, endpoint: Endpoint, expected: str) -> ModelError:
    """Without the key. Whatever the server said comes after a colon."""
    name, kind, status = endpoint.name, type(error).__name__, getattr(error, "status_code", None)
    if status in (401, 403):  # The body may quote a part of the key.
        return NotChargedError(f"{name} refused the API key (HTTP {status})")
    detail = " ".join(str(error).replace(endpoint.api_key, "[key]").split())
    if status == 413 or (status in (400, 422) and _TOO_LONG.search(detail)):
        return PromptTooLongError(f"the prompt is too long for {name}")
    if isinstance(error, AttributeError | LookupError | TypeError):
        return ModelError(f"{name} answered with something other than {expected}; check its URL")
    if isinstance(status, int) and status >= 400:
        return NotChargedError(f"{name} failed with HTTP {status}: {detail:.300}")
    # A request that timed out may well have been answered, and charged for.
    return (NotChargedError if "Connect" in kind else ModelError)(f"{name} failed with {kind}: {detail:.300}")
