"""Writes a store, or what one view reads of it, as a folder of Markdown files."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from agent_memory.errors import InvalidInputError
from agent_memory.files import decisions, ledger, names, receipts, walk
from agent_memory.files.ledger import Entry, Ledger, checksum_of
from agent_memory.files.reach import Reach
from agent_memory.files.receipts import Receipts, raw_text, receipt_for, stamp_of
from agent_memory.files.text import read_text
from agent_memory.memory import AgentMemory
from agent_memory.paths import checked_path
from agent_memory.progress import Progress
from agent_memory.store.audiences import GLOBAL, parted
from agent_memory.store.records import Version

_EDITED = "it has an edit that is not imported. Import the folder, or pass --force to overwrite it"
_ORPHANED = "its memory is gone, but it has an edit that is not imported. Pass --force to remove it"


@dataclass(slots=True)
class ExportReport:
    written: int = 0
    unchanged: int = 0
    removed: int = 0
    """Files whose memories have been deleted or erased."""
    skipped: dict[str, str] = field(default_factory=dict)
    """By path: files that were left as they are, and why."""


def export_folder(
    memory: AgentMemory,
    folder: str | os.PathLike[str],
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> ExportReport:
    """Writes one file for each memory, with its history in a hidden ledger. Safe to repeat.

    A file with an edit that has not been imported is left alone, unless `force` is given.
    """
    root = Path(checked_path(folder, "the export folder")).expanduser().resolve()
    if root.exists() and not root.is_dir():
        raise InvalidInputError(f"{root} is not a folder")
    if any(ledger.is_export(each) for each in root.parents) or (root / "MANIFEST").exists():
        raise InvalidInputError(f"{root} is a store, or lies in another export. Choose a folder of its own.")
    root.mkdir(0o700, parents=True, exist_ok=True)
    with ledger.locked(root):
        return _Export(memory, root, force).run(progress)


class _Due(NamedTuple):
    """A file that is to be written."""

    entry: Entry
    history: Sequence[Version]
    text: str


class _Export:
    def __init__(self, memory: AgentMemory, root: Path, force: bool) -> None:
        self._reach, self._root, self._force = Reach(memory), root, force
        self._store, self._teams = self._reach.store, memory.teams
        self._report, self._receipts = ExportReport(), Receipts(self._store, str(root))
        self._old = self._earlier_ledger()
        self._new = Ledger(self._reach.extent, self._old.id)
        self._found = {
            names.composed(path): (path, stamp_of(status)) for path, status in walk.files_in(root, {})
        }
        self._owned = {names.composed(entry.path) for entry in self._old.entries}
        self._names = names.Names([*self._old.folders.values(), *self._owned, *self._found])
        self._folders = dict(self._old.folders)
        self._sound_folders = {""}
        self._due: list[_Due] = []

    def run(self, progress: Progress | None) -> ExportReport:
        """Files go before their entries do and come after them, so an interrupted export strands no text."""
        gone = {(entry.space, entry.key): entry for entry in self._old.entries}
        for space in self._reach.spaces():
            self._plan(space, gone)
        for entry in gone.values():
            self._remove(entry)
        for space in {entry.space for entry in self._new.entries} - self._new.folders.keys():
            self._new.folders[space], self._new.decisions[space] = self._folder_of(space), {}
        self._new.teams = self._teams_to_carry()

        (self._root / ledger.FOLDER).mkdir(0o700, exist_ok=True)
        self._check_folder(ledger.FOLDER)
        (self._root / ledger.FOLDER / "unfinished").unlink(missing_ok=True)
        if self._new != self._old or self._old.faults or not self._old.id:
            self._new.id = os.urandom(8).hex()
            receipts.note_known(self._store, self._new, self._new.extent)
            self._replace(ledger.NAME, ledger.lines_of(self._new), syncs=True)
        for done, due in enumerate(self._due, 1):
            self._write(due)
            if progress:
                progress(done, len(self._due))
        self._receipts.save()
        return self._report

    def _earlier_ledger(self) -> Ledger:
        """An export mirrors its store, so one from elsewhere would be emptied."""
        if (old := ledger.read(self._root)) is None:
            return Ledger(self._reach.extent)
        if old.extent != self._reach.extent:
            raise InvalidInputError(
                f"{self._root} holds the export of another namespace or agent. Choose another folder."
            )
        if not (self._force or receipts.knows(self._store, old, old.extent)):
            raise InvalidInputError(
                f"{self._root} was exported from another store, and its memories would be removed."
                " Import it first, or pass --force."
            )
        self._report.skipped |= old.faults
        return old

    def _plan(self, space: str, unseen: dict[tuple[str, str], Entry]) -> None:
        histories = [each for each in self._store.histories(space, self._store.keys(space)) if each[1]]
        decided = decisions.taken_from(self._reach.runtime.cognition.mind, space)
        if not (histories or decided.keys() - {"is_read"}):
            return
        self._new.folders[space], self._new.decisions[space] = self._folder_of(space), decided
        paths = self._paths_for(space, [key for key, _ in histories if (space, key) not in unseen])
        # In the order last written, which an import then keeps.
        for key, history in sorted(histories, key=lambda each: each[1][-1].seq):
            if (text := raw_text(history)) is not None:
                old = unseen.pop((space, key), None) or Entry(space, key, paths[key], "", ())
                self._new.entries.append(self._planned(old, history, text))

    def _planned(self, old: Entry, history: Sequence[Version], text: str) -> Entry:
        entry = old._replace(checksum=checksum_of(text), records=ledger.renumbered(history))
        found = self._found.get(names.composed(old.path))
        on_disk = found and self._text_at(found[0])
        if found and on_disk == text:
            self._report.unchanged += 1
            self._receipts.set(old.space, old.key, receipt_for(history, found[1]))
        elif found and self._is_edited(old, history, on_disk, found[1]):
            self._report.skipped[old.path] = _EDITED
            return entry._replace(checksum=old.checksum)
        else:
            self._due.append(_Due(entry, history, text))
        return entry

    def _is_edited(self, entry: Entry, history: Sequence[Version], text: str | None, stamp: str) -> bool:
        if self._force or text is None:
            return not self._force
        receipt = self._receipts.get(entry.space, entry.key)
        return checksum_of(text) != receipts.common_checksum(receipt, history, text, stamp, entry.checksum)

    def _text_at(self, path: str) -> str | None:
        try:
            return read_text(self._root / path, is_exported=True)
        except (InvalidInputError, OSError):
            return None

    def _remove(self, entry: Entry) -> None:
        if found := self._found.get(names.composed(entry.path)) or self._strays.pop(entry.checksum, None):
            try:
                if self._is_edited(entry, (), self._text_at(found[0]), found[1]):
                    raise InvalidInputError(_ORPHANED)
                (self._root / found[0]).unlink()
            except (InvalidInputError, OSError) as error:
                self._report.skipped[entry.path] = walk.why(error)
                self._new.entries.append(entry._replace(checksum="", records=[]))
                return
            self._report.removed += 1
            with suppress(OSError):  # A folder's name is part of a key.
                for folder in Path(found[0]).parents[:-1]:
                    (self._root / folder).rmdir()
        self._receipts.set(entry.space, entry.key, None)

    @cached_property
    def _strays(self) -> dict[str, tuple[str, str]]:
        """By checksum, the files of no memory. One may be that of an erased memory, renamed."""
        owned = self._owned | {names.composed(entry.path) for entry in self._new.entries}
        others = (
            found for path, found in self._found.items() if path not in owned and names.is_markdown(path)
        )
        return {checksum_of(text): found for found in others if (text := self._text_at(found[0]))}

    def _write(self, due: _Due) -> None:
        path, stamp = self._found.get(names.composed(due.entry.path), (due.entry.path, None))
        try:
            self._check_folder(path.rpartition("/")[0])
            target = os.path.join(self._root, path)
            if (stamp_of(os.stat(target)) if os.path.lexists(target) else None) != stamp:
                raise InvalidInputError("it changed during the export")
            stamp = self._replace(path, [due.text.encode()])
        except (InvalidInputError, OSError, UnicodeEncodeError) as error:  # The locale may be ASCII.
            self._report.skipped[path] = walk.why(error)
        else:
            self._report.written += 1
            self._receipts.set(due.entry.space, due.entry.key, receipt_for(due.history, stamp))

    def _check_folder(self, folder: str) -> None:
        if folder not in self._sound_folders:
            path = self._root / folder
            if path.resolve() != path:
                raise InvalidInputError(f"the folder {folder} is a link, which export does not follow")
            path.mkdir(parents=True, exist_ok=True)
            self._sound_folders.add(folder)

    def _replace(self, path: str, chunks: Iterable[bytes], syncs: bool = False) -> str:
        """Nobody sees half of a file. Returns its stamp."""
        unfinished = os.path.join(self._root, ledger.FOLDER, "unfinished")
        try:
            with open(unfinished, "xb") as file:
                file.writelines(chunks)
                file.flush()
                if syncs:
                    os.fsync(file.fileno())
                status = os.fstat(file.fileno())
            os.replace(unfinished, os.path.join(self._root, path))
        except BaseException:
            Path(unfinished).unlink(missing_ok=True)
            raise
        return stamp_of(status)

    def _paths_for(self, space: str, keys: list[str]) -> dict[str, str]:
        """A key that is a file's path gets that file, since an import would give it that file's text."""
        folder, paths = self._folder_of(space), {}
        natural = {key: names.natural_path(key) for key in keys}
        for key in sorted(keys, key=lambda key: (natural[key] != key, natural[key] != key + ".md")):
            own = names.joined(folder, key)
            is_there = own in self._found and own not in self._owned and names.is_markdown(own)
            if is_there and not any(map(names.is_space_folder, key.split("/")[:-1])):
                paths[key] = own
            else:
                paths[key] = self._names.claim(names.joined(folder, natural[key]), len(".md"))
        return paths

    def _folder_of(self, space: str) -> str:
        """Its name says who reads it, so that this is not lost even with the ledger."""
        if space not in self._folders:
            namespace, audience = parted(space)
            if audience != GLOBAL:
                team = self._teams.get(audience.team) if audience.team else None
                label = names.audience_label(audience, team and team.name)
                self._folders[space] = self._names.claim(names.joined(self._folder_of(namespace), label))
            elif namespace and self._reach.namespace is None:
                self._folders[space] = self._names.claim(names.namespace_label(namespace))
            else:
                self._folders[space] = ""
        return self._folders[space]

    def _teams_to_carry(self) -> list[dict[str, Any]]:
        if not self._reach.has_all_audiences:
            return []
        used = {parted(space)[1].team for space in self._new.folders}
        teams = [
            team._asdict()
            | {"members": {each.agent: each.joined_at for each in self._teams.members(team.id)}}
            for team in self._teams.list()
            if self._reach.namespace is None or team.id in used
        ]
        return list(json.loads(json.dumps(teams, default=datetime.isoformat)))
