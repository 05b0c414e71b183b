"""Turns writes into records, and decides whether their conditions hold. Runs under the append lock."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from agent_memory.clock import Clock, now
from agent_memory.store.conditions import check_nothing_intervened, check_seq, renumbered
from agent_memory.store.lsm import record, stored_keys
from agent_memory.store.lsm.journal import Journal
from agent_memory.store.lsm.section import item_of
from agent_memory.store.lsm.snapshot import Snapshot
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.records import History, Summary, Version, Write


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
                self._check(prefix, write.key, write.if_seq)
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
        self._read(lambda snapshot: check_nothing_intervened(snapshot.records(key, checked_seq), summary))
        covers = summary.sources[0], summary.sources[-1]
        return [
            item_of(
                key, Version(seq, "summary", now(self._clock), summary.text, covers=covers, note=summary.note)
            )
        ]

    def histories(self, first_seq: int, batch: tuple[str, Sequence[History]]) -> list[record.Item]:
        prefix, histories = batch
        items: list[record.Item] = []
        for history in histories:
            key = prefix + history.key
            stored = self._read(partial(Snapshot.history, key=key))
            new = renumbered(stored_keys.split(key)[0], history, stored, first_seq + len(items))
            items += (item_of(key, version) for version in new)
        return items

    def _check(self, prefix: str, key: str, if_seq: int) -> None:
        def check(snapshot: Snapshot) -> None:
            space, current = stored_keys.split(prefix + key)[0], snapshot.current(prefix + key)
            check_seq(space, key, if_seq, current, lambda key: snapshot.newest_seq(prefix + key))

        self._read(check)
