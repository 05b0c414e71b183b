"""What a command is made of, and what all commands share."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from agent_memory import AgentMemory, AgentMemoryError, Config, InvalidInputError, SemanticCompactor
from agent_memory.cli import output
from agent_memory.config import DATA_DIR_VARIABLE
from agent_memory.models.chat import Model
from agent_memory.models.config import DEFAULT, MERGE, ModelConfig, chosen_for
from agent_memory.models.endpoint import VENDORS
from agent_memory.models.for_cognition import connected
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
AS_OF = argument("--as-of", metavar="TIME", help="as it was at this time, in ISO 8601")


COMPACTOR = (
    argument("--provider", help=f"merge with {', '.join(VENDORS)} or local"),
    argument("--model", help="the provider's model"),
    argument("--base-url", metavar="URL", help="an OpenAI-compatible server"),
)
CHAT = (argument("--provider", help=f"the chat model's: {', '.join(VENDORS)}"), *COMPACTOR[1:])


def config_of(args: Namespace) -> Config:
    config = Config.load(args.config)
    if args.data_dir is not None or os.environ.get(DATA_DIR_VARIABLE):
        config.lsm.data_dir = args.data_dir
    return config


def compactor_of(args: Namespace) -> SemanticCompactor | None:
    """A vendor's key in the environment is no request to send it text. This product's own settings are."""
    models = config_of(args).models
    if not (
        args.model
        or chosen_for(MERGE, ModelConfig(args.provider, None, args.base_url), models).has_destination
    ):
        return None
    return SemanticCompactor(provider=args.provider, model=args.model, base_url=args.base_url, models=models)


def _chat_of(args: Namespace, config: Config) -> Model | None:
    if not (args.takes_chat and (args.provider or args.model or args.base_url)):
        return None
    chosen = chosen_for(DEFAULT, ModelConfig(args.provider, args.model, args.base_url), config.models)
    return connected(chosen, "llm")


@contextmanager
def opened(
    args: Namespace,
    create: bool = False,
    compactor: SemanticCompactor | None = None,
    read_only: bool = False,
    uses_models: bool = False,
    reads_all: bool = False,
) -> Iterator[AgentMemory]:
    """Only a command that adds something creates a store, so that a mistyped folder is an error.

    Only one that `uses_models` lets the background call them, since any other would exit before the answer.
    """
    if args.namespace is not None:
        check_key(args.namespace, "--namespace")
    if args.visibility not in (None, "global") and args.agent is None:
        raise InvalidInputError(f"--visibility {args.visibility} needs --agent")
    config = config_of(args)
    config.lsm.create &= create
    config.lsm.read_only |= read_only
    config.background.uses_models &= uses_models
    with AgentMemory(config=config, compactor=compactor, chat=_chat_of(args, config)) as memory:
        view = memory
        if args.namespace is not None or args.agent is not None:
            view = memory.namespace(args.namespace or "", agent=args.agent, visibility=args.visibility)
        if reads_all:
            with output.progress_bar("Reading", "memory") as progress:
                view.facts.catch_up(progress)
        yield view
