"""The fact that front matter states about a note as a whole: a plan, an activity, an event or a mood."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from zoneinfo import ZoneInfo

from agent_memory.clock import parse_time, zone_called
from agent_memory.cognition.extraction.findings import Origin, fact_of
from agent_memory.cognition.fact import Fact, FactType, fact_id
from agent_memory.compaction.statements import statements_of
from agent_memory.errors import InvalidInputError
from agent_memory.search import traits

TIME_ZONE = "time_zone"
"""In front matter."""

_TYPES: dict[str, FactType] = dict.fromkeys(["plan", "task", "goal", "todo"], "plan")
_TYPES |= {"activity": "activity", "event": "event"}
_OVER = ("done", "complete", "completed", "closed", "resolved", "cancelled", "canceled", "archived")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")


def is_over(metadata: Mapping[str, Any]) -> bool:
    return str(metadata.get("status")).strip().lower() in _OVER or metadata.get("done") is True


def zone_of(metadata: Mapping[str, Any], users_zone: Callable[[], ZoneInfo]) -> ZoneInfo:
    """That of the times in this front matter that name none."""
    return zone_called(str(name)) if (name := metadata.get(TIME_ZONE)) else users_zone()


def card_of(
    origin: Origin, metadata: Mapping[str, Any], opening: str, users_zone: Callable[[], ZoneInfo]
) -> Fact | None:
    """Raises `InvalidInputError` if its deadline is no time."""
    if is_over(metadata):
        return None
    fields: dict[str, Any] = {}
    if due := metadata.get("due") or metadata.get("deadline"):
        zone = zone_of(metadata, users_zone)
        fields["deadline"] = parse_time(due, "due", zone)
        if day := _DATE.fullmatch(str(due).strip()):
            with suppress(
                InvalidInputError
            ):  # A day lasts until its end, unless that is past the calendar's.
                fields["deadline"] = parse_time(f"{day[0]}T23:59:59", "due", zone)
    if type(sentiment := metadata.get("sentiment")) in (int, float) and -1 <= sentiment <= 1:  # type: ignore[operator]
        fields["sentiment"] = sentiment
    tags = tuple(str(tag).lower() for tag in tags) if isinstance(tags := metadata.get("tags"), list) else ()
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
