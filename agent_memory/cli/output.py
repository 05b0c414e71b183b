"""Formats results for people."""

import re
import sys
import textwrap
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from agent_memory import Version
from agent_memory.progress import Progress

_TERMINAL_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")


def harmless(text: str) -> str:
    """Shows the characters with which a stored text could take over a terminal."""
    return _TERMINAL_CONTROL.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(at: datetime) -> str:
    return at.replace(microsecond=0, tzinfo=None).isoformat(" ") + " UTC"


def indent(text: str) -> str:
    return "\n".join(f"    {line}" if line else "" for line in text.strip("\r\n").splitlines())


def excerpt(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 96, max_lines=3, placeholder=" ...")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [header, *([f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def outline(data: Mapping[str, Any], depth: int = 0) -> str:
    lines = []
    for name, value in data.items():
        label = "  " * depth + name.replace("_", " ")
        if isinstance(value, Mapping) and value:
            lines += [label, outline(value, depth + 1)]
        elif value in (None, [], {}):
            lines.append(f"{label:<28}none")
        else:
            lines.append(f"{label:<28}{f'{value:,}' if type(value) is int else value}")
    return "\n".join(lines)


def version_text(version: Version) -> str:
    title = f"#{version.seq} {version.kind}, {moment(version.at)}"
    if sources := version.sources:
        listed = (
            ", ".join(f"#{seq}" for seq in sources)
            if len(sources) <= 6
            else f"#{sources[0]} to #{sources[-1]}"
        )
        title += f", from {listed}" + (", reverted" if version.reverted else "")
        title += "\n" + textwrap.fill(
            f"Written by: {version.note}", 100, initial_indent="  ", subsequent_indent="  "
        )
    return f"{title}\n{indent(version.text)}"


@contextmanager
def progress_bar(label: str, unit: str) -> Iterator[Progress | None]:
    """On a terminal, once the work has taken a second. `unit` is singular."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc=label, unit=unit, delay=1, leave=False) as bar:
        # One step, such as a model's call, may itself take longer than that.
        first_draw = threading.Timer(1.05, bar.update, [0])
        first_draw.start()

        def update(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        try:
            yield update
        finally:
            first_draw.cancel()
