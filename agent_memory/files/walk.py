"""The files in a folder that may hold memories."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from agent_memory.files import ledger, names

CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json")
"""What ChatGPT and Claude call the chats in their exports."""


def is_json_lines(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".ndjson"))


def why(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def files_in(root: Path, skipped: dict[str, str]) -> Iterator[tuple[str, os.stat_result]]:
    """By relative path, in order. Hidden ones, stores and links to folders are left out."""

    def note_unreadable(error: OSError) -> None:
        skipped[os.path.relpath(error.filename, root)] = why(error)

    for parent, folders, files in os.walk(root, onerror=note_unreadable):
        folder = parent.removeprefix(str(root)).lstrip("/")
        if is_nested := bool(folder and ledger.FOLDER in folders):
            skipped[folder] = "it is an export; import it by itself"
        if is_nested or ("MANIFEST" in files and {"wal", "tables"} <= set(folders)):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            is_wanted = names.is_markdown(name) or is_json_lines(name) or CONVERSATIONS.fullmatch(name)
            if is_wanted and not name.startswith("."):
                path = names.joined(folder, name)
                try:
                    status = os.stat(os.path.join(parent, name))
                except OSError as error:
                    skipped[path] = why(error)
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                else:
                    skipped[path] = "it is not a regular file"
