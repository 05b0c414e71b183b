"""The values that requests and replies share."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from agent_memory.clock import parse_time, zone_called
from agent_memory.server.bodies import Body

MAX_ID_CHARS = 256
MAX_LIMIT = 1000

_MAX_CONTENT_BYTES = 50_000
_HOURS = {
    "ns": 1 / 3.6e12,
    "us": 1 / 3.6e9,
    "µs": 1 / 3.6e9,
    "ms": 1 / 3.6e6,
    "s": 1 / 3600,
    "m": 1 / 60,
    "h": 1,
}
_DURATION_PART = re.compile(rf"([0-9]{{1,12}}(?:\.[0-9]{{0,9}})?)({'|'.join(_HOURS)})")
_ID_CHARACTER = "[A-Za-z0-9_:.-]"


class Ask(Body):
    """A request's body. As for Keyoku, a field that is null or empty text was not given."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value not in (None, "")}


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


OMITTED: Any = Field(default=None, exclude_if=lambda value: value is None)
"""The default of a reply's field that is left out, rather than null."""


class Done(Reply):
    status: Literal["ok", "deleted", "deleted_all", "removed", "stopped"]


def limited(limit: int | None, default: int) -> int:
    return min(limit, MAX_LIMIT) if limit and limit > 0 else default


def hours_in(duration: str | None) -> float | None:
    """In Go's notation, such as `1h30m`. Keyoku ignores any other."""
    if not duration or _DURATION_PART.sub("", duration):
        return None
    return sum(float(number) * _HOURS[unit] for number, unit in _DURATION_PART.findall(duration))


def duration_of(milliseconds: int) -> str:
    """In Go's notation."""
    if milliseconds < 1000:
        return f"{milliseconds}ms"
    hours, minutes, seconds = (
        milliseconds // 3_600_000,
        milliseconds // 60_000 % 60,
        milliseconds % 60_000 / 1000,
    )
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(hours or minutes) + f"{seconds:g}s"


def _content(text: str) -> str:
    if len(text.encode()) > _MAX_CONTENT_BYTES:
        raise ValueError(f"it is longer than the limit of {_MAX_CONTENT_BYTES:,} bytes")
    if text.isspace():
        raise ValueError("it is blank")
    return text


def _moment(text: str) -> str:
    parse_time(text, "it")
    return text


def _number_or_none(given: Any) -> int | None:
    with suppress(ValueError, TypeError):
        return int(given)
    return None


Id = Annotated[str, Field(pattern=f"^{_ID_CHARACTER}+$", max_length=MAX_ID_CHARS)]
IdOrBlank = Annotated[str, Field(pattern=f"^{_ID_CHARACTER}*$", max_length=MAX_ID_CHARS)]
"""For a query's parameter."""
Limit = Annotated[int | None, BeforeValidator(_number_or_none)]
"""For a query's parameter. One that is no number means the default."""
Content = Annotated[str, Field(min_length=1, max_length=_MAX_CONTENT_BYTES), AfterValidator(_content)]
Label = Annotated[str, Field(min_length=1, max_length=MAX_ID_CHARS)]
Labels = Annotated[list[Label], Field(max_length=100)]
Share = Annotated[float, Field(ge=0, le=1)]
Moment = Annotated[str, Field(json_schema_extra={"format": "date-time"}), AfterValidator(_moment)]
TimeZone = Annotated[
    Label, AfterValidator(lambda name: zone_called(name).key), Field(examples=["Europe/Paris"])
]
