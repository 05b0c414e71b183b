"""The fact that front matter states about a note as a whole: a plan, an activity, an event or a mood."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from agent_memory.clock import parse_time
from agent_memory.cognition.extraction.findings import Origin, fact_of
from agent_memory.cognition.fact import Fact, FactType, fact_id
from agent_memory.compaction.statements import statements_of
from agent_memory.search import traits

_TYPES: dict[str, FactType] = dict.fromkeys(["plan", "task", "goal", "todo"], "plan")
_TYPES |= {"activity": "activity", "event": "event"}
_OVER = ("done", "complete", "completed", "closed", "resolved", "cancelled", "canceled", "archived")
_DATE_CHARS = len("2026-03-01")


def is_over(metadata: Mapping[str, Any]) -> bool:
    return str(metadata.get("status")).strip().lower() in _OVER or metadata.get("done") is True


def card_of(origin: Origin, metadata: Mapping[str, Any], opening: str) -> Fact | None:
    """Raises `InvalidInputError` if its deadline is no time."""
    if is_over(metadata):
        return None
    fields: dict[str, Any] = {}
    if due := metadata.get("due") or metadata.get("deadline"):
        fields["deadline"] = parse_time(due, "due")
        with suppress(OverflowError):  # A day lasts until its end.
            fields["deadline"] += timedelta(days=1, seconds=-1) * (len(str(due).strip()) == _DATE_CHARS)
    if type(sentiment := metadata.get("sentiment")) in (int, float) and -1 <= sentiment <= 1:  # type: ignore[operator]
        fields["sentiment"] = sentiment
    tags = tuple(map(str, tags)) if isinstance(tags := metadata.get("tags"), list) else ()
    kind = _TYPES.get(str(metadata.get("type")).lower()) or ("plan" if due or "monitor" in tags else None)
    if not (kind or fields):
        return None
    sentences = (each.text for each in statements_of(opening) if each.kind != "code")
    if not (text := str(metadata.get("title") or next(sentences, "")).strip()):
        return None
    with suppress(ValueError, KeyError):
        progress = float(str(metadata["progress"]).removesuffix("%"))
        progress /= 100 if progress > 1 or str(metadata["progress"]).endswith("%") else 1
        fields |= {"progress": progress} if 0 <= progress <= 1 else {}
    importance = traits.origin_of(metadata, 0).importance
    fact = fact_of(origin, text, type=kind or "context", importance=importance, tags=tags[:20], **fields)
    return replace(fact, id=fact_id(origin.key, ""), claims=(), stances=())
