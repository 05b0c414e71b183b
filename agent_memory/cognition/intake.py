"""Turns what `remember` is given into puts. It is on the write path, so it reads nothing of the text."""

import os
import time
from collections.abc import Iterable, Mapping
from datetime import datetime, tzinfo
from itertools import count
from typing import Any, Literal, get_args

from agent_memory.checks import check_choice
from agent_memory.clock import Clock, Time, parse_past_time
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.store.keys import check_key, check_text
from agent_memory.store.records import Write

KEY_PREFIX = "mem/"
REMEMBERED, UTC_OFFSET = "remembered", "utc_offset_minutes"
"""Fields of the front matter."""

Format = Literal["markdown", "json", "yaml", "toml"]
Content = str | Iterable[Mapping[str, Any]]

FORMATS = get_args(Format)
_count = count()


def fields_of(
    metadata: Mapping[str, Any] | None, session: str | None, speaker: str | None, format: str | None
) -> dict[str, Any]:
    if not (metadata is None or isinstance(metadata, Mapping)):
        raise InvalidTypeError(f"metadata must be a mapping, not {type(metadata).__name__}")
    fields = dict(metadata) if metadata else {}
    for name, text in (("session", session), ("speaker", speaker), ("format", format)):
        if text is not None:
            check_key(text, name)
            fields[name] = text
    check_choice(format, FORMATS, "format")
    return fields


def writes_of(
    clock: Clock,
    content: Content,
    key: str | None,
    at: Time | None,
    fields: Mapping[str, Any],
    zone: tzinfo | None = None,
) -> list[Write]:
    """`zone` is where "now" is said. By default it is this machine's."""
    if key is not None:
        check_key(key)
    id = new_id(clock)
    if isinstance(content, str):
        check_text(content)
        if not content or content.isspace():
            raise InvalidInputError("there is nothing to remember: the text is empty")
        return [_write(clock, key or KEY_PREFIX + id, content, at, fields, zone)]
    if isinstance(content, bytes | Mapping) or not isinstance(content, Iterable):
        raise InvalidTypeError(f"remember takes a text or a list of messages, not {type(content).__name__}")

    # Under a new id even with a key, so that later messages of a conversation never replace earlier ones.
    writes, messages, folder = [], list(content), f"{key}/{id}" if key else KEY_PREFIX + id
    for index, message in enumerate(messages):
        try:
            text, own_fields = _parts_of(message)
            if text.strip():  # A message that only calls a tool has none.
                own_key = f"{folder}/{index:0{max(len(str(len(messages))), 3)}d}"
                check_key(own_key)
                own_fields = {"session": key or id, **fields, **own_fields}
                writes.append(_write(clock, own_key, text, message.get("at", at), own_fields, zone))
        except InvalidInputError as error:
            raise type(error)(f"message {index}: {error}") from None
    return writes


def new_id(clock: Clock) -> str:
    """Sorts by time, and within a millisecond by this process's count."""
    return f"{int(clock() * 1000):011x}{next(_count) % 4096:03x}{os.urandom(4).hex()}"


def _write(
    clock: Clock, key: str, text: str, at: Time | None, fields: Mapping[str, Any], zone: tzinfo | None
) -> Write:
    """Our own front matter always comes first, so one that the text starts with is only text."""
    moment = None if at is None else parse_past_time(clock, at)
    minutes = _offset_minutes(clock, at, zone)
    if fields:
        offset = {UTC_OFFSET: minutes} if minutes else {}
        text = with_metadata("", {**offset, **fields, REMEMBERED: True}) + text
    else:  # Several times as fast.
        line = f"{UTC_OFFSET}: {minutes}\n" if minutes else ""
        text = f"---\n{line}{REMEMBERED}: true\n---\n{text}"
    check_text(text, "text with its metadata")
    return Write("put", key, text, moment)


def _offset_minutes(clock: Clock, at: Time | None, zone: tzinfo | None) -> int:
    """Times are stored in UTC, but "tomorrow" means the speaker's."""
    if at is None and zone is None:
        return time.localtime(clock()).tm_gmtoff // 60
    at = datetime.fromtimestamp(clock(), zone) if at is None else at
    given = datetime.fromisoformat(at.strip()) if isinstance(at, str) else at
    offset = given.utcoffset() if isinstance(given, datetime) else None
    return int(offset.total_seconds() // 60) if offset else 0


def _parts_of(message: object) -> tuple[str, dict[str, str]]:
    if not isinstance(message, Mapping) or not ("content" in message or "tool_calls" in message):
        raise InvalidTypeError('expected a mapping with "role" and "content"')
    content, role, name = message.get("content") or "", message.get("role", "user"), message.get("name")
    if isinstance(content, list):  # As OpenAI and Anthropic give it. Images and the like have no text.
        texts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(text for text in texts if isinstance(text, str))
    check_text(content, "content")
    check_key(role, "role")
    if name is not None:
        check_key(name, "name")
    return content, {"speaker": name, "role": role} if name else {"speaker": role}
