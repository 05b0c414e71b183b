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

_MAX_CHARS, _MAX_PARTS, _MAX_DEPTH = 128 * 1024 * 1024, 2_000_000, 200
"""Of one line, or one item of a list."""
_MAX_READ_CHARS = 2 * 1024 * 1024
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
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
                # zipfile unpacks the other kinds without a bound, and 1 kB can hold gigabytes.
                if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InvalidInputError("it is not compressed with Deflate; unpack it first")
                with archive.open(name) as member:
                    yield from ((f":{name}{where}", value) for where, value in _items(member))
    except InvalidInputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise InvalidInputError(f"it cannot be read: {error}") from None


def _too_large() -> InvalidInputError:
    return InvalidInputError(f"it has a value of more than {_MAX_CHARS:,} characters or {_MAX_PARTS:,} parts")


def _encoding_of(file: IO[bytes]) -> tuple[str, str]:
    """Also the first character that is not white space."""
    start = file.read(_PEEK_BYTES)
    file.seek(0)
    encoding = json.detect_encoding(start)
    return encoding, start.decode(encoding, "ignore").lstrip()[:1]


def _lines(file: IO[bytes]) -> Iterator[Located]:
    encoding = _encoding_of(file)[0]
    text = io.TextIOWrapper(file, encoding, "surrogateescape" if "8" in encoding else "replace")
    for number, line in enumerate(iter(lambda: text.readline(_MAX_CHARS), ""), 1):
        try:
            if len(line) == _MAX_CHARS or (
                len(line) > _MAX_PARTS and sum(map(line.count, ",[{")) > _MAX_PARTS
            ):
                while line and not line.endswith("\n"):
                    line = text.readline(_MAX_READ_CHARS)
                yield f":{number}", _too_large()
            elif line.strip():
                yield f":{number}", json.loads(line.encode())
        except UnicodeEncodeError:
            yield f":{number}", InvalidInputError("it is not valid UTF-8; save the file as UTF-8")
        except (ValueError, RecursionError) as error:
            yield f":{number}", InvalidInputError(f"it is not valid JSON: {getattr(error, 'msg', error)}")


class _Bounded:
    """Gives the parser UTF-8, and stops it at an item that is too large or too deep to build."""

    def __init__(self, text: IO[str]) -> None:
        self._text = text
        self._chars = self._parts = 0
        self._fault: InvalidInputError | None = None

    def start_item(self) -> None:
        self._chars = self._parts = 0

    def read(self, size: int) -> bytes:
        if self._chars > _MAX_CHARS:
            self._fault = self._fault or _too_large()
        try:
            # The parser goes over an unfinished string again after each read.
            text = (
                "" if self._fault else self._text.read(size and max(size, min(self._chars, _MAX_READ_CHARS)))
            )
        except UnicodeDecodeError:
            text, self._fault = "", InvalidInputError("it is not valid UTF-8; save the file as UTF-8")
        self._chars += len(text)
        return text.encode()

    def checked(self, events: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        """A fault ends the parser's input, since one that is abandoned within a string prints a traceback."""
        import ijson

        depth = 0
        try:
            for event in events:
                depth += _DEPTH_CHANGES.get(event[0], 0)
                self._parts += 1
                if not self._fault:
                    if depth > _MAX_DEPTH:
                        self._fault = InvalidInputError(f"it is nested more than {_MAX_DEPTH} levels deep")
                    elif self._parts > _MAX_PARTS:
                        self._fault = _too_large()
                    else:
                        yield event
        except ijson.JSONError:
            if not self._fault:
                raise
        if self._fault:
            raise self._fault


def _items(file: IO[bytes]) -> Iterator[Located]:
    import ijson
    from ijson.backends import python  # The C one refuses half an emoji, and numbers over 64 bits.

    encoding, first = _encoding_of(file)
    source = _Bounded(io.TextIOWrapper(file, encoding))
    number = 0
    try:
        events = source.checked(python.basic_parse(source, use_float=True, multiple_values=True))
        values = python.items(python.parse(events), "item" if first == "[" else "")
        for number, value in enumerate(values, 1):
            source.start_item()
            yield f"#{number}", value
    except (ijson.JSONError, json.JSONDecodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidInputError(f"it is not valid JSON, in or before item {number + 1}: {cause}") from None
