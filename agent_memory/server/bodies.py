"""What every request body must be, before and after it reaches a route."""

import math

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from agent_memory.errors import InvalidInputError

MAX_DEPTH = 32


class Body(BaseModel):
    """The base of request bodies. Nothing is coerced, so times are `str`, which the library reads.

    Unknown fields are ignored, as Keyoku's clients expect.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False, use_attribute_docstrings=True)


class ClosedBody(Body):
    """Refuses unknown fields, since a mistyped `visibility` or `if_seq` must not pass unnoticed."""

    model_config = ConfigDict(extra="forbid")


def check_json(body: bytes) -> None:
    """Refuses what Python's parser lets through: NaN, infinities, unpaired surrogates and deep nesting."""
    try:
        level = [from_json(body, allow_inf_nan=False, cache_strings=False)]
    except ValueError as error:
        raise InvalidInputError(f"the body is not valid JSON: {error}") from None
    for _ in range(MAX_DEPTH + 1):
        below: list[object] = []
        for value in level:
            if type(value) is dict:
                below += value.values()
            elif type(value) is list:
                below += value
            elif type(value) is float and math.isinf(value):
                raise InvalidInputError("the body holds a number that is too large")
        if not (level := below):
            return
    raise InvalidInputError(f"the body is nested more than {MAX_DEPTH} levels deep")
