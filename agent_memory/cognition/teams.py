"""Teams and their members. They are the whole store's, and an agent is in at most one."""

import builtins
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, Generic, NamedTuple, TypeVar

from agent_memory.checks import check_choice
from agent_memory.clock import Clock, now
from agent_memory.errors import ConflictError, InvalidInputError
from agent_memory.store.audiences import VISIBILITIES, Visibility
from agent_memory.store.keys import INTERNAL, STORE_WIDE, check_key, check_text
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

View = TypeVar("View")

_TEAMS, _MEMBERS = INTERNAL + "teams/", INTERNAL + "members/"
_MAX_DESCRIPTION_BYTES = 4000


class Team(NamedTuple):
    id: str
    """Never used again, so a new team of the same name inherits no memories."""
    name: str
    description: str
    default_visibility: Visibility
    """Of what its members write."""
    created_at: datetime
    updated_at: datetime


class Member(NamedTuple):
    team: str
    agent: str
    joined_at: datetime


class Teams(Generic[View]):
    """`memory.teams`. An agent's view may look teams up, and do no more."""

    def __init__(self, store: Store, clock: Clock, agent: str | None, overseer: Callable[[], View]) -> None:
        self._store, self._clock, self._agent, self._overseer = store, clock, agent, overseer

    def create(self, name: str, description: str = "", default_visibility: Visibility = "team") -> Team:
        self._refuse_agents("create a team")
        check_key(name, "name")
        check_text(description, "description", _MAX_DESCRIPTION_BYTES)
        check_choice(default_visibility or "", VISIBILITIES, "default_visibility")
        at = now(self._clock)
        team = Team(os.urandom(8).hex(), name, description, default_visibility, at, at)
        self._store.write(STORE_WIDE, [_setting(_TEAMS + team.id, team, if_seq=0)])
        return team

    def get(self, id: str) -> Team | None:
        check_key(id, "a team's id")
        return _team(self._store, id)

    def list(self) -> builtins.list[Team]:
        """Oldest first."""
        teams = (Team(**_fields(text)) for _, text in self._store.scan(STORE_WIDE, _TEAMS))
        return sorted(teams, key=lambda team: (team.created_at, team.name))

    def delete(self, id: str) -> bool:
        """Its memories stay, for `oversee` alone. False if there is no such team."""
        self._refuse_agents("delete a team")
        while (seq := self._seq_of(id)) is not None:
            leavers = [Write("delete", _MEMBERS + member.agent) for member in self.members(id)]
            with suppress(ConflictError):
                self._store.write(STORE_WIDE, [Write("delete", _TEAMS + id, if_seq=seq), *leavers])
                return True
        return False

    def add(self, id: str, agent: str) -> Member:
        """Raises `ConflictError` if the agent is in another team."""
        self._refuse_agents("add a member")
        check_key(agent, "agent")
        while (seq := self._seq_of(id)) is not None:
            if known := _member(self._store, agent):
                if known.team == id:
                    return known
                raise ConflictError(f"{agent!r} is in the team {known.team}, and must leave that first", seq)
            member = Member(id, agent, now(self._clock))
            if self._commit(id, seq, _setting(_MEMBERS + agent, member, if_seq=0)):
                return member
        raise InvalidInputError(f"there is no team {id!r:.80}")

    def remove(self, id: str, agent: str) -> bool:
        """It stops reading the team's memories at once, its own among them. False if it was no member."""
        self._refuse_agents("remove a member")
        check_key(agent, "agent")
        while (seq := self._seq_of(id)) is not None and team_id_of(self._store, agent) == id:
            if self._commit(id, seq, Write("delete", _MEMBERS + agent)):
                return True
        return False

    def members(self, id: str) -> builtins.list[Member]:
        """By name."""
        check_key(id, "a team's id")
        everyone = (Member(**_fields(text)) for _, text in self._store.scan(STORE_WIDE, _MEMBERS))
        return [member for member in everyone if member.team == id]

    def of(self, agent: str) -> Team | None:
        check_key(agent, "agent")
        return team_of(self._store, agent)

    def restore(self, team: Team, joined: Mapping[str, datetime]) -> builtins.list[str]:
        """Of an export, unless it is here already. Returns the agents left out for being in another team."""
        self._refuse_agents("restore a team")
        check_key(team.id, "a team's id")
        check_key(team.name, "name")
        check_text(team.description, "description", _MAX_DESCRIPTION_BYTES)
        check_choice(team.default_visibility or "", VISIBILITIES, "default_visibility")
        if self.get(team.id):
            return []
        taken = [agent for agent in joined if self.of(agent)]
        members = (Member(team.id, agent, at) for agent, at in joined.items() if agent not in taken)
        writes = [_setting(_MEMBERS + member.agent, member, if_seq=0) for member in members]
        self._store.write(STORE_WIDE, [_setting(_TEAMS + team.id, team, if_seq=0), *writes])
        return taken

    def oversee(self) -> View:
        """A view of this namespace that reads every audience, the private ones too."""
        self._refuse_agents("oversee a namespace")
        return self._overseer()

    def _seq_of(self, id: str) -> int | None:
        check_key(id, "a team's id")
        records = self._store.current(STORE_WIDE, _TEAMS + id)
        return next((record.seq for record in records if record.is_original), None)

    def _commit(self, id: str, seq: int, write: Write) -> bool:
        """Every change of members rewrites the team, so that none can race with its deletion."""
        if team := _team(self._store, id):
            touched = _setting(_TEAMS + id, team._replace(updated_at=now(self._clock)), if_seq=seq)
            with suppress(ConflictError):
                self._store.write(STORE_WIDE, [touched, write])
                return True
        return False

    def _refuse_agents(self, action: str) -> None:
        if self._agent is not None:
            raise InvalidInputError(f"an agent cannot {action}")


def team_id_of(store: Store, agent: str) -> str | None:
    member = _member(store, agent)
    return member.team if member else None


def team_of(store: Store, agent: str) -> Team | None:
    return _team(store, found) if (found := team_id_of(store, agent)) else None


def _team(store: Store, id: str) -> Team | None:
    return Team(**_fields(text)) if (text := store.get(STORE_WIDE, _TEAMS + id)) else None


def _member(store: Store, agent: str) -> Member | None:
    return Member(**_fields(text)) if (text := store.get(STORE_WIDE, _MEMBERS + agent)) else None


def _setting(key: str, record: Team | Member, if_seq: int) -> Write:
    text = json.dumps(record._asdict(), ensure_ascii=False, default=datetime.isoformat)
    return Write("set", key, text, if_seq=if_seq)


def _fields(text: str) -> dict[str, Any]:
    return {
        name: datetime.fromisoformat(value) if name.endswith("_at") else value
        for name, value in json.loads(text).items()
    }
