"""The local merger: the newest text as written, then a dated record of what it replaced."""

from collections.abc import Sequence
from datetime import date

from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.evolution import Evolution, Superseded
from agent_memory.compaction.record import record_lines
from agent_memory.compaction.statements import open_fence
from agent_memory.store.keys import MAX_TEXT_BYTES

_FRAME_BYTES = 256  # The record's first and last line.


def merge_locally(evolution: Evolution, config: CompactionConfig) -> str:
    return with_record(evolution.text, evolution.updated, evolution.superseded, config)


def with_record(text: str, updated: date, superseded: Sequence[Superseded], config: CompactionConfig) -> str:
    """`text`, followed by as much of `superseded` as fits."""
    ending = "" if text.endswith("\n") or not text else "\n"
    if fence := open_fence(text):
        ending += fence + "\n"
    room_bytes = min(config.max_record_bytes, MAX_TEXT_BYTES - len((text + ending).encode()) - _FRAME_BYTES)
    if room_bytes <= 0:
        return text

    already_there = set(text.splitlines())
    lines, is_cut = [], False
    for line in record_lines(text, superseded, config.full_record_chars):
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
    title = f"> **Earlier versions**, no longer current (the text above is as of {updated}):"
    return "\n".join([text + ending, title, *lines, "", ""])
