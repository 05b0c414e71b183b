"""A list of JSON objects that grows and shrinks at its end, with a key for each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from agent_memory.errors import InvalidTypeError
from agent_memory.facade.records import Change, Records
from agent_memory.integrations.storage import json_of, object_in, objects_in

_DIGITS = 9


class Transcript:
    """The folder's note holds the last number. Every change rewrites it, so no two can interleave."""

    def __init__(self, records: Records, folder: str) -> None:
        self._records, self._folder = records, folder

    def latest(self, limit: int | None) -> list[dict[str, Any]]:
        """Oldest first. It reaches further back if items were deleted from outside."""
        if (span := limit) == 0:
            return []
        while last := self._last_number(noted := self._records.note(self._folder)):
            first = 1 if span is None else max(1, last - span + 1)
            # Stopping at the last spares it what pops and clears have left behind.
            pairs = islice(self._numbered(first), last - first + 1)
            if self._records.note(self._folder) == noted:
                items = objects_in(list(pairs))
                if limit is None or span is None:
                    return items
                if len(items) >= limit or first == 1:
                    return items[-limit:]
                span *= 2
        return []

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

    def _last_number(self, noted: str | None) -> int:
        """The keys are the truth: an import or an erase changes them and not the note."""
        while noted is not None:
            if ((last := int(noted)) == 0 or self._has(last)) and not self._has(last + 1):
                return last
            newer = self._records.note(self._folder)  # Another writer is no reason to count them all.
            noted = None if newer == noted else newer
        return max((int(key[-_DIGITS:]) for key, _ in self._numbered()), default=0)

    def _has(self, number: int) -> bool:
        return self._records.get(self._key(number)) is not None

    def _numbered(self, first: int = 1) -> Iterator[tuple[str, str]]:
        length = len(self._folder) + _DIGITS
        pairs = self._records.scan(self._folder, f"{first:0{_DIGITS}}")
        return (pair for pair in pairs if len(pair[0]) == length and pair[0][-_DIGITS:].isdecimal())

    def _key(self, number: int) -> str:
        return f"{self._folder}{number:0{_DIGITS}}"
