"""Reads the command line. Only the chosen command is imported, and only its parser is built."""

import re
from argparse import Action, ArgumentParser, HelpFormatter, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from agent_memory.cli.command import CHAT, Command, argument
from agent_memory.cli.commands import GROUPS, MODULES
from agent_memory.errors import InvalidInputError
from agent_memory.store.audiences import VISIBILITIES

PROGRAM = "agent-memory"

SHARED = (
    argument(
        "--data-dir", metavar="DIR", help="or a URL; default: $AGENT_MEMORY_DATA_DIR, or ~/.agent-memory"
    ),
    argument(
        "--config",
        metavar="FILE",
        help="default: $AGENT_MEMORY_CONFIG, or ~/.config/agent-memory/config.toml",
    ),
    argument("--namespace", metavar="NAME", help="work in this key space"),
    argument("--project", metavar="DIR", nargs="?", const=".", help="or in this project's (default: .)"),
    argument("--agent", metavar="NAME", help="act as this agent"),
    argument("--visibility", choices=VISIBILITIES, help="who can read what the agent writes"),
    argument("--oversee", action="store_true", help="read every agent's and team's memories"),
    argument("--audience", metavar="NAME", help="only this one of those that `audiences` lists"),
    argument("--json", action="store_true", help="print one JSON object"),
)
_TAKE_A_VALUE = {flags[0] for flags, options in SHARED if options.keys().isdisjoint({"action", "nargs"})}


class Parser(ArgumentParser):
    def __init__(self, prog: str, formatter: type[HelpFormatter] = HelpFormatter, **options: Any) -> None:
        # With no width, argparse imports three compression libraries on the way to the terminal's.
        layout = partial(formatter, width=80, max_help_position=26)
        super().__init__(prog, formatter_class=layout, allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"://\S+", "://...", message)  # A URL may hold a password.
        raise InvalidInputError(f"{message}. See `{self.prog} --help`.")


def parse(argv: Sequence[str]) -> Namespace:
    name, words = _parted(argv)
    if name is None:
        _without_a_command(words)
    command = loaded(name)
    parser = Parser(f"{PROGRAM} {name}", description=command.run.__doc__)
    own = add_arguments(parser, command)[: len(command.arguments)]
    usage = parser.formatter_class(prog=parser.prog)
    usage.add_usage(None, [action for action in own if not action.option_strings], [], prefix="")
    parser.usage = f"{usage.format_help().strip()} [OPTIONS]"
    try:
        args, extra = parser.parse_known_args(words)
    except InvalidInputError as error:
        if "--project" in words[:-1] and "required" in str(error):
            raise InvalidInputError(f"{error} Before a word that is no folder, write `--project .`") from None
        raise
    args.run, args.takes_chat = command.run, CHAT[0] in command.arguments
    # argparse gives up on an optional TEXT once an option has come between it and KEY.
    text = (
        extra[1:] if extra[:1] == ["--"] else [word for word in extra if word == "-" or not _is_option(word)]
    )
    takes_text = any(flags == ("text",) for flags, _ in command.arguments)
    if takes_text and args.text is None and len(text) == 1 and extra in (text, ["--", *text]):
        args.text = text[0]
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    if args.project is not None:
        args.namespace = _namespace_of_project(args)
    return args


def loaded(name: str) -> Command:
    module = import_module(f"agent_memory.cli.{MODULES[name]}")
    return next(each for each in vars(module).values() if isinstance(each, Command) and each.name == name)


def add_arguments(parser: ArgumentParser, command: Command | None) -> list[Action]:
    own = [
        parser.add_argument(*flags, **options) for flags, options in (command.arguments if command else ())
    ]
    shared = parser.add_argument_group("options of every command")
    return own + [shared.add_argument(*flags, **options) for flags, options in SHARED]


def _parted(argv: Sequence[str]) -> tuple[str | None, list[str]]:
    """The command's name, and the other words. Shared options may come before the name."""
    for index, word in enumerate(argv):
        before = argv[index - 1] if index else ""
        if before in _TAKE_A_VALUE or word.startswith("-"):
            continue
        if word == "help" and before != "--project":
            return _parted([*argv[:index], *argv[index + 1 :], "--help"])
        if word in MODULES:
            leading = [*argv[:index], *["."] * (before == "--project")]
            return word, [*leading, *argv[index + 1 :]]
        if before != "--project":
            raise InvalidInputError(f"there is no command {word!r}.{_hint(word)} See `{PROGRAM} --help`.")
    return None, list(argv)


def _hint(word: str) -> str:
    from difflib import get_close_matches

    return "".join(f" Did you mean `{name}`?" for name in get_close_matches(word, MODULES, n=1))


def _without_a_command(words: list[str]) -> NoReturn:
    """Prints the help or the version, and exits."""
    lines = ["Long-term memory for AI agents, stored as Markdown."]
    for title, group in GROUPS.items():
        lines += ["", f"{title}:", *(f"  {name:<16}{summary}" for name, (_, summary) in group.items())]
    parser = Parser(
        PROGRAM,
        RawDescriptionHelpFormatter,
        usage="%(prog)s COMMAND [OPTIONS]",
        description="\n".join(lines),
        epilog=f"`{PROGRAM} COMMAND --help` shows a command's own options.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    add_arguments(parser, None)
    if parser.parse_args(words or ["--help"]).version:
        from importlib.metadata import version

        print(PROGRAM, version(PROGRAM))
        parser.exit()
    parser.error("give a command")


def _namespace_of_project(args: Namespace) -> str:
    from pathlib import Path

    from agent_memory.projects import project_namespace

    if args.namespace is not None:
        raise InvalidInputError("give --namespace or --project, not both")
    if not (folder := Path(args.project).expanduser()).is_dir():
        raise InvalidInputError(
            f"--project takes a folder, and {args.project!r} is none. For this one, write `--project .`"
        )
    return project_namespace(folder)


def _is_option(word: str) -> bool:
    """Front matter and lists start with a dash too."""
    return word.startswith("-") and len(word.split()) == 1
