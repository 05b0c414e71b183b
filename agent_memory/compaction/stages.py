"""Cuts a history into stages that each fit a model's context. Every stage is made from the sources."""

from collections.abc import Iterator
from dataclasses import replace

from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.statements import fenced_lines, statements_of
from agent_memory.documents.parser import Document

_CHARS_PER_ENTRY = 64  # Its dates, and the JSON around them.


def stages_of(evolution: Evolution, max_chars: int, history_chars: int) -> list[Evolution]:
    """Their texts add up to the current body. Each has the earlier statements of its own sections.

    A model gets only the newest `history_chars` of those, since the summary has no room for more in full.
    """
    body = evolution.document.body
    waiting = list(_newest(evolution.superseded, history_chars))
    texts = list(_packed(body, max_chars * 2 // 3)) if len(body) + _size(waiting) > max_chars else [body]
    all_sections = {"", *(statement.text for statement in evolution.current if statement.kind == "heading")}
    stages, section = [], ""
    for position, text in enumerate(texts):
        current = list(statements_of(text, section))
        section = current[-1].section if current else section
        sections = {statement.section for statement in current} | ({""} if position == 0 else set())
        is_last = position == len(texts) - 1
        earlier: list[Superseded] = []
        for entry in waiting:
            belongs = entry.statement.section in sections or (
                is_last and entry.statement.section not in all_sections
            )
            if belongs and len(text) + _size([*earlier, entry]) <= max_chars:
                earlier.append(entry)
        waiting = [entry for entry in waiting if not any(entry is taken for taken in earlier)]
        stages.append(
            replace(evolution, text=text, document=Document({}, text), current=current, superseded=earlier)
        )
    return stages


def _newest(superseded: list[Superseded], max_chars: int) -> Iterator[Superseded]:
    for entry in superseded:
        if entry.statement.kind != "field":
            if (max_chars := max_chars - len(entry.statement.text) - _CHARS_PER_ENTRY // 4) < 0:
                return
            yield entry


def _size(entries: list[Superseded]) -> int:
    return sum(len(entry.statement.text) + _CHARS_PER_ENTRY * len(entry.periods) for entry in entries)


def _packed(body: str, max_chars: int) -> Iterator[str]:
    """Breaks before a heading once half full, and otherwise between lines, but never inside a code fence."""
    text, was_in_fence = "", False
    for line, (_, fence, _) in zip(body.splitlines(keepends=True), fenced_lines(body), strict=True):
        limit = max_chars // 2 if line.startswith("#") else max_chars
        if text and not was_in_fence and len(text) + len(line) > limit:
            yield text
            text = ""
        text, was_in_fence = text + line, bool(fence)
    yield text
