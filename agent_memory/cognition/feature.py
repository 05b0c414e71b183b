"""The base of what hangs off `AgentMemory`: one feature, for one caller in one namespace."""

from contextlib import AbstractContextManager

from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import Record
from agent_memory.cognition.scope import Scope
from agent_memory.cognition.shelf import Edit, Shelf
from agent_memory.progress import Progress


class Feature:
    def __init__(self, mind: Mind, scope: Scope, owner: object) -> None:
        self._mind, self._scope = mind, scope
        self._owner = owner  # Keeps the store open.

    def _shelf(self, progress: Progress | None = None) -> Shelf:
        """All that the caller reads, with every write read."""
        for space in (spaces := self._scope.spaces()):
            self._mind.caught_up(space, progress)
        return self._mind.joint(spaces, self._scope.own)

    def _shelf_as_it_is(self) -> Shelf:
        return self._mind.joint(self._scope.spaces(), self._scope.own)

    def _editing(self, kind: type[Record], id: str) -> AbstractContextManager[Edit]:
        """The space that holds this record."""
        return self._mind.editing(self._shelf_as_it_is().space_holding(kind, id))
