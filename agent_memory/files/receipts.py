"""What a store remembers of the files that it was last in step with. It tells which side has changed since.

A receipt holds no text, and no checksum of one, so it reveals nothing of a memory that has been erased.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from agent_memory.cognition.record import digest
from agent_memory.files.ledger import Ledger, checksum_of
from agent_memory.files.reach import Extent
from agent_memory.store import timeline
from agent_memory.store.keys import INTERNAL, STORE_WIDE
from agent_memory.store.protocol import Store
from agent_memory.store.records import Version, Write

_RECEIPTS, _EXPORTS = INTERNAL + "files/", INTERNAL + "exports/"
_BATCH = 2000


class Receipt(NamedTuple):
    seq: int
    """Of the key's last record."""
    records: int
    stamp: str
    """Of the file."""

    def history_then(self, history: Sequence[Version]) -> list[Version] | None:
        """None if some of it has been deleted or erased."""
        then = [record for record in history if record.seq <= self.seq]
        return then if len(then) == self.records else None


def receipt_for(history: Sequence[Version], stamp: str) -> Receipt:
    return Receipt(history[-1].seq, len(history), stamp)


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_mtime_ns:x}-{status.st_size:x}"


def raw_text(history: Sequence[Version]) -> str | None:
    return timeline.text_of(timeline.present(history))


def common_checksum(
    receipt: Receipt | None, history: Sequence[Version], text: str, stamp: str, exported: str | None
) -> str | None:
    """Of the text that a file and its memory last shared. `text` and `stamp` are the file's now."""
    if receipt and (then := receipt.history_then(history)):
        return checksum_of(raw_text(then) or "")
    return checksum_of(text) if receipt and receipt.stamp == stamp else exported


def id_of(space: str, key: str) -> str:
    return digest(space, key)


class Receipts:
    """Those of one folder or file."""

    def __init__(self, store: Store, origin: str) -> None:
        self._store, self._prefix = store, f"{_RECEIPTS}{digest(origin)}/"
        self._unsaved: dict[str, Receipt | None] = {}

    def get(self, space: str, key: str) -> Receipt | None:
        if (id := id_of(space, key)) in self._unsaved:
            return self._unsaved[id]
        if (text := self._store.get(STORE_WIDE, self._prefix + id)) is None:
            return None
        seq, records, stamp = text.split(" ")
        return Receipt(int(seq), int(records), stamp)

    def set(self, space: str, key: str, receipt: Receipt | None) -> None:
        if receipt != self.get(space, key):
            self._unsaved[id_of(space, key)] = receipt
        if len(self._unsaved) >= _BATCH:
            self.save()

    def ids(self) -> frozenset[str]:
        self.save()
        return frozenset(key.removeprefix(self._prefix) for key in self._store.keys(STORE_WIDE, self._prefix))

    def save(self) -> None:
        writes = [
            Write("set" if receipt else "delete", self._prefix + id, " ".join(map(str, receipt or ())))
            for id, receipt in self._unsaved.items()
        ]
        if not self._store.read_only:
            self._store.write(STORE_WIDE, writes)
        self._unsaved.clear()


def knows(store: Store, ledger: Ledger, extent: Extent) -> bool:
    """Whether this store wrote the ledger, or has imported it."""
    return store.get(STORE_WIDE, _EXPORTS + digest(ledger.id, repr(extent))) is not None


def note_known(store: Store, ledger: Ledger, extent: Extent) -> None:
    if not (store.read_only or knows(store, ledger, extent)):
        store.write(STORE_WIDE, [Write("set", _EXPORTS + digest(ledger.id, repr(extent)))])
