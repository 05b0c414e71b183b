"""What a command is made of, and what all commands share."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from agent_memory import AgentMemory, AgentMemoryError, Config, SemanticCompactor
from agent_memory.store.keys import check_key


class Result(NamedTuple):
    data: Any
    """Printed with `--json`."""
    text: str
    """Printed otherwise."""
    exit_code: int = 0
    is_stored_text: bool = False
    """A pipe gets it exactly as it is, with no line break added."""


class NotFoundError(AgentMemoryError):
    pass


class Argument(NamedTuple):
    flags: tuple[str, ...]
    options: dict[str, Any]


class Command(NamedTuple):
    name: str
    run: Callable[[Namespace], Result]
    arguments: tuple[Argument, ...]


Run = Callable[[Namespace], Result]


def argument(*flags: str, **options: Any) -> Argument:
    return Argument(flags, options)


def command(name: str, *arguments: Argument) -> Callable[[Run], Command]:
    """The function's docstring is the command's help."""
    return lambda run: Command(name, run, arguments)


KEY = argument("key", metavar="KEY")


@contextmanager
def opened(
    args: Namespace, create: bool = False, compactor: SemanticCompactor | None = None
) -> Iterator[AgentMemory]:
    """Only a command that adds something creates a store, so that a mistyped folder is an error."""
    if args.namespace is not None:
        check_key(args.namespace, "--namespace")
    config = Config()
    config.lsm.create = create
    with AgentMemory(args.data_dir, config=config, compactor=compactor) as memory:
        yield memory if args.namespace is None else memory.namespace(args.namespace)
