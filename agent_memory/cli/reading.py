"""Commands that read memories."""

import textwrap
from argparse import Namespace
from typing import Any

from agent_memory import Hit, plain
from agent_memory.cli import output
from agent_memory.cli.command import KEY, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of
from agent_memory.search.context import warnings_on

_AS_OF = argument("--as-of", metavar="TIME", help="as it was at this time, in ISO 8601")


@command("get", KEY, _AS_OF, argument("--raw", action="store_true", help="what was written, never a summary"))
def get(args: Namespace) -> Result:
    """Print what a key says."""
    with opened(args) as memory:
        text = memory.get(args.key, as_of=args.as_of, raw=args.raw)
    if text is None:
        raise NotFoundError(f"there is no key {args.key!r}" + (f" as of {args.as_of}" if args.as_of else ""))
    return Result({"key": args.key, "text": text}, text, is_stored_text=True)


QUERY = (
    argument("query", metavar="QUERY", nargs="+"),
    argument("--prefix", help="only keys under this prefix"),
    argument(
        "--where", metavar="FIELD=VALUE", action="append", help="filter on front matter; may be repeated"
    ),
    _AS_OF,
    argument("--now", metavar="TIME", help='what "last week" is counted from'),
    argument("--mode", choices=["recent", "important", "historical"]),
    argument("--min-score", type=float, default=0.0, help="0.5 gives most unrelated queries no hit"),
    argument("--also", metavar="NAMESPACE", action="append", help="search this one too; may be repeated"),
    argument("--session", help="for rules that ask which conversation this is"),
    argument("--no-graph", dest="graph", action="store_false", help="follow no relations or links"),
)


def search_options(args: Namespace) -> dict[str, Any]:
    options = {
        name: getattr(args, name)
        for name in ("prefix", "as_of", "now", "mode", "min_score", "session", "graph")
    }
    options["where"] = fields_of(args.where, "--where")
    return options | ({"namespaces": [args.namespace or "", *args.also]} if args.also else {})


@command(
    "search",
    *QUERY,
    argument("--limit", type=int, default=10, help="the most hits to show (default: 10)"),
    argument("--why", action="store_true", help="show what each signal added"),
)
def search(args: Namespace) -> Result:
    """Find memories by meaning and by keyword."""
    options = search_options(args)
    with opened(args) as memory:
        hits = memory.search(" ".join(args.query), args.limit, **options)
    paragraphs = [hit_text(hit, args.why) for hit in hits] or ["Nothing found."]
    if hits.vectors_behind:
        waiting = output.count(hits.vectors_behind, "passage")
        paragraphs.append(f"{waiting} could match by keyword only. `agent-memory maintain` embeds them.")
    paragraphs += (
        f"Inferred from {', '.join(each.sources)}:\n{output.indent(each.text)}" for each in hits.insights
    )
    data = {"hits": hits, "vectors_behind": hits.vectors_behind, "insights": hits.insights}
    data["rules"] = [rule.name for rule in hits.rules]
    return Result(data, "\n\n".join(paragraphs))


@command("context", *QUERY, argument("--max-tokens", type=int, default=1000, help="default: 1000"))
def context(args: Namespace) -> Result:
    """Print the best hits as dated, cited text for a prompt."""
    options = search_options(args)
    with opened(args) as memory:
        text = memory.context(" ".join(args.query), args.max_tokens, **options)
    return Result({"context": text}, text)


def hit_text(hit: Hit, with_reasons: bool = False) -> str:
    remarks = [f"score {hit.score:.2f}", f"#{hit.seq}", str(hit.at.date())]
    remarks += [f"in {hit.namespace}"] * bool(hit.namespace) + warnings_on(hit)
    remarks += [f"also {', '.join(hit.duplicates[:3])}"] if hit.duplicates else []
    excerpt = output.excerpt(hit.merged or hit.passage)
    if with_reasons:
        excerpt += "\n" + textwrap.fill(
            ", ".join(f"{name} {share:+.2f}" for name, share in hit.why.items()), 96
        )
    return f"{hit.key}  ({', '.join(remarks)})\n{output.indent(excerpt)}"


@command("history", KEY)
def history(args: Namespace) -> Result:
    """Show every version of a key, oldest first."""
    with opened(args) as memory:
        versions = memory.history(args.key)
    if not versions:
        raise NotFoundError(f"there is no key {args.key!r}")
    data = {"key": args.key, "versions": [plain.version_data(version) for version in versions]}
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
