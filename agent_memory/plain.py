"""Results as JSON, the same for every interface."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from functools import cache
from typing import Any, TypedDict

from agent_memory.store.records import Kind, Version

_ALREADY_PLAIN = frozenset({str, int, bool, type(None)})


class VersionData(TypedDict):
    seq: int
    kind: Kind
    at: datetime
    text: str
    sources: tuple[int, ...]
    reverted: bool
    note: str


def to_json(data: object, indent: int | None = 2) -> str:
    return json.dumps(_plain(data), ensure_ascii=False, indent=indent)


def _plain(value: Any) -> object:
    """Front matter can hold dates, sets, infinities and names that are not text. JSON cannot."""
    if type(value) in _ALREADY_PLAIN:
        return value
    if isinstance(value, float):
        return value if value - value == 0 else str(value)
    if names := shown_fields(value.__class__):
        return {name: _plain(getattr(value, name)) for name in names}
    if isinstance(value, list | tuple | set):
        return [_plain(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {
            name if type(name) is str else str(_plain(name)): _plain(item) for name, item in value.items()
        }
    return str(value)


@cache
def shown_fields(kind: type) -> tuple[str, ...]:
    """Of a named tuple, or those of a dataclass that its `repr` shows. None of any other class."""
    if is_dataclass(kind):
        return tuple(field.name for field in fields(kind) if field.repr)
    return getattr(kind, "_fields", ())


def fields_in(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in shown_fields(value.__class__)}


def version_data(version: Version) -> VersionData:
    return VersionData(
        seq=version.seq,
        kind=version.kind,
        at=version.at,
        text=version.text,
        sources=version.sources,
        reverted=version.reverted,
        note=version.note,
    )
