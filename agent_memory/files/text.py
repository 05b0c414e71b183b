"""Bytes as the text of a memory."""

import json
from contextlib import suppress
from pathlib import Path

from agent_memory.errors import InvalidInputError
from agent_memory.store.keys import MAX_TEXT_BYTES, check_text

_USUAL_BYTES = 64 * 1024


def read_text(path: Path, is_exported: bool = False) -> str:
    """An exported text is UTF-8, even if NUL characters make it look like UTF-16."""
    with path.open("rb") as file:
        # Asking for the limit would allocate that much for every file.
        data = file.read(_USUAL_BYTES)
        data += file.read(MAX_TEXT_BYTES) if len(data) == _USUAL_BYTES else b""
    if is_exported and len(data) <= MAX_TEXT_BYTES:
        with suppress(UnicodeDecodeError):
            return data.decode()
    return decode(data)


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
