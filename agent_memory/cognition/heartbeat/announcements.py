"""The last decisions to act, kept in the store so that they reach every process as events.

A decision may quote any space that its caller reads. All of a namespace's therefore lie in the twin of its
global space, in a ring for each set of readers. Erasing from a space erases each ring that may quote it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from heapq import merge
from typing import TYPE_CHECKING

from agent_memory.cognition.heartbeat.signal import Decision, Signal
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import Record, digest
from agent_memory.cognition.scope import Scope
from agent_memory.cognition.shelf import Shelf, stored_key
from agent_memory.store.audiences import Audience, namespace_of, parted
from agent_memory.store.keys import DERIVED
from agent_memory.store.protocol import Store
from agent_memory.store.records import Selection

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FOLDER = "decisions/"
KEPT = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class Ring(Record):
    own: str
    """The space of the caller whose heartbeat it is."""
    spaces: tuple[str, ...] = ()
    """Those that it read. There are none if it oversees them all."""
    count: int = 0

    def slot(self, number: int) -> str:
        return f"{FOLDER}{self.id.partition('/')[2]}/{number % KEPT}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Announcement(Record):
    """Its text is the decision, as JSON."""

    ring: str
    number: int
    homes: dict[str, str]
    """The space of each key in its signals."""

    @property
    def decision(self) -> Decision:
        return _as_json().validate_json(self.text)

    def remains(self, store: Store) -> tuple[Decision | None, dict[str, Audience]]:
        """The decision without the signals whose memories were deleted, and the audience of each key left."""
        decision, homes = self.decision, self.homes.items()
        left = {key: parted(space)[1] for key, space in homes if store.get(space, key) is not None}
        if not (raised := tuple(each for each in decision.raised if left.keys() >= set(each.keys))):
            return None, left
        return replace(
            decision if raised == decision.raised else about(decision, raised), signals=raised
        ), left


class Announcer:
    """Make it before deciding, so that it notices an erase that comes in between."""

    def __init__(self, mind: Mind, scope: Scope) -> None:
        self._mind, self._scope, self._spaces = mind, scope, scope.spaces()
        self._selection = Selection(lambda *_: False, self._spaces, [scope.namespace] * scope.oversees)
        self._start = mind.store.replay(None, self._selection, 0).cursor

    def announce(self, decision: Decision, read: Shelf) -> None:
        own, is_all = read.own.namespace, self._scope.oversees and not self._scope.only
        spaces = () if is_all else tuple(dict.fromkeys([*self._spaces, *self._scope.spaces()]))
        with self._mind.editing(self._scope.namespace) as edit:
            raised = decision.raised
            if is_stale := self._mind.store.replay(self._start, self._selection, 0).gap:
                now = self._mind.joint(self._spaces, own)
                raised = tuple(each for each in raised if now.is_unchanged_since(read, each.keys))
            if not raised:
                return
            decision = replace(
                about(decision, raised) if is_stale else decision, signals=(), graph_context=()
            )
            blank = Ring(id=f"rings/{digest(own, *spaces)}", own=own, spaces=spaces)
            ring, text = edit.load(Ring, blank.id) or blank, _as_json().dump_json(decision).decode()
            homes = {key: read.space_of(key) for signal in raised for key in signal.keys}
            edit.save(
                Announcement(
                    id=ring.slot(ring.count), text=text, ring=ring.id, number=ring.count, homes=homes
                )
            )
            edit.save(replace(ring, count=ring.count + 1))


def newest(mind: Mind, scope: Scope) -> Iterator[Decision]:
    """Those of every caller that reads no more than this one does."""
    shelf = mind.shelf(scope.namespace)

    def of_ring(ring: Ring) -> Iterator[Decision]:
        for number in range(ring.count - 1, max(ring.count - KEPT, 0) - 1, -1):
            announcement = shelf.load(Announcement, ring.slot(number))
            if announcement and (decision := announcement.remains(mind.store)[0]):
                yield decision

    rings = (
        ring
        for ring in shelf.all(Ring, "rings")
        if all(scope.reads(parted(space)[1]) for space in (ring.own, *ring.spaces))
    )
    return merge(*map(of_ring, rings), key=lambda decision: decision.at, reverse=True)


def about(decision: Decision, raised: Sequence[Signal]) -> Decision:
    """With only these signals, and in their own words."""
    return replace(decision, raised=tuple(raised), message="\n".join(signal.text for signal in raised))


def erase_quoting(mind: Mind, space: str) -> None:
    """Call it once memories have been erased from the space."""
    namespace = namespace_of(space)
    with mind.editing(namespace) as edit:
        rings = [ring for ring in edit.all(Ring, "rings") if not ring.spaces or space in ring.spaces]
        slots = [ring.slot(number) for ring in rings for number in range(min(ring.count, KEPT))]
        if rings:
            mind.store.erase_keys(
                DERIVED + namespace, map(stored_key, [*slots, *(ring.id for ring in rings)])
            )


@cache
def _as_json() -> "TypeAdapter[Decision]":
    from pydantic import TypeAdapter  # Slow to import, and most beats decide nothing.

    return TypeAdapter(Decision)
