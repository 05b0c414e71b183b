"""Commands on contradictions, dreams, forgetting and rules."""

import json
from argparse import BooleanOptionalAction, Namespace
from typing import TYPE_CHECKING

from agent_memory import InvalidInputError
from agent_memory.cli import output
from agent_memory.cli.command import CHAT, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of

if TYPE_CHECKING:
    from agent_memory import Contradiction, Insight

_KIND = "deduction, induction, abduction, consolidation or contradiction"


@command(
    "contradictions",
    argument("--status", choices=["open", "resolved", "ignored", "all"], default="open"),
    argument("--entity", metavar="NAME", help="only those about this entity"),
)
def contradictions(args: Namespace) -> Result:
    """List facts that cannot both be true."""
    with opened(args, reads_all=True) as memory:
        found = memory.contradictions.list(
            status=None if args.status == "all" else args.status, entity=args.entity
        )
    return Result({"contradictions": found}, "\n\n".join(map(_contradiction_text, found)) or "None.")


def _contradiction_text(found: "Contradiction") -> str:
    outcome = f"recommended: {found.recommended}" if found.status == "open" else found.resolution
    return f"{found.id}  ({', '.join(filter(None, [found.status, outcome]))})\n{output.indent(found.text)}"


@command(
    "resolve",
    argument("id", metavar="ID"),
    argument(
        "resolution",
        nargs="?",
        choices=["keep", "replace", "merge", "ignore"],
        help="default: as recommended",
    ),
    argument("--text", dest="merged", metavar="TEXT", help="for a merge: what is true, in place of both"),
    argument("--reason"),
)
def resolve(args: Namespace) -> Result:
    """Keep a contradiction's older fact, replace it with the newer, merge them, or ignore it."""
    with opened(args) as memory:
        if memory.contradictions.get(args.id) is None:
            raise NotFoundError(f"there is no contradiction {args.id!r}")
        if args.resolution == "ignore" and args.merged is None:
            found = memory.contradictions.ignore(args.id, args.reason)
        else:
            found = memory.contradictions.resolve(
                args.id, args.resolution, text=args.merged, reason=args.reason
            )
    return Result(found, _contradiction_text(found))


@command(
    "dream",
    argument("--kind", action="append", help=f"{_KIND}; may be repeated"),
    argument("--limit", type=int, default=200, help="the most memories to look at (default: 200)"),
    argument("--every", metavar="HOURS", type=float, help="set a schedule instead; 0 turns it off"),
    *CHAT,
)
def dream(args: Namespace) -> Result:
    """Reason over what has changed, and consolidate similar memories."""
    with opened(args, reads_all=True) as memory:
        if args.every is not None:
            memory.dreams.schedule(args.every or None)
            text = (
                f"Dreams are due every {args.every:g} hours." if args.every else "Dreams run only on request."
            )
            return Result({"every_hours": args.every or None}, text)
        with output.progress_bar("Dreaming", "memory") as progress:
            report = memory.dreams.run(args.kind, limit=args.limit, progress=progress)
    paragraphs = [*map(_insight_text, report.insights), *map(_contradiction_text, report.contradictions)]
    lines = [f"Looked at {report.inspected:,} of {report.inspected + report.left:,} new or changed memories."]
    lines += (
        [f"Rejected {output.count(report.rejected_answers, 'answer')}."] if report.rejected_answers else []
    )
    lines += (f"Skipped {kind}: {why}." for kind, why in report.skipped.items())
    return Result(report, "\n\n".join([*paragraphs, "\n".join(lines)]))


@command(
    "insights",
    argument("--kind", help=_KIND),
    argument("--history", action="store_true", help="also the reverted, outdated and faded"),
    argument("--revert", metavar="ID", help="withdraw this one instead"),
)
def insights(args: Namespace) -> Result:
    """List what dreams have inferred and consolidated."""
    with opened(args) as memory:
        if args.revert:
            if not memory.dreams.revert(args.revert):
                raise NotFoundError(f"there is no insight {args.revert!r}")
            return Result({"id": args.revert, "reverted": True}, f"Reverted {args.revert}.")
        found = memory.dreams.list(kind=args.kind, history=args.history)
    return Result({"insights": found}, "\n\n".join(map(_insight_text, found)) or "None.")


def _insight_text(insight: "Insight") -> str:
    remarks = [insight.kind, f"from {', '.join(insight.sources)}", *["reverted"] * insight.reverted]
    return f"{insight.id}  ({', '.join(remarks)})\n{output.indent(insight.text)}"


@command("forget", argument("--dry-run", action="store_true", help="only show what would change"))
def forget(args: Namespace) -> Result:
    """Let unused memories fade, and apply the lifecycle's limits."""
    with opened(args, reads_all=True) as memory:
        changes = memory.lifecycle.preview() if args.dry_run else memory.lifecycle.run()
    rows = [[*change[:3], f"{change.retention:.2f}", change.reason] for change in changes]
    text = output.table(["MEMORY", "FROM", "TO", "RETENTION", "REASON"], rows) if rows else "Nothing is due."
    return Result({"changes": changes}, text)


@command("revive", argument("name", metavar="NAME", help="a key, or the id of a fact or an insight"))
def revive(args: Namespace) -> Result:
    """Make a faded memory active again."""
    with opened(args) as memory:
        if not memory.lifecycle.revive(args.name):
            raise NotFoundError(f"there is nothing called {args.name!r} that fades")
    return Result({"name": args.name, "revived": True}, f"Revived {args.name}.")


@command("rules")
def rules(args: Namespace) -> Result:
    """List the rules, and how often each has fired."""
    with opened(args) as memory:
        found = memory.rules.list()
    rows = [
        [
            each.name + " (off)" * (not each.enabled),
            each.fire_count,
            *(json.dumps(part, ensure_ascii=False) for part in (each.when, each.then)),
        ]
        for each in found
    ]
    return Result({"rules": found}, output.table(["NAME", "FIRED", "WHEN", "THEN"], rows))


@command(
    "rule",
    argument("name", metavar="NAME"),
    argument("--when", metavar="CONDITION=VALUE", action="append", help="may be repeated; all must hold"),
    argument("--then", metavar="ACTION=VALUE", action="append", help="may be repeated"),
    argument("--description", default=""),
    argument("--source", metavar="KEY", help="the memory that it comes from"),
    argument("--enable", action=BooleanOptionalAction),
    argument("--remove", action="store_true"),
)
def rule(args: Namespace) -> Result:
    """Add a rule for search and ask, switch it, or remove it."""
    if bool(args.when or args.then) + (args.enable is not None) + args.remove != 1:
        raise InvalidInputError("give --when and --then, or --enable, or --no-enable, or --remove")
    when, then = fields_of(args.when, "--when") or {}, fields_of(args.then, "--then") or {}
    with opened(args) as memory:
        if when or then:
            added = memory.rules.add(args.name, when, then, description=args.description, source=args.source)
            return Result(added, f"Stored the rule {args.name}.")
        if not (
            memory.rules.remove(args.name) if args.remove else memory.rules.enable(args.name, args.enable)
        ):
            raise NotFoundError(f"there is no rule {args.name!r}")
    outcome = "removed" if args.remove else "enabled" if args.enable else "disabled"
    return Result({"name": args.name, outcome: True}, f"{outcome.title()} the rule {args.name}.")
