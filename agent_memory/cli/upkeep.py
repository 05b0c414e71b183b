"""Commands that look after the store as a whole."""

from argparse import Namespace
from typing import Any

from agent_memory.cli import output
from agent_memory.cli.command import COMPACTOR, Result, argument, command, compactor_of, opened


def _tables_remark(tables: int | None) -> str:
    if tables is None:
        return "This store is in a database, and has no log or table files."
    return f"The store now has {output.count(tables, 'table')}."


def _merging_remark(merging: dict[str, Any]) -> str:
    if merging["delayed_by"] and merging["compactor"]:
        return f" Still waiting: {output.count(merging['backlog'], 'key')}, as {merging['delayed_by']}."
    if merging["backlog"]:
        return f" Waiting for a model: {output.count(merging['backlog'], 'key')}. Give --provider."
    return "" if merging["merger"] else " This store does not merge histories; --provider turns that on."


@command(
    "compact", *COMPACTOR, argument("--dry-run", action="store_true", help="only show what would be merged")
)
def compact(args: Namespace) -> Result:
    """Merge unmerged histories, then all tables."""
    if args.dry_run:
        return _dry_run(args)
    with (
        opened(args, compactor=compactor_of(args)) as memory,
        output.progress_bar("Merging", "key") as progress,
    ):
        memory.compact(progress)
        stats = memory.stats()
    merging, tables = stats["compaction"], stats["store"].get("tables")
    text = f"Merged {output.count(merging['merges'], 'key')}."
    if tables is not None:
        text += f" {_tables_remark(tables)}"
    if merging["fallbacks"]:
        text += f" The local merger stood in for {merging['fallbacks']:,}; `history` says why."
    data = {"merged": merging["merges"], "tables": tables}
    data |= {name: merging[name] for name in ("backlog", "fallbacks", "tokens_today")}
    return Result(data, text + _merging_remark(merging))


def _dry_run(args: Namespace) -> Result:
    with opened(args, compactor=compactor_of(args), read_only=True) as memory:
        planned, merging = memory.planned_merges(), memory.stats()["compaction"]
    tokens, left = (
        sum(merge.estimated_tokens for merge in planned),
        merging["daily_tokens"] - merging["tokens_today"],
    )
    rows = [[_bound(merge._asdict()), *merge[2:5]] for merge in planned]
    text = output.table(["KEY", "VERSIONS", "CHARACTERS", "TOKENS"], rows) + "\n" if rows else ""
    text += f"Would merge {output.count(len(planned), 'key')}"
    text += f", for about {tokens:,} tokens of the {max(left, 0):,} left today." if tokens else "."
    if not merging["compactor"] and merging["merger"] != "local":
        text += _merging_remark(merging)
    return Result({"merges": [merge._asdict() for merge in planned], "estimated_tokens": tokens}, text)


@command(
    "maintain", *COMPACTOR, argument("--no-index", action="store_true", help="leave the search index alone")
)
def maintain(args: Namespace) -> Result:
    """Do all background work that is due: facts, dreams, decay, merges, flushes, compaction and indexing."""
    with opened(args, compactor=compactor_of(args), uses_models=True) as memory:
        with output.working("Catching up"):
            memory.wait()
        views = [] if args.no_index else [memory]
        if views and args.namespace is None:
            views += map(memory.namespace, memory.namespaces())
        views = (
            [view.teams.oversee() for view in views]
            if args.agent is None and args.audience is None
            else views
        )
        with output.progress_bar("Indexing", "key") as progress:
            indexed = sum(view.index(progress, with_facts=True) for view in views)
        merging = memory.stats()["compaction"]
    text = f"Merged {output.count(merging['merges'], 'key')}, and indexed {output.count(indexed, 'key')}."
    data = {"merged": merging["merges"], "backlog": merging["backlog"], "indexed": indexed}
    return Result(data, text + (_merging_remark(merging) if merging["backlog"] else ""))


@command("flush")
def flush(args: Namespace) -> Result:
    """Write the log out as a Markdown table. Writes are safe without it."""
    with opened(args) as memory, output.working("Flushing"):
        memory.flush()
        tables = memory.stats()["store"].get("tables")
    return Result({"tables": tables}, _tables_remark(tables))


@command("stats")
def stats(args: Namespace) -> Result:
    """Show sizes, backlogs and errors."""
    with opened(args) as memory:
        data = memory.stats()
    return Result(data, output.outline(data))


@command("inspect")
def inspect(args: Namespace) -> Result:
    """Show levels, tables, key ranges and file paths."""
    with opened(args) as memory:
        layout = memory.inspect()
    if layout["manifest"] is None:
        return Result(layout, _tables_remark(None))
    rows: list[list[object]] = [
        ["log", log["records"], log["bytes"], "", "", log["path"]] for log in layout["logs"]
    ]
    rows += [
        [
            table["level"],
            table["keys"],
            table["bytes"],
            _bound(table["first"]),
            _bound(table["last"]),
            table["path"],
        ]
        for table in layout["tables"]
    ]
    return Result(layout, output.table(["LEVEL", "KEYS", "BYTES", "FIRST KEY", "LAST KEY", "FILE"], rows))


def _bound(bound: dict[str, str]) -> str:
    key = bound["key"].strip("\t")
    space = " ".join(bound["namespace"].split()).removeprefix(": ")
    return f"[{space}] {key}" if space else key
