"""Commands that search."""

import sys
import textwrap
from argparse import Namespace
from typing import Any

from agent_memory import Hit, InvalidInputError
from agent_memory.cli import output
from agent_memory.cli.command import AS_OF, TIME_ZONE, Result, argument, command, opened
from agent_memory.cli.fields import fields_of
from agent_memory.search import front_matter
from agent_memory.search.context import warnings_on
from agent_memory.store.keys import MAX_QUERY_BYTES

QUERY = (
    argument("query", metavar="QUERY", nargs="+", help="or - for standard input"),
    argument("--prefix", help="only keys under this prefix"),
    argument(
        "--where", metavar="FIELD=VALUE", action="append", help="filter on front matter; may be repeated"
    ),
    AS_OF,
    argument("--now", metavar="TIME", help='what "last week" is counted from'),
    TIME_ZONE,
    argument("--mode", choices=["recent", "important", "historical"], help="which memories to favour"),
    argument(
        "--min-score",
        metavar="SCORE",
        type=float,
        default=0.0,
        help="0.5 gives most unrelated queries no hit",
    ),
    argument("--also", metavar="NAMESPACE", action="append", help="search this one too; may be repeated"),
    argument("--session", help="for rules that ask which conversation this is"),
    argument("--no-graph", dest="graph", action="store_false", help="follow no relations or links"),
)


def query_of(args: Namespace) -> str:
    if args.query != ["-"]:
        return " ".join(args.query)
    if len(data := sys.stdin.buffer.read(MAX_QUERY_BYTES + 1)) > MAX_QUERY_BYTES:
        raise InvalidInputError(f"the query is longer than {MAX_QUERY_BYTES:,} bytes")
    return data.decode(errors="replace").strip()


def search_options(args: Namespace) -> dict[str, Any]:
    options = {
        name: getattr(args, name)
        for name in ("prefix", "as_of", "now", "mode", "min_score", "session", "graph", "time_zone")
    }
    options["where"] = fields_of(args.where, "--where")
    return options | ({"namespaces": [args.namespace or "", *args.also]} if args.also else {})


@command(
    "search",
    *QUERY,
    argument("--limit", metavar="N", type=int, default=10, help="the most hits to show (default: 10)"),
    argument("--why", action="store_true", help="show what each signal added"),
)
def search(args: Namespace) -> Result:
    """Find memories by meaning and by keyword."""
    query, options = query_of(args), search_options(args)
    with opened(args) as memory, output.working("Searching"):
        hits = memory.search(query, args.limit, **options)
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
    query, options = query_of(args), search_options(args)
    with opened(args) as memory, output.working("Searching"):
        text = memory.context(query, args.max_tokens, **options)
    return Result({"context": text}, text)


def hit_text(hit: Hit, with_reasons: bool = False) -> str:
    remarks = [
        f"score {hit.score:.2f}",
        f"#{hit.seq}",
        str((hit.updated if hit.is_earlier else hit.at).date()),
    ]
    remarks += [f"in {hit.namespace}"] * bool(hit.namespace) + warnings_on(hit)
    remarks += [f"also {', '.join(hit.duplicates[:3])}"] if hit.duplicates else []
    excerpt = output.excerpt(
        hit.merged or (front_matter.body_of(hit.text) if hit.is_earlier else hit.passage)
    )
    if with_reasons:
        excerpt += "\n" + textwrap.fill(
            ", ".join(f"{name} {share:+.2f}" for name, share in hit.why.items()), 96
        )
    return f"{hit.key}  ({', '.join(remarks)})\n{output.indent(excerpt)}"
