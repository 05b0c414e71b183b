"""Formats results for people."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from datetime import datetime

    from agent_memory import Version
    from agent_memory.progress import Progress

_TERMINAL_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def harmless(text: str) -> str:
    """Shows the characters with which a stored text could take over a terminal."""
    return _TERMINAL_CONTROL.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def show(text: str, is_exact: bool = False) -> None:
    """On standard output, at once. A pipe gets a text that `is_exact` with no line break added."""
    is_terminal = sys.stdout.isatty()
    if text and not text.endswith("\n") and (is_terminal or not is_exact):
        text += "\n"
    sys.stdout.buffer.write((harmless(text) if is_terminal else text).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def show_json(data: object, indent: int | None = None) -> None:
    """By default on one line, as each object of a stream is."""
    from agent_memory import plain

    # JSON leaves some control characters as they are, and has its own way to escape them.
    show(_TERMINAL_CONTROL.sub(lambda control: f"\\u{ord(control[0]):04x}", plain.to_json(data, indent)))


def remark(text: str) -> None:
    """On standard error, so that it stays out of a pipe."""
    print(harmless(text), file=sys.stderr)


def quoted(word: str) -> str:
    """For a command line that the reader may paste."""
    import shlex

    return shlex.quote(word)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(at: "datetime") -> str:
    return at.replace(microsecond=0, tzinfo=None).isoformat(" ") + " UTC"


def indent(text: str) -> str:
    return "\n".join(f"    {line}" if line else "" for line in text.strip("\r\n").splitlines())


def excerpt(text: str) -> str:
    return filled(" ".join(text.split()), 96, max_lines=3, placeholder=" ...")


def filled(text: str, width: int, **options: Any) -> str:
    import textwrap

    return textwrap.fill(text, width, **options)


def brief(text: str, chars: int = 60) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split(maxsplit=chars)[:chars])
    return line if len(line) <= chars else line[: chars - 3].rstrip() + "..."


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """One line a row, with columns of whole numbers to the right."""
    columns = []
    for title, *values in zip(header, *rows, strict=True):
        cells = [title, *(f"{each:,}" if type(each) is int else _cell(each) for each in values)]
        widths = list(map(_width, cells))
        widest, is_numeric = max(widths), all(type(each) is int for each in values)
        gaps = (" " * (widest - width) for width in widths)
        columns.append(
            [gap + cell if is_numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)]
        )
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(value: object) -> str:
    return " ".join(str(value).replace("\t", " ").splitlines())


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two and an accent none."""
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))


def outline(data: Mapping[str, Any], depth: int = 0) -> str:
    lines = []
    for name, value in data.items():
        label = "  " * depth + str(name).replace("_", " ")
        if isinstance(value, Mapping) and value:
            lines += [label, outline(value, depth + 1)]
        else:
            lines.append(f"{label:<27} {_value(value)}")
    return "\n".join(lines)


def _value(value: Any) -> str:
    if value in (None, [], (), {}):
        return "none"
    if type(value) in (list, tuple):
        return ", ".join(map(_value, value))
    if type(value) in (int, float):
        return f"{round(value, 3):,}"
    return moment(value) if getattr(value, "tzname", str)() == "UTC" else _cell(value)


def version_text(version: "Version") -> str:
    title = f"#{version.seq} {version.kind}, {moment(version.at)}"
    if sources := version.sources:
        listed = (
            ", ".join(f"#{seq}" for seq in sources)
            if len(sources) <= 6
            else f"#{sources[0]} to #{sources[-1]}"
        )
        title += f", from {listed}" + (", reverted" if version.reverted else "")
        title += "\n" + filled(
            f"Written by: {version.note}", 100, initial_indent="  ", subsequent_indent="  "
        )
    return f"{title}\n{indent(version.text)}"


@contextmanager
def progress_bar(label: str, unit: str) -> Iterator["Progress | None"]:
    """On a terminal, once the work has taken a second. `unit` is singular."""
    with _drawn(desc=label, unit=unit) as bar:

        def update(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield None if bar is None else update


def working(label: str) -> AbstractContextManager[object]:
    """As `progress_bar`, for work of unknown size: it shows the time taken."""
    return _drawn(desc=label, bar_format="{desc}: {elapsed}")


@contextmanager
def _drawn(**options: Any) -> Iterator[Any]:
    if not sys.stderr.isatty():
        yield None
        return
    import threading

    from tqdm import tqdm

    def tick() -> None:
        """One step, such as a model's call, may itself take long."""
        while not ended.wait(0.55):
            bar.update(0)

    with tqdm(delay=1, leave=False, miniters=0, **options) as bar:
        ended, ticker = threading.Event(), threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield bar
        finally:
            ended.set()
            ticker.join()
