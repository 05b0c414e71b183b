"""Exact records for programs that keep their own state in a store, and changes to several at once."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from xxhash import xxh3_128_hexdigest

from agent_memory.errors import ConflictError
from agent_memory.facade.reading import Reading
from agent_memory.search.hits import Hits
from agent_memory.store import timeline
from agent_memory.store.audiences import parted
from agent_memory.store.keys import INTERNAL, check_key, check_text
from agent_memory.store.protocol import Store
from agent_memory.store.records import Kind, Write

R = TypeVar("R")


class Records:
    """The keys of one audience: that to which the view writes now. A change cannot span audiences.

    Each key may have a note: bookkeeping with no history, which no scan, search or export shows.
    """

    def __init__(self, view: Reading) -> None:
        self._view, self._store, self._space = view, view._store, view._scope.destination()
        self.clock = view._clock

    @property
    def read_only(self) -> bool:
        return self._store.read_only

    def get(self, key: str) -> str | None:
        check_key(key)
        return self._store.get(self._space, key, True)

    def note(self, key: str) -> str | None:
        return self._store.get(self._space, _note_key(key), True)

    def scan(self, folder: str, start: str = "") -> Iterator[tuple[str, str]]:
        """The keys that start with `folder`, which ends with a slash, from `folder + start` on."""
        check_key(folder, "prefix")
        return self._store.scan(self._space, folder, True, start and folder + start)

    def holds(self, folder: str) -> bool:
        check_key(folder, "prefix")
        return any(self._store.keys(self._space, folder))

    def search(self, query: str, limit: int, folder: str, where: Mapping[str, Any]) -> Hits:
        view = self._view.within(parted(self._space)[1])
        return view.search(query, limit, prefix=folder, where=where, graph=False)

    def change(self, work: Callable[["Change"], R]) -> R:
        """Commits all that `work` writes, or runs it again if someone has changed one of those keys."""
        while True:
            result = work(change := Change(self._store, self._space))
            with suppress(ConflictError):
                change.commit()
                return result


class Cursor:
    """Walks the keys under one folder as a tree, at the cost of one seek for each folder that it enters."""

    def __init__(self, records: Records, top: str) -> None:
        self._records, self._top = records, top
        self._pairs: Iterator[tuple[str, str]] = iter(())
        self._sought: str | None = None
        self._found: tuple[str, str] | None = None

    def first_in(self, folder: str, start: str = "") -> tuple[str, str] | None:
        found = self._first_from(folder + start)
        return found if found and found[0].startswith(folder) else None

    def listing(self, folder: str, start: str = "") -> Iterator[tuple[str, str | None]]:
        """The names right under the folder, with their texts, or None for a folder."""
        while pair := self.first_in(folder, start):
            name, is_folder, _ = pair[0][len(folder) :].partition("/")
            yield name, None if is_folder else pair[1]
            start = name + ("0" if is_folder else "\0")  # "0" follows "/"

    def _first_from(self, key: str) -> tuple[str, str] | None:
        if self._sought is not None and self._sought <= key:
            if self._found and self._found[0] < key:
                self._sought, self._found = key, next(self._pairs, None)
            if not self._found or self._found[0] >= key:
                return self._found
        self._pairs = self._records.scan(self._top, key[len(self._top) :])
        self._sought, self._found = key, next(self._pairs, None)
        return self._found


class Change:
    """Reads do not see its own writes. A key that it reads and then writes must not change in between."""

    def __init__(self, store: Store, space: str) -> None:
        self._store, self._space = store, space
        self._seqs: dict[str, int] = {}
        self._writes: dict[str, Write] = {}

    def get(self, key: str) -> str | None:
        check_key(key)
        return self._read(key)

    def note(self, key: str) -> str | None:
        return self._read(_note_key(key))

    def put(self, key: str, text: str) -> None:
        check_key(key)
        check_text(text)
        self._write("put", key, text, verbatim=True)

    def delete(self, key: str) -> None:
        self._write("delete", key)

    def set_note(self, key: str, text: str | None) -> None:
        self._write("delete" if text is None else "set", _note_key(key), text or "")

    def commit(self) -> None:
        if self._writes:
            self._store.write(self._space, list(self._writes.values()))

    def _read(self, key: str) -> str | None:
        parts = timeline.present(self._store.current(self._space, key))
        self._seqs.setdefault(key, timeline.seq_of(parts))
        return timeline.text_of(parts)

    def _write(self, kind: Kind, key: str, text: str = "", verbatim: bool | None = None) -> None:
        self._writes[key] = Write(kind, key, text, None, verbatim, self._seqs.get(key))


def _note_key(key: str) -> str:
    """A digest, so that no note names a key that has been erased."""
    return f"{INTERNAL}notes/{xxh3_128_hexdigest(key.encode())}"
