"""LangGraph's filters, and two quick ways to rule an item out before it is read."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from zlib import crc32

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.integrations.storage import json_of

Test = Callable[[Any], bool]
_Path = tuple[str, ...]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_DISTINCT_MARKS = 2**15  # However many fields a value has, its marks fit in front matter.


class Filter:
    def __init__(self, fields: Mapping[str, Any] | None) -> None:
        if not isinstance(fields, Mapping | None):
            raise InvalidTypeError(f"filter must be a mapping, not {type(fields).__name__}")
        self.admits = _of_fields(fields or {})
        required = list(_scalars(fields or {}, (), is_filter=True))
        self.marks = _marks(required)
        """An item that passes has these among its `marks_of`."""
        self.patterns = [_pattern_for(path[-1], value) for path, value in required]
        """And these in its JSON."""


def marks_of(value: Mapping[str, Any]) -> list[str]:
    """A short hash of each field with its value, by which the search index filters before it ranks."""
    return _marks(list(_scalars(value, (), is_filter=False)))


def _marks(scalars: list[tuple[_Path, object]]) -> list[str]:
    # Numbers that are equal have one hash, in every process, whatever their types.
    spelt = (ascii((path, value if isinstance(value, str) else hash(value))) for path, value in scalars)
    return sorted({f"h{crc32(text.encode()) % _DISTINCT_MARKS:04x}" for text in spelt})


def _pattern_for(name: str, value: Any) -> re.Pattern[str]:
    """The field, with the start of any spelling of its value: 1 equals 1.0 and true."""
    equals = [value]
    for kind in () if isinstance(value, str) else (int, float, bool, lambda number: -float(number)):
        with suppress(OverflowError):
            equals += [kind(value)] if kind(value) == value else []
    spellings = "|".join(re.escape(json_of(each, "filter")) for each in equals)
    return re.compile(rf"{re.escape(json_of(name, 'filter'))}\s*:\s*(?:{spellings})")


def _scalars(fields: Mapping[str, Any], path: _Path, is_filter: bool) -> Iterator[tuple[_Path, object]]:
    for name, value in fields.items():
        if is_filter and _has_operators(value):
            value = None if isinstance(value.get("$eq"), dict) else value.get("$eq")
        if isinstance(value, dict):
            yield from _scalars(value, (*path, name), is_filter)
        elif type(value) in (str, int, float, bool) and value == value:
            yield (*path, name), value


def _of_fields(fields: Mapping[str, Any]) -> Test:
    tests = [(name, _test_for(wanted)) for name, wanted in fields.items()]
    return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in tests)


def _test_for(wanted: Any) -> Test:
    if _has_operators(wanted):
        tests = [_comparison(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in tests)
    if isinstance(wanted, dict):
        return _of_fields(wanted)
    if isinstance(wanted, list | tuple):
        tests = list(map(_test_for, wanted))
        return lambda value: (
            isinstance(value, list) and len(value) == len(tests) and all(map(operator.call, tests, value))
        )
    return lambda value: bool(value == wanted)


def _comparison(name: str, operand: Any) -> Test:
    if equality := _EQUALITIES.get(name):
        return lambda value: equality(value, operand)
    if not (ordering := _ORDERINGS.get(name)):
        known = ", ".join([*_EQUALITIES, *_ORDERINGS])
        raise InvalidInputError(f"the filter has the unknown operator {name!r:.40}: use {known}")
    if (bound := _number(operand)) is not None:
        return lambda value: (number := _number(value)) is not None and ordering(number, bound)
    if isinstance(operand, str):
        return lambda value: isinstance(value, str) and ordering(value, operand)
    raise InvalidTypeError(f"{name} takes a number or a text, not {type(operand).__name__}")


def _has_operators(wanted: object) -> bool:
    return isinstance(wanted, dict) and any(str(name).startswith("$") for name in wanted)


def _number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
