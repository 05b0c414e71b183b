"""Which of a namespace's spaces one caller reads and writes. Membership is looked up on every call."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from agent_memory.checks import check_choice
from agent_memory.cognition.teams import team_id_of, team_of
from agent_memory.errors import InvalidInputError
from agent_memory.store import timeline
from agent_memory.store.audiences import GLOBAL, VISIBILITIES, Audience, Visibility, parted, space_of
from agent_memory.store.protocol import Store


@dataclass(frozen=True, slots=True)
class Scope:
    store: Store
    namespace: str
    agent: str | None = None
    visibility: Visibility | None = None
    """Where writes go, if the caller has said."""
    oversees: bool = False
    only: Audience | None = None
    """Narrows it to one audience, for as long as the caller may read that."""

    @property
    def is_plain(self) -> bool:
        """Whether it reads and writes the namespace's global space, and no other."""
        return self.agent is None and not self.oversees and self.only is None

    @property
    def own(self) -> str:
        """For the caller's own state. Whoever else reads this space can read all that the caller can."""
        if self.only or self.is_plain:
            return self.spaces()[0]
        return space_of(self.namespace, Audience("private", self.agent))

    def spaces(self) -> list[str]:
        """Those that it reads, the nearest first."""
        if self.only:
            if not self.may_read(self.only):
                raise InvalidInputError(f"this caller cannot read the audience {str(self.only)!r}")
            return [space_of(self.namespace, self.only)]
        if self.oversees:
            return [self.namespace, *self.store.spaces(self.namespace)]
        return [space_of(self.namespace, audience) for audience in self._agents_audiences()]

    def may_read(self, audience: Audience) -> bool:
        return self.oversees or audience in self._agents_audiences()

    def reads(self, audience: Audience) -> bool:
        """As `may_read`, but for a narrowed scope only its one audience."""
        return self.only in (None, audience) and self.may_read(audience)

    def home_of(self, key: str) -> str:
        """The nearest space that has the key, or else the nearest."""
        if self.is_plain:
            return self.namespace
        spaces = self.spaces()
        return self._holder(spaces, key) or spaces[0]

    def by_home(self, keys: list[str]) -> dict[str, list[str]]:
        """As `home_of` for each key, but one that no space has goes to the farthest."""
        *nearer, farthest = [self.namespace] if self.is_plain else self.spaces()
        homes = {}
        for space in nearer:
            held = dict(zip(keys, map(timeline.present, self.store.currents(space, keys)), strict=True))
            homes[space], keys = [key for key in keys if held[key]], [key for key in keys if not held[key]]
        return {space: own for space, own in (homes | {farthest: keys}).items() if own}

    def destination(self, keys: Iterable[str] = (), visibility: Visibility | None = None) -> str:
        """A key stays where it is. Nothing reaches a wider audience than the caller's usual one unasked."""
        if visibility is None and self.is_plain:
            return self.namespace
        check_choice(visibility, VISIBILITIES, "visibility")
        if self.only:
            if visibility not in (None, self.only.visibility):
                raise InvalidInputError(f"this view is of {self.only.visibility} memories only")
            return self.own
        if chosen := visibility or self.visibility:
            return space_of(self.namespace, self.audience_for(chosen))

        usual, spaces, found = self._usual_audience(), self.spaces(), set[str]()
        for key in keys:
            found.add(home := self._holder(spaces, key) or space_of(self.namespace, usual))
            if (audience := parted(home)[1]).is_wider_than(usual):
                raise InvalidInputError(
                    f"the key {key!r} is {audience.visibility}. Pass visibility={audience.visibility!r} to"
                    f" change it for all who read it, or {usual.visibility!r} for a version of your own."
                )
        if len(found) > 1:
            raise InvalidInputError(
                "one batch cannot write to several audiences. Split it, or pass visibility."
            )
        return found.pop() if found else space_of(self.namespace, usual)

    def check_rewrite(self, key: str, space: str) -> None:
        """Before new text goes into a memory that must stay in this space."""
        if (audience := parted(space)[1]).is_wider_than(parted(self.destination())[1]):
            raise InvalidInputError(
                f"the key {key!r} is {audience.visibility}. To change it for all who read it, use a view"
                f" with visibility={audience.visibility!r}."
            )

    def audience_for(self, visibility: Visibility) -> Audience:
        if visibility == "global":
            return GLOBAL
        if self.agent is None:
            raise InvalidInputError(f"visibility {visibility!r} needs an agent")
        if visibility == "private":
            return Audience("private", self.agent)
        if (team := team_id_of(self.store, self.agent)) is None:
            raise InvalidInputError(f"visibility 'team' needs a team, and {self.agent!r} is in none")
        return Audience("team", team=team)

    def in_namespace(self, name: str) -> Self:
        """The same caller there."""
        return self if name == self.namespace else replace(self, namespace=name)

    def _usual_audience(self) -> Audience:
        if self.agent is None:
            return GLOBAL
        team = team_of(self.store, self.agent)
        return self.audience_for(team.default_visibility if team else "private")

    def _agents_audiences(self) -> list[Audience]:
        if self.agent is None:
            return [GLOBAL]
        team = team_id_of(self.store, self.agent)
        return [Audience("private", self.agent), *([Audience("team", team=team)] if team else []), GLOBAL]

    def _holder(self, spaces: list[str], key: str) -> str | None:
        return next((space for space in spaces if self.store.get(space, key) is not None), None)
