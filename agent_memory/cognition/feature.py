"""The base of what hangs off `AgentMemory`: one feature, in one namespace."""

from agent_memory.cognition.mind import Mind
from agent_memory.cognition.shelf import Shelf


class Feature:
    def __init__(self, mind: Mind, namespace: str, owner: object) -> None:
        self._mind, self._namespace = mind, namespace
        self._owner = owner  # Keeps the store open.

    def _shelf(self) -> Shelf:
        return self._mind.caught_up(self._namespace)
