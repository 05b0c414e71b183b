"""Commands on teams and audiences."""

from argparse import Namespace
from typing import Any

from agent_memory import AgentMemory, ConflictError, InvalidInputError, Team, plain
from agent_memory.cli import output
from agent_memory.cli.command import NotFoundError, Result, argument, command, opened, opened_for_keys
from agent_memory.store.audiences import VISIBILITIES
from agent_memory.store.keys import check_key


@command("teams", argument("--of", metavar="AGENT", help="only this agent's"))
def teams(args: Namespace) -> Result:
    """List the teams and their members."""
    with opened(args) as memory:
        chosen = memory.teams.list() if args.of is None else filter(None, [memory.teams.of(args.of)])
        found = [_data(memory, each) for each in chosen]
    return Result({"teams": found}, _text(found))


@command(
    "team",
    argument("team", metavar="TEAM", help="its name or its id"),
    argument("--create", action="store_true", help="make a new team of this name"),
    argument("--description", metavar="TEXT", help="with --create"),
    argument("--default-visibility", choices=VISIBILITIES, help="with --create: of what members write"),
    argument("--add", metavar="AGENT", action="append", default=[], help="may be repeated"),
    argument("--remove", metavar="AGENT", action="append", default=[], help="may be repeated"),
    argument("--delete", action="store_true", help="end the team; its memories stay, for --oversee"),
)
def team(args: Namespace) -> Result:
    """Show, create or delete a team, or change its members."""
    _check(args)
    with opened(args, create=args.create) as memory:
        found = None if args.create else _called(memory, args.team)
        _check_changes(memory, found, args)
        found = found or memory.teams.create(
            args.team, args.description or "", args.default_visibility or "team"
        )
        if args.delete:
            memory.teams.delete(found.id)
            return Result({"id": found.id, "deleted": True}, f"Deleted the team {found.name}.")
        for agent in args.remove:
            memory.teams.remove(found.id, agent)
        for agent in args.add:
            memory.teams.add(found.id, agent)
        data = _data(memory, found)
    return Result(data, _text([data]))


def _check(args: Namespace) -> None:
    if args.delete and (args.create or args.add or args.remove):
        raise InvalidInputError("--delete goes with no other change")
    if not args.create and (args.description, args.default_visibility) != (None, None):
        raise InvalidInputError("--description and --default-visibility go with --create")
    check_key(args.team, "TEAM")
    for agent in (*args.add, *args.remove):
        check_key(agent, "AGENT")


def _check_changes(memory: AgentMemory, found: Team | None, args: Namespace) -> None:
    """All of them before the first, so that a refusal changes nothing."""
    if args.create and any(each.name == args.team for each in memory.teams.list()):
        raise ConflictError(f"there is already a team {args.team!r}")
    for agent in args.add:
        if (own := memory.teams.of(agent)) and own != found:
            raise ConflictError(f"{agent!r} is in the team {own.name!r}. Remove it from that first.")
    for agent in args.remove:
        if found is None or memory.teams.of(agent) != found:
            raise NotFoundError(f"{agent!r} is not in the team {args.team!r}")


def _called(memory: AgentMemory, name: str) -> Team:
    found = [each for each in memory.teams.list() if name in (each.id, each.name)]
    if not found:
        raise NotFoundError(f"there is no team {name!r}. --create makes one.")
    if len(found) > 1:
        raise InvalidInputError(
            f"several teams have that name. Give one of {', '.join(t.id for t in found)}."
        )
    return found[0]


def _data(memory: AgentMemory, found: Team) -> dict[str, Any]:
    return plain.fields_in(found) | {"members": [member.agent for member in memory.teams.members(found.id)]}


def _text(found: list[dict[str, Any]]) -> str:
    rows = [
        [t["name"], t["id"], t["default_visibility"], ", ".join(t["members"]), output.brief(t["description"])]
        for t in found
    ]
    return output.table(["NAME", "ID", "WRITES", "MEMBERS", "DESCRIPTION"], rows)


@command(
    "audiences", argument("key", metavar="KEY", nargs="?", help="only the one that this key is read from")
)
def audiences(args: Namespace) -> Result:
    """List the audiences whose memories the caller reads, the nearest first."""
    with opened_for_keys(args) as memory:
        found = memory.audiences() if args.key is None else [memory.audience(args.key)]
    if found == [None]:
        raise NotFoundError(f"there is no key {args.key!r}")
    return Result({"audiences": found}, "\n".join(map(str, found)))
