"""Checks and repairs a store by its path, since a damaged one may not open."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_memory.documents.parser import Parser
from agent_memory.errors import CorruptionError, InvalidInputError, NotAStoreError
from agent_memory.paths import data_dir, is_url
from agent_memory.runtime import INDEX_FOLDER
from agent_memory.store.keys import DEFAULT_NAMESPACE
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.lsm.filesystem import OsFilesystem, reporting_io_errors
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.stored_keys import describe, prefix_of


@dataclass(frozen=True, slots=True)
class CheckReport:
    problems: list[str]
    """Damage. Each names its file. Empty for a sound store."""
    front_matter_faults: list[str]
    """Memories that are intact, but whose fields cannot be read. Listed once the store is sound."""


@dataclass(frozen=True, slots=True)
class RepairReport:
    problems: list[str]
    """What was wrong, and what could not be saved."""
    kept: list[str]
    """The files in `damaged/`, which hold the bytes that could not be read."""


def check_store(path: str | os.PathLike[str] | None = None) -> CheckReport:
    """Verifies every file and changes none. The store may be in use."""
    from agent_memory.search import upkeep  # Both need NumPy.
    from agent_memory.store.lsm import examine

    folder = _existing(path)
    with reporting_io_errors(folder.path):
        problems = [*examine.problems(folder), *upkeep.problems(Path(folder.path, INDEX_FOLDER))]
    faults: list[str] = []
    with suppress(CorruptionError):
        faults += () if problems else _front_matter_faults(folder.path)
    return CheckReport(problems, faults)


def repair_store(path: str | os.PathLike[str] | None = None) -> RepairReport:
    """Rebuilds what is derived, keeps every record that is sound, and sets the other bytes aside.

    A damaged log or manifest is repaired only while nobody has the store open.
    """
    from agent_memory.search import upkeep
    from agent_memory.store.lsm.repair import repair

    folder = _existing(path)
    with reporting_io_errors(folder.path):
        problems = [*repair(folder), *upkeep.repair(Path(folder.path, INDEX_FOLDER))]
        return RepairReport(
            problems, sorted(f"{folder.damaged}/{name}" for name in folder.names(folder.damaged))
        )


def _existing(path: str | os.PathLike[str] | None) -> Folder:
    if is_url(location := data_dir(path)):
        raise InvalidInputError("check and repair are for a folder's files. PostgreSQL looks after its own.")
    folder = Folder(OsFilesystem(), os.path.abspath(location))
    with reporting_io_errors(folder.path):
        if not folder.holds_store():
            raise NotAStoreError(f"there is no memory store at {folder.path}")
    return folder


def _front_matter_faults(path: str) -> Iterator[str]:
    store, parser = LSMEngine(path, LSMConfig(read_only=True, cache_bytes=0)), Parser()
    try:
        for namespace in [DEFAULT_NAMESPACE, *store.namespaces()]:
            for key in store.keys(namespace):
                with suppress(CorruptionError):
                    if fault := parser.parse(store.get(namespace, key, raw=True) or "").fault:
                        yield f"{describe(prefix_of(namespace) + key)}: {fault}"
    finally:
        store.close()
