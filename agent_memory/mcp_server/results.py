"""What the tools return. Stored text is only ever a JSON string, and no result can flood a context."""

import json
from collections.abc import Iterable
from datetime import date, datetime
from itertools import chain, islice
from typing import TypeVar

from pydantic import BaseModel

from agent_memory import Hit, Hits, Insight, Version
from agent_memory.search.context import fullest_view, notes_on

MAX_RESULT_CHARS = 12_000
"""Of a page of text, or of a list as compact JSON."""
_MAX_EXCERPT_CHARS = 1500
_MAX_NOTES, _MAX_NOTE_CHARS = 6, 300
_MAX_INFERENCES = 3

T = TypeVar("T", bound=BaseModel | str)


class Memory(BaseModel):
    key: str | None
    date: date
    score: float | None
    text: str
    notes: list[str]


class Found(BaseModel):
    memories: list[Memory]
    note: str | None


class Page(BaseModel):
    key: str
    seq: int
    text: str
    total_chars: int
    next_offset: int | None


class Keys(BaseModel):
    keys: list[str]
    next_after: str | None


class Past(BaseModel):
    seq: int
    kind: str
    at: datetime
    text: str


class History(BaseModel):
    key: str
    versions: list[Past]
    next_offset: int | None


class Stored(BaseModel):
    key: str


class Written(Stored):
    seq: int


def found_in(hits: Hits) -> Found:
    """Inferences come after the hits, as in `AgentMemory.context`."""
    candidates = [*map(_memory_of, hits), *map(_inference_of, hits.insights[:_MAX_INFERENCES])]
    memories = fitting(candidates)
    notes = ["Nothing was found."] * (not memories)
    if left_out := len(candidates) - len(memories):
        notes.append(f"{left_out} more did not fit. Narrow the query to see them.")
    if hits.vectors_behind:
        notes.append("Indexing is under way, so memories may match only by exact words, and score low.")
    return Found(memories=memories, note=" ".join(notes) or None)


def _memory_of(hit: Hit) -> Memory:
    at, remarks, text = fullest_view(hit)
    notes = [cut(note, _MAX_NOTE_CHARS) for note in islice(chain(remarks, notes_on(hit)), _MAX_NOTES)]
    text = cut(text, _MAX_EXCERPT_CHARS)
    return Memory(key=hit.key, date=at.date(), score=round(hit.score, 2), text=text, notes=notes)


def _inference_of(insight: Insight) -> Memory:
    note = cut(f"inferred from {' and '.join(insight.sources)}", _MAX_NOTE_CHARS)
    text = cut(insight.text, _MAX_EXCERPT_CHARS)
    return Memory(key=None, date=insight.at.date(), score=None, text=text, notes=[note])


def fitting(items: Iterable[T]) -> list[T]:
    """As many of the first as make up one result, and always one, so that paging advances."""
    kept, chars = list[T](), 0
    for item in items:
        chars += len(item.model_dump_json() if isinstance(item, BaseModel) else json.dumps(item))
        if kept and chars > MAX_RESULT_CHARS:
            break
        kept.append(item)
    return kept


def past_of(version: Version) -> Past:
    kind = "reverted summary" if version.reverted else version.kind
    return Past(seq=version.seq, kind=kind, at=version.at, text=cut(version.text, _MAX_EXCERPT_CHARS))


def cut(text: str, chars: int) -> str:
    return text if len(text) <= chars else f"{text[:chars]}… [{len(text) - chars:,} more characters]"
