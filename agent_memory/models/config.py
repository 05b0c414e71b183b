"""Which model does which operation: `config.models`, the config file and the environment."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agent_memory import config_file
from agent_memory.errors import InvalidInputError, InvalidTypeError

DEFAULT, MERGE, EMBED, RERANK = "default", "merge", "embed", "rerank"
REMEMBER, ASK, DREAM, HEARTBEAT = "remember", "ask", "dream", "heartbeat"
INFERENCES = ("deduction", "induction", "abduction", "contradiction")
"""The kinds of dream that may each have a model of their own."""
_VARIABLE_PREFIXES = {DEFAULT: "AGENT_MEMORY_LLM"} | {
    name: f"AGENT_MEMORY_{name.upper()}"
    for name in (MERGE, EMBED, RERANK, REMEMBER, ASK, DREAM, HEARTBEAT, *INFERENCES)
}


@dataclass(frozen=True, slots=True)
class ModelConfig:
    provider: str | None = None
    model: str | None = None
    base_url: str | None = field(default=None, repr=False)
    api_key_env: str | None = field(default=None, repr=False)
    """The name of the variable that holds the key, so that no file need hold it."""
    context_tokens: int | None = None

    def __post_init__(self) -> None:
        for name in ("provider", "model", "base_url", "api_key_env"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InvalidTypeError(f"{name} must be str, not {type(value).__name__}")
        if self.context_tokens is not None and not (
            type(self.context_tokens) is int and self.context_tokens > 0
        ):
            raise InvalidInputError(
                f"context_tokens must be a positive whole number, not {self.context_tokens!r}"
            )

    @property
    def has_destination(self) -> bool:
        return bool(self.provider or self.base_url)


Models = Mapping[str, ModelConfig]
"""By operation."""


def models_in(settings: Mapping[str, Any]) -> dict[str, ModelConfig]:
    """Of a config file's content."""
    tables = settings.get("models", {})
    if not isinstance(tables, dict) or not tables.keys() <= _VARIABLE_PREFIXES.keys():
        names = ", ".join(f"[models.{operation}]" for operation in _VARIABLE_PREFIXES)
        raise InvalidInputError(f"models in the config file belong in these tables: {names}")
    return {
        name: config_file.settings_of(ModelConfig, table, f"models.{name}") for name, table in tables.items()
    }


def chosen_for(operation: str, given: ModelConfig, models: Models | None) -> ModelConfig:
    """The most specific choice wins. One that names a destination inherits nothing, and so no other's key."""
    if given.has_destination:
        return given
    operations = (operation, DREAM, DEFAULT) if operation in INFERENCES else (operation, DEFAULT)
    return _layered(given, operations, models_in(config_file.read()) if models is None else models)


def named_for(operation: str, models: Models) -> ModelConfig:
    """Never the default chat model: choosing one is no request to send it every memory and query."""
    return _layered(ModelConfig(), (operation,), models)


def _layered(given: ModelConfig, operations: tuple[str, ...], models: Models) -> ModelConfig:
    for name in operations:
        for layer in (_in_environment(_VARIABLE_PREFIXES[name]), models.get(name)):
            if layer and not given.has_destination:
                given = replace(
                    layer,
                    model=given.model or layer.model,
                    api_key_env=layer.api_key_env or given.api_key_env,
                    context_tokens=given.context_tokens or layer.context_tokens,
                )
    return given


def variable(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def _in_environment(prefix: str) -> ModelConfig | None:
    provider, model, base_url = (variable(f"{prefix}_{name}") for name in ("PROVIDER", "MODEL", "BASE_URL"))
    api_key_env = f"{prefix}_API_KEY" if variable(f"{prefix}_API_KEY") else None
    return (
        ModelConfig(provider, model, base_url, api_key_env)
        if provider or model or base_url or api_key_env
        else None
    )
