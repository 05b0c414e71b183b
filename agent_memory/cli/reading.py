"""Commands that read memories."""

import textwrap
from argparse import Namespace

from agent_memory import Hit
from agent_memory.cli import output
from agent_memory.cli.command import KEY, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of

_AS_OF = argument("--as-of", metavar="TIME", help="as it was at this time, in ISO 8601")


@command("get", KEY, _AS_OF, argument("--raw", action="store_true", help="what was written, never a summary"))
def get(args: Namespace) -> Result:
    """Print what a key says."""
    with opened(args) as memory:
        text = memory.get(args.key, as_of=args.as_of, raw=args.raw)
    if text is None:
        raise NotFoundError(f"there is no key {args.key!r}" + (f" as of {args.as_of}" if args.as_of else ""))
    return Result({"key": args.key, "text": text}, text, is_stored_text=True)


@command(
    "search",
    argument("query", metavar="QUERY", nargs="+"),
    argument("--limit", type=int, default=10, help="the most hits to show (default: 10)"),
    argument("--prefix", help="only keys under this prefix"),
    argument(
        "--where", metavar="FIELD=VALUE", action="append", help="filter on front matter; may be repeated"
    ),
    _AS_OF,
)
def search(args: Namespace) -> Result:
    """Find memories by meaning and by keyword."""
    query, where = " ".join(args.query), fields_of(args.where, "--where")
    with opened(args) as memory:
        hits = memory.search(query, args.limit, prefix=args.prefix, where=where, as_of=args.as_of)
    paragraphs = [hit_text(hit) for hit in hits] or ["Nothing found."]
    if hits.vectors_behind:
        waiting = output.count(hits.vectors_behind, "passage")
        paragraphs.append(f"{waiting} could match by keyword only. `agent-memory maintain` embeds them.")
    data = {"hits": [hit_data(hit) for hit in hits], "vectors_behind": hits.vectors_behind}
    return Result(data, "\n\n".join(paragraphs))


def hit_data(hit: Hit) -> dict[str, object]:
    return {
        name: getattr(hit, name)
        for name in ("key", "score", "why", "seq", "at", "passage", "metadata", "text")
    }


def hit_text(hit: Hit) -> str:
    excerpt = textwrap.fill(" ".join(hit.passage.split()), 96, max_lines=3, placeholder=" ...")
    return f"{hit.key}  (score {hit.score:.2f}, #{hit.seq}, {hit.at.date()})\n{output.indent(excerpt)}"


@command("history", KEY)
def history(args: Namespace) -> Result:
    """Show every version of a key, oldest first."""
    with opened(args) as memory:
        versions = memory.history(args.key)
    if not versions:
        raise NotFoundError(f"there is no key {args.key!r}")
    data = {"key": args.key, "versions": [output.version_data(version) for version in versions]}
    return Result(data, "\n\n".join(map(output.version_text, versions)))


@command("diff", KEY, argument("--seq", type=int, help="the version or summary (default: the newest)"))
def diff(args: Namespace) -> Result:
    """Show what a version or a merge changed."""
    with opened(args) as memory:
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
    with opened(args) as memory:
        names = memory.namespaces() if args.namespaces else list(memory.keys(args.prefix))
    return Result({"namespaces" if args.namespaces else "keys": names}, "\n".join(names))
