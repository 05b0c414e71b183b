"""Where the store is."""

import os
import re

from agent_memory.errors import InvalidInputError, InvalidTypeError

DATA_DIR_VARIABLE = "AGENT_MEMORY_DATA_DIR"


def data_dir(chosen: str | os.PathLike[str] | None) -> str:
    if chosen is None:
        chosen = os.environ.get(DATA_DIR_VARIABLE) or "~/.agent-memory"
    if isinstance(chosen, str) and is_url(chosen):
        return chosen
    if isinstance(chosen, os.PathLike) and re.match(rb"postgres(ql)?:/", os.fsencode(chosen)):
        raise InvalidInputError("give a PostgreSQL URL as text, since a path loses one of its slashes")
    return checked_path(chosen, "the store", "a folder or a postgresql:// URL")


def is_url(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def holds_password(location: str) -> bool:
    return is_url(location) and bool(re.search("://[^@]*:[^@]*@|password=", location))


def checked_path(chosen: str | os.PathLike[str], name: str, expected: str = "a path") -> str:
    path = os.fspath(chosen) if isinstance(chosen, os.PathLike) else chosen
    if not isinstance(path, str):
        raise InvalidTypeError(f"{name} must be a path, not {type(chosen).__name__}")
    if not path.strip() or "\0" in path:
        raise InvalidInputError(f"{name} must be a path, not {path!r}")
    if "://" in path:  # Not repeated in the message: a URL may hold a password.
        raise InvalidInputError(f"{name} must be {expected}, and this URL is none")
    if re.search(r"(^|\s)password=", path):
        raise InvalidInputError(f"{name} must be {expected}, and not a list of connection parameters")
    return os.path.expanduser(path)
