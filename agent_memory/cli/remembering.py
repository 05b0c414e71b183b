"""Commands that remember, list facts and answer questions."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_memory import BackgroundError, InvalidInputError, plain
from agent_memory.cli import output
from agent_memory.cli.command import CHAT, META, TIME_ZONE, NotFoundError, Result, argument, command, opened
from agent_memory.cli.fields import fields_of
from agent_memory.cli.searching import QUERY, query_of, search_options
from agent_memory.cli.writing import AT, TEXT, given_text
from agent_memory.clock import system_clock, zone_called
from agent_memory.cognition import intake
from agent_memory.files.text import read_text

if TYPE_CHECKING:
    from agent_memory import Exhibit, Fact

_MAX_SHOWN = 20
_FORMATS_BY_SUFFIX = {".md": "markdown", ".json": "json", ".yaml": "yaml", ".yml": "yaml", ".toml": "toml"}


@command(
    "remember",
    TEXT,
    argument("--file", type=lambda path: Path(path).expanduser(), help="read the text from this file"),
    argument("--format", choices=intake.FORMATS, help="by default, as the file's name says"),
    argument("--messages", action="store_true", help="the text is a JSON list of chat messages"),
    argument("--key", help="by default a new one"),
    argument("--session", help="the conversation that it belongs to"),
    argument("--speaker", help="who said it"),
    AT,
    TIME_ZONE,
    META,
    argument("--no-wait", action="store_true", help="leave finding its facts to the next process"),
    *CHAT,
)
def remember(args: Namespace) -> Result:
    """Store a text or a conversation, and find the facts in it."""
    content, format = _content(args)
    options = {
        "metadata": fields_of(args.meta, "--meta"),
        "session": args.session,
        "speaker": args.speaker,
        "format": format,
    }
    zone = None if args.time_zone is None else zone_called(args.time_zone)
    # Before the store is opened, so that bad input does not even create one.
    intake.writes_of(system_clock, content, args.key, args.at, intake.fields_of(**options), zone)
    with opened(args, create=True, uses_models=not args.no_wait) as memory:
        keys = memory.remember(content, key=args.key, at=args.at, time_zone=args.time_zone, **options)
        lines = [
            f"Remembered {keys[0]}."
            if len(keys) == 1
            else f"Remembered {output.count(len(keys), 'message')}."
        ]
        if args.no_wait or not keys:
            return Result({"keys": keys, "facts": [], "faults": {}}, lines[0])
        with output.progress_bar("Reading", "memory") as progress:
            memory.facts.catch_up(progress)
        try:
            if (status := memory.stats()["cognition"])["model"]:
                with output.working("Asking the model"):
                    memory.wait()
        except BackgroundError as error:
            lines.append(f"The model has yet to read it: {error.__cause__}")
        lines += filter(None, [status["delayed_by"] or memory.stats()["cognition"]["delayed_by"]])
        facts = [fact for key in keys for fact in memory.facts.list(source=key, history=True)]
        faults = {key: fault for each in keys for key, fault in memory.facts.faults(each).items()}
    lines += (f"{key}: {fault}" for key, fault in faults.items())
    lines += map(fact_text, facts[:_MAX_SHOWN])
    lines += [f"And {len(facts) - _MAX_SHOWN:,} more: see `facts`."] if len(facts) > _MAX_SHOWN else []
    return Result({"keys": keys, "facts": facts, "faults": faults}, "\n".join(lines))


def _content(args: Namespace) -> tuple[Any, Any]:
    if args.file and args.text is not None:
        raise InvalidInputError("give TEXT or --file, not both")
    if args.file and not args.file.is_file():
        raise InvalidInputError(f"{args.file} is not a file")
    text = (read_text(args.file) if args.file else given_text(args)).removeprefix("\ufeff")
    if not args.messages:
        return text, args.format or (args.file and _FORMATS_BY_SUFFIX.get(args.file.suffix.lower()))
    try:
        messages = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"the messages are not valid JSON: {error}") from None
    messages = messages.get("messages") if isinstance(messages, dict) else messages
    if not isinstance(messages, list):
        raise InvalidInputError('--messages takes a JSON list of objects with "role" and "content"')
    return messages, args.format


@command(
    "facts",
    argument("query", metavar="QUERY", nargs="*", help="by default, all of them"),
    argument("--source", metavar="KEY", help="only those from this memory"),
    argument("--type", help="only those of this type"),
    argument("--history", action="store_true", help="also the repeated, superseded, expired and archived"),
    argument("--limit", type=int, default=10, help="the most to find for a QUERY (default: 10)"),
    argument("--id", help="only the fact with this id"),
    argument("--faults", action="store_true", help="list the memories that could not be read instead"),
)
def facts(args: Namespace) -> Result:
    """List or search the facts that were found in memories."""
    if args.query and (args.source or args.type or args.history):
        raise InvalidInputError("give a QUERY or --source, --type and --history, not both")
    if (args.id is not None or args.faults) and (args.query or args.type or args.history):
        raise InvalidInputError("--id and --faults take no QUERY, --type or --history")
    with opened(args, reads_all=True) as memory:
        if args.faults:
            faults = memory.facts.faults(args.source)
            return Result({"faults": faults}, output.table(["KEY", "FAULT"], faults.items()))
        if args.id is not None:
            if (fact := memory.facts.get(args.id)) is None:
                raise NotFoundError(f"there is no fact {args.id!r}")
            found = [fact]
        elif args.query:
            found = memory.facts.search(query_of(args), args.limit)
        else:
            found = memory.facts.list(source=args.source, type=args.type, history=args.history)
    return Result({"facts": found}, "\n".join(map(fact_text, found)) or "No facts.")


def fact_text(fact: "Fact") -> str:
    remarks: list[str] = [fact.type, fact.source, *["inferred"] * fact.inferred]
    remarks += [f"due {output.moment(fact.deadline)}"] if fact.deadline else []
    remarks += [f"{fact.status}: see {fact.replaced_by}"] if fact.replaced_by else []
    remarks += [fact.status] if fact.status != "current" and not fact.replaced_by else []
    remarks += [fact.state] if fact.state != "active" else []
    return f"{fact.at.date()}  {fact.text}  ({', '.join(remarks)})"


@command(
    "ask",
    *QUERY,
    argument("--limit", type=int, default=10, help="the most hits to answer from (default: 10)"),
    argument("--evidence", action="store_true", help="show every memory that was retrieved, and why"),
    *CHAT,
)
def ask(args: Namespace) -> Result:
    """Answer a question from the memories, with citations."""
    query, options = query_of(args), search_options(args)
    with opened(args) as memory, output.working("Searching"):
        answer = memory.ask(query, args.limit, **options)
    shows_all = args.evidence or answer.abstained
    paragraphs = [
        answer.text or f"No answer: {answer.note}.",
        *(f"Warning: {each}" for each in answer.warnings),
    ]
    paragraphs += (
        _exhibit_text(each, args.evidence)
        for each in answer.evidence.memories
        if shows_all or each.key in answer.citations
    )
    if args.evidence:
        paragraphs += (f"Inferred: {insight.text}" for insight in answer.evidence.insights)
        paragraphs += (f"Rule fired: {rule.name}" for rule in answer.evidence.rules)
    return Result(plain.fields_in(answer) | {"abstained": answer.abstained}, "\n\n".join(paragraphs))


def _exhibit_text(exhibit: "Exhibit", with_reasons: bool) -> str:
    lines = [output.excerpt(exhibit.text), *(f"({remark})" for remark in exhibit.remarks)]
    if with_reasons:
        lines += [f"Retrieved as {exhibit.why}."]
        lines += [
            f"Rank by {', '.join(f'{name}: {rank}' for name, rank in exhibit.channel_ranks.items())}."
        ] * bool(exhibit.channel_ranks)
    return f"[{exhibit.number}] {exhibit.key}  ({exhibit.at.date()})\n" + output.indent("\n".join(lines))
