"""All settings, in one object."""

import os
from dataclasses import dataclass, field, fields, replace
from typing import Self

from agent_memory.compaction.config import CompactionConfig
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.search.config import SearchConfig
from agent_memory.store.lsm.config import LSMConfig

DATA_DIR_VARIABLE = "AGENT_MEMORY_DATA_DIR"


@dataclass(slots=True)
class BackgroundConfig:
    flush_after_seconds: float = 2.0
    """Once nobody has written for this long, the log becomes a table."""
    merge_after_seconds: float = 30.0
    """Once nobody has written for this long, keys with unmerged versions are merged."""


@dataclass(slots=True)
class Config:
    lsm: LSMConfig = field(default_factory=LSMConfig)
    compaction: CompactionConfig = field(default_factory=CompactionConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    background: BackgroundConfig = field(default_factory=BackgroundConfig)

    def checked(self) -> Self:
        """A copy, so that later changes do not reach an open store."""
        copy = replace(self)
        for group in fields(self):
            settings = getattr(self, group.name)
            if not isinstance(settings, expected := type(getattr(_DEFAULTS, group.name))):
                raise InvalidTypeError(f"config.{group.name} must be a {expected.__name__}")
            setattr(copy, group.name, replace(settings))
            for setting in fields(settings):
                _check(
                    f"config.{group.name}.{setting.name}", getattr(settings, setting.name), setting.default
                )
        if copy.lsm.durability not in ("disk", "process"):
            raise InvalidInputError(
                f'config.lsm.durability must be "disk" or "process", not {copy.lsm.durability!r}'
            )
        for name in ("memtable_bytes", "table_bytes", "level0_runs"):
            if getattr(copy.lsm, name) < 1:
                raise InvalidInputError(f"config.lsm.{name} must be at least 1")
        return copy


_DEFAULTS = Config()


def _check(name: str, value: object, default: object) -> None:
    """A setting takes values of its default's kind."""
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise InvalidTypeError(f"{name} must be True or False, not {value!r}")
    elif isinstance(default, int | float):
        kinds, noun = (int, "a whole number") if isinstance(default, int) else (int | float, "a number")
        if isinstance(value, bool) or not isinstance(value, int | float) or not isinstance(value, kinds):
            raise InvalidTypeError(f"{name} must be {noun}, not {value!r}")
        if not value >= 0:
            raise InvalidInputError(f"{name} must be 0 or more, not {value!r}")


def data_dir(chosen: str | os.PathLike[str] | None) -> str:
    if chosen is None:
        chosen = os.environ.get(DATA_DIR_VARIABLE) or "~/.agent-memory"
    return checked_path(chosen, "the data folder")


def checked_path(chosen: str | os.PathLike[str], name: str) -> str:
    path = os.fspath(chosen) if isinstance(chosen, os.PathLike) else chosen
    if not isinstance(path, str):
        raise InvalidTypeError(f"{name} must be a path, not {type(chosen).__name__}")
    if not path.strip() or "\0" in path:
        raise InvalidInputError(f"{name} must be a path, not {path!r}")
    if "://" in path:  # Not repeated in the message: a URL may hold a password.
        raise InvalidInputError(f"{name} must be a path, not a URL")
    return os.path.expanduser(path)
