"""What the adapters share: their place in a store, and how names and values are written there."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from operator import itemgetter
from typing import Any

from agent_memory.aio.memory import AsyncAgentMemory
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.facade.records import Records
from agent_memory.log import warn
from agent_memory.memory import AgentMemory
from agent_memory.store.keys import check_key

Memory = AgentMemory | AsyncAgentMemory

_NOT_IN_A_SEGMENT = re.compile("[\x00-\x1f\x7f%/]")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def records_of(memory: Memory) -> Callable[[], Records]:
    """Call the result for each operation: it may open the store, and an agent's team may have changed."""
    if isinstance(memory, AsyncAgentMemory):
        return lambda: Records(memory.sync)
    if isinstance(memory, AgentMemory):
        return lambda: Records(memory)
    raise InvalidTypeError(
        f"memory must be an AgentMemory or an AsyncAgentMemory, not {type(memory).__name__}"
    )


def folder_of(prefix: str) -> str:
    check_key(prefix, "prefix")
    return prefix.removesuffix("/") + "/"


def segment_of(name: str) -> str:
    """Any name as one segment of a key. `urllib.parse.unquote` gives it back."""
    return _NOT_IN_A_SEGMENT.sub(lambda found: f"%{ord(found[0]):02X}", name)


def json_of(value: object, name: str) -> str:
    """Readable in any script. Half of a surrogate pair, which UTF-8 cannot hold, is escaped."""
    try:
        text = _encode(value)
    except TypeError as error:
        raise InvalidTypeError(f"{name} must be JSON: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{name} must be JSON: {error}") from None
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def objects_in(pairs: list[tuple[str, str]]) -> list[dict[str, Any]]:
    """As `object_in` for each key and text. One call of the parser is three times as fast as one each."""
    with suppress(ValueError):
        values: list[dict[str, Any]] = json.loads(f"[{','.join(map(itemgetter(1), pairs))}]")
        if len(values) == len(pairs) and set(map(type, values)) == {dict}:
            return values
    return [value for pair in pairs if (value := object_in(*pair)) is not None]


def object_in(key: str, text: str) -> dict[str, Any] | None:
    """None if an edit from outside has spoilt it: one such record must not hide the others."""
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    warn(f"{key!r} holds no JSON object, and is passed over")
    return None
