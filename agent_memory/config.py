"""All settings, in one object."""

import os
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import Self

from agent_memory import config_file
from agent_memory.checks import check_choice
from agent_memory.cognition.config import AUTONOMIES, HeartbeatConfig, LifecycleConfig
from agent_memory.compaction.config import CompactionConfig
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.models.budget import BudgetConfig
from agent_memory.models.config import ModelConfig, models_in
from agent_memory.search.config import SearchConfig
from agent_memory.store.lsm.config import LSMConfig


@dataclass(slots=True)
class BackgroundConfig:
    flush_after_seconds: float = 2.0
    """Once nobody has written for this long, the log becomes a table."""
    merge_after_seconds: float = 30.0
    """Once nobody has written to a key for this long, its unmerged versions are merged."""
    uses_models: bool = True
    """Whether this process has a chat model read what was remembered, and runs scheduled dreams."""


@dataclass(slots=True)
class Config:
    lsm: LSMConfig = field(default_factory=LSMConfig)
    compaction: CompactionConfig = field(default_factory=CompactionConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    background: BackgroundConfig = field(default_factory=BackgroundConfig)
    lifecycle: LifecycleConfig = field(default_factory=LifecycleConfig)
    heartbeat: HeartbeatConfig = field(default_factory=HeartbeatConfig)
    budget: BudgetConfig = field(default_factory=BudgetConfig)
    models: dict[str, ModelConfig] = field(default_factory=dict)
    """By operation. Naming a model here does not turn merging on: a `SemanticCompactor` does."""

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """From a TOML file: by default `AGENT_MEMORY_CONFIG`, or `~/.config/agent-memory/config.toml`."""
        settings = config_file.read(path)
        config = cls(models=models_in(settings))
        for name in settings.keys() - {"models"}:
            if name not in _GROUPS:
                raise InvalidInputError(
                    f"the config file has no table [{name}]; it takes {', '.join(_GROUPS)} and models"
                )
            setattr(config, name, config_file.settings_of(_GROUPS[name], settings[name], name))
        return config.checked()

    def checked(self) -> Self:
        """A copy, so that later changes do not reach an open store."""
        copy = replace(self)
        for name, expected in _GROUPS.items():
            if not isinstance(settings := getattr(self, name), expected):
                raise InvalidTypeError(f"config.{name} must be a {expected.__name__}")
            setattr(copy, name, replace(settings))
            for setting in fields(settings):
                _check(f"config.{name}.{setting.name}", getattr(settings, setting.name), setting.default)
        if copy.lsm.durability not in ("disk", "process"):
            raise InvalidInputError(
                f'config.lsm.durability must be "disk" or "process", not {copy.lsm.durability!r}'
            )
        for name in ("lsm.memtable_bytes", "lsm.table_bytes", "lsm.level0_runs", "budget.concurrent_calls"):
            if attrgetter(name)(copy) < 1:
                raise InvalidInputError(f"config.{name} must be at least 1")
        check_choice(copy.heartbeat.autonomy or "", AUTONOMIES, "config.heartbeat.autonomy")
        if max(copy.heartbeat.quiet_from, copy.heartbeat.quiet_until) > 24:
            raise InvalidInputError("config.heartbeat.quiet_from and quiet_until must be hours, from 0 to 24")
        if max(copy.heartbeat.deadline_hours, copy.heartbeat.redeliver_minutes) > 1e6:
            raise InvalidInputError(
                "config.heartbeat.deadline_hours and redeliver_minutes must be at most 1,000,000"
            )
        return copy


_GROUPS = {
    group.name: type(getattr(Config(), group.name)) for group in fields(Config) if group.name != "models"
}


def _check(name: str, value: object, default: object) -> None:
    """A setting takes values of its default's kind."""
    if isinstance(default, bool):
        if not isinstance(value, bool):
            raise InvalidTypeError(f"{name} must be True or False, not {value!r}")
    elif name.endswith("_dir") and not isinstance(value, str | os.PathLike | None):
        raise InvalidTypeError(f"{name} must be a path, not {type(value).__name__}")
    elif isinstance(default, int | float):
        kinds, noun = (int, "a whole number") if isinstance(default, int) else (int | float, "a number")
        if isinstance(value, bool) or not isinstance(value, int | float) or not isinstance(value, kinds):
            raise InvalidTypeError(f"{name} must be {noun}, not {value!r}")
        if not value >= 0:
            raise InvalidInputError(f"{name} must be 0 or more, not {value!r}")
