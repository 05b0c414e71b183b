"""The derived records that reading the memories again would not bring back."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from datetime import datetime
from functools import cache, partial
from typing import Any

from agent_memory.cognition import fading, reconcile, rule, standing, state
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.heartbeat import closing
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import Record
from agent_memory.cognition.rule import Rule
from agent_memory.cognition.schedules import recurrence
from agent_memory.cognition.schedules.timer import Timer
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id
from agent_memory.files.ledger import MALFORMED

_KINDS: dict[str, type[Record]] = {
    "rule": Rule,
    "timer": Timer,
    "contradiction": Contradiction,
    "done": closing.Done,
    "insight": Insight,
    "vitals": Vitals,  # Last, since an insight has them too.
}


def taken_from(mind: Mind, space: str) -> dict[str, Any]:
    mind.write_tally()
    shelf = mind.shelf(space)
    found = {
        "is_read": state.is_followed(mind.store, space),
        "dream_hours": shelf.overview.dream_hours,
        "records": [_carried(shelf, record) for record in _worth_carrying(shelf)],
    }
    return {name: value for name, value in found.items() if value}


def restore(
    mind: Mind, space: str, decisions: dict[str, Any], is_as_exported: Callable[[str], bool]
) -> list[str]:
    """Only about memories that are as they were exported. Returns the faults of those that it cannot read."""
    faults, records = [], decisions.get("records", [])
    if decisions.get("is_read"):
        mind.follow(space)
        if records:
            mind.caught_up(space)
    with mind.editing(space) as edit:
        hours = decisions.get("dream_hours")
        if isinstance(hours, int | float) and hours > 0 and edit.overview.dream_hours is None:
            edit.save(replace(edit.overview, dream_hours=hours))
        for fields in records:
            try:
                record = _KINDS[fields["id"].partition("/")[0]].decoded(fields["id"], fields["record"])
                _check_fields(record)
                if all(map(is_as_exported, record.sources)):
                    _restore(edit, record, fields.get("binds", ()))
            except MALFORMED as error:
                faults.append(f"a rule, timer or other decision is damaged: {error}")
    return faults


def _check_fields(record: Record) -> None:
    """A field of the wrong type would be stored now, and fail whatever reads it later."""
    _validator_of(record.id.partition("/")[0])(json.dumps(asdict(record), default=_zoned))


@cache
def _validator_of(kind: str) -> Callable[[str], object]:
    from pydantic import TypeAdapter

    return partial(TypeAdapter(_KINDS[kind]).validate_json, strict=True)


def _zoned(moment: datetime) -> str:
    if moment.tzinfo is None:
        raise ValueError(f"the time {moment} has no zone")
    return moment.isoformat()


def _worth_carrying(shelf: Shelf) -> Iterator[Record]:
    for folder, kind in _KINDS.items():
        for record in shelf.all(kind, folder):
            is_untouched = isinstance(record, Vitals) and not record.accesses and record.state == "active"
            is_open = isinstance(record, Contradiction) and record.status == "open"
            # A rule or a timer outlasts a change to its memory, and the rest may quote what that said before.
            stands = shelf.parts if isinstance(record, Rule | Timer) else shelf.reading
            if not (is_untouched or is_open) and all(map(stands, record.sources)):
                yield record


def _carried(shelf: Shelf, record: Record) -> dict[str, Any]:
    """Without sequence numbers, which mean nothing in another store."""
    fields: dict[str, Any] = {"id": record.id}
    if isinstance(record, Contradiction):
        entries = (entry for claim in record.claims for entry in standing.on_topic(shelf, claim))
        facts = filter(None, (shelf.load(Fact, entry.id) for entry in entries))
        fields["binds"] = sorted({fact.id for fact in facts if fact.seq <= record.through_seq})
        record = replace(record, through_seq=0)
    elif isinstance(record, Timer):
        record = replace(record, seq=0)
    return fields | {"record": record.encoded()}


def _restore(edit: Edit, record: Record, binds: list[str]) -> None:
    """What this store has decided for itself stays."""
    here = edit.load(type(record), record.id)
    if isinstance(record, Rule) and not here:
        rule.checked(record.when, rule.CONDITIONS, "when")
        rule.checked(record.then, rule.ACTIONS, "then")
        edit.save(record)
        edit.save(replace(edit.overview, has_rules=True))
    elif isinstance(record, Timer):
        recurrence.parsed(record.when, record.time_zone)
        is_ahead = isinstance(here, Timer) and _progress(here) > _progress(record)
        if not is_ahead or (isinstance(here, Timer) and here.time_zone != record.time_zone):
            edit.save(replace(record, seq=edit.seq_of(record.sources[0])))
    elif isinstance(record, Contradiction):
        is_undecided = not isinstance(here, Contradiction) or here.status == "open"
        if is_undecided and all(edit.load(Fact, id) for id in record.facts):
            through_seq = max((fact.seq for id in binds if (fact := edit.load(Fact, id))), default=0)
            reconcile.open_contradiction(edit, replace(record, through_seq=through_seq))
            reconcile.review(edit, record.claims)
    elif isinstance(record, closing.Done) and not here:
        closing.save(edit, record)
    elif isinstance(record, Insight) and not here:
        edit.save(record)
        edit.save(replace(edit.overview, has_insights=True))
        fading.watch(edit, vitals_id(record.id), "event", record.sources, derived=record.id)
    elif isinstance(record, Vitals) and isinstance(here, Vitals) and record.accesses >= here.accesses:
        fading.save(edit, record)


def _progress(timer: Timer) -> tuple[float, int]:
    return timer.due_at.timestamp() if timer.due_at else float("inf"), timer.deliveries
