"""Commands on the knowledge graph."""

from argparse import Namespace

from agent_memory import AgentMemory, plain
from agent_memory.cli import output
from agent_memory.cli.command import KEY, NotFoundError, Result, argument, command, opened

_NAME = argument("name", metavar="NAME")


@command("entities", argument("--type", help="only those of this type, such as person"))
def entities(args: Namespace) -> Result:
    """List the people, places and things that memories mention."""
    with opened(args, reads_all=True) as memory:
        found = memory.graph.entities(args.type)
    rows = [[each.name, each.type, each.mentions, ", ".join(each.aliases)] for each in found]
    return Result({"entities": found}, output.table(["NAME", "TYPE", "MENTIONS", "ALIASES"], rows))


@command("profile", _NAME)
def profile(args: Namespace) -> Result:
    """Show all that is known of an entity, in time order."""
    with opened(args, reads_all=True) as memory:
        if (found := memory.graph.profile(args.name)) is None:
            raise _unknown(args.name)
        return Result(plain.fields_in(found) | {"edges": memory.graph.edges(args.name)}, found.text)


@command("edges", _NAME, argument("--history", action="store_true", help="also those that no longer hold"))
def edges(args: Namespace) -> Result:
    """List an entity's relations, the strongest first."""
    with opened(args, reads_all=True) as memory:
        _check_known(memory, args.name)
        found = memory.graph.edges(args.name, history=args.history)
    rows = [
        [
            e.relation,
            e.object,
            f"{e.strength:.2f}",
            "yes" if e.is_current else "no",
            ", ".join(e.evidence[:3]),
        ]
        for e in found
    ]
    return Result(
        {"edges": found}, output.table(["RELATION", "OBJECT", "STRENGTH", "HOLDS", "EVIDENCE"], rows)
    )


@command(
    "neighbours",
    _NAME,
    argument("--hops", type=int, default=1, help="up to 5 (default: 1)"),
    argument("--relation", help="follow only this relation"),
    argument("--limit", type=int, default=100, help="default: 100"),
)
def neighbours(args: Namespace) -> Result:
    """List the entities around one, the nearest first."""
    with opened(args, reads_all=True) as memory:
        _check_known(memory, args.name)
        found = memory.graph.neighbours(args.name, args.hops, relation=args.relation, limit=args.limit)
    rows = [
        [each.name, each.hops, ", ".join(f"{edge.relation} {edge.object}" for edge in each.path)]
        for each in found
    ]
    return Result({"neighbours": found}, output.table(["NAME", "HOPS", "PATH"], rows))


@command(
    "path",
    _NAME,
    argument("other", metavar="OTHER"),
    argument("--hops", type=int, default=5, help="default: 5"),
)
def path(args: Namespace) -> Result:
    """Explain how two entities are connected."""
    with opened(args, reads_all=True) as memory:
        _check_known(memory, args.name, args.other)
        if (steps := memory.graph.path(args.name, args.other, args.hops)) is None:
            raise NotFoundError(f"nothing connects them within {output.count(args.hops, 'hop')}")
        explanation = memory.graph.explain(args.name, args.other, args.hops) or ""
    return Result({"path": steps, "explanation": explanation}, explanation)


@command(
    "relate",
    *(argument(name, metavar=name.upper()) for name in ("subject", "relation", "object")),
    argument("--confidence", type=float, default=1.0, help="from 0 to 1 (default: 1)"),
    argument("--valid-from", metavar="TIME"),
    argument("--valid-until", metavar="TIME"),
)
def relate(args: Namespace) -> Result:
    """Store that one entity is related to another."""
    options = {name: getattr(args, name) for name in ("confidence", "valid_from", "valid_until")}
    with opened(args) as memory:
        key = memory.graph.relate(args.subject, args.relation, args.object, **options)
    return Result({"key": key}, f"Stored as {key}.")


@command("links", KEY)
def links(args: Namespace) -> Result:
    """Show a note's links, its backlinks and the notes that share its entities."""
    with opened(args, reads_all=True) as memory:
        if (found := memory.graph.links(args.key)) is None:
            raise NotFoundError(f"there is no key {args.key!r}")
    rows = [["links to", link.key or f"{link.name} (no such note)", link.context] for link in found.outgoing]
    rows += [["linked from", link.key or "", link.context] for link in found.incoming]
    rows += [["related", key, ""] for key in found.related]
    return Result(found, output.table(["LINK", "NOTE", "CONTEXT"], rows))


@command(
    "episodes", argument("--session"), argument("--limit", type=int, default=20, help="default: the last 20")
)
def episodes(args: Namespace) -> Result:
    """List stretches of conversation, oldest first."""
    with opened(args, reads_all=True) as memory:
        found = memory.graph.episodes(args.session, limit=args.limit)
    paragraphs = []
    for each in found:
        remarks = [output.count(len(each.keys), "turn"), *filter(None, [each.session]), *each.entities]
        highlights = output.indent("\n".join(fact.text for fact in each.highlights))
        paragraphs.append(f"{output.moment(each.start)}  ({', '.join(remarks)})\n{highlights}".rstrip())
    return Result({"episodes": found}, "\n\n".join(paragraphs) or "No episodes.")


def _check_known(memory: AgentMemory, *names: str) -> None:
    for name in names:
        if memory.graph.entity(name) is None:
            raise _unknown(name)


def _unknown(name: str) -> NotFoundError:
    return NotFoundError(f"no memory mentions {name!r}")
