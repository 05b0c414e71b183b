"""Shell completion, generated from the parsers."""

from argparse import Action, ArgumentParser, Namespace

import shtab

from agent_memory.cli.command import Result, argument, command
from agent_memory.cli.commands import GROUPS
from agent_memory.cli.parsing import PROGRAM, add_arguments, loaded

_BY_METAVAR = {"DIR": shtab.DIRECTORY, "FOLDER": shtab.DIRECTORY, "FILE": shtab.FILE, "PATH": shtab.FILE}


@command("completion", argument("shell", choices=shtab.SUPPORTED_SHELLS))
def completion(args: Namespace) -> Result:
    """Print a script that completes commands, options and paths in this shell."""
    parser = ArgumentParser(PROGRAM)
    _complete_paths(add_arguments(parser, None))
    commands = parser.add_subparsers(dest="command")
    for group in GROUPS.values():
        for name, (_, summary) in group.items():
            subparser = commands.add_parser(name, help=summary, description=summary)
            _complete_paths(add_arguments(subparser, loaded(name)))
    script = shtab.complete(parser, args.shell)
    return Result({"script": script}, script)


def _complete_paths(actions: list[Action]) -> None:
    for action in actions:
        if kind := _BY_METAVAR.get(str(action.metavar or action.dest).upper()):
            action.complete = kind  # type: ignore[attr-defined]
