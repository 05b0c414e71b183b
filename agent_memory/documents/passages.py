"""Cuts Markdown into passages that an embedding model can read whole."""

import re
from collections.abc import Iterator
from typing import NamedTuple

MAX_PASSAGE_BYTES = 1000
"""About 220 tokens of English. Counting bytes shortens passages in scripts that take more tokens."""

_MIN_SECTION_CHARS = 120
_MAX_HEADING_CHARS = 80
_STRUCTURE = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}+|~{3,}+)|(?P<level>#{1,6})[ \t])(?P<rest>.*)", re.MULTILINE
)
_VISIBLE = re.compile(r"\S")
# Where to cut a long section, best first: paragraphs, lines, sentences, words.
_BREAKS = (("\n\n", "\n\r\n"), ("\n",), (". ", "? ", "! ", "\u3002", "\uff1f", "\uff01"), (" ", "\t"))


class Passage(NamedTuple):
    start: int
    end: int
    headings: tuple[str, ...] = ()
    """The headings that the passage stands under but does not contain, outermost first."""


def split(text: str, start: int = 0) -> list[Passage]:
    """Passages that hold everything but the white space in `text[start:]`, in order.

    Each section is cut on its own, so that an edit leaves the passages of other sections as they were.
    """
    if len(text) - start <= MAX_PASSAGE_BYTES and len((body := text[start:]).encode()) <= MAX_PASSAGE_BYTES:
        first, end = len(text) - len(body.lstrip()), start + len(body.rstrip())
        return [Passage(first, end)] if first < end else []
    return [
        Passage(start + first, start + end, within if number else above)
        for body in [text[start:]]
        for section_start, section_end, above, within in _sections(body)
        for number, (first, end) in enumerate(_pieces(body, section_start, section_end))
    ]


def _sections(body: str) -> Iterator[tuple[int, int, tuple[str, ...], tuple[str, ...]]]:
    """Each section's bounds, the headings above it, and those in force at its end."""
    trail: dict[int, str] = {}
    above: tuple[str, ...] = ()
    start, fence = 0, ""
    for line in _STRUCTURE.finditer(body):
        if fence:
            if (line["fence"] or "").startswith(fence) and not line["rest"].strip():
                fence = ""
        elif line["fence"]:
            fence = "" if "`" in line["rest"] else line["fence"]
        else:
            level = len(line["level"])
            outer = {depth: heading for depth, heading in trail.items() if depth < level}
            if line.start() - start >= _MIN_SECTION_CHARS:
                yield start, line.start(), above, tuple(trail.values())
                start, above = line.start(), tuple(outer.values())
            trail = {**outer, level: line["rest"].strip(" \t\r#")[:_MAX_HEADING_CHARS]}
    yield start, len(body), above, tuple(trail.values())


def _pieces(body: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while visible := _VISIBLE.search(body, start, end):
        start = visible.start()
        window = body[start : min(end, start + MAX_PASSAGE_BYTES)]
        window = window.encode()[:MAX_PASSAGE_BYTES].decode(errors="ignore")
        if start + len(window) < end:
            window = window[: _best_cut(window)]
        yield start, start + len(window.rstrip())
        start += len(window)


def _best_cut(window: str) -> int:
    for marks in _BREAKS:
        if (position := max(window.rfind(mark, len(window) // 3) for mark in marks)) > 0:
            return position + 1
    return len(window)
