"""Commands that read keys."""

import sys
from argparse import Namespace
from itertools import islice

from agent_memory.cli import output
from agent_memory.cli.command import AS_OF, KEY, NotFoundError, Result, argument, command, opened_for_keys
from agent_memory.errors import InvalidInputError

_RAW = argument("--raw", action="store_true", help="what was written, never a summary")


@command("get", KEY, AS_OF, _RAW)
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


_PREFIX = argument("prefix", metavar="PREFIX", nargs="?", default="", help="whole segments of a key")


@command(
    "ls",
    _PREFIX,
    argument("--after", metavar="KEY", default="", help="go on from this key"),
    argument("--limit", metavar="N", type=int, help="default: all"),
    argument("--namespaces", action="store_true", help="list the namespaces instead"),
)
def ls(args: Namespace) -> Result:
    """List keys in order."""
    if args.limit is not None and not 0 <= args.limit <= sys.maxsize:
        raise InvalidInputError("--limit must be 0 or more")
    if args.namespaces and (args.prefix or args.after):
        raise InvalidInputError("--namespaces takes no PREFIX or --after")
    with opened_for_keys(args) as memory:
        found = memory.namespaces() if args.namespaces else memory.keys(args.prefix, after=args.after)
        names = list(islice(found, args.limit))
    return Result({"namespaces" if args.namespaces else "keys": names}, "\n".join(names))


@command("scan", _PREFIX, _RAW)
def scan(args: Namespace) -> Result:
    """Print keys and texts in key order. With --json each is one line, as `put-many` reads them."""
    with opened_for_keys(args) as memory:
        for key, text in memory.scan(args.prefix, raw=args.raw):
            if args.json:
                output.show_json({"key": key, "text": text})
            else:
                output.show(f"{key}\n{output.indent(text)}")
    return Result(None, "")
