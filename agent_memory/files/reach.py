"""The part of a store that one caller exports or imports."""

from agent_memory.errors import InvalidInputError
from agent_memory.memory import AgentMemory
from agent_memory.store.audiences import namespace_of, parted
from agent_memory.store.keys import DEFAULT_NAMESPACE, DERIVED

Extent = tuple[str | None, str | None, str | None]
"""A namespace, an agent and an audience, with None for all."""


class Reach:
    """A caller that names no agent reaches every audience, as it does with `erase_all` and `backup`."""

    def __init__(self, memory: AgentMemory) -> None:
        self.store, self.clock, self.scope = memory._store, memory._clock, memory._scope
        self.runtime = memory._runtime
        self.namespace = None if memory._is_root else self.scope.namespace
        self.has_all_audiences = self.scope.agent is None and self.scope.only is None

    @property
    def extent(self) -> Extent:
        return self.namespace, self.scope.agent, self.scope.only and str(self.scope.only)

    def spaces(self) -> list[str]:
        if not self.has_all_audiences:
            return self.scope.spaces()
        names = [self.namespace or DEFAULT_NAMESPACE]
        if self.namespace is None:
            derived = (name.removeprefix(DERIVED) for name in self.store.namespaces(derived=True))
            names += map(namespace_of, [*self.store.namespaces(), *derived])
        return [space for name in dict.fromkeys(names) for space in (name, *self.store.spaces(name))]

    def includes(self, space: str) -> bool:
        if self.has_all_audiences:
            return self.namespace in (None, parted(space)[0])
        return space in self.scope.spaces()

    def check_audience(self, space: str) -> None:
        """As with a put, an agent publishes nothing unasked."""
        audience = parted(space)[1]
        if not self.has_all_audiences and audience.is_wider_than(parted(self.scope.destination())[1]):
            visibility = audience.visibility
            raise InvalidInputError(
                f"its memory is {visibility}. Pass --visibility {visibility} to change it"
            )
