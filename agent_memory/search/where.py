"""The `where` argument of a search, checked and turned into ranges of labels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.search import labels

_RANGES = ("$gt", "$gte", "$lt", "$lte")
_OPERATORS = ("$eq", "$ne", "$in", "$nin", "$all", "$exists", *_RANGES)
_COLLECTIONS = (list, tuple, set, frozenset)


class Condition(NamedTuple):
    """Holds if some label lies in one of the half-open ranges or, when negated, if none does."""

    ranges: list[tuple[str, str]]
    negated: bool = False

    def holds_for(self, found: Sequence[str]) -> bool:
        return any(low <= label < high for low, high in self.ranges for label in found) != self.negated


def parse(where: Mapping[str, Any] | None) -> list[Condition]:
    """Conditions that must all hold."""
    if where is None:
        return []
    if not isinstance(where, Mapping):
        raise InvalidTypeError(f"where must be a mapping of fields to values, not {type(where).__name__}")
    return [condition for field, test in where.items() for condition in _conditions(field, test)]


def _conditions(field: object, test: Any) -> Iterator[Condition]:
    if not isinstance(field, str):
        raise InvalidTypeError(f"a field's name in where must be str, not {type(field).__name__}")
    if field in (*_OPERATORS, "$and", "$or", "$not"):
        raise InvalidInputError(f"where takes the names of fields, all of which must match, not {field}")
    name, stem = f"where[{field!r:.60}]", labels.stem(field)
    if not isinstance(test, Mapping):
        test = {"$in" if isinstance(test, _COLLECTIONS) else "$eq": test}
    if not test:
        raise InvalidInputError(f"{name} is empty: give a value, or one of {', '.join(_OPERATORS)}")

    def exactly(value: object) -> tuple[str, str]:
        label = stem + _encode(value, name)
        return label, label + "\0"

    for operator, operand in test.items():
        if operator in ("$eq", "$ne"):
            yield Condition([exactly(operand)], operator == "$ne")
        elif operator in ("$in", "$nin", "$all"):
            if not isinstance(operand, _COLLECTIONS):
                raise InvalidTypeError(f"{operator} in {name} takes a list, not {type(operand).__name__}")
            if operator == "$all":
                yield from (Condition([exactly(item)]) for item in operand)
            else:
                yield Condition([exactly(item) for item in operand], operator == "$nin")
        elif operator == "$exists":
            if not isinstance(operand, bool):
                raise InvalidTypeError(f"$exists in {name} takes True or False, not {type(operand).__name__}")
            yield Condition([(stem, stem + "~")], not operand)
        elif operator not in _RANGES:
            raise InvalidInputError(
                f"{name} has the unknown operator {operator!r:.40}: use {', '.join(_OPERATORS)}, "
                "or name a nested field as 'outer.inner'"
            )
    if bounds := {operator: _encode(test[operator], name) for operator in _RANGES if operator in test}:
        low, high = _range(bounds, name)
        yield Condition([(stem + low, stem + high)])


def _range(bounds: dict[str, str], name: str) -> tuple[str, str]:
    kind, *others = {bound[0] for bound in bounds.values()}
    if others or kind not in "dnt":
        raise InvalidInputError(f"the bounds in {name} must be all numbers, all times or all texts")
    lows, highs = [kind], [chr(ord(kind) + 1)]
    for operator, bound in bounds.items():
        (lows if "g" in operator else highs).append(bound + "\0" if operator in ("$gt", "$lte") else bound)
    return max(lows), min(highs)


def _encode(value: object, name: str) -> str:
    if not isinstance(value, labels.Scalar):
        raise InvalidTypeError(
            f"{name} compares with text, a number, a boolean, a time or None, not {type(value).__name__}"
        )
    return labels.encode(value)
