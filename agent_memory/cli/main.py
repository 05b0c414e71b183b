"""Parses the command line, runs one command, and prints its result or one line of error."""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from typing import NoReturn

from agent_memory import AgentMemoryError, ConflictError, InvalidInputError, plain
from agent_memory.cli import (
    attending,
    benchmark,
    connecting,
    demo,
    output,
    reading,
    reflecting,
    remembering,
    safety,
    serving,
    upkeep,
    writing,
)
from agent_memory.cli.command import CHAT, NotFoundError, Result
from agent_memory.store.audiences import VISIBILITIES

COMMANDS = (
    writing.put,
    writing.append,
    remembering.remember,
    reading.get,
    reading.search,
    reading.context,
    remembering.ask,
    reading.history,
    reading.diff,
    reading.ls,
    writing.delete,
    writing.revert,
    writing.erase,
    writing.import_,
    remembering.facts,
    connecting.entities,
    connecting.profile,
    connecting.neighbours,
    connecting.path,
    connecting.relate,
    connecting.links,
    connecting.episodes,
    reflecting.contradictions,
    reflecting.resolve,
    reflecting.dream,
    reflecting.insights,
    reflecting.forget,
    reflecting.revive,
    reflecting.rules,
    reflecting.rule,
    attending.heartbeat,
    attending.done,
    attending.schedule,
    attending.schedules,
    attending.reschedule,
    attending.ack,
    serving.serve,
    serving.token,
    serving.tokens,
    upkeep.compact,
    upkeep.maintain,
    upkeep.stats,
    upkeep.inspect,
    safety.check,
    safety.repair,
    safety.backup,
    benchmark.bench,
    demo.demo,
)

_EXIT_CODES = ((NotFoundError, 1), (InvalidInputError, 2), (ConflictError, 3), (Exception, 4))
_INTERRUPTED, _PIPE_CLOSED = 130, 141


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidInputError(f"{message}. See `{self.prog} --help`.")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    as_json = "--json" in argv
    try:
        args = _parse(argv)
        as_json = args.json
        result: Result = args.run(args)
        _print(result, as_json)
        return result.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails too.
        return _PIPE_CLOSED
    except (AgentMemoryError, OSError) as error:
        message = " ".join(str(error).splitlines())
        print(output.harmless(f"agent-memory: {message}"), file=sys.stderr)
        if as_json:
            _print(Result({"error": {"type": type(error).__name__, "message": message}}, ""), as_json)
        return next(code for kind, code in _EXIT_CODES if isinstance(error, kind))
    except KeyboardInterrupt:
        return _INTERRUPTED


def _parse(argv: Sequence[str]) -> Namespace:
    # Accepted before and after the command's name, so neither parser may fill in a default.
    shared = _Parser(add_help=False, argument_default=SUPPRESS)
    shared.add_argument(
        "--data-dir", metavar="DIR", help="default: $AGENT_MEMORY_DATA_DIR, or ~/.agent-memory"
    )
    shared.add_argument(
        "--config",
        metavar="FILE",
        help="default: $AGENT_MEMORY_CONFIG, or ~/.config/agent-memory/config.toml",
    )
    shared.add_argument("--namespace", metavar="NAME", help="work in this key space")
    shared.add_argument("--agent", metavar="NAME", help="act as this agent")
    shared.add_argument("--visibility", choices=VISIBILITIES, help="who can read what the agent writes")
    shared.add_argument("--json", action="store_true", help="print one JSON object")

    description = "Long-term memory for AI agents, stored as Markdown."
    parser = _Parser(prog="agent-memory", description=description, parents=[shared], allow_abbrev=False)
    commands = parser.add_subparsers(metavar="COMMAND", required=True, prog=parser.prog)
    for name, run, arguments in COMMANDS:
        subparser = commands.add_parser(
            name, help=run.__doc__, description=run.__doc__, parents=[shared], allow_abbrev=False
        )
        subparser.set_defaults(run=run, takes_text=any(flags == ("text",) for flags, _ in arguments))
        subparser.set_defaults(takes_chat=CHAT[0] in arguments)
        for flags, options in arguments:
            subparser.add_argument(*flags, **options)

    args, extra = parser.parse_known_args(
        argv or ["--help"],
        Namespace(data_dir=None, config=None, namespace=None, agent=None, visibility=None, json=False),
    )
    # argparse gives up on an optional TEXT once an option has come between it and KEY.
    text = (
        extra[1:] if extra[:1] == ["--"] else [word for word in extra if word == "-" or not _is_option(word)]
    )
    if args.takes_text and args.text is None and len(text) == 1 and extra in (text, ["--", *text]):
        args.text = text[0]
    elif extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    return args


def _is_option(word: str) -> bool:
    """Front matter and lists start with a dash too."""
    return word.startswith("-") and len(word.split()) == 1


def _print(result: Result, as_json: bool) -> None:
    text = plain.to_json(result.data) if as_json else result.text
    if sys.stdout.isatty() and not as_json:
        text = output.harmless(text)
    if text and not text.endswith("\n") and (as_json or sys.stdout.isatty() or not result.is_stored_text):
        text += "\n"
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()
