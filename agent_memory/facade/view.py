"""One caller's view of one namespace, and the ways to another."""

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from agent_memory.checks import check_choice
from agent_memory.cognition.scope import Scope
from agent_memory.cognition.teams import Teams
from agent_memory.errors import InvalidTypeError
from agent_memory.store.audiences import VISIBILITIES, Audience, Visibility, parted
from agent_memory.store.keys import DEFAULT_NAMESPACE, check_key

if TYPE_CHECKING:
    from agent_memory.runtime import Owner, Runtime


class View:
    def _attach(self, owner: "Owner", runtime: "Runtime", scope: Scope) -> None:
        self._owner, self._runtime = owner, runtime
        self._store, self._clock = runtime.store, runtime.clock
        self._look_at(scope)

    def _look_at(self, scope: Scope) -> None:
        self._scope, self._namespace = scope, scope.namespace
        self._is_plain = scope.is_plain  # Spares `get` and `put` two calls.

    def namespace(self, name: str, *, agent: str | None = None, visibility: Visibility | None = None) -> Self:
        """The same API on a key space of its own. Namespaces do not nest, and need no creating or closing.

        An `agent` reads its private memories, its team's and the global ones, and "" names the default
        namespace for it. `visibility` is where it writes. With no agent, only global memories exist.
        A view that writes privately still does so in another namespace.
        """
        agent = self._scope.agent if agent is None else agent
        if agent is not None:
            check_key(agent, "agent")
        if agent is None or name != DEFAULT_NAMESPACE:
            check_key(name, "namespace")
        check_choice(visibility, VISIBILITIES, "visibility")
        if visibility is None and agent is not None and agent == self._scope.agent:
            said = self._scope.only.visibility if self._scope.only else self._scope.visibility
            visibility = "private" if said == "private" else None
        scope = Scope(self._store, name, agent, visibility)
        if visibility:
            scope.audience_for(visibility)  # So that a missing agent or team fails here.
        return self._viewing(scope)

    def namespaces(self) -> list[str]:
        """Those that hold a key, in order. For an agent, a key that it can read."""
        spaces = map(parted, self._store.namespaces())
        is_agent = self._scope.agent is not None
        return sorted({name for name, to in spaces if name and (not is_agent or self._scope.may_read(to))})

    @property
    def teams(self) -> Teams[Self]:
        """Teams and their members, which are the same in every namespace."""
        overseer = Scope(self._store, self._namespace, oversees=True)
        return Teams(self._store, self._clock, self._scope.agent, lambda: self._viewing(overseer))

    def audiences(self) -> list[Audience]:
        """Those whose memories this view reads. Of keys with one name, it gets the first one's."""
        return [parted(space)[1] for space in self._scope.spaces()]

    def audience(self, key: str) -> Audience | None:
        """Who can read what `get` returns for this key."""
        check_key(key)
        space = self._scope.home_of(key)
        return None if self._store.get(space, key) is None else parted(space)[1]

    def within(self, audience: Audience) -> Self:
        """A view that reads and writes only this one of its audiences."""
        if not isinstance(audience, Audience):
            raise InvalidTypeError(f"audience must be an Audience, not {type(audience).__name__}")
        audience.check()
        scope = replace(self._scope, only=audience)
        scope.spaces()  # So that one that it cannot read fails here.
        return self._viewing(scope)

    def _viewing(self, scope: Scope) -> Self:
        view = copy(self)
        view._look_at(scope)
        return view
