"""What all derived records share: a Markdown form, and pointers through which they are found."""

import json
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, fields
from datetime import datetime
from functools import cache
from typing import Any, Self, cast

from xxhash import xxh3_64_hexdigest

_encode = json.JSONEncoder(ensure_ascii=False, default=datetime.isoformat).encode
_LAST_MICROSECOND = 10**18


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """Stored as front matter, whose values are JSON and so also YAML, followed by the text."""

    id: str
    text: str = ""
    sources: tuple[str, ...] = ()
    """The keys of the memories that it was made from. Erasing one of them erases it."""

    def pointers(self) -> dict[str, str]:
        """By key, the texts of the small records that lead to it. A pointer's key holds only digests."""
        return {}

    def encoded(self) -> str:
        values = (
            (name, getattr(self, name), default) for name, default in _defaults(cast(Any, type(self))).items()
        )
        lines = "".join(f"{name}: {_encode(value)}\n" for name, value, default in values if value != default)
        return f"---\n{lines}---\n{self.text}"

    @classmethod
    def decoded(cls, id: str, stored: str) -> Self:
        head, _, text = stored[3:].partition("\n---\n")
        pairs = ",".join('"' + line.replace(": ", '":', 1) for line in head.split("\n")[1:])
        values = json.loads(f"{{{pairs}}}")
        for name, convert in _converters(cast(Any, cls)).items():
            if name in values:
                values[name] = convert(values[name])
        return cls(id=id, text=text, **values)


@cache
def _defaults(kind: Any) -> Mapping[str, Any]:
    return {
        field.name: field.default if field.default_factory is MISSING else field.default_factory()
        for field in fields(kind)
        if field.name not in ("id", "text")
    }


@cache
def _converters(kind: Any) -> Mapping[str, Callable[[Any], Any]]:
    types = {field.name: str(field.type) for field in fields(kind)}
    times = {name: datetime.fromisoformat for name, written in types.items() if "datetime" in written}
    return times | {name: _as_tuple for name, written in types.items() if written.startswith("tuple")}


def _as_tuple(items: list[Any]) -> tuple[Any, ...]:
    return tuple(tuple(item) if type(item) is list else item for item in items)


def digest(*parts: str) -> str:
    return xxh3_64_hexdigest("\0".join(parts).encode(errors="replace"))


def oldest_first(moment: datetime, seq: int = 0) -> str:
    """A part of a key that sorts by time."""
    return f"{_microseconds(moment):015x}{seq:010x}"


def newest_first(moment: datetime, seq: int = 0) -> str:
    return f"{_LAST_MICROSECOND - _microseconds(moment):015x}{16**10 - 1 - seq:010x}"


def _microseconds(moment: datetime) -> int:
    """Since the year 1, so never negative."""
    seconds = moment.toordinal() * 86_400 + moment.hour * 3600 + moment.minute * 60 + moment.second
    return seconds * 10**6 + moment.microsecond
