"""Decides, for each text that comes in, whether it is news, and stores it if so."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Literal

from agent_memory.clock import now
from agent_memory.documents.parser import Parser
from agent_memory.errors import ConflictError, CorruptionError, InvalidInputError
from agent_memory.files.ledger import checksum_of
from agent_memory.files.reach import Reach
from agent_memory.files.receipts import Receipt, Receipts, common_checksum, raw_text, receipt_for
from agent_memory.store import timeline
from agent_memory.store.records import Version, Write

BATCH_MEMORIES, BATCH_CHARS = 500, 4 * 1024 * 1024
BOTH_CHANGED = "its memory has changed too. Pass --force to make the file's text the newest version"

_GONE = "its memory has been deleted. Pass --force to store it again"
_CLOCK_GRAIN = timedelta(seconds=2)  # Of the coarsest file systems.


@dataclass(slots=True)
class ImportReport:
    imported: int = 0
    """Memories that are new, or got a new version."""
    unchanged: int = 0
    stale: list[str] = field(default_factory=list)
    """Keys that were left alone, since only the memory has changed or been deleted."""
    moved: dict[str, str] = field(default_factory=dict)
    """By former key, the keys of renamed files."""
    faults: dict[str, str] = field(default_factory=dict)
    """By path: files that were imported although their front matter is invalid, and why it is."""
    skipped: dict[str, str] = field(default_factory=dict)
    """By path, and for JSON also line: what could not be imported, and why."""


@dataclass(slots=True)
class Arrival:
    """What a file says of one key."""

    kind: Literal["note", "record", "turn"]
    source: str
    space: str
    writes: list[Write]
    receipts: Receipts
    stamp: str
    modified_at: datetime
    exported: str | None = None
    """The checksum of what export wrote to the file."""
    is_counted: bool = False

    @property
    def key(self) -> str:
        return self.writes[0].key


class Reconciler:
    """Neither side wins by default: the one that has changed since they last agreed does."""

    def __init__(self, reach: Reach, report: ImportReport, force: bool) -> None:
        self._reach, self._store, self._report, self._force = reach, reach.store, report, force
        self._batch: dict[str, Arrival] = {}
        self._space, self._chars = "", 0

    def add(self, arrival: Arrival) -> None:
        if arrival.space != self._space or arrival.key in self._batch:
            self.flush()
        self._batch[arrival.key], self._space = arrival, arrival.space
        self._chars += sum(len(write.text) for write in arrival.writes)
        if len(self._batch) >= BATCH_MEMORIES or self._chars >= BATCH_CHARS:
            self.flush()

    def flush(self) -> None:
        arrivals, self._batch, self._chars = list(self._batch.values()), {}, 0
        self._commit(arrivals)
        for receipts in {arrival.receipts for arrival in arrivals}:
            receipts.save()

    def _commit(self, arrivals: list[Arrival]) -> None:
        """One memory that is damaged, or changes under it, does not hold up the others."""
        try:
            self._commit_together(arrivals)
        except (ConflictError, CorruptionError) as error:
            if len(arrivals) == 1:
                self._report.skipped[arrivals[0].source] = str(error)
            else:
                for arrival in arrivals:
                    self._commit([arrival])

    def _commit_together(self, arrivals: list[Arrival]) -> None:
        histories = dict(self._store.histories(self._space, [arrival.key for arrival in arrivals]))
        plans: list[tuple[Arrival, list[Write] | None]] = []
        for arrival in arrivals:
            try:
                plans.append((arrival, self._writes_for(arrival, histories[arrival.key])))
            except InvalidInputError as error:
                self._report.skipped[arrival.source] = str(error)
        writes = [write for _, planned in plans for write in planned or ()]
        if any(arrival.kind == "turn" and planned for arrival, planned in plans):
            self._reach.runtime.cognition.follow(self._space)
        first_seq = self._store.write(self._space, writes) - len(writes)

        ends = accumulate(len(planned or ()) for _, planned in plans)
        for (arrival, planned), end in zip(plans, ends, strict=True):
            history = histories[arrival.key]
            if planned is None:
                self._report.stale.append(arrival.key)
            elif planned:
                self._note_written(arrival, first_seq + end, len(planned) if not history else None)
            else:
                self._report.unchanged += not arrival.is_counted
                if arrival.kind != "turn" or not arrival.receipts.get(self._space, arrival.key):
                    arrival.receipts.set(self._space, arrival.key, receipt_for(history, arrival.stamp))

    def _note_written(self, arrival: Arrival, seq: int, records: int | None) -> None:
        if records is None:  # A summary may have come between.
            records = sum(each.seq <= seq for each in self._store.history(self._space, arrival.key))
        arrival.receipts.set(self._space, arrival.key, Receipt(seq, records, arrival.stamp))
        self._report.imported += not arrival.is_counted
        if arrival.kind == "note" and (fault := Parser().parse(arrival.writes[0].text).fault):
            self._report.faults[arrival.source] = fault

    def _writes_for(self, arrival: Arrival, history: Sequence[Version]) -> list[Write] | None:
        """None if the arrival is stale."""
        receipt, present = arrival.receipts.get(arrival.space, arrival.key), raw_text(history)
        if arrival.kind == "turn" and present is not None:
            return []  # What was said does not change.
        text, missing = self._outcome_of(arrival.writes), _missing(arrival.writes, history)
        was_erased = receipt is not None and receipt.history_then(history) is None
        past = [] if was_erased and not self._force else [write for write in missing if write.at]
        if present == text:
            writes = past if len(arrival.writes) > 1 else []
        elif self._force or self._is_news(arrival, text, present, history, receipt):
            writes = missing
            if self._outcome_of(writes, history) != text and (self._force or not arrival.writes[-1].at):
                writes.append(Write("put", arrival.key, text))
        elif not (writes := past if present is not None else []):
            return None
        if writes:
            self._reach.check_audience(arrival.space)
            seen_seq = timeline.seq_of(timeline.present(history))
            writes[0] = replace(writes[0], if_seq=seen_seq)
        return writes

    def _is_news(
        self,
        arrival: Arrival,
        text: str,
        present: str | None,
        history: Sequence[Version],
        receipt: Receipt | None,
    ) -> bool:
        """Raises if both sides have changed."""
        common = common_checksum(receipt, history, text, arrival.stamp, arrival.exported)
        if common == checksum_of(text):
            return False
        if present is None:
            if arrival.exported is not None:
                raise InvalidInputError(_GONE)
            return arrival.kind == "note" or receipt is None
        if common == checksum_of(present) or all(write.at for write in arrival.writes):
            return True  # The store itself puts a dated text in its place.
        if common is None:  # They have never met.
            if any(record.kind == "put" and record.text == text for record in history):
                return False
            if arrival.modified_at + _CLOCK_GRAIN >= max(part.at for part in timeline.present(history)):
                return True
        raise InvalidInputError(BOTH_CHANGED)

    def _outcome_of(self, writes: Sequence[Write], history: Sequence[Version] = ()) -> str:
        if writes and not writes[-1].at:
            return writes[-1].text
        moment = now(self._reach.clock)
        added = (Version(0, "put", each.at or moment, each.text, bool(each.at)) for each in writes)
        return raw_text([*history, *added]) or ""


def _missing(writes: Sequence[Write], history: Sequence[Version]) -> list[Write]:
    held = Counter((each.at if each.dated else None, each.text) for each in history if each.kind == "put")
    missing = []
    for write in writes:
        held[write.at, write.text] -= 1
        if held[write.at, write.text] < 0:
            missing.append(write)
    return missing
