"""Moves what has decayed to its next state. A queue by time makes that cost only what is due."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from agent_memory.cognition import standing
from agent_memory.cognition.config import LifecycleConfig
from agent_memory.cognition.fact import FactType
from agent_memory.cognition.record import digest, oldest_first
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.cognition.vitals import ENTERED_BELOW, REMOVED, Vitals

_RECHECK = timedelta(days=7)


class Change(NamedTuple):
    name: str
    """A memory's key, or the id of a fact or an insight."""
    before: str
    after: str
    """A state, or "removed" or "erased". For what is protected it is the same as `before`."""
    retention: float
    reason: str


def watch(edit: Edit, id: str, kind: FactType, sources: tuple[str, ...], **fields: Any) -> None:
    """Starts its decay, or starts it again. `fields` are those of `Vitals`."""
    accesses = old.accesses if (old := edit.load(Vitals, id)) else 0
    vitals = Vitals(id=id, sources=sources, type=kind, accesses=accesses, last_used=edit.now, **fields)
    save(edit, vitals.scheduled(edit.now))


def unwatch(edit: Edit, id: str) -> None:
    if vitals := edit.load(Vitals, id):
        edit.drop(vitals)


def save(edit: Edit, vitals: Vitals) -> None:
    edit.save(vitals)
    if vitals.due and (state := vitals.next_state):
        soonest = edit.overview.next_fading
        if oldest_first(vitals.due) < soonest.get(state, "z"):
            edit.save(replace(edit.overview, next_fading=soonest | {state: oldest_first(vitals.due)}))


def is_due(shelf: Shelf, config: LifecycleConfig) -> bool:
    soonest = shelf.overview.next_fading
    return any(soonest.get(state, "z") <= horizon for state, horizon in _horizons(shelf, config).items())


def due(shelf: Shelf, config: LifecycleConfig) -> Iterator[Vitals]:
    for state, horizon in _horizons(shelf, config).items():
        for name, id in shelf.listing(f"fading/{state}"):
            if name.partition("-")[0] > horizon:
                break
            if vitals := shelf.load(Vitals, id):
                yield vitals


def note_next_due(edit: Edit) -> None:
    firsts = ((state, next(edit.listing(f"fading/{state}"), None)) for state in (*ENTERED_BELOW, REMOVED))
    soonest = {state: first[0].partition("-")[0] for state, first in firsts if first}
    edit.save(replace(edit.overview, next_fading=soonest))


def aged(shelf: Shelf, vitals: Vitals, config: LifecycleConfig) -> tuple[Vitals, Change | None]:
    """What one that is due becomes. Nothing changes if it has been recalled since it was queued."""
    retention = vitals.retention(shelf.now)
    reached = [
        state
        for state in vitals.states_ahead
        if retention < ENTERED_BELOW[state] and (config.purge or state != "deleted")
    ]
    if not (reached or vitals.state == "deleted"):
        return vitals.scheduled(shelf.now), None
    if protection := protection_of(shelf, vitals):
        change = Change(vitals.name, vitals.state, vitals.state, retention, f"protected: {protection}")
        return replace(vitals, due=shelf.now + _RECHECK), change
    if vitals.state == "deleted":
        return vitals, Change(vitals.name, "deleted", REMOVED, retention, "its days of grace are over")
    reason = f"{vitals.type}, unused since {vitals.last_used.date()}"
    change = Change(vitals.name, vitals.state, reached[-1], retention, reason)
    return replace(vitals, state=reached[-1]).scheduled(shelf.now), change


def protection_of(shelf: Shelf, vitals: Vitals, spares_profiles: bool = True) -> str | None:
    if (reading := shelf.reading(vitals.sources[0])) is None or (vitals.derived or "").startswith("insight/"):
        return None
    if reading.is_protected:
        return "its front matter says so"
    if any(id.startswith("rule/") for id in shelf.targets(f"uses/{digest(reading.key)}")):
        return "a rule comes from it"
    for fact in filter(
        None, (standing.settled(shelf, id) for id in reading.facts if vitals.derived in (None, id))
    ):
        if fact.contradictions:
            return "it is in an open contradiction"
        if fact.stands and fact.deadline and fact.deadline > shelf.now:
            return "its deadline is still ahead"
        if spares_profiles and fact.stands and fact.type == "identity" and fact.subject:
            return f"it is part of the profile of {fact.subject}"
    return None


def _horizons(shelf: Shelf, config: LifecycleConfig) -> dict[str, str]:
    """By the state to be entered, the latest time that is due."""
    horizons: dict[str, str] = dict.fromkeys(
        ["stale", "archived", *["deleted"] * config.purge], oldest_first(shelf.now)
    )
    if config.purge and config.grace_days < shelf.now.toordinal() - 2:
        horizons[REMOVED] = oldest_first(shelf.now - timedelta(days=config.grace_days))
    return horizons
