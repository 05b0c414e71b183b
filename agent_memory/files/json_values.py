"""The values in a JSON, JSON Lines or zip file, one at a time: an export of chats can take gigabytes."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from agent_memory.errors import InvalidInputError
from agent_memory.files import walk

_MAX_LINE_CHARS = 256 * 1024 * 1024
_PEEK_BYTES = 512

Located = tuple[str, Any]
"""Where in the file, and the value or else the `InvalidInputError` in its place."""


def values_in(path: Path) -> Iterator[Located]:
    try:
        if path.suffix.lower() != ".zip":
            with path.open("rb") as file:
                yield from _lines(file) if walk.is_json_lines(path.name) else _items(file)
            return
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if walk.CONVERSATIONS.fullmatch(Path(name).name)]
            if not members:
                raise InvalidInputError("it holds no conversations.json")
            for name in members:
                with archive.open(name) as member:
                    yield from ((f":{name}{where}", value) for where, value in _items(member))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InvalidInputError(f"it cannot be read: {error}") from None


def _encoding_of(file: IO[bytes]) -> tuple[str, str]:
    """Also the first character that is not white space."""
    start = file.read(_PEEK_BYTES)
    file.seek(0)
    encoding = json.detect_encoding(start)
    return encoding, start.decode(encoding, "ignore").lstrip()[:1]


def _lines(file: IO[bytes]) -> Iterator[Located]:
    encoding = _encoding_of(file)[0]
    text = io.TextIOWrapper(file, encoding, "surrogateescape" if "8" in encoding else "replace")
    for number, line in enumerate(iter(lambda: text.readline(_MAX_LINE_CHARS), ""), 1):
        try:
            if line.strip():
                yield f":{number}", json.loads(line.encode())
        except UnicodeEncodeError:
            yield f":{number}", InvalidInputError("it is not valid UTF-8; save the file as UTF-8")
        except (ValueError, RecursionError) as error:
            yield f":{number}", InvalidInputError(f"it is not valid JSON: {getattr(error, 'msg', error)}")


class _Utf8:
    def __init__(self, text: IO[str]) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()


def _items(file: IO[bytes]) -> Iterator[Located]:
    import ijson
    from ijson.backends.python import items  # The C one refuses half an emoji, and numbers over 64 bits.

    encoding, first = _encoding_of(file)
    source = _Utf8(io.TextIOWrapper(file, encoding))
    number = 0
    try:
        values = items(source, "item" if first == "[" else "", use_float=True, multiple_values=True)
        for number, value in enumerate(values, 1):
            yield f"#{number}", value
    except UnicodeDecodeError:
        raise InvalidInputError("it is not valid UTF-8; save the file as UTF-8") from None
    except ijson.JSONError as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInputError(f"it is not valid JSON, in or before item {number + 1}: {cause}") from None
