"""Contradictions, dreams, decay and rules."""

from typing import Any, Literal, NamedTuple

from pydantic import Field

from agent_memory import Change, Contradiction, DreamReport, Insight, Rule
from agent_memory.cognition.insight import DreamKind
from agent_memory.cognition.lifecycle import Retention
from agent_memory.server.bodies import ClosedBody
from agent_memory.server.errors import not_found
from agent_memory.server.native.routing import MAX_LIMIT, Limit, Offset, Routes, View, found, page_of
from agent_memory.server.native.schemas import Page

router = Routes("reflection")


class Dismissal(ClosedBody):
    reason: str | None = None


class Resolution(Dismissal):
    resolution: Literal["keep", "replace", "merge"] | None = None
    """By default, as recommended."""
    text: str | None = None
    """For a merge: what is true, in place of both."""


class Dream(ClosedBody):
    kinds: list[DreamKind] | None = None
    limit: int = Field(200, ge=1, le=MAX_LIMIT)


class DreamSchedule(ClosedBody):
    every_hours: float | None
    """Null turns it off."""


class NewRule(ClosedBody):
    when: dict[str, Any]
    then: dict[str, Any]
    description: str = ""
    source: str | None = None


class Switch(ClosedBody):
    enabled: bool


class Outcome(NamedTuple):
    status: Literal["scheduled", "unscheduled", "reverted", "revived", "enabled", "disabled", "deleted"]


@router.get("/contradictions")
def list_contradictions(
    memory: View,
    status: Literal["open", "resolved", "ignored", "all"] = "open",
    entity: str | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Page[Contradiction]:
    """Facts that cannot both be true, oldest first."""
    listed = memory.contradictions.list(status=None if status == "all" else status, entity=entity)
    return page_of(listed, offset, limit)


@router.post("/contradictions/{id:path}/resolve")
def resolve_contradiction(memory: View, id: str, body: Resolution) -> Contradiction:
    """Keeps the older fact, replaces it with the newer, or merges them."""
    found(memory.contradictions.get(id), "the contradiction")
    return memory.contradictions.resolve(id, **vars(body))


@router.post("/contradictions/{id:path}/ignore")
def ignore_contradiction(memory: View, id: str, body: Dismissal) -> Contradiction:
    """Both facts stand, and are no longer flagged."""
    found(memory.contradictions.get(id), "the contradiction")
    return memory.contradictions.ignore(id, body.reason)


@router.post("/dreams")
def dream(memory: View, body: Dream) -> DreamReport:
    """Reasons over what has changed, and consolidates similar memories."""
    return memory.dreams.run(**vars(body))


@router.put("/dreams/schedule")
def schedule_dreams(memory: View, body: DreamSchedule) -> Outcome:
    memory.dreams.schedule(body.every_hours)
    return Outcome("scheduled" if body.every_hours else "unscheduled")


@router.get("/insights")
def list_insights(
    memory: View, kind: DreamKind | None = None, history: bool = False, offset: Offset = 0, limit: Limit = 100
) -> Page[Insight]:
    """What dreams have inferred and consolidated, oldest first."""
    return page_of(memory.dreams.list(kind=kind, history=history), offset, limit)


@router.delete("/insights/{id:path}")
def revert_insight(memory: View, id: str) -> Outcome:
    """Withdraws it for good."""
    if not memory.dreams.revert(id):
        raise not_found("the insight")
    return Outcome("reverted")


@router.get("/lifecycle")
def preview_decay(memory: View, offset: Offset = 0, limit: Limit = 100) -> Page[Change]:
    """What would fade or be removed now. It changes nothing."""
    return page_of(memory.lifecycle.preview(), offset, limit)


@router.post("/lifecycle")
def apply_decay(memory: View) -> list[Change]:
    return memory.lifecycle.run()


@router.get("/retention/{name:path}")
def retention(memory: View, name: str) -> Retention:
    """Of a memory, a fact or an insight."""
    return found(memory.lifecycle.of(name), "a decaying memory of that name")


@router.post("/revive/{name:path}")
def revive(memory: View, name: str) -> Outcome:
    """Makes a faded memory active again."""
    if not memory.lifecycle.revive(name):
        raise not_found("a decaying memory of that name")
    return Outcome("revived")


@router.get("/rules")
def list_rules(memory: View, offset: Offset = 0, limit: Limit = 100) -> Page[Rule]:
    return page_of(memory.rules.list(), offset, limit)


@router.put("/rules/{name:path}")
def add_rule(memory: View, name: str, body: NewRule) -> Rule:
    """Replaces any of that name."""
    return memory.rules.add(name, **vars(body))


@router.patch("/rules/{name:path}")
def switch_rule(memory: View, name: str, body: Switch) -> Outcome:
    if not memory.rules.enable(name, body.enabled):
        raise not_found("the rule")
    return Outcome("enabled" if body.enabled else "disabled")


@router.delete("/rules/{name:path}")
def remove_rule(memory: View, name: str) -> Outcome:
    if not memory.rules.remove(name):
        raise not_found("the rule")
    return Outcome("deleted")
