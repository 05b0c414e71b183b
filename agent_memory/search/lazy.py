"""A cached property without Python 3.11's shared lock, which a fork can copy while it is held."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> _Value:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
