"""Which provider to call, from arguments and the environment, and which key may be sent to it."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from agent_memory.errors import InvalidInputError, InvalidTypeError

LOCAL = "local"


class Vendor(NamedTuple):
    key_variable: str
    host: str
    default_model: str


VENDORS = {
    "openai": Vendor("OPENAI_API_KEY", "api.openai.com", "gpt-4.1-mini"),
    "mistral": Vendor("MISTRAL_API_KEY", "api.mistral.ai", "mistral-small-latest"),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    model: str
    base_url: str | None = field(repr=False)
    """None is the client's own default."""
    api_key: str = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def is_vendors_own(self) -> bool:
        """Whether this is the service that the client was made for, rather than a compatible one."""
        return self.base_url is None or _vendor_at(self.base_url) == self.provider


@dataclass(frozen=True, slots=True)
class NoEndpoint:
    missing_key: str | None
    """The variable that would have supplied a key. None if no model was wanted."""


def find_endpoint(
    provider: str | None, model: str | None, base_url: str | None, api_key: str | None
) -> Endpoint | NoEndpoint:
    for name, value in (
        ("provider", provider),
        ("model", model),
        ("base_url", base_url),
        ("api_key", api_key),
    ):
        if not isinstance(value, str | None):
            raise InvalidTypeError(f"{name} must be str, not {type(value).__name__}")
    # The variables describe one destination. Their key must not follow an argument to another.
    if not provider and not base_url:
        provider, base_url = _variable("AGENT_MEMORY_LLM_PROVIDER"), _variable("AGENT_MEMORY_LLM_BASE_URL")
        model = model or _variable("AGENT_MEMORY_LLM_MODEL")
        api_key = api_key or _variable("AGENT_MEMORY_LLM_API_KEY")

    provider = provider.strip().lower() if provider else None
    if provider == LOCAL:
        return NoEndpoint(None)
    if provider and provider not in VENDORS:
        raise InvalidInputError(
            f"provider must be {', '.join(VENDORS)} or {LOCAL}, not {provider!r:.40}; "
            "for any other, give its OpenAI-compatible base_url"
        )
    if base_url:
        owner = _vendor_at(base_url)
        provider = provider or owner or "openai"
    elif provider:
        owner = provider
    elif api_key:
        raise InvalidInputError("an API key needs a provider or a base_url, to say where it may be sent")
    elif found := _vendor_with_key(model):
        provider = owner = found
    else:
        return NoEndpoint(" or ".join(vendor.key_variable for vendor in VENDORS.values()))

    if owner:
        vendor = VENDORS[owner]
        model, api_key = model or vendor.default_model, api_key or _variable(vendor.key_variable)
        if not api_key:
            return NoEndpoint(vendor.key_variable)
    if not model:
        raise InvalidInputError("a base_url needs a model: pass model= or set AGENT_MEMORY_LLM_MODEL")
    # Given no key at all, both clients would take their vendor's from the environment.
    api_key = (api_key or "").strip() or "no-key"
    if not (api_key.isascii() and api_key.isprintable()):
        raise InvalidInputError("the API key holds a character that cannot be sent in a header")
    return Endpoint(provider, model, base_url, api_key)


def _variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _vendor_at(base_url: str) -> str | None:
    try:
        url = urlsplit(base_url)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise InvalidInputError(
            "base_url must be an http:// or https:// URL, such as http://localhost:11434/v1"
        )
    owners = (name for name, vendor in VENDORS.items() if (url.scheme, url.netloc) == ("https", vendor.host))
    return next(owners, None)


def _vendor_with_key(model: str | None) -> str | None:
    names = [name for name, vendor in VENDORS.items() if _variable(vendor.key_variable)]
    if "mistral" in names and "stral" in (model or ""):  # Also Ministral, Codestral and the like.
        return "mistral"
    return names[0] if names else None
