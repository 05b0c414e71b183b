"""Reads and changes the records that were derived from one namespace."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from heapq import merge
from math import inf
from operator import itemgetter
from time import monotonic, sleep
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

from sortedcontainers import SortedDict

from agent_memory.cognition.reading import Reading, reading_id
from agent_memory.cognition.record import Record, digest
from agent_memory.cognition.state import STATE
from agent_memory.errors import StoreError
from agent_memory.search import front_matter
from agent_memory.store import timeline
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.protocol import Store
from agent_memory.store.records import Version, Write

R = TypeVar("R", bound=Record)
Admits = Callable[[str, str], bool]
"""Takes a memory's key, and its text."""

TRAIL = INTERNAL + "trail/"
"""With a memory's key: every key ever written for it, so that erasing it reaches the deleted ones too."""

_SEARCHABLE = ("fact/", "insight/")
_LEASE_SECONDS = 120.0
_POLL_SECONDS, _MAX_POLL_SECONDS = 0.002, 0.1
_PAGE = 48


class BusyError(StoreError):
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Overview(Record):
    """Every edit rewrites it, on condition that no other has."""

    id: str = STATE.removeprefix(INTERNAL)
    cursor: str | None = None
    """Every change to the memories up to here has been read."""
    waiting: int = 0
    """Memories that a model has yet to read."""
    remembered_bytes: int = 0
    names_version: int = 0
    """Changes whenever two names are joined or parted."""
    has_model_facts: bool = False
    has_insights: bool = False
    has_rules: bool = False
    has_disputes: bool = False
    next_fading: dict[str, str] = field(default_factory=dict)
    """By state, no later than when something will next enter it."""
    dreamt: dict[str, int] = field(default_factory=dict)
    """By kind of dream, the last sequence number that it has seen."""
    dream_hours: float | None = None
    last_dream: datetime | None = None


class Shelf:
    """For one request: it keeps what it has read."""

    def __init__(self, store: Store, namespace: str, now: datetime, admits: Admits | None = None) -> None:
        """To a shelf with `admits`, all other memories, and all that is derived from them, do not exist."""
        self.store, self.namespace, self.now, self._admits = store, namespace, now, admits
        self._derived = DERIVED + namespace
        self._records: dict[str, Any] = {}
        self._parts: dict[str, list[Version]] = {}
        self._texts: dict[str, str | None] = {}
        self._pages: dict[str, list[tuple[str, str]]] = {}
        """These two hold what was prefetched."""

    @property
    def own(self) -> "Shelf":
        """For the caller's own state, on a shelf that joins several spaces."""
        return self

    @property
    def spaces(self) -> list[str]:
        return [self.namespace]

    @property
    def derived_spaces(self) -> list[str]:
        return [DERIVED + space for space in self.spaces]

    def space_of(self, key: str) -> str:
        return self.namespace

    def space_holding(self, kind: type[R], id: str) -> str:
        return self.namespace

    @property
    def overview(self) -> Overview:
        return self.load(Overview, _BLANK.id) or _BLANK

    def prefetch(
        self, ids: Iterable[str] = (), keys: Iterable[str] = (), folders: Iterable[str] = ()
    ) -> None:
        """Records, memories, and the starts of folders that are about to be read, in a round trip each."""
        if not self.store.is_remote:
            return
        if ids := [id for id in set(ids) if id not in self._records and id not in self._texts]:
            found = self.store.currents(self._derived, [*map(stored_key, ids)])
            self._texts.update(
                zip(ids, (timeline.text_of(timeline.shown(each)) for each in found), strict=True)
            )
        if keys := [key for key in set(keys) if key not in self._parts]:
            for key, records in zip(keys, self.store.currents(self.namespace, keys), strict=True):
                self._keep_parts(key, records)
        if prefixes := [
            each for each in {stored_key(name + "/") for name in folders} if each not in self._pages
        ]:
            self._pages.update(
                zip(prefixes, self.store.first_pages(self._derived, prefixes, _PAGE), strict=True)
            )

    def peek(self, kind: type[R], id: str) -> R | None:
        """As `load`, but it may be one that the caller does not see. Only for telling what to prefetch."""
        return self.load(kind, id)

    def load(self, kind: type[R], id: str) -> R | None:
        if id not in self._records:
            stored = (
                self._texts.pop(id) if id in self._texts else self.store.get(self._derived, stored_key(id))
            )
            self._records[id] = None if stored is None else kind.decoded(id, stored)
        record: R | None = self._records[id]
        return record

    def fresh(self, kind: type[R], id: str) -> R | None:
        """Unless a source has changed since, which the background may not have seen yet."""
        record = self.load(kind, id)
        return record if record and all(map(self.reading, record.sources)) else None

    def reading(self, key: str) -> Reading | None:
        """Unless the memory has changed since."""
        reading = self.load(Reading, reading_id(key))
        return reading if reading and reading.seq == self.seq_of(key) else None

    def parts(self, key: str) -> list[Version]:
        """The versions that make up what users wrote under the key."""
        if key not in self._parts:
            self._keep_parts(key, self.store.current(self.namespace, key))
        return self._parts[key]

    def body_of(self, key: str) -> str:
        return front_matter.body_of(timeline.text_of(self.parts(key)) or "")

    def seq_of(self, key: str) -> int:
        return timeline.seq_of(self.parts(key))

    def changed_since(self, seq: int) -> Iterator[tuple[int, str]]:
        """The sequence numbers and keys of the memories that changed later, in order."""
        first = f"{seq + 1:012x}"
        return ((int(name, 16), key) for name, key in self.listing("order", first))

    def is_unchanged_since(self, earlier: "Shelf", keys: Iterable[str]) -> bool:
        return all(self.reading(key) and self.seq_of(key) == earlier.seq_of(key) for key in keys)

    def listing(self, folder: str, start: str = "") -> Iterator[tuple[str, str]]:
        """The names and texts under a folder, in order, from `start` on."""
        prefix = stored_key(folder + "/")
        return ((key[len(prefix) :], text) for key, text in self._scan(prefix, prefix + start))

    def targets(self, folder: str) -> Iterator[str]:
        return map(itemgetter(1), self._scan(stored_key(folder + "/")))

    def all(self, kind: type[R], folder: str) -> Iterator[R]:
        for name, stored in self.listing(folder):
            yield self._records.get(id := f"{folder}/{name}") or kind.decoded(id, stored)

    def _keep_parts(self, key: str, records: list[Version]) -> None:
        parts = timeline.present(records)
        self._parts[key] = parts if not (parts and self._admits) or self._admits(key, parts[0].text) else []

    def _scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, str]]:
        if prefix in self._pages:
            return self._from_page(prefix, start, self._pages[prefix])
        return self.store.scan(self._derived, prefix, start=start)

    def _from_page(self, prefix: str, start: str, page: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        yield from (entry for entry in page if entry[0] >= start)
        if len(page) == _PAGE:
            rest = self.store.scan(self._derived, prefix, start=max(start, last := page[-1][0]))
            yield from (entry for entry in rest if entry[0] != last)


class Edit(Shelf):
    """Changes that are committed together, and that its own reads see."""

    def __init__(self, store: Store, namespace: str, now: datetime, zone: Callable[[], ZoneInfo]) -> None:
        """`zone` gives the user's, for a time in front matter that names none."""
        super().__init__(store, namespace, now)
        self.zone = zone
        state = store.current(self._derived, STATE)
        self._seen_seq = timeline.seq_of(state)
        self._texts[_BLANK.id] = timeline.text_of(state[-1:]) or None
        self._changes: SortedDict[str, str | None] = SortedDict()
        self._trails = defaultdict[str, list[str]](list)

    @property
    def token(self) -> int:
        """A number that no other edit of this namespace has had."""
        return int.from_bytes(os.urandom(6)) + 1

    def save(self, record: Record, on_trail_of: str | None = None) -> None:
        """A record that many memories share has no sources, and is erased with the one that changes it."""
        if (old := self.load(type(record), record.id)) == record:
            return
        before, after = old.pointers() if old else {}, record.pointers()
        self._changes.update({INTERNAL + key: None for key in before.keys() - after.keys()})
        self._changes.update({INTERNAL + key: text for key, text in after.items() if before.get(key) != text})
        self._changes[stored_key(record.id)], self._records[record.id] = record.encoded(), record
        for source in record.sources:
            is_listed = old is not None and source in old.sources
            self._trails[source] += after.keys() - before.keys() if is_listed else [record.id, *after]
        if on_trail_of:
            self._trails[on_trail_of] += [record.id, *before, *after]

    def drop(self, record: Record, on_trail_of: str | None = None) -> None:
        if stored := self.load(type(record), record.id):
            if on_trail_of:
                self._trails[on_trail_of] += [stored.id, *stored.pointers()]
            self._changes.update(dict.fromkeys(map(stored_key, [stored.id, *stored.pointers()])))
            self._records[record.id] = None

    def restore(self, texts: Mapping[str, str | None]) -> None:
        """By stored key. None removes one."""
        self._changes.update(texts)

    def commit(self) -> None:
        """Raises `ConflictError` if another edit came between, as it can once a lease has run out."""
        if not self._changes:
            return
        self._changes.pop(STATE, None)
        writes = [Write("set", STATE, self.overview.encoded(), if_seq=self._seen_seq)]
        writes += (
            Write("delete", key) if text is None else Write("set", key, text)
            for key, text in self._changes.items()
        )
        writes += (Write("append", TRAIL + key, "\n".join(ids)) for key, ids in self._trails.items() if ids)
        self._seen_seq = self.store.write(self._derived, writes) - len(writes) + 1
        for kept in (self._changes, self._trails, self._texts, self._pages):
            kept.clear()

    def _scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, str]]:
        changed = {
            key: self._changes[key] for key in self._changes.irange(max(prefix, start), prefix[:-1] + "0")
        }
        stored = (pair for pair in super()._scan(prefix, start) if pair[0] not in changed)
        return merge(stored, [(key, text) for key, text in changed.items() if text is not None])


@contextmanager
def editing(
    store: Store, namespace: str, now: datetime, zone: Callable[[], ZoneInfo], patience_seconds: float = inf
) -> Iterator[Edit]:
    """One at a time, so that no edit writes what it read from a memory that is then erased. Call no model."""
    if store.read_only:
        raise StoreError("the store is read-only")
    started = monotonic()
    while True:
        with store.lease(f"derive-{digest(namespace)}", _LEASE_SECONDS) as is_ours:
            if is_ours:
                yield (edit := Edit(store, namespace, now, zone))
                edit.commit()
                return
        if (waited := monotonic() - started) >= patience_seconds:
            raise BusyError("another thread or process is at work on this namespace")
        sleep(min(max(waited / 50, _POLL_SECONDS), _MAX_POLL_SECONDS))  # Its holder may have frozen.


def stored_key(id: str) -> str:
    """Only what search should find has an ordinary key."""
    return id if id.startswith(_SEARCHABLE) else INTERNAL + id


_BLANK = Overview()
