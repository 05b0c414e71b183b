"""The pointers through which a check finds facts by time, with enough in each to judge it unread."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from agent_memory.cognition.extraction.names import FUNCTION_WORDS
from agent_memory.cognition.record import digest, oldest_first
from agent_memory.compaction.wording import stem
from agent_memory.documents.english import word_set

if TYPE_CHECKING:
    from agent_memory.cognition.fact import Fact

MONITOR = "monitor"
"""A tag."""

_MAX_TERMS = 12
_NO_TOPIC = FUNCTION_WORDS | word_set(
    "am user need needs must want plan planning going due deadline finish finished done working work started"
    " week month year day monday tuesday wednesday thursday friday saturday sunday remind progress"
)


class Trace(NamedTuple):
    id: str
    at: datetime
    importance: float
    sentiment: float
    has_progress: bool
    terms: frozenset[str]


def of_fact(fact: "Fact") -> dict[str, str]:
    folders = [f"moods/{fact.rank}"] if fact.sentiment else []
    folders += [f"deadlines/{oldest_first(fact.deadline)}"] if fact.deadline else []
    folders += [f"plans/{fact.rank}"] if fact.type == "plan" else []
    folders += [f"doings/{fact.rank}"] if fact.type in ("activity", "event") else []
    folders += [f"monitors/{oldest_first(fact.at, fact.seq)}"] if MONITOR in fact.tags else []
    if not folders:
        return {}
    terms, at = sorted(topic_of(" ".join([fact.text, *fact.tags]))), (fact.true_at or fact.at).isoformat()
    text = " ".join(
        map(str, [fact.id, at, fact.importance, fact.sentiment, int(fact.progress is not None), *terms])
    )
    return {f"{folder}-{digest(fact.id)[:8]}": text for folder in folders}


def trace_of(text: str) -> Trace:
    id, at, importance, sentiment, has_progress, *terms = text.split()
    return Trace(
        id,
        datetime.fromisoformat(at),
        float(importance),
        float(sentiment),
        has_progress == "1",
        frozenset(terms),
    )


def topic_of(text: str) -> frozenset[str]:
    """The stems of the first words that say what it is about."""
    found = (word for word in re.findall(r"[^\W\d_]{3,40}", text.lower()) if word not in _NO_TOPIC)
    return frozenset([*dict.fromkeys(map(stem, found))][:_MAX_TERMS])


def is_about(terms: frozenset[str], topic: frozenset[str]) -> bool:
    return len(terms & topic) >= max(min(2, len(topic)), len(topic) / 2) > 0
