"""Shows and edits a file's lines. The layouts are those that the model knows from the SDK's own tool."""

from collections.abc import Iterator
from itertools import islice

from agent_memory.checks import check_count
from agent_memory.errors import InvalidInputError

_MAX_LINES = 999_999
_CONTEXT_LINES = 2
_MAX_PLACES_NAMED = 20


def numbered(text: str, view_range: list[int] | None = None) -> str:
    """The range counts from 1 and includes its end, which -1 leaves open."""
    match view_range:
        case None | []:
            first, last = 1, -1
        case [int(first), int(last)]:
            first = max(first, 1)
        case _:
            raise InvalidInputError("view_range must be two line numbers, such as [1, 20] or [20, -1]")
    if len(lines := text.split("\n")[first - 1 : None if last == -1 else last]) > _MAX_LINES:
        raise InvalidInputError(f"at most {_MAX_LINES:,} lines can be shown: give a view_range")
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, first))


def around(text: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return numbered(text, [line - _CONTEXT_LINES, line + _CONTEXT_LINES])


def only_place_of(old: str, text: str) -> int:
    if (count := text.count(old)) == 0:
        raise InvalidInputError(
            "nothing was replaced: old_str is not in the file. View it, and copy exactly."
        )
    if count > 1:
        lines = ", ".join(map(str, islice(_lines_with(old, text), _MAX_PLACES_NAMED)))
        raise InvalidInputError(
            f"nothing was replaced: old_str occurs {count} times, first in lines {lines}. Make it longer."
        )
    return text.index(old)


def inserted(text: str, after_line: int, addition: str) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    check_count(after_line, "insert_line")
    if after_line > len(lines):
        raise InvalidInputError(f"insert_line must be from 0 to {len(lines)}, not {after_line}")
    lines.insert(after_line, addition.rstrip("\n"))
    return "\n".join(lines).removesuffix("\n") + "\n"


def size_of(text: str) -> str:
    size_bytes = len(text.encode())
    power = max(size_bytes.bit_length() - 1, 0) // 10
    size = size_bytes / 1024**power
    return f"{size:.{0 if size.is_integer() else 1}f}{'BKMG'[power]}"


def _lines_with(old: str, text: str) -> Iterator[int]:
    position = -1
    while (position := text.find(old, position + 1)) >= 0:
        yield text.count("\n", 0, position) + 1
