"""What is noted of a memory when it is read, so that listing and counting need not read it again."""

from collections.abc import Sequence
from typing import Any

from agent_memory.cognition.extraction import cards
from agent_memory.cognition.extraction.by_rules import Source
from agent_memory.cognition.fact import FACT_TYPES, Fact, FactType
from agent_memory.cognition.vitals import STABILITY_DAYS
from agent_memory.search import traits

_GIVEN_UP = ("cancelled", "canceled", "archived")


def of(source: Source, facts: Sequence[Fact]) -> dict[str, Any]:
    """Fields of its `Reading`."""
    importance = traits.origin_of(source.metadata, 0).importance
    if source.metadata.get("importance") is None:
        importance = max((fact.importance for fact in facts), default=importance)
    return {"type": type_of(source, facts), "state": _state_of(source, facts), "importance": importance}


def type_of(source: Source, facts: Sequence[Fact]) -> FactType:
    """The one that it declares, or else that of its most lasting fact, and at least "context"."""
    declared = [kind for kind in FACT_TYPES if kind == source.declared_type.replace("schedule", "plan")]
    return max(declared or ["context", *(fact.type for fact in facts)], key=STABILITY_DAYS.__getitem__)


def _state_of(source: Source, facts: Sequence[Fact]) -> str:
    if cards.is_over(source.metadata):
        return "archived" if str(source.metadata.get("status")).strip().lower() in _GIVEN_UP else "resolved"
    return "archived" if source.is_remembered and not facts and source.is_small_talk else "active"
