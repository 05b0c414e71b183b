"""An item as a memory: its times in front matter, and its value as JSON.

If only some of its fields are to be searched, their text is a second memory, at the item's key and `FIELDS`.
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from math import inf
from typing import Any, NamedTuple

from langgraph.store.base import PutOp, get_text_at_path

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.integrations.langgraph.filters import marks_of
from agent_memory.integrations.storage import json_of, object_in
from agent_memory.search import front_matter

FIELDS = "/fields"
WHOLE_VALUE = "$"
HAS_TTL = re.compile("\nttl_us:")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECONDS_A_MINUTE = 60_000_000
_MAX_TTL_US = 10**17


class Record(NamedTuple):
    value: dict[str, Any]
    created_us: int
    updated_us: int
    ttl_us: int
    """0 is for ever."""

    @property
    def times(self) -> tuple[datetime, datetime]:
        return _EPOCH + timedelta(0, 0, self.created_us), _EPOCH + timedelta(0, 0, self.updated_us)


def read(key: str, text: str) -> Record | None:
    fields, body_start = front_matter.read(text)
    if (value := object_in(key, text[body_start:])) is None:
        return None
    created, updated, ttl = (
        number if type(number := fields.get(name)) is int else 0
        for name in ("created_us", "updated_us", "ttl_us")
    )
    return Record(value, created, updated, ttl)


def written(op: PutOp, fields: Sequence[str], created_us: int, now_us: int) -> tuple[str, str | None]:
    """The item's text, and that of its fields."""
    if not isinstance(op.value, Mapping):
        raise InvalidTypeError(f"value must be a mapping, not {type(op.value).__name__}")
    value = json.loads(body := json_of(dict(op.value), "value"))
    paths = fields if op.index is None else checked_paths(op.index or [], "index")
    times = f"created_us: {created_us}\nupdated_us: {now_us}\n"
    if op.ttl is not None:
        times += f"ttl_us: {ttl_us_of(op.ttl)}\n"
    marks = marks_of(value) if paths else []
    ranked = "ranked: true\n" + (f"marks: [{', '.join(marks)}]\n" if marks else "")
    if WHOLE_VALUE in paths:
        return f"---\n{times}{ranked}---\n{body}", None
    texts = "\n\n".join(text for path in paths for text in get_text_at_path(value, path))
    searched = f"---\n{ranked}---\n{texts.encode(errors='replace').decode()}" if texts else None
    return f"---\n{times}---\n{body}", searched


def where(marks: list[str]) -> dict[str, Any]:
    return {"ranked": True, "marks": {"$all": marks}}


def checked_paths(paths: Sequence[str], name: str) -> Sequence[str]:
    if not isinstance(paths, list | tuple) or not all(isinstance(path, str) for path in paths):
        raise InvalidTypeError(f'{name} must be a list of paths, such as ["text"], not {paths!r:.40}')
    return paths


def ttl_us_of(minutes: float, name: str = "ttl") -> int:
    if not (isinstance(minutes, int | float) and 0 <= minutes < inf):
        raise InvalidInputError(f"{name} must be a number of minutes or None, not {minutes!r:.40}")
    return max(1, round(min(minutes * _MICROSECONDS_A_MINUTE, _MAX_TTL_US)))
