"""Brings a folder or a file into a store: Markdown, an export, JSON Lines or chat transcripts."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path

from agent_memory.clock import system_clock
from agent_memory.errors import InvalidInputError
from agent_memory.files import ledger, names, structured, walk
from agent_memory.files.reach import Reach
from agent_memory.files.receipts import Receipts, stamp_of
from agent_memory.files.reconciling import Arrival, ImportReport, Reconciler
from agent_memory.files.renames import Place, Renames
from agent_memory.files.restoring import Restorer
from agent_memory.files.text import read_text
from agent_memory.memory import AgentMemory
from agent_memory.paths import checked_path
from agent_memory.progress import Progress
from agent_memory.store.audiences import namespace_of
from agent_memory.store.keys import check_key, check_prefix
from agent_memory.store.records import Write

__all__ = ["ImportReport", "Importer", "checked_source", "import_folder"]

_Signature = tuple[str, int, int]


def import_folder(
    memory: AgentMemory,
    path: str | os.PathLike[str],
    *,
    prefix: str = "",
    force: bool = False,
    progress: Progress | None = None,
) -> ImportReport:
    """Stores what a folder, or one file, holds. Safe to repeat: only changes are stored.

    A file never replaces a memory that has changed or been deleted since, unless `force` is given.
    `progress` gets the files done and their total.
    """
    return Importer(memory, path, prefix, force).run(progress)


def checked_source(path: str | os.PathLike[str], prefix: str = "") -> Path:
    check_prefix(prefix)
    source = Path(checked_path(path, "the path to import")).expanduser()
    if source.is_dir():
        source = source.resolve()
    elif not source.is_file():
        raise InvalidInputError(f"{source} is not a folder or a file")
    elif names.is_markdown(source.name) or source.suffix.lower() in (".json", ".jsonl", ".ndjson", ".zip"):
        source = source.parent.resolve() / source.name
    else:
        raise InvalidInputError(f"{source} is not a .md, .jsonl, .json or .zip file")
    if export := next(filter(ledger.is_export, source.parents), None):
        raise InvalidInputError(f"{source} is part of an export. Import the whole of {export}.")
    if prefix and ledger.is_export(source):
        raise InvalidInputError("an export keeps its keys, so it takes no prefix")
    return source


class Importer:
    """Each run reads only the files that have changed since the one before."""

    def __init__(self, memory: AgentMemory, path: str | os.PathLike[str], prefix: str, force: bool) -> None:
        self.source = checked_source(path, prefix)
        self.root = self.source if self.source.is_dir() else self.source.parent
        self.is_waiting = False
        """Whether the last run passed over a file that may still be being written."""
        self._memory, self._reach = memory, Reach(memory)
        self._prefix, self._force = prefix.rstrip("/"), force
        self._receipts = self._receipts_of(self.root)
        self._turn_receipts = Receipts(self._reach.store, "")  # A turn is the same in whichever file.
        self._export: Restorer | None = None
        self._read: dict[str, _Signature] = {}

    def run(self, progress: Progress | None = None, settle_seconds: float = 0) -> ImportReport:
        report = ImportReport()
        with ledger.locked(self.root) if ledger.is_export(self.source) else nullcontext():
            self._restore(report, progress)
            files = dict(self._files(report))
            due = self._due(files, settle_seconds)
            places = self._places_of(files, due, report)
            entries = self._export.entries.values() if self._export else ()
            renames = Renames(self._reach, self._receipts, places.values(), entries, self._spaces)
            reconciler = Reconciler(self._reach, report, self._force)
            for done, (name, status) in enumerate(due.items(), 1):
                try:
                    if name in places and name not in report.skipped:
                        self._import_note(name, status, places[name], renames, reconciler, report)
                    elif not names.is_markdown(name):
                        self._import_json(name, status, reconciler, report)
                except (InvalidInputError, OSError) as error:
                    report.skipped[name] = walk.why(error)
                if progress:
                    progress(done, len(due))
            reconciler.flush()
            self._receipts.save()
        self._read = {name: seen for name, seen in self._read.items() if name in files or name == ledger.NAME}
        self._read |= {name: _signature_of(status) for name, status in due.items()}
        return report

    def _restore(self, report: ImportReport, progress: Progress | None) -> None:
        if self._export:
            self._export.restored.clear()
        if ledger.is_export(self.source):
            signature = _signature_of((self.root / ledger.NAME).stat())
            if signature != self._read.get(ledger.NAME) and (exported := ledger.read(self.root)):
                self._export = Restorer(self._reach, exported, self._receipts, self._force)
                self._export.run(self._memory.teams, report, progress)
                self._read[ledger.NAME] = signature

    def _files(self, report: ImportReport) -> Iterator[tuple[str, os.stat_result]]:
        if self.source == self.root:
            yield from walk.files_in(self.root, report.skipped)
        else:
            with suppress(FileNotFoundError):  # An editor may be replacing it.
                yield self.source.name, self.source.stat()

    def _due(self, files: dict[str, os.stat_result], settle_seconds: float) -> dict[str, os.stat_result]:
        changed = {name: each for name, each in files.items() if _signature_of(each) != self._read.get(name)}
        moment = system_clock()  # That of the file system, whichever the store has.
        due = {name: each for name, each in changed.items() if abs(moment - each.st_ctime) >= settle_seconds}
        self.is_waiting = len(due) < len(changed)
        return due

    def _places_of(
        self, files: dict[str, os.stat_result], due: dict[str, os.stat_result], report: ImportReport
    ) -> dict[str, Place]:
        """By name, where each Markdown file belongs."""
        owners: dict[Place, str] = {}
        exported = self._export.entries if self._export else {}
        notes = filter(names.is_markdown, files if due else ())
        for name in sorted(notes, key=lambda name: names.composed(name) not in exported):
            try:
                place = self._place_of(names.composed(name))
                if place and owners.setdefault(place, name) != name:
                    raise InvalidInputError(f"{owners[place]} has the same key")
            except InvalidInputError as error:
                report.skipped |= {name: str(error)} if name in due else {}
        return {name: place for place, name in owners.items()}

    def _place_of(self, path: str) -> Place | None:
        """None for a file of another namespace than the one that was asked for."""
        if self._export and (entry := self._export.entries.get(path)):
            space, key = entry.space, entry.key
        else:
            folder, key = self._split(path)
            check_key(key := names.joined(self._prefix, key), "its path")
            space = self._space_for(folder, key)
        if self._reach.namespace not in (None, namespace_of(space)):
            return None
        if not self._reach.includes(space):
            raise InvalidInputError("it belongs to an audience that this caller is not in")
        return space, key

    def _split(self, path: str) -> tuple[str, str]:
        """The folder of its namespace and audience, and the rest."""
        *folders, _ = segments = path.split("/")
        depth = max(
            (index for index, name in enumerate(folders, 1) if names.is_space_folder(name)), default=0
        )
        folder = "/".join(segments[:depth])
        if self._export is None:
            folder = folder or next(filter(names.is_space_folder, self.root.parts), "")
        if folder and not (self._export and folder in self._export.folders):
            raise InvalidInputError(
                f"{folder} is named as the folder of a namespace or an audience, but no ledger says which."
                f" Import the export with its {ledger.FOLDER} folder, or move the file out"
            )
        return folder, "/".join(segments[depth:])

    def _space_for(self, folder: str, key: str) -> str:
        if self._export and (folder or self._reach.has_all_audiences):
            return self._export.folders[folder] if folder else self._export.top
        return self._reach.scope.destination([key])

    def _spaces(self) -> set[str]:
        return {*self._reach.scope.spaces(), *(self._export.folders.values() if self._export else ())}

    def _import_note(
        self,
        name: str,
        status: os.stat_result,
        place: Place,
        renames: Renames,
        reconciler: Reconciler,
        report: ImportReport,
    ) -> None:
        path = names.composed(name)
        entry = self._export and self._export.entries.get(path)
        writes = [Write("put", place[1], read_text(self.root / name, is_exported=bool(entry)))]
        arrival = Arrival("note", name, place[0], writes, self._receipts, *_dating(status))
        if entry and self._export:
            arrival.exported, arrival.is_counted = entry.checksum, path in self._export.restored
        elif self.source == self.root and (former := renames.follow(arrival, self._force)):
            report.moved[former], arrival.is_counted = arrival.key, True
        reconciler.add(arrival)

    def _import_json(
        self, name: str, status: os.stat_result, reconciler: Reconciler, report: ImportReport
    ) -> None:
        path, zone = self.root / name, self._reach.runtime.zone(None)
        folder, _ = self._split(names.composed(name))
        receipts = {"record": self._receipts_of(path), "turn": self._turn_receipts}
        found = structured.found_in(path, name, self._prefix, self._reach.clock, zone, report.skipped)
        for kind, source, writes in found:
            try:
                if self._reach.includes(space := self._space_for(folder, writes[0].key)):
                    reconciler.add(Arrival(kind, source, space, writes, receipts[kind], *_dating(status)))
            except InvalidInputError as error:
                report.skipped[source] = str(error)

    def _receipts_of(self, path: Path) -> Receipts:
        return Receipts(self._reach.store, f"{path}\0{self._prefix}" if self._prefix else str(path))


def _signature_of(status: os.stat_result) -> _Signature:
    return stamp_of(status), status.st_ctime_ns, status.st_ino


def _dating(status: os.stat_result) -> tuple[str, datetime]:
    return stamp_of(status), datetime.fromtimestamp(status.st_mtime, UTC)
