"""The larger features that hang off `AgentMemory`. Each is imported when it is first used."""

from typing import TYPE_CHECKING

from agent_memory.cognition.scope import Scope
from agent_memory.facade.view import View
from agent_memory.runtime import Owner

if TYPE_CHECKING:
    from agent_memory.cognition.catalog.api import Catalog
    from agent_memory.cognition.contradictions import Contradictions
    from agent_memory.cognition.dreams import Dreams
    from agent_memory.cognition.facts import Facts
    from agent_memory.cognition.graph.api import Graph
    from agent_memory.cognition.heartbeat.api import Heartbeat
    from agent_memory.cognition.lifecycle import Lifecycle
    from agent_memory.cognition.mind import Mind
    from agent_memory.cognition.rules import Rules
    from agent_memory.cognition.schedules.api import Schedules
    from agent_memory.events.api import Events


class Features(View):
    @property
    def catalog(self) -> "Catalog":
        """Whole memories, newest first, each with one type, importance and state."""
        from agent_memory.cognition.catalog.api import Catalog

        return Catalog(*self._setting())

    @property
    def facts(self) -> "Facts":
        """What was extracted from the memories."""
        from agent_memory.cognition.facts import Facts

        return Facts(*self._setting())

    @property
    def graph(self) -> "Graph":
        """Entities, relations, links, profiles and episodes."""
        from agent_memory.cognition.graph.api import Graph

        return Graph(*self._setting())

    @property
    def contradictions(self) -> "Contradictions":
        """Facts that cannot both be true."""
        from agent_memory.cognition.contradictions import Contradictions

        return Contradictions(*self._setting())

    @property
    def dreams(self) -> "Dreams":
        """Inference and consolidation."""
        from agent_memory.cognition.dreams import Dreams

        return Dreams(*self._setting())

    @property
    def lifecycle(self) -> "Lifecycle":
        """Decay and forgetting."""
        from agent_memory.cognition.lifecycle import Lifecycle

        return Lifecycle(*self._setting())

    @property
    def rules(self) -> "Rules":
        """Conditions and actions for `search` and `ask`."""
        from agent_memory.cognition.rules import Rules

        return Rules(*self._setting())

    @property
    def heartbeat(self) -> "Heartbeat":
        """What deserves attention, and whether to say so now."""
        from agent_memory.cognition.heartbeat.api import Heartbeat

        return Heartbeat(*self._setting())

    @property
    def schedules(self) -> "Schedules":
        """Reminders."""
        from agent_memory.cognition.schedules.api import Schedules

        return Schedules(*self._setting())

    @property
    def events(self) -> "Events":
        """What any process has written or decided."""
        from agent_memory.events.api import Events

        return Events(*self._setting())

    def _setting(self) -> tuple["Mind", Scope, Owner]:
        return self._runtime.cognition.mind, self._scope, self._owner
