"""Turns writes into records, and decides whether their conditions hold. Runs under the append lock."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from agent_memory.clock import Clock, now
from agent_memory.errors import ConflictError
from agent_memory.store import timeline
from agent_memory.store.lsm import record, stored_keys
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.section import item_of
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.records import History, Summary, Version, Write


class Superseded(Exception):
    """A summary no longer fits its key's history."""


class Composer:
    def __init__(self, clock: Clock, journal: Journal) -> None:
        self._clock = clock
        self._read = journal.read
        self._second, self._second_text = 0, "1970-01-01T00:00:00."

    def writes(self, first_seq: int, batch: tuple[str, Sequence[Write]]) -> list[record.Item]:
        prefix, writes = batch
        # Formatting a whole time costs more than the rest of a record.
        second, microsecond = divmod(int(self._clock() * 1e6), 1_000_000)
        if second != self._second:
            self._second, self._second_text = (
                second,
                record.format_time(datetime.fromtimestamp(second, UTC))[:-7],
            )
        time = f"{self._second_text}{microsecond:06d}Z"

        items, seq = [], first_seq
        for write in writes:
            key = prefix + write.key
            if write.if_seq is not None:
                self._check(key, write.if_seq)
            if write.at is None and write.verbatim is None:
                encoded = key.encode()
                data, text_start = record.encode(
                    encoded, hash_key(encoded), f"{write.kind} {seq} {time}", write.text
                )
                items.append((key, data, record.shape_of(write.kind, False, text_start)))
            else:
                at = write.at or datetime.fromisoformat(time)
                items.append(
                    item_of(key, Version(seq, write.kind, at, write.text, bool(write.at), write.verbatim))
                )
            seq += 1
        return items

    def summary(self, seq: int, work: tuple[str, Summary, int]) -> list[record.Item]:
        """The history was already checked up to `checked_seq`, outside the lock."""
        key, summary, checked_seq = work
        self._read(lambda snapshot: _check_nothing_intervened(snapshot.records(key, checked_seq), summary))
        covers = summary.sources[0], summary.sources[-1]
        return [
            item_of(
                key, Version(seq, "summary", now(self._clock), summary.text, covers=covers, note=summary.note)
            )
        ]

    def histories(self, first_seq: int, batch: tuple[str, Sequence[History]]) -> list[record.Item]:
        prefix, histories = batch
        items: list[record.Item] = []
        for name, records, held in histories:
            key, seqs = prefix + name, [0, *held]
            if [each.seq for each in self._read(partial(Snapshot.history, key=key))] != list(held):
                raise ConflictError(f"{stored_keys.describe(key)} has changed")
            for version in records[len(held) :]:
                seqs.append(first_seq + len(items))
                covers = version.covers and (seqs[version.covers[0]], seqs[version.covers[1]])
                items.append(item_of(key, replace(version, seq=seqs[-1], covers=covers)))
        return items

    def _check(self, key: str, if_seq: int) -> None:
        def check(snapshot: Snapshot) -> None:
            current_seq = max((part.seq for part in timeline.present(snapshot.current(key))), default=0)
            if current_seq == if_seq or (0 < current_seq < if_seq <= snapshot.newest_seq(key)):
                return
            found = f"is at sequence number {current_seq}" if current_seq else "does not exist"
            raise ConflictError(f"{stored_keys.describe(key)} {found}, but if_seq is {if_seq}", current_seq)

        self._read(check)


def check_summary(history: Sequence[Version], summary: Summary) -> None:
    first, last = summary.sources[0], summary.sources[-1]
    if tuple(
        version.seq for version in history if version.is_original and first <= version.seq <= last
    ) != tuple(summary.sources):
        raise Superseded
    _check_nothing_intervened(history, summary)


def _check_nothing_intervened(records: Sequence[Version], summary: Summary) -> None:
    for version in records:
        if version.seq > summary.seen_seq and (version.kind not in ("put", "append") or version.verbatim):
            raise Superseded
