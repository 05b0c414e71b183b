"""A list of JSON objects that grows and shrinks at its end, with a key for each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from agent_memory.errors import InvalidTypeError
from agent_memory.facade.records import Change, Records
from agent_memory.integrations.storage import json_of, object_in

_DIGITS = 9


class Transcript:
    """The folder's note holds the last number. Every change rewrites it, so no two can interleave."""

    def __init__(self, records: Records, folder: str) -> None:
        self._records, self._folder = records, folder

    def latest(self, limit: int | None) -> list[dict[str, Any]]:
        """Oldest first."""
        if limit is None:
            return list(self._items_from(1))
        while True:
            noted = self._records.note(self._folder)
            items = self._window(self._last_number(noted), limit)
            if self._records.note(self._folder) == noted:
                return items

    def extend(self, items: Sequence[object]) -> None:
        for item in items:
            if not isinstance(item, dict):
                raise InvalidTypeError(f"an item must be a dict, not {type(item).__name__}")
        texts = [json_of(item, "an item") for item in items]

        def add(change: Change) -> None:
            last = self._last_number(change.note(self._folder))
            for number, text in enumerate(texts, last + 1):
                change.put(self._key(number), text)
            change.set_note(self._folder, str(last + len(texts)))

        if texts:
            self._records.change(add)

    def pop(self) -> dict[str, Any] | None:
        def take(change: Change) -> dict[str, Any] | None:
            for number in range(self._last_number(change.note(self._folder)), 0, -1):
                text = change.get(key := self._key(number))
                if text is not None and (item := object_in(key, text)) is not None:
                    change.delete(key)
                    change.set_note(self._folder, str(number - 1))
                    return item
            return None

        return self._records.change(take)

    def clear(self) -> None:
        def remove(change: Change) -> None:
            change.note(self._folder)
            for key, _ in self._numbered():
                change.delete(key)
                change.set_note(self._folder, "0")

        self._records.change(remove)

    def _window(self, last: int, limit: int) -> list[dict[str, Any]]:
        """It reaches further back if items were deleted from outside."""
        span, items = limit, list[dict[str, Any]]()
        while limit and last:
            first = max(1, last - span + 1)
            items = list(islice(self._items_from(first), last - first + 1))
            if len(items) >= limit or first == 1:
                break
            span *= 2
        return items[-limit:]

    def _last_number(self, noted: str | None) -> int:
        """The keys are the truth: an import or an erase changes them and not the note."""
        if noted is not None and ((last := int(noted)) == 0 or self._has(last)) and not self._has(last + 1):
            return last
        return max((int(key[-_DIGITS:]) for key, _ in self._numbered()), default=0)

    def _has(self, number: int) -> bool:
        return self._records.get(self._key(number)) is not None

    def _items_from(self, first: int) -> Iterator[dict[str, Any]]:
        return (item for key, text in self._numbered(first) if (item := object_in(key, text)) is not None)

    def _numbered(self, first: int = 1) -> Iterator[tuple[str, str]]:
        length = len(self._folder) + _DIGITS
        pairs = self._records.scan(self._folder, f"{first:0{_DIGITS}}")
        return (pair for pair in pairs if len(pair[0]) == length and pair[0][-_DIGITS:].isdecimal())

    def _key(self, number: int) -> str:
        return f"{self._folder}{number:0{_DIGITS}}"
