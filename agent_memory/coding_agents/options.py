"""Which memories a coding agent recalls, and how many. `install` writes these into the hook's command."""

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from agent_memory.errors import InvalidInputError
from agent_memory.paths import DATA_DIR_VARIABLE

if TYPE_CHECKING:
    from agent_memory import AgentMemory, Config

EVERY_PROJECT = "every-project"
"""Not the default namespace, where a note on one project lands when `--project` is forgotten."""

HOOK_MODULE = "agent_memory.coding_agents.hook"
SWITCH = "AGENT_MEMORY_RECALL"
BOUNDS = {
    "limit": (1, 20),
    "size": (500, 9_500),  # Claude Code and Codex cut a hook's text at 10,000.
    "seconds": (1, 8),
}
PLATFORM_TIMEOUT_SECONDS = 10


def python_running(module: str) -> list[str]:
    """Without `-EP`, a `json.py` in the agent's folder or on its PYTHONPATH would be run."""
    return [sys.executable, "-EP", "-m", module]


def is_switched_off() -> bool:
    return os.environ.get(SWITCH, "").strip().lower() in ("0", "off", "false", "no")


class Options(NamedTuple):
    data_dir: str | None = None
    config: str | None = None
    agent: str | None = None
    also: tuple[str, ...] = ()
    """Namespaces to recall from, besides the project's and `EVERY_PROJECT`."""
    limit: int = 5
    size: int = 4_000
    """In bytes of UTF-8."""
    seconds: int = 3

    @classmethod
    def of_words(cls, words: Sequence[str]) -> Self:
        """The reverse of `words`."""
        pairs = [word.removeprefix("--").partition("=")[::2] for word in words]
        given: dict[str, Any] = {name.replace("-", "_"): value for name, value in pairs}
        given["also"] = tuple(value for name, value in pairs if name == "also")
        return cls(**given).checked()

    def words(self) -> list[str]:
        sizes = [
            f"--{name}={value}"
            for name in BOUNDS
            if (value := getattr(self, name)) != getattr(Options(), name)
        ]
        return [*self.store_words(), *(f"--also={name}" for name in self.also), *sizes]

    def store_words(self) -> list[str]:
        """Those that every `agent-memory` command takes."""
        given = {"data-dir": self.data_dir, "config": self.config, "agent": self.agent}
        return [f"--{name}={value}" for name, value in given.items() if value is not None]

    def checked(self) -> Self:
        sizes: dict[str, Any] = {name: _bounded(name, getattr(self, name), f"--{name}") for name in BOUNDS}
        return self._replace(**sizes)

    def with_environment(self) -> Self:
        sizes: dict[str, Any] = {
            name: _bounded(name, value, variable)
            for name in BOUNDS
            if (value := os.environ.get(variable := f"{SWITCH}_{name.upper()}"))
        }
        return self._replace(**sizes)

    def settings(self) -> "Config":
        """For a store that exists already, and with no calls to a chat model."""
        from agent_memory.config import Config

        config = Config.load(self.config)
        config.lsm.data_dir = self.data_dir or os.environ.get(DATA_DIR_VARIABLE) or config.lsm.data_dir
        config.lsm.create = config.background.uses_models = False
        return config

    def view_of(self, memory: "AgentMemory", namespace: str) -> "AgentMemory":
        return memory.namespace(namespace, agent=self.agent) if namespace or self.agent else memory


def _bounded(name: str, value: object, source: str) -> int:
    least, most = BOUNDS[name]
    if not (str(value).isdecimal() and least <= int(str(value)) <= most):
        raise InvalidInputError(
            f"{source} must be a whole number from {least} to {most:,}, not {value!r:.40}"
        )
    return int(str(value))
