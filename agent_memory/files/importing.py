"""Brings a folder of Markdown files into a store."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from agent_memory.documents.parser import Parser
from agent_memory.errors import InvalidInputError
from agent_memory.files.text import read_text
from agent_memory.memory import AgentMemory
from agent_memory.progress import Progress
from agent_memory.store.keys import check_key, check_prefix

_SUFFIXES = (".md", ".markdown")
_BATCH_FILES = 500
_BATCH_CHARS = 4 * 1024 * 1024


@dataclass(slots=True)
class ImportReport:
    imported: int = 0
    unchanged: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    """By path: files that were imported although their front matter is invalid, and why it is."""
    skipped: dict[str, str] = field(default_factory=dict)
    """By path: files that could not be imported, and why."""


def import_folder(
    memory: AgentMemory,
    folder: str | os.PathLike[str],
    *,
    prefix: str = "",
    progress: Progress | None = None,
) -> ImportReport:
    """Puts each Markdown file, unchanged, under its relative path. Safe to repeat: only changes are put.

    Hidden files and folders, and memory stores, are left out. `progress` gets the files done and their total.
    """
    check_prefix(prefix)
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InvalidInputError(f"{root} is not a folder")
    report, parser = ImportReport(), Parser()
    paths = list(_markdown_files(root, report))
    keys: set[str] = set()
    batch: list[tuple[str, str]] = []
    batch_chars = 0
    for done, path in enumerate(paths, 1):
        name = path.relative_to(root).as_posix()
        # macOS may decompose the accents of a name that people type composed.
        key = unicodedata.normalize("NFC", f"{prefix.rstrip('/')}/{name}" if prefix else name)
        try:
            check_key(key, "its path")
            if key in keys:
                raise InvalidInputError("another file's path differs only in how its accents are encoded")
            text = read_text(path)
        except (InvalidInputError, OSError) as error:
            report.skipped[name] = getattr(error, "strerror", None) or str(error)
        else:
            keys.add(key)
            if fault := parser.parse(text).fault:
                report.faults[name] = fault
            if memory.get(key, raw=True) == text:
                report.unchanged += 1
            else:
                batch.append((key, text))
                batch_chars += len(text)
        if done == len(paths) or len(batch) == _BATCH_FILES or batch_chars >= _BATCH_CHARS:
            report.imported += len(memory.put_many(batch))
            batch, batch_chars = [], 0
        if progress:
            progress(done, len(paths))
    return report


def _markdown_files(root: Path, report: ImportReport) -> Iterator[Path]:
    def note_unreadable(error: OSError) -> None:
        report.skipped[os.path.relpath(error.filename, root)] = error.strerror or str(error)

    for parent, folders, files in os.walk(root, onerror=note_unreadable):
        if "MANIFEST" in files and {"wal", "tables"} <= set(folders):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(files):
            path = Path(parent, name)
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                if path.is_file():
                    yield path
                else:
                    report.skipped[path.relative_to(root).as_posix()] = "it is not a regular file"
