"""What a command is made of, and what all commands share."""

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from agent_memory.cli import output
from agent_memory.errors import AgentMemoryError, InvalidInputError
from agent_memory.paths import DATA_DIR_VARIABLE
from agent_memory.store.keys import check_key

# Every command imports this module, so what is slow to import waits for the function that needs it.
if TYPE_CHECKING:
    from agent_memory import AgentMemory, Config, SemanticCompactor
    from agent_memory.facade.lookup import Lookup
    from agent_memory.models.chat import Model
    from agent_memory.store.lsm.config import LSMConfig

V = TypeVar("V", bound="Lookup")


class Result(NamedTuple):
    data: Any
    """Printed with `--json`. None for a command that has printed a stream."""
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

TIME_ZONE = argument("--time-zone", metavar="ZONE", help="such as Europe/Oslo (default: this machine's)")
META = argument(
    "--meta", metavar="FIELD=VALUE", action="append", help="a front matter field; may be repeated"
)

COMPACTOR = (
    argument("--provider", metavar="NAME", help="who merges: local, or a vendor such as openai or ollama"),
    argument("--model", metavar="NAME", help="the provider's model"),
    argument("--base-url", metavar="URL", help="an OpenAI-compatible server"),
)
CHAT = (
    argument("--provider", metavar="NAME", help="the chat model's, such as openai or ollama"),
    *COMPACTOR[1:],
)


def config_of(args: Namespace) -> "Config":
    from agent_memory import Config

    config = Config.load(args.config)
    _choose_folder(args, config.lsm)
    return config


def _choose_folder(args: Namespace, settings: "LSMConfig") -> None:
    if args.data_dir is not None or os.environ.get(DATA_DIR_VARIABLE):
        settings.data_dir = args.data_dir


def compactor_of(args: Namespace) -> "SemanticCompactor | None":
    """A vendor's key in the environment is no request to send it text. This product's own settings are."""
    from agent_memory import SemanticCompactor
    from agent_memory.models.config import MERGE, ModelConfig, chosen_for

    models = config_of(args).models
    if not (
        args.model
        or chosen_for(MERGE, ModelConfig(args.provider, None, args.base_url), models).has_destination
    ):
        return None
    return SemanticCompactor(provider=args.provider, model=args.model, base_url=args.base_url, models=models)


def _chat_of(args: Namespace, config: "Config") -> "Model | None":
    from agent_memory.models.config import DEFAULT, ModelConfig, chosen_for
    from agent_memory.models.for_cognition import connected

    if not (args.takes_chat and (args.provider or args.model or args.base_url)):
        return None
    chosen = chosen_for(DEFAULT, ModelConfig(args.provider, args.model, args.base_url), config.models)
    return connected(chosen, "llm")


@contextmanager
def opened(
    args: Namespace,
    create: bool = False,
    compactor: "SemanticCompactor | None" = None,
    read_only: bool = False,
    uses_models: bool = False,
    reads_all: bool = False,
) -> Iterator["AgentMemory"]:
    """Only a command that adds something creates a store, so that a mistyped folder is an error.

    Only one that `uses_models` lets the background call them, since any other would exit before the answer.
    """
    from agent_memory import AgentMemory

    check_caller(args)
    config = config_of(args)
    config.lsm.create &= create
    config.lsm.read_only |= read_only
    config.background.uses_models &= uses_models
    with AgentMemory(config=config, compactor=compactor, chat=_chat_of(args, config)) as memory:
        view = _callers_view(args, memory)
        if reads_all:
            with output.progress_bar("Reading", "memory") as progress:
                view.facts.catch_up(progress)
        yield view


@contextmanager
def opened_for_keys(args: Namespace) -> Iterator["Lookup"]:
    """As `opened`, for a command that only reads keys."""
    from agent_memory import config_file
    from agent_memory.facade.key_reader import KeyReader
    from agent_memory.store.lsm.config import LSMConfig

    check_caller(args)
    settings = config_of(args).lsm if "lsm" in config_file.read(args.config) else LSMConfig()
    _choose_folder(args, settings)
    settings.create = False
    with KeyReader(settings) as reader:
        yield _callers_view(args, reader)


def check_caller(args: Namespace) -> None:
    """Before the store is opened, so that bad input does not even create one."""
    for option in ("namespace", "agent"):
        if getattr(args, option) is not None:
            check_key(getattr(args, option), f"--{option}")
    if args.visibility not in (None, "global") and args.agent is None:
        raise InvalidInputError(f"--visibility {args.visibility} needs --agent")
    if args.oversee and args.agent is not None:
        raise InvalidInputError("give --agent or --oversee, not both: an agent cannot oversee")


def _callers_view(args: Namespace, view: V) -> V:
    if args.namespace is not None or args.agent is not None:
        view = view.namespace(args.namespace or "", agent=args.agent, visibility=args.visibility)
    if args.oversee:
        view = view.teams.oversee()
    if args.audience is not None:
        readable = {str(audience): audience for audience in view.audiences()}
        if args.audience not in readable:
            raise InvalidInputError(f"--audience takes one that this caller reads: {', '.join(readable)}")
        view = view.within(readable[args.audience])
    return view
