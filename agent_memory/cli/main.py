"""Parses the command line, runs one command, and prints its result or one line of error."""

import gc
import os
import re
import sys
from collections.abc import Sequence

from agent_memory.cli import output
from agent_memory.cli.command import NotFoundError, Result
from agent_memory.cli.parsing import parse
from agent_memory.errors import AgentMemoryError, ConflictError, InvalidInputError

_EXIT_CODES = ((NotFoundError, 1), (InvalidInputError, 2), (ConflictError, 3), (Exception, 4))
_BUG, _INTERRUPTED, _PIPE_CLOSED = 70, 130, 141
_OBJECTS_PER_COLLECTION = 20_000
"""Imports make many objects, and no garbage."""


def main(argv: Sequence[str] | None = None) -> int:
    """With no `argv` it is the whole of a process, which it makes quicker to start and to end."""
    if argv is not None:
        return _run(argv)
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    code = _run(sys.argv[1:])
    gc.freeze()  # Or the exit looks through every module for garbage.
    return code


def _run(argv: Sequence[str]) -> int:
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
        _report(error, as_json)
        return next(code for kind, code in _EXIT_CODES if isinstance(error, kind))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:  # Python's own exit code would be 1, which a script takes for "no such key".
        sys.excepthook(type(error), error, error.__traceback__)
        _report(error, as_json)
        return _BUG


def _report(error: Exception, as_json: bool) -> None:
    # A misplaced argument is quoted back, and may be a URL with a password.
    message = re.sub(r"(postgres(ql)?:/)\S*(@|password=)\S*", r"\1/...", " ".join(str(error).splitlines()))
    output.remark(f"agent-memory: {message}")
    if as_json:
        output.show_json({"error": {"type": type(error).__name__, "message": message}})


def _print(result: Result, as_json: bool) -> None:
    if not as_json:
        output.show(result.text, result.is_stored_text)
    elif result.data is not None:
        output.show_json(result.data, indent=2)
