"""Describes the library's results for the OpenAPI docs, so that no field is listed twice."""

from dataclasses import dataclass
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import Any, Generic, TypeVar, Union, get_args, get_origin, get_type_hints, is_typeddict

from pydantic import create_model

from agent_memory import Fact
from agent_memory.plain import shown_fields

_Item = TypeVar("_Item")


@dataclass(frozen=True, slots=True)
class Page(Generic[_Item]):
    items: list[_Item]
    total: int
    next_offset: int | None


@cache
def schema_of(kind: Any) -> Any:
    """A type for pydantic, with the shape that `plain.to_json` gives to a value of this type."""
    origin, arguments = get_origin(kind), get_args(kind)
    fields: dict[str, Any]
    if origin is Page:
        [item] = map(schema_of, arguments)
        fields = get_type_hints(Page) | {"items": list[item]}  # type: ignore[valid-type]
        return create_model(f"{item.__name__.title()}Page", **fields)
    if origin in (Union, UnionType):
        return reduce(or_, map(schema_of, arguments))
    if origin in (list, tuple, dict):
        return origin[tuple(map(schema_of, arguments))]
    if isinstance(kind, type) and (is_typeddict(kind) or shown_fields(kind)):
        hints = get_type_hints(kind, localns={"Fact": Fact})  # Search imports it for annotations only.
        fields = {name: schema_of(hints[name]) for name in shown_fields(kind) or hints}
        return create_model(kind.__name__, **fields)
    return kind
