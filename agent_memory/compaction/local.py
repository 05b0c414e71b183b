"""The local merger: the newest text as written, then a dated record of what it replaced."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from agent_memory.compaction.evolution import Evolution, Period, Superseded
from agent_memory.compaction.statements import Statement, open_fence
from agent_memory.store.keys import MAX_TEXT_BYTES

MAX_RECORD_BYTES = 64 * 1024
"""A summary is read into an agent's context. What does not fit is still in the key's history."""

_WORD = re.compile(r"(?:`[^`]{1,200}`|\S)+")
_BACKTICKS = re.compile("`+")
_FRAME_BYTES = 256  # The record's first and last line.
_MAX_PERIODS = 4
_MAX_LINE_CHARS = 1000
_MAX_SECTION_CHARS = 60
_KEPT_WHOLE_WORDS = 12
_SUBJECT_WORDS = 3
_MIN_ELIDED_WORDS = 3


def merge_locally(evolution: Evolution) -> str:
    return with_record(evolution.text, evolution, evolution.superseded)


def with_record(text: str, evolution: Evolution, superseded: Sequence[Superseded]) -> str:
    """`text`, followed by as much of `superseded` as fits."""
    ending = "" if text.endswith("\n") or not text else "\n"
    if fence := open_fence(text):
        ending += fence + "\n"
    room_bytes = min(MAX_RECORD_BYTES, MAX_TEXT_BYTES - len((text + ending).encode()) - _FRAME_BYTES)
    if room_bytes < 0:
        return text

    already_there = set(text.splitlines())
    lines, is_cut = [], False
    for line in _record_lines(evolution.current, superseded):
        if line in already_there:
            continue
        room_bytes -= len(line.encode()) + 1
        if is_cut := room_bytes < 0:
            break
        lines.append(line)
    if is_cut:
        lines.append("> - Older changes are in this key's history.")
    if not lines:
        return text
    # A quotation that a blank line ends, not a section: later appends follow it and must not fall under it.
    title = f"> **Earlier versions**, no longer current (the text above is as of {evolution.updated}):"
    return "\n".join([text + ending, title, *lines, "", ""])


def _record_lines(current: Sequence[Statement], superseded: Sequence[Superseded]) -> Iterator[str]:
    """Every line carries its dates, so that it reads as past even when quoted alone."""
    phrases = _Phrases()
    for statement in current if superseded else ():
        phrases.shorten(statement.text)
    labels = {entry.statement.section for entry in superseded}
    entries = (
        entry
        for entry in superseded
        if entry.statement.kind != "heading" or entry.statement.text not in labels
    )
    for (periods, section), group in groupby(entries, lambda entry: (entry.periods, entry.statement.section)):
        line = start = f"> - {_when(periods)}{_where(section)}:"
        for entry in group:
            if len(line) > _MAX_LINE_CHARS:
                yield line
                line = start
            text = phrases.shorten(entry.statement.text)
            line += " " if line == start or line.endswith((".", ":", "!", "?")) else "; "
            line += _as_code(text) if entry.statement.kind == "code" else text
        yield line


def _when(periods: Sequence[Period]) -> str:
    (since, until), *before = reversed(periods[-_MAX_PERIODS:])
    remarks = [f"from {since}"] if since != until else []
    remarks += [f"also {start} to {end}" for start, end in before]
    if len(periods) > _MAX_PERIODS:
        remarks.append(f"first on {periods[0][0]}")
    return f"Until {until} ({', '.join(remarks)})" if remarks else f"Until {until}"


def _where(section: str) -> str:
    if len(section) > _MAX_SECTION_CHARS:
        section = section[:_MAX_SECTION_CHARS] + "…"
    return f", in {section.rstrip(':')}" if section else ""


def _as_code(text: str) -> str:
    longest = max(map(len, _BACKTICKS.findall(text)), default=0)
    return f"{'`' * (longest + 1)} {text} {'`' * (longest + 1)}" if longest else f"`{text}`"


class _Phrases:
    """The runs of three words that the summary holds so far."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, ...]] = set()

    def shorten(self, text: str) -> str:
        """Cuts a long statement that was only edited down to its subject and the edits, in context."""
        words = _WORD.findall(text)
        padded = ["", *words, ""]
        runs = list(zip(padded, padded[1:], padded[2:], strict=False))
        new = [middle for middle, run in enumerate(runs) if run not in self._seen]
        self._seen.update(runs)
        if len(words) <= _KEPT_WHOLE_WORDS or not new:
            return text
        kept = {*range(_SUBJECT_WORDS), *(middle + step for middle in new for step in (-1, 0, 1))}
        pieces: list[str] = []
        for is_kept, indexes in groupby(range(len(words)), kept.__contains__):
            stretch = [words[index] for index in indexes]
            pieces += stretch if is_kept or len(stretch) < _MIN_ELIDED_WORDS else ["…"]
        return " ".join(pieces)
