"""Finds and reads the TOML file of settings."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from agent_memory.errors import InvalidInputError

if TYPE_CHECKING:
    from pathlib import Path

T = TypeVar("T")

VARIABLE = "AGENT_MEMORY_CONFIG"


def folder() -> "Path":
    from pathlib import Path  # Slow to import, for a process that only reads a key.

    return Path(_folder())


def _folder() -> str:
    return os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "agent-memory")


def read(path: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """A file that was named must exist. The default one need not."""
    named = path or os.environ.get(VARIABLE)
    file = os.path.expanduser(named or os.path.join(_folder(), "config.toml"))
    if not named and not os.path.exists(file):
        return {}
    import tomllib

    try:
        with open(file, encoding="utf-8-sig") as stream:
            return tomllib.loads(stream.read())
    except OSError as error:
        raise InvalidInputError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidInputError(f"{file} is not valid TOML in UTF-8: {error}") from None


def settings_of(kind: type[T], table: object, name: str) -> T:
    """The dataclass for one of the file's tables."""
    if not isinstance(table, Mapping):
        raise InvalidInputError(f"{name} in the config file must be a table, as in [{name}]")
    known = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    if unknown := [setting for setting in table if setting not in known]:
        raise InvalidInputError(f"[{name}] has no setting {unknown[0]!r}; it takes {', '.join(known)}")
    return kind(**table)
