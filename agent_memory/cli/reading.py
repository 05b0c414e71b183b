"""Commands that read keys."""

from argparse import Namespace

from agent_memory.cli import output
from agent_memory.cli.command import AS_OF, KEY, NotFoundError, Result, argument, command, opened_for_keys


@command("get", KEY, AS_OF, argument("--raw", action="store_true", help="what was written, never a summary"))
def get(args: Namespace) -> Result:
    """Print what a key says."""
    with opened_for_keys(args) as memory:
        text = memory.get(args.key, as_of=args.as_of, raw=args.raw)
    if text is None:
        raise NotFoundError(f"there is no key {args.key!r}" + (f" as of {args.as_of}" if args.as_of else ""))
    return Result({"key": args.key, "text": text}, text, is_stored_text=True)


@command("history", KEY)
def history(args: Namespace) -> Result:
    """Show every version of a key, oldest first."""
    from agent_memory import plain

    with opened_for_keys(args) as memory:
        versions = memory.history(args.key)
    if not versions:
        raise NotFoundError(f"there is no key {args.key!r}")
    data = {"key": args.key, "versions": [plain.version_data(version) for version in versions]}
    return Result(data, "\n\n".join(map(output.version_text, versions)))


@command("diff", KEY, argument("--seq", type=int, help="the version or summary (default: the newest)"))
def diff(args: Namespace) -> Result:
    """Show what a version or a merge changed."""
    with opened_for_keys(args) as memory:
        if memory.get(args.key) is None:
            raise NotFoundError(f"there is no key {args.key!r}")
        text = memory.diff(args.key, args.seq)
    return Result({"key": args.key, "diff": text}, text or "It changed nothing.")


@command(
    "ls",
    argument("prefix", metavar="PREFIX", nargs="?", default=""),
    argument("--namespaces", action="store_true", help="list the namespaces instead"),
)
def ls(args: Namespace) -> Result:
    """List keys in order."""
    with opened_for_keys(args) as memory:
        names = memory.namespaces() if args.namespaces else list(memory.keys(args.prefix))
    return Result({"namespaces" if args.namespaces else "keys": names}, "\n".join(names))
