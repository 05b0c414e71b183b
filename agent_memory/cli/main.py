"""Parses the command line, runs one command, and prints its result or one line of error."""

import os
import sys
from collections.abc import Sequence

from agent_memory import AgentMemoryError, ConflictError, InvalidInputError, plain
from agent_memory.cli import output
from agent_memory.cli.command import NotFoundError, Result
from agent_memory.cli.parsing import parse

_EXIT_CODES = ((NotFoundError, 1), (InvalidInputError, 2), (ConflictError, 3), (Exception, 4))
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    as_json = "--json" in argv
    try:
        args = parse(argv)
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


def _print(result: Result, as_json: bool) -> None:
    text = plain.to_json(result.data) if as_json else result.text
    if sys.stdout.isatty() and not as_json:
        text = output.harmless(text)
    if text and not text.endswith("\n") and (as_json or sys.stdout.isatty() or not result.is_stored_text):
        text += "\n"
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()
