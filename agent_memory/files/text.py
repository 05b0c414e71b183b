"""Bytes as the text of a memory."""

import json
from pathlib import Path

from agent_memory.errors import InvalidInputError
from agent_memory.store.keys import MAX_TEXT_BYTES, check_text


def read_text(path: Path) -> str:
    with path.open("rb") as file:
        return decode(file.read(MAX_TEXT_BYTES + 1))


def decode(data: bytes) -> str:
    """UTF-8 exactly as it is, line ends included, or UTF-16 or UTF-32."""
    if len(data) > MAX_TEXT_BYTES:
        raise InvalidInputError(f"text is longer than the limit of {MAX_TEXT_BYTES:,} bytes")
    try:
        text = data.decode(json.detect_encoding(data).removesuffix("-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(f"line {line} is not valid UTF-8; save the text as UTF-8") from None
    check_text(text)
    return text
