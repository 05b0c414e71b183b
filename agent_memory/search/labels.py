"""Front matter as labels: one text per field and value, which sorts as the values do.

Every filter is then a set of ranges in a sorted list.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from xxhash import xxh3_128_hexdigest

from agent_memory.clock import parse_time

Scalar = str | bool | int | float | date | None

_MAX_TEXT_CHARS = 200
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d\d:\d\d)")


def of_metadata(metadata: Mapping[str, Any]) -> list[str]:
    """A list has a label for each item, and a nested field is named `outer.inner`."""
    found: list[str] = []
    for name, value in metadata.items():
        is_common = type(value) is int or (type(value) is str and len(value) <= _MAX_TEXT_CHARS)
        found += _of_common_field(name, value) if is_common else _of_field(name, value)
    return found


@lru_cache(maxsize=4096)
def _of_common_field(name: str, value: str | int) -> tuple[str, ...]:
    return tuple(_of_field(name, value))


def stem(field: str) -> str:
    """What all labels of a field, and no others, start with. A letter for the value's type follows."""
    return f"{len(field)}:{field}"


def encode(value: Scalar) -> str:
    if isinstance(value, date) or (isinstance(value, str) and _ISO_TIME.match(value)):
        with suppress(ValueError):
            return "d" + parse_time(value, "time").isoformat(timespec="microseconds")
    if value is None or isinstance(value, bool):
        return f"c{value}"
    if isinstance(value, int | float):
        return _number(value)
    text = str.__str__(value) if isinstance(value, str) else str(value)
    if len(text) > _MAX_TEXT_CHARS:
        text = text[:_MAX_TEXT_CHARS] + xxh3_128_hexdigest(text.encode(errors="surrogatepass"))
    return "t" + text


def _of_field(name: str, value: Any) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield stem(name) + encode(value)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _of_field(name, item)
    else:
        yield stem(name) + "e"  # It exists, but equals nothing.
        for inner in value:
            yield from _of_field(f"{name}.{inner}", value[inner])


def _number(value: float) -> str:
    try:
        nearest = value + 0.0
    except OverflowError:
        nearest = math.inf if value > 0 else -math.inf
    if math.isnan(nearest):
        return "cnan"
    bits = int.from_bytes(struct.pack(">d", nearest))
    label = f"n{bits ^ (2**64 - 1 if nearest < 0 else 2**63):016x}"
    if 2**53 <= abs(nearest) < 2**350:  # Long ids differ in digits that a float drops.
        label += f"{int(value) - int(nearest) + 2**299:075x}"
    return label
