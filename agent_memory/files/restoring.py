"""Brings what an export's ledger holds into a store: teams, histories and decisions."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

from agent_memory.cognition.teams import Team, Teams
from agent_memory.errors import ConflictError, CorruptionError, InvalidInputError
from agent_memory.files import decisions, ledger, names, receipts
from agent_memory.files.ledger import MALFORMED, Entry, Ledger
from agent_memory.files.reach import Reach
from agent_memory.files.receipts import Receipts, raw_text
from agent_memory.files.reconciling import BATCH_CHARS, BATCH_MEMORIES, BOTH_CHANGED, ImportReport
from agent_memory.progress import Progress
from agent_memory.store.audiences import parted, space_of
from agent_memory.store.records import History, Version


class Restorer:
    def __init__(self, reach: Reach, exported: Ledger, held: Receipts, force: bool) -> None:
        self._reach, self._store, self._ledger = reach, reach.store, exported
        self._receipts, self._force = held, force
        self._is_elsewhere = None not in (reach.namespace, exported.extent[0]) and (
            reach.namespace != exported.extent[0]
        )
        self._extent = exported.extent if reach.namespace is None else reach.extent
        self.entries = {
            names.composed(entry.path): entry._replace(space=self.target_of(entry.space))
            for entry in exported.entries
        }
        """By path, each in the space that it goes to."""
        self.folders = {
            names.composed(path): self.target_of(space) for space, path in exported.folders.items()
        }
        self.top = self.target_of(exported.extent[0] or "")
        self.restored: set[str] = set()
        """Paths."""

    def target_of(self, space: str) -> str:
        """The export of one namespace may go into another. An audience never changes."""
        return space_of(self._reach.scope.namespace, parted(space)[1]) if self._is_elsewhere else space

    def run(self, teams: Teams[Any], report: ImportReport, progress: Progress | None) -> None:
        """A store that knows the ledger has had all of it, so what it lacks now was removed on purpose."""
        report.skipped |= self._ledger.faults
        extents = [self._extent, *([] if self._is_elsewhere else [self._ledger.extent])]
        if not self._force and any(receipts.knows(self._store, self._ledger, each) for each in extents):
            return
        if self._reach.has_all_audiences:
            self._restore_teams(teams, report)
        as_exported: set[tuple[str, str]] = set()
        is_whole, done = True, 0
        for space, group in groupby(self.entries.items(), lambda item: item[1].space):
            entries = {entry.key: (path, entry) for path, entry in group if entry.records}
            for batch in _batches([*entries.values()]) if self._reach.includes(space) else ():
                is_whole &= self._restore(space, batch, as_exported, report)
                if progress:
                    progress(done := done + len(batch), len(self.entries))
        self._receipts.save()
        for source, decided in self._ledger.decisions.items():
            if decided and self._reach.includes(space := self.target_of(source)):
                self._restore_decisions(space, decided, as_exported, report)
        if is_whole:
            receipts.note_known(self._store, self._ledger, self._extent)

    def _restore(
        self,
        space: str,
        batch: list[tuple[str, Entry]],
        as_exported: set[tuple[str, str]],
        report: ImportReport,
    ) -> bool:
        """Says whether the store now holds all that these entries do."""
        due: dict[str, History] = {}
        refused: dict[str, str] = {}
        try:
            held = self._store.histories(space, [entry.key for _, entry in batch])
            for (path, entry), (_, history) in zip(batch, held, strict=True):
                try:
                    if self._is_behind(entry, history):
                        self._reach.check_audience(space)
                        due[path] = History(entry.key, entry.records, [record.seq for record in history])
                    if path in due or raw_text(history) == raw_text(entry.records):
                        as_exported.add((space, entry.key))
                except InvalidInputError as error:
                    refused[path] = str(error)
            if due:
                self._store.restore(space, list(due.values()))
        except (ConflictError, CorruptionError) as error:
            if len(batch) > 1:
                outcomes = [self._restore(space, [each], as_exported, report) for each in batch]
                return all(outcomes)
            due, refused = {}, {batch[0][0]: str(error)}
        for restored in due.values():
            self._receipts.set(space, restored.key, None)
        self.restored.update(due)
        report.imported += len(due)
        report.skipped |= refused
        return not refused

    def _is_behind(self, entry: Entry, history: Sequence[Version]) -> bool:
        """Whether the export goes on from where the store's history ends. Raises if they have parted ways."""
        receipt = None if self._force else self._receipts.get(entry.space, entry.key)
        if receipt and receipt.history_then(history) is None:
            return False  # It was here, and has been deleted or erased.
        ours, theirs = ledger.renumbered(history), entry.records
        if ours[: len(theirs)] == theirs[: len(ours)]:
            return len(ours) < len(theirs)
        exported = raw_text(theirs)
        if self._force or raw_text(ours) == exported or any(record.text == exported for record in ours):
            return False
        if receipt and raw_text(receipt.history_then(history) or ()) == raw_text(ours):
            return False  # Only the file has changed, so its text becomes a new version.
        raise InvalidInputError(BOTH_CHANGED)

    def _restore_teams(self, teams: Teams[Any], report: ImportReport) -> None:
        used = {parted(space)[1].team for space in self.folders.values() if self._reach.includes(space)}
        for number, fields in enumerate(self._ledger.teams, 1):
            try:
                team = Team(*(_value_of(fields, name) for name in Team._fields))
                joined = {agent: datetime.fromisoformat(at) for agent, at in fields["members"].items()}
                if self._reach.namespace is None or team.id in used:
                    for agent in teams.restore(team, joined):
                        report.skipped[f"team {team.name}: {agent}"] = "this agent is in another team here"
            except MALFORMED as error:
                report.skipped[f"{ledger.NAME}:1"] = f"team {number} is damaged: {error}"

    def _restore_decisions(
        self, space: str, decided: dict[str, object], as_exported: set[tuple[str, str]], report: ImportReport
    ) -> None:
        mind = self._reach.runtime.cognition.mind
        try:
            self._reach.check_audience(space)
            faults = decisions.restore(mind, space, decided, lambda key: (space, key) in as_exported)
        except InvalidInputError as error:
            faults = [str(error)] if "records" in decided else []
        if faults:
            report.skipped[ledger.NAME] = faults[0]


def _value_of(fields: dict[str, Any], name: str) -> Any:
    return datetime.fromisoformat(fields[name]) if name.endswith("_at") else fields[name]


def _batches(entries: list[tuple[str, Entry]]) -> list[list[tuple[str, Entry]]]:
    batches: list[list[tuple[str, Entry]]] = []
    chars = BATCH_CHARS
    for item in entries:
        if chars >= BATCH_CHARS or len(batches[-1]) >= BATCH_MEMORIES:
            batches.append([])
            chars = 0
        batches[-1].append(item)
        chars += sum(len(record.text) for record in item[1].records)
    return batches
