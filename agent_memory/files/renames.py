"""A new file with the text of one that has vanished is that file, renamed. Its memory follows it."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property

from agent_memory.cognition.record import digest
from agent_memory.errors import ConflictError, InvalidInputError
from agent_memory.files import ledger
from agent_memory.files.ledger import Entry, checksum_of
from agent_memory.files.reach import Reach
from agent_memory.files.receipts import Receipts, common_checksum, id_of, raw_text
from agent_memory.files.reconciling import Arrival
from agent_memory.store.audiences import GLOBAL, parted
from agent_memory.store.records import History, Write

Place = tuple[str, str]
"""A space and a key."""


class Renames:
    def __init__(
        self,
        reach: Reach,
        receipts: Receipts,
        present: Iterable[Place],
        exported: Iterable[Entry],
        spaces: Callable[[], Iterable[str]],
    ) -> None:
        self._reach, self._store, self._receipts = reach, reach.store, receipts
        self._present, self._exported, self._spaces = set(present), exported, spaces

    def follow(self, arrival: Arrival, force: bool) -> str | None:
        """Moves the memory with its history, and returns its former key."""
        text, space = arrival.writes[0].text, arrival.space
        if not text.strip() or self._store.get(space, arrival.key) is not None:
            return None
        by_space = self._vanished.get(checksum := checksum_of(text), {})
        homes = by_space.keys() | self._restricted.get(checksum, ())
        if homes and space not in homes and not force:
            raise InvalidInputError(
                "its text comes from another audience or namespace. Pass --force to store it for this one"
            )
        if not by_space.get(space):
            return None
        self._reach.check_audience(space)
        history = self._store.history(space, key := by_space[space].pop())
        if raw_text(history) != text or self._is_a_rules_source(space, key):
            return None
        try:
            self._store.restore(space, [History(arrival.key, ledger.renumbered(history))])
            self._store.write(space, [Write("delete", key, if_seq=history[-1].seq)])
        except ConflictError:
            return None  # Both stay.
        self._receipts.set(space, key, None)
        return key

    @cached_property
    def _vanished(self) -> Mapping[str, dict[str, list[str]]]:
        """By checksum and space, the keys whose files are gone."""
        places: dict[Place, str | None] = {}
        if ids := self._receipts.ids() - {id_of(*place) for place in self._present}:
            known = ((space, key) for space in self._spaces() for key in self._store.keys(space))
            places = dict.fromkeys(place for place in known if id_of(*place) in ids)
        places |= {each[:2]: each.checksum for each in self._exported if each[:2] not in self._present}
        found: dict[str, dict[str, list[str]]] = {}
        for (space, key), exported in places.items():
            receipt, history = self._receipts.get(space, key), self._store.history(space, key)
            if common := common_checksum(receipt, history, "", "", exported):
                found.setdefault(common, {}).setdefault(space, []).append(key)
        return found

    @cached_property
    def _restricted(self) -> Mapping[str, set[str]]:
        """By checksum, the private and team spaces whose files hold that text."""
        found: dict[str, set[str]] = {}
        for entry in self._exported:
            if parted(entry.space)[1] != GLOBAL:
                found.setdefault(entry.checksum, set()).add(entry.space)
        return found

    def _is_a_rules_source(self, space: str, key: str) -> bool:
        """Deleting it would remove the rule."""
        uses = self._reach.runtime.cognition.mind.shelf(space).targets(f"uses/{digest(key)}")
        return any(id.startswith("rule/") for id in uses)
