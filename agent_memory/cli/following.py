"""The command that tells what has happened."""

from argparse import Namespace

from agent_memory import Event, InvalidInputError
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command, opened
from agent_memory.search.front_matter import body_of


@command(
    "events",
    argument("--cursor", help="what happened after this one (default: now)"),
    argument("--follow", action="store_true", help="wait for more, and print a line for each"),
    argument("--everywhere", action="store_true", help="in every namespace"),
    argument(
        "--limit", metavar="N", type=int, help="the most to print (default: 100, or no end with --follow)"
    ),
)
def events(args: Namespace) -> Result:
    """Show what any process has written or decided. With no option, print the cursor of the present."""
    if args.limit is not None and args.limit < 1:
        raise InvalidInputError("--limit must be at least 1")
    with opened(args) as memory:
        source = memory.events.everywhere() if args.everywhere else memory.events
        if args.follow:
            for number, event in enumerate(source.follow(args.cursor), 1):
                output.show_json(event) if args.json else output.show("  ".join(_row(event)).rstrip())
                if number == args.limit:
                    break
            return Result(None, "")
        page = source.poll(source.cursor() if args.cursor is None else args.cursor, args.limit or 100)
    if args.cursor is None:
        return Result(page, page.cursor)
    if not args.json:
        output.remark(f"{'There are more' if page.has_more else 'For later ones'}: --cursor {page.cursor}")
    return Result(page, output.table(["TIME", "EVENT", "KEY", "TEXT"], map(_row, page.events)))


def _row(event: Event) -> list[str]:
    text = event.text or ""
    if event.contradiction:
        text = event.contradiction.text
    elif event.decision:
        text = event.decision.message or event.decision.explanation
    place = f"[{event.namespace}] " if event.namespace else ""
    return [
        output.moment(event.at),
        event.type,
        place + (event.key or ""),
        output.brief(body_of(text) or text),
    ]
