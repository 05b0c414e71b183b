"""Commands that look after the store as a whole."""

import os
from argparse import Namespace
from typing import Any

from agent_memory import SemanticCompactor
from agent_memory.cli import output
from agent_memory.cli.command import Result, argument, command, opened

_COMPACTOR = (
    argument("--provider", help='merge histories with "openai", "mistral" or "local", from now on'),
    argument("--model", help="the provider's model"),
    argument("--base-url", metavar="URL", help="an OpenAI-compatible server"),
)


def _compactor(args: Namespace) -> SemanticCompactor | None:
    """A vendor's key in the environment is no request to send it text. This product's own variables are."""
    is_in_environment = os.environ.get("AGENT_MEMORY_LLM_PROVIDER") or os.environ.get(
        "AGENT_MEMORY_LLM_BASE_URL"
    )
    if not (args.provider or args.model or args.base_url or is_in_environment):
        return None
    return SemanticCompactor(provider=args.provider, model=args.model, base_url=args.base_url)


def _merging_remark(merging: dict[str, Any]) -> str:
    if merging["backlog"]:
        return f" Waiting for a model: {output.count(merging['backlog'], 'key')}. Give --provider."
    return "" if merging["merger"] else " This store does not merge histories; --provider turns that on."


@command("compact", *_COMPACTOR)
def compact(args: Namespace) -> Result:
    """Merge unmerged histories, then all tables."""
    with opened(args, compactor=_compactor(args)) as memory:
        memory.compact()
        stats = memory.stats()
    merging, tables = stats["compaction"], stats["store"]["tables"]
    text = f"Merged {output.count(merging['merges'], 'key')}, and left {output.count(tables, 'table')}."
    data = {"merged": merging["merges"], "backlog": merging["backlog"], "tables": tables}
    return Result(data, text + _merging_remark(merging))


@command(
    "maintain", *_COMPACTOR, argument("--no-index", action="store_true", help="leave the search index alone")
)
def maintain(args: Namespace) -> Result:
    """Do all background work that is due: merges, flushes, compaction and indexing."""
    with opened(args, compactor=_compactor(args)) as memory:
        memory.wait()
        views = [] if args.no_index else [memory]
        if views and args.namespace is None:
            views += map(memory.namespace, memory.namespaces())
        with output.progress_bar("Indexing", "passages") as progress:
            indexed = sum(view.index(progress) for view in views)
        merging = memory.stats()["compaction"]
    text = f"Merged {output.count(merging['merges'], 'key')}, and indexed {output.count(indexed, 'passage')}."
    data = {"merged": merging["merges"], "backlog": merging["backlog"], "indexed": indexed}
    return Result(data, text + (_merging_remark(merging) if merging["backlog"] else ""))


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
    return f"[{bound['namespace']}] {key}" if bound["namespace"] else key
