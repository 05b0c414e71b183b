"""`memory.contradictions`: facts that cannot both be true, and what to do about them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from agent_memory.checks import check_choice
from agent_memory.cognition import consolidation, enrichment, intake, reconcile, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.graph import entities
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.errors import InvalidInputError
from agent_memory.store.keys import check_key, check_text

_MAX_REASON_BYTES = 2000
_MAX_POSITION_BYTES = 100


class Contradictions(Feature):
    def list(
        self, *, status: Literal["open", "resolved", "ignored"] | None = "open", entity: str | None = None
    ) -> list[Contradiction]:
        """Oldest first. `status=None` gives all."""
        check_choice(status, ("open", "resolved", "ignored"), "status")
        if entity is not None:
            check_key(entity, "entity")
        return listed(self._shelf(), status, entity)

    def newest(self, after: str = "") -> Iterator[Contradiction]:
        """The open ones, the newest first, read only as far as you go. `after` is one's `position`."""
        check_text(after, "after", _MAX_POSITION_BYTES)
        shelf = self._shelf()
        found = (_current(shelf, id) for name, id in shelf.listing("unsettled", after) if name != after)
        return (each for each in found if each and each.status == "open")

    def get(self, id: str) -> Contradiction | None:
        return _current(self._shelf(), id)

    def resolve(
        self,
        id: str,
        resolution: Literal["keep", "replace", "merge"] | None = None,
        *,
        text: str | None = None,
        reason: str | None = None,
    ) -> Contradiction:
        """Keeps the older fact, replaces it with the newer, or merges them. By default, as recommended.

        A merge's `text` is remembered, and supersedes both. Without one both stand, and are consolidated.
        """
        check_choice(resolution, ("keep", "replace", "merge"), "resolution")
        _check_reason(reason)
        found = _open(self._shelf(), id)
        chosen = resolution or ("merge" if text is not None else found.recommended)
        if chosen == "ask":
            raise InvalidInputError('only the user can settle this one: pass "keep", "replace" or "merge"')
        if text is not None and chosen != "merge":
            raise InvalidInputError('text goes with the resolution "merge"')
        clock, zone = self._mind.parts.clock, self._mind.parts.zone(None)
        writes = [] if text is None else intake.writes_of(clock, text, None, None, {}, zone)
        with self._editing(Contradiction, id) as edit:
            found = replace(_open(edit, id), status="resolved", resolution=chosen)
            for write in writes:
                self._mind.store.write(edit.namespace, [write])
                enrichment.refresh(edit, write.key)
                found = replace(found, merged_into=write.key, sources=(*found.sources, write.key))
            found = _closed(edit, found, reason)
        if chosen == "merge" and text is None and found.sources[0] != found.sources[1]:
            consolidation.merge(self._mind, self._mind.caught_up(edit.namespace), found.sources[:2])
        return found

    def ignore(self, id: str, reason: str | None = None) -> Contradiction:
        """Both facts stand, and are no longer flagged."""
        _check_reason(reason)
        _open(self._shelf(), id)
        with self._editing(Contradiction, id) as edit:
            return _closed(edit, replace(_open(edit, id), status="ignored"), reason)


def listed(shelf: Shelf, status: str | None, entity: str | None) -> list[Contradiction]:
    ids = set(entities.same_as(shelf, entity_id(entity))) if entity else set()
    stored = (
        each
        for each in shelf.all(Contradiction, "contradiction")
        if not ids or ids & {*map(entity_id, each.entities)}
    )
    found = filter(None, (_current(shelf, each.id) for each in stored))
    return sorted((each for each in found if status in (None, each.status)), key=lambda each: each.at)


def _current(shelf: Shelf, id: str) -> Contradiction | None:
    check_key(id, "id")
    found = shelf.fresh(Contradiction, id) if id.startswith("contradiction/") else None
    if found and found.status == "open" and not standing.is_open(shelf, found):
        return replace(found, status="resolved", resolution="superseded")
    return found


def _open(shelf: Shelf, id: str) -> Contradiction:
    if (found := _current(shelf, id)) is None:
        raise InvalidInputError(f"there is no contradiction {id!r:.80}")
    if found.status != "open":
        raise InvalidInputError(f"{id} is already {found.status}")
    return found


def _closed(edit: Edit, found: Contradiction, reason: str | None) -> Contradiction:
    rivals = (edit.load(Fact, entry.id) for claim in found.claims for entry in standing.on_topic(edit, claim))
    through_seq = max((fact.seq for fact in rivals if fact), default=0)
    edit.save(found := replace(found, reason=reason, closed_at=edit.now, through_seq=through_seq))
    reconcile.review(edit, found.claims)  # The winner may have other rivals.
    return found


def _check_reason(reason: str | None) -> None:
    if reason is not None:
        check_text(reason, "reason", _MAX_REASON_BYTES)
