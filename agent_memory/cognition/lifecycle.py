"""`memory.lifecycle`: what fades, and what the settings then remove."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice, takewhile
from typing import NamedTuple

from agent_memory.cognition import enrichment, erasure, fading, tally
from agent_memory.cognition.fading import Change
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.cognition.vitals import REMOVED, Vitals, vitals_id, vitals_id_of_memory
from agent_memory.errors import ConflictError
from agent_memory.store.keys import check_key
from agent_memory.store.records import Write

ERASED = "erased"

_CHANGES_PER_EDIT = 500
_HEADROOM = 0.9
"""A full namespace is cut to this share of its cap, so that not every write has all of it looked at."""


class Retention(NamedTuple):
    state: str
    retention: float
    type: str
    accesses: int
    protection: str | None


class Lifecycle(Feature):
    def of(self, name: str) -> Retention | None:
        """Of a memory, a fact or an insight. None for what does not decay, such as a put with no `type`."""
        check_key(name, "name")
        self._mind.write_tally()
        shelf = self._shelf()
        if not (
            vitals := shelf.fresh(Vitals, vitals_id_of_memory(name)) or shelf.fresh(Vitals, vitals_id(name))
        ):
            return None
        protection = fading.protection_of(shelf, vitals)
        return Retention(vitals.state, vitals.retention(shelf.now), vitals.type, vitals.accesses, protection)

    def preview(self) -> list[Change]:
        """What `run` would do now. It changes nothing."""
        self._mind.write_tally()
        return [change for space in self._scope.spaces() for change in _preview(self._mind, space)]

    def run(self) -> list[Change]:
        """The background does this by itself."""
        return [change for space in self._scope.spaces() for change in run(self._mind, space)]

    def revive(self, name: str) -> bool:
        """Counts as a recall. False if there is nothing of that name that decays."""
        check_key(name, "name")
        shelf = self._shelf()
        space = shelf.space_of(name) if shelf.parts(name) else shelf.space_holding(Vitals, vitals_id(name))
        with self._mind.editing(space) as edit:
            return tally.use_memory(edit, name, 1) or tally.use(edit, vitals_id(name), 1)


def is_due(mind: Mind, shelf: Shelf) -> bool:
    return fading.is_due(shelf, mind.parts.lifecycle) or any(_beyond_limits(mind, shelf, set()))


def run(mind: Mind, namespace: str) -> list[Change]:
    mind.write_tally()
    mind.caught_up(namespace)
    changes, config = list[Change](), mind.parts.lifecycle
    while fading.is_due(mind.shelf(namespace), config) and not mind.parts.stopped.is_set():
        with mind.editing(namespace) as edit:
            for vitals in list(islice(fading.due(edit, config), _CHANGES_PER_EDIT)):
                if edit.load(Vitals, vitals.id):  # Or it went with its source just now.
                    changes += _age(mind, edit, vitals)
            fading.note_next_due(edit)

    if excess := _beyond_limits(mind, shelf := mind.shelf(namespace), set()):
        with mind.editing(namespace) as edit:
            excess = [change for change in excess if _remove(edit, change.name, shelf.seq_of(change.name))]
        if expired := [change.name for change in excess if change.after == ERASED]:
            erasure.erase_memories(mind, namespace, expired)
    return changes + excess


def _preview(mind: Mind, namespace: str) -> list[Change]:
    shelf, config = mind.caught_up(namespace), mind.parts.lifecycle
    changes = [
        change for each in fading.due(shelf, config) if (change := fading.aged(shelf, each, config)[1])
    ]
    return changes + _beyond_limits(
        mind, shelf, {change.name for change in changes if change.after == REMOVED}
    )


def _age(mind: Mind, edit: Edit, vitals: Vitals) -> list[Change]:
    aged, change = fading.aged(edit, vitals, mind.parts.lifecycle)
    if not (change and change.after == REMOVED):
        fading.save(edit, aged)
    elif not vitals.derived:
        if not ((reading := edit.reading(vitals.name)) and _remove(edit, reading.key, reading.seq)):
            enrichment.refresh(edit, vitals.name)
            return []
    elif vitals.derived.startswith("fact/"):
        enrichment.drop_fact(edit, vitals.derived)
    else:
        enrichment.drop_insight(edit, vitals.derived)
    return [change] if change else []


def _remove(edit: Edit, key: str, seq: int) -> bool:
    """Unless it has just been written again."""
    with suppress(ConflictError):
        edit.store.write(edit.namespace, [Write("delete", key, if_seq=seq)])
        enrichment.withdraw(edit, key)
        return True
    return False


def _beyond_limits(mind: Mind, shelf: Shelf, gone: set[str]) -> list[Change]:
    config, changes = mind.parts.lifecycle, []
    if 0 < config.retention_days < shelf.now.toordinal() - 2:
        oldest = shelf.now - timedelta(days=config.retention_days)
        readings = filter(None, map(shelf.reading, shelf.targets("timeline")))
        for vitals, reading in _removable(shelf, takewhile(lambda each: each.at < oldest, readings), gone):
            reason = f"it is older than {config.retention_days:g} days"
            changes.append(Change(reading.key, vitals.state, ERASED, vitals.retention(shelf.now), reason))
    gone = gone | {change.name for change in changes}
    size_bytes = shelf.overview.remembered_bytes - sum(
        reading.size_bytes for reading in filter(None, map(shelf.reading, gone))
    )
    if 0 < config.max_bytes < size_bytes:
        candidates = _removable(shelf, filter(None, map(shelf.reading, shelf.targets("timeline"))), gone)
        for vitals, reading in sorted(candidates, key=lambda each: each[0].retention(shelf.now)):
            if size_bytes > _HEADROOM * config.max_bytes:
                size_bytes -= reading.size_bytes
                reason = f"the namespace holds more than {config.max_bytes:,} bytes"
                changes.append(
                    Change(reading.key, vitals.state, REMOVED, vitals.retention(shelf.now), reason)
                )
    return changes


def _removable(shelf: Shelf, readings: Iterator[Reading], gone: set[str]) -> Iterator[tuple[Vitals, Reading]]:
    for reading in readings:
        vitals = shelf.load(Vitals, vitals_id_of_memory(reading.key)) if reading.remembered else None
        if (
            vitals
            and reading.key not in gone
            and not fading.protection_of(shelf, vitals, spares_profiles=False)
        ):
            yield vitals, reading
