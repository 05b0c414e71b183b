"""Commands on the catalog: whole memories, each with a type, an importance and a state."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice

from agent_memory import AgentMemory, Entry, InvalidInputError, plain
from agent_memory.checks import check_count
from agent_memory.cli import output
from agent_memory.cli.command import KEY, META, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of
from agent_memory.cli.remembering import fact_text
from agent_memory.cli.writing import given_text


@command(
    "list",
    argument("--type", help="only those of this type, such as preference"),
    argument("--state", help="only those in this state, such as active or stale"),
    argument("--limit", metavar="N", type=int, default=20, help="default: 20"),
    argument("--after", metavar="POSITION", default="", help="go on from an earlier page"),
)
def list_(args: Namespace) -> Result:
    """List memories, newest first."""
    check_count(args.limit, "--limit", least=1)
    with opened(args, reads_all=True) as memory, output.working("Listing"):
        wanted = (
            (position, entry)
            for position, entry in _newest(memory, args.after)
            if args.type in (None, entry.type) and args.state in (None, entry.state)
        )
        page = list(islice(wanted, min(args.limit, 2**31)))
        after = page[-1][0] if next(wanted, None) else None
    entries = [entry for _, entry in page]
    rows = [[e.key, e.updated_at.date(), e.type, e.state, output.brief(e.text, 48)] for e in entries]
    if after and not args.json:
        output.remark(f"There are more: add --after {output.quoted(after)}")
    return Result(
        {"memories": entries, "after": after}, output.table(["KEY", "UPDATED", "TYPE", "STATE", "TEXT"], rows)
    )


def _newest(memory: AgentMemory, after: str) -> Iterator[tuple[str, Entry]]:
    for heading in memory.catalog.newest(after):
        if entry := memory.within(heading.audience).catalog.get(heading.key):
            yield heading.position, entry


@command("count")
def count(args: Namespace) -> Result:
    """Count the memories, by type and by state."""
    with opened(args, reads_all=True) as memory:
        counts = memory.catalog.counts()
    data = {"count": counts.by_type.total()} | {
        name: dict(tally.most_common()) for name, tally in counts._asdict().items()
    }
    return Result(data, output.outline(data))


@command(
    "show", KEY, argument("--effect", action="store_true", help="also what it added to earlier memories")
)
def show(args: Namespace) -> Result:
    """Show a memory with its fields, its retention and its facts."""
    with opened(args, reads_all=True) as memory:
        entry = _known(memory.catalog.get(args.key), args.key)
        facts = memory.facts.list(source=args.key, history=True)
        parts = {"retention": memory.lifecycle.of(args.key)}
        extra = {**parts, "effect": memory.catalog.effect(args.key)} if args.effect else parts
    fields = {name: value for name, value in plain.fields_in(entry).items() if name != "text"}
    fields |= {name: plain.fields_in(value) for name, value in extra.items()}
    paragraphs = [output.outline(fields), output.indent(entry.text), "\n".join(map(fact_text, facts))]
    return Result({**plain.fields_in(entry), **extra, "facts": facts}, "\n\n".join(filter(None, paragraphs)))


@command(
    "change",
    KEY,
    argument("text", metavar="TEXT", nargs="?", help="the new text, or - for standard input"),
    META,
    argument("--unset", metavar="FIELD", action="append", default=[], help="remove it; may be repeated"),
)
def change(args: Namespace) -> Result:
    """Change a memory's text or fields, and keep the rest."""
    fields = {**(fields_of(args.meta, "--meta") or {}), **dict.fromkeys(args.unset)}
    if args.text is None and not fields:
        raise InvalidInputError("give TEXT, --meta or --unset")
    text = None if args.text is None else given_text(args)
    with opened(args) as memory:
        entry = _known(memory.catalog.change(args.key, text=text, metadata=fields or None), args.key)
    return Result(entry, f"Changed {args.key}.")


def _known(entry: Entry | None, key: str) -> Entry:
    if entry is None:
        raise NotFoundError(f"there is no key {key!r}")
    return entry
