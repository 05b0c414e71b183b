"""Installs into a coding agent's own folder, once for all projects, and takes it all out again."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from agent_memory.coding_agents import edits
from agent_memory.coding_agents.changes import Change, carry_out, planned
from agent_memory.coding_agents.options import (
    EVERY_PROJECT,
    HOOK_MODULE,
    PLATFORM_TIMEOUT_SECONDS,
    Options,
    python_running,
)
from agent_memory.coding_agents.platforms import PLATFORMS, HookFile, Platform

_NAME = "agent-memory"
_SKILL = (f"skills/{_NAME}/SKILL.md", "skill.md")
_TEMPLATES = Path(__file__).with_name("templates")


class _Texts:
    """What one installation writes."""

    def __init__(self, name: str, options: Options, visibility: str | None, recalls: bool) -> None:
        command = [*python_running("agent_memory"), *options.store_words()]
        command += [f"--visibility={visibility}"] if visibility else []
        self._hook = [*python_running(HOOK_MODULE), name, *options.words()] if recalls else []
        self._blanks = {
            "SIGNATURE": edits.SIGNATURE,
            "COMMAND": shlex.join(command),
            "EVERY_PROJECT": EVERY_PROJECT,
        }
        setup = {
            "command": command,
            "hook": self._hook,
            "hookSeconds": PLATFORM_TIMEOUT_SECONDS,
            "everyProject": EVERY_PROJECT,
            "also": options.also,
            "instructions": self.filled("instructions.md"),
        }
        self._blanks["SETUP"] = json.dumps(setup, indent=2, ensure_ascii=False)  # Also valid as Python.

    def filled(self, template: str) -> str:
        text = (_TEMPLATES / template).read_text("utf-8")
        return re.sub(r"__([A-Z_]+)__", lambda blank: self._blanks[blank[1]], text)

    def handler(self, file: HookFile) -> dict[str, Any] | None:
        if not self._hook:
            return None
        # Gemini CLI expands $NAME even within quotes. Exit code 2 would make a platform drop the prompt.
        command = shlex.join(self._hook).replace("$", "$''") + " || true"
        timeout = PLATFORM_TIMEOUT_SECONDS * file.timeout_units_per_second
        return {"type": "command", "command": command, "timeout": timeout}


def install(
    name: str, options: Options, *, visibility: str | None = None, recalls: bool = True, dry_run: bool = False
) -> list[Change]:
    changes = list(_changes(name, _Texts(name, options.checked(), visibility, recalls)))
    if not dry_run:
        carry_out(changes)
    return changes


def uninstall(name: str, *, dry_run: bool = False) -> list[Change]:
    """The memories stay."""
    changes = [change for change in _changes(name, None) if change.action != "keep"]
    if not dry_run:
        carry_out(changes)
        for folder in {change.path.parent for change in changes if change.path.parent.name == _NAME}:
            shutil.rmtree(folder / "__pycache__", ignore_errors=True)
            with suppress(OSError):  # The user has put something there.
                folder.rmdir()
    return changes


def _changes(name: str, texts: _Texts | None) -> Iterator[Change]:
    platform = PLATFORMS[name]
    folder = _folder_of(platform)
    for path, template in (_SKILL, *platform.extension):
        yield planned(
            folder / path, partial(edits.own_file, content=texts.filled(template) if texts else None)
        )
    paths = [folder / each for each in platform.instructions]
    for each in paths:
        is_read = each == next(filter(_has_text, paths), paths[-1])
        block = texts.filled("instructions.md") if texts and is_read else None
        change = planned(each, partial(edits.instructions, platform=name, block=block))
        if block or change.action != "keep":
            yield change._replace(addition=block or "")
    if file := platform.hook_file:
        handler = texts.handler(file) if texts else None
        edit = partial(edits.hook, event=file.event, handler=handler, allows_comments=file.allows_comments)
        change = planned(folder / file.name, edit, if_emptied="{}\n")
        if handler or change.action != "keep":
            yield change._replace(addition=f"{file.event}: {handler['command']}" if handler else "")


def _folder_of(platform: Platform) -> Path:
    if not (named := os.environ.get(platform.folder_variable, "").strip()):
        return Path.home() / platform.folder
    return Path(named, platform.folder if platform.variable_names_home else "").expanduser().absolute()


def _has_text(path: Path) -> bool:
    return os.path.isfile(path) and bool(path.read_bytes().strip())
