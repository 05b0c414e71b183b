"""Commands that set up coding agents."""

import os
from argparse import Namespace

from agent_memory import config_file
from agent_memory.cli.command import Result, argument, check_caller, command, config_of
from agent_memory.coding_agents import installing
from agent_memory.coding_agents.changes import Change
from agent_memory.coding_agents.options import BOUNDS, Options
from agent_memory.coding_agents.platforms import PLATFORMS
from agent_memory.errors import InvalidInputError
from agent_memory.paths import DATA_DIR_VARIABLE, checked_path, holds_password, is_url
from agent_memory.store.keys import check_key

_DEFAULTS = Options()
_PLATFORM = argument("--platform", choices=list(PLATFORMS), required=True, help="the coding agent")
_DRY_RUN = argument("--dry-run", action="store_true", help="only show what would change")
_RECALL = (
    argument("--limit", metavar="N", help=f"the most memories for a prompt (default: {_DEFAULTS.limit})"),
    argument("--size", metavar="BYTES", help=f"the most text for a prompt (default: {_DEFAULTS.size})"),
    argument(
        "--also", metavar="NAMESPACE", action="append", help="recall from this one too; may be repeated"
    ),
)


@command(
    "install",
    _PLATFORM,
    _DRY_RUN,
    argument("--no-recall", dest="recalls", action="store_false", help="recall nothing before each turn"),
    *_RECALL,
    argument("--seconds", metavar="N", help=f"when recall gives up (default: {_DEFAULTS.seconds})"),
)
def install(args: Namespace) -> Result:
    """Give a coding agent a skill, instructions and recall before each turn, in all your projects."""
    if args.project is not None:
        raise InvalidInputError("install takes no --project: it serves all projects, and keeps them apart")
    options = _options(args)
    if holds_password(options.data_dir or ""):
        raise InvalidInputError(
            "install would write the URL's password into the agent's settings and prompts."
            " Put it in ~/.pgpass, and give the URL without it."
        )
    changes = installing.install(
        args.platform, options, visibility=args.visibility, recalls=args.recalls, dry_run=args.dry_run
    )
    platform = PLATFORMS[args.platform]
    if all(change.action == "keep" for change in changes):
        return _report(args, changes, f"{platform.title} is already set up.")
    return _report(args, changes, platform.next_step)


@command("uninstall", _PLATFORM, _DRY_RUN)
def uninstall(args: Namespace) -> Result:
    """Take out of a coding agent all that `install` put in. The memories stay."""
    changes = installing.uninstall(args.platform, dry_run=args.dry_run)
    title = PLATFORMS[args.platform].title
    return _report(args, changes, "The memories stay." if changes else f"{title} has nothing to remove.")


@command("recall", argument("prompt", metavar="PROMPT", nargs="+"), *_RECALL)
def recall(args: Namespace) -> Result:
    """Show what a coding agent in this project would be told for a prompt."""
    from agent_memory.coding_agents.recall import recalled

    options = _options(args).with_environment()
    context = recalled(" ".join(args.prompt), args.project or ".", options)
    return Result({"context": context}, context)


def _options(args: Namespace) -> Options:
    """A store that the environment names is written down, as an editor may start the agent without it."""
    if (args.namespace is not None and args.project is None) or args.oversee or args.audience is not None:
        raise InvalidInputError(
            "recall takes no --namespace, --oversee or --audience. To read another namespace, give --also."
        )
    check_caller(args)
    for name in filter(None, args.also or ()):
        check_key(name, "--also")
    config_of(args)  # Its faults show now, where the hook would keep quiet.
    sizes = {name: value for name in BOUNDS if (value := getattr(args, name, None)) is not None}
    return Options(
        _absolute(args.data_dir, DATA_DIR_VARIABLE, "the data folder"),
        _absolute(args.config, config_file.VARIABLE, "the config file"),
        args.agent,
        tuple(args.also or ()),
        **sizes,
    ).checked()


def _absolute(given: str | None, variable: str, name: str) -> str | None:
    path = os.environ.get(variable) or None if given is None else given
    if path is None or (variable == DATA_DIR_VARIABLE and is_url(path)):
        return path
    return os.path.abspath(checked_path(path, name))


def _report(args: Namespace, changes: list[Change], last_line: str) -> Result:
    lines = []
    for change in changes:
        lines.append(f"{change.action:<6}  {change.path}")
        if args.dry_run and change.action != "keep":
            lines += (f"        + {line}" for line in change.addition.splitlines())
    lines.append("This was a dry run: nothing was changed." if args.dry_run else last_line)
    files = [{"path": str(change.path), "action": change.action} for change in changes]
    return Result({"platform": args.platform, "dry_run": args.dry_run, "files": files}, "\n".join(lines))
