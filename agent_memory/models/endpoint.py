"""The vendors, where a choice of model leads, and which key may be sent there."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.models.config import EMBED, MERGE, RERANK, ModelConfig, variable

LOCAL = "local"

HOSTED_CONTEXT_TOKENS = 32_000
_OWN_CONTEXT_TOKENS = 4096  # Ollama's default. It cuts a longer prompt short without saying so.


class Vendor(NamedTuple):
    key_variable: str | None
    hosts: str
    """A pattern for those that its key may be sent to."""
    base_url: str | None = None
    """Of its OpenAI-compatible API. None is its client's own default."""
    chat_model: str | None = None
    embedding_model: str | None = None


VENDORS = {
    "openai": Vendor("OPENAI_API_KEY", r"api\.openai\.com", None, "gpt-4.1-mini", "text-embedding-3-small"),
    "mistral": Vendor("MISTRAL_API_KEY", r"api\.mistral\.ai", None, "mistral-small-latest", "mistral-embed"),
    "azure": Vendor("AZURE_OPENAI_API_KEY", r"[\w-]+\.(openai|services\.ai|cognitiveservices)\.azure\.com"),
    "anthropic": Vendor(
        "ANTHROPIC_API_KEY", r"api\.anthropic\.com", "https://api.anthropic.com/v1/", "claude-haiku-4-5"
    ),
    "gemini": Vendor(
        "GEMINI_API_KEY",
        r"generativelanguage\.googleapis\.com",
        "https://generativelanguage.googleapis.com/v1beta/openai/",
        "gemini-3.5-flash",
        "gemini-embedding-001",
    ),
    "ollama": Vendor(None, "", "http://localhost:11434/v1"),
}
_JINA = Vendor(
    "JINA_API_KEY", r"api\.jina\.ai", "https://api.jina.ai/v1", "jina-reranker-v2-base-multilingual"
)
_FOUND_BY_KEY = ("openai", "mistral")


@dataclass(frozen=True, slots=True)
class Endpoint:
    provider: str
    model: str
    base_url: str | None = field(repr=False)
    """None is the client's own default."""
    api_key: str = field(repr=False)
    context_tokens: int

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def is_openais_own(self) -> bool:
        """Rather than a server that speaks its protocol."""
        return self.provider == "openai" and (self.base_url is None or _vendor_at(self.base_url) == "openai")


@dataclass(frozen=True, slots=True)
class NoEndpoint:
    missing_key: str | None
    """The variable that would have supplied a key. None if no model was wanted."""


def required_endpoint(chosen: ModelConfig, api_key: str | None, operation: str) -> Endpoint:
    if isinstance(endpoint := find_endpoint(chosen, api_key, operation), NoEndpoint):
        raise InvalidInputError(
            f"{chosen.provider} needs {endpoint.missing_key or 'no server, so it is not hosted'}"
        )
    return endpoint


def find_endpoint(chosen: ModelConfig, api_key: str | None, operation: str = MERGE) -> Endpoint | NoEndpoint:
    vendors = VENDORS | {"jina": _JINA} if operation == RERANK else VENDORS
    if not isinstance(api_key, str | None):
        raise InvalidTypeError(f"api_key must be str, not {type(api_key).__name__}")
    provider, model, base_url = (chosen.provider or "").strip().lower(), chosen.model, chosen.base_url
    if provider == LOCAL:
        return NoEndpoint(None)
    if provider and provider not in vendors:
        raise InvalidInputError(
            f"provider must be {', '.join(vendors)} or {LOCAL}, not {provider!r:.40}; "
            "for any other, give its OpenAI-compatible base_url"
        )
    if chosen.api_key_env and not (api_key := api_key or variable(chosen.api_key_env)):
        # Not repeated in the message: a key may have been put in its place.
        raise InvalidInputError("api_key_env must name an environment variable that is set")
    if not chosen.has_destination:
        if api_key:
            raise InvalidInputError("an API key needs a provider or a base_url, to say where it may be sent")
        if not (provider := _vendor_with_key(model)):
            return NoEndpoint(" or ".join(str(VENDORS[name].key_variable) for name in _FOUND_BY_KEY))

    owner = _vendor_at(base_url, vendors) if base_url else provider
    provider = provider or owner or "openai"
    base_url = _azure_url(base_url) if provider == "azure" else base_url or vendors[provider].base_url
    key_variable = vendors[owner].key_variable if owner else None
    if key_variable and not (api_key := api_key or variable(key_variable)):
        return NoEndpoint(key_variable)
    if owner and not model:
        model = vendors[owner].embedding_model if operation == EMBED else vendors[owner].chat_model
    if not model:
        needy = provider if chosen.provider else "a base_url"
        raise InvalidInputError(
            f"{needy} needs a model: pass model= or set AGENT_MEMORY_{operation.upper()}_MODEL"
        )
    # Given no key at all, the clients would take their vendor's from the environment.
    api_key = (api_key or "").strip() or "no-key"
    if not (api_key.isascii() and api_key.isprintable()):
        raise InvalidInputError("the API key holds a character that cannot be sent in a header")
    context_tokens = chosen.context_tokens or (HOSTED_CONTEXT_TOKENS if key_variable else _OWN_CONTEXT_TOKENS)
    return Endpoint(provider, model, base_url, api_key, context_tokens)


def _azure_url(base_url: str | None) -> str:
    """Its v1 API takes the plain OpenAI client, with a deployment's name as the model."""
    if not (url := base_url or variable("AZURE_OPENAI_ENDPOINT")):
        raise InvalidInputError("azure needs its resource's URL: pass base_url= or set AZURE_OPENAI_ENDPOINT")
    return re.sub(r"(/openai)?(/v1)?/*$", "", url, count=1) + "/openai/v1/"


def _vendor_at(base_url: str, vendors: dict[str, Vendor] = VENDORS) -> str | None:
    try:
        url = urlsplit(base_url)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname:
        raise InvalidInputError(
            "base_url must be an http:// or https:// URL, such as http://localhost:11434/v1"
        )
    owners = (name for name, vendor in vendors.items() if re.fullmatch(vendor.hosts, url.netloc))
    return next(owners, None) if url.scheme == "https" else None


def _vendor_with_key(model: str | None) -> str:
    names = [name for name in _FOUND_BY_KEY if variable(str(VENDORS[name].key_variable))]
    if "mistral" in names and "stral" in (model or ""):  # Also Ministral, Codestral and the like.
        return "mistral"
    return names[0] if names else ""
