"""The routes for teams. They span all entities, so only an unlimited token may change them."""

from datetime import datetime
from typing import Literal

from fastapi import APIRouter

from agent_memory.server.access import Access, Caller, Visibility
from agent_memory.server.errors import not_found
from agent_memory.server.keyoku.wire import Ask, Done, Id, Label, Reply

router = APIRouter()


class Founding(Ask):
    name: Label
    description: str = ""
    default_visibility: Visibility = "team"


class Joining(Ask):
    agent_id: Id


class Team(Reply):
    id: str
    name: str
    description: str
    default_visibility: Visibility
    created_at: datetime
    updated_at: datetime


class Member(Reply):
    team_id: str
    agent_id: str
    role: Literal["member"]
    joined_at: datetime


class Joined(Reply):
    status: Literal["added"]
    team_id: str
    agent_id: str


@router.post("/teams", status_code=201)
def create_team(caller: Caller, body: Founding) -> Team:
    return Team(
        **caller.whole_store().teams.create(body.name, body.description, body.default_visibility)._asdict()
    )


@router.get("/teams/{id}")
def get_team(caller: Caller, id: Id) -> Team:
    """A limited token sees only its agent's team."""
    return _readable(caller, id)


@router.delete("/teams/{id}")
def delete_team(caller: Caller, id: Id) -> Done:
    """Its memories stay, but no agent reads them."""
    caller.whole_store().teams.delete(id)
    return Done(status="deleted")


@router.get("/teams/{id}/members")
def list_members(caller: Caller, id: Id) -> list[Member]:
    members = caller.view(None).teams.members(_readable(caller, id).id)
    return [
        Member(team_id=id, agent_id=each.agent, role="member", joined_at=each.joined_at) for each in members
    ]


@router.post("/teams/{id}/members", status_code=201)
def add_member(caller: Caller, id: Id, body: Joining) -> Joined:
    """An agent is in one team at most."""
    caller.whole_store().teams.add(_readable(caller, id).id, body.agent_id)
    return Joined(status="added", team_id=id, agent_id=body.agent_id)


@router.delete("/teams/{id}/members/{agent_id}")
def remove_member(caller: Caller, id: Id, agent_id: Id) -> Done:
    caller.whole_store().teams.remove(id, agent_id)
    return Done(status="removed")


def _readable(caller: Access, id: str) -> Team:
    teams = caller.view(None).teams
    team = teams.get(id) if caller.is_unlimited else teams.of(caller.agent) if caller.agent else None
    if not (team and team.id == id):
        raise not_found("the team")
    return Team(**team._asdict())
