"""A tour in one command: a preference changes, is merged, is found, and lies on disk as Markdown."""

import sys
from argparse import Namespace
from pathlib import Path

from agent_memory import AgentMemory, InvalidInputError, ModelError, SemanticCompactor, plain
from agent_memory.cli import output
from agent_memory.cli.command import Result, command
from agent_memory.cli.searching import hit_text
from agent_memory.paths import checked_path

_KEY = "user/language"
_VERSIONS = {
    "2025-06-02": "Prefers Go for backend services.",
    "2025-11-18": "Prefers Go for backend services, and is learning Rust.",
    "2026-03-09": "Prefers Rust for backend services.",
}
_OTHERS = {
    "user/editor": "Edits in Neovim, with a dark theme.",
    "project/deploys": "Deploys go out on Tuesdays, after the staging checks pass.",
}
_QUERY = "Which programming language should I write this in?"


@command("demo")
def demo(args: Namespace) -> Result:
    """Take a short tour, in a new temporary store. Needs no key."""
    import tempfile

    # Never the user's own store, which the demo would turn merging on for.
    folder = (
        Path(checked_path(args.data_dir, "the demo's store", "a folder"))
        if args.data_dir
        else Path(tempfile.mkdtemp(prefix="agent-memory-demo-"))
    )
    if folder.is_dir() and any(folder.iterdir()):
        raise InvalidInputError(f"the demo needs a new or an empty folder, and {folder} is neither")

    with AgentMemory(folder, compactor=SemanticCompactor(provider="local")) as memory:
        memory.put_many([*((_KEY, text, {"at": day}) for day, text in _VERSIONS.items()), *_OTHERS.items()])
        memory.compact()
        *sources, summary = memory.history(_KEY)
        in_december = memory.get(_KEY, as_of="2025-12-01")
        table = Path(memory.inspect()["tables"][0]["path"])
        markdown = table.read_text(encoding="utf-8")
        try:
            hits, fault = list(memory.search(_QUERY, limit=2)), None
        except ModelError as error:
            hits, fault = [], str(error)
            print(f"agent-memory: {fault}", file=sys.stderr)

    steps = {
        f"1. A preference changes over nine months. Each put adds a version of {_KEY}.": "\n".join(
            map(output.version_text, sources)
        ),
        "2. Compaction merges them. This is what get returns now:": output.version_text(summary),
        "3. The sources stay. This is get with as_of=2025-12-01:": output.indent(in_december or ""),
        f"4. Search: {_QUERY}": fault or "\n".join(map(hit_text, hits)),
        f"5. All of it is Markdown on disk, in {table}": output.indent(markdown),
    }
    data = {
        "path": str(folder),
        "key": _KEY,
        "summary": plain.version_data(summary),
        "sources": [plain.version_data(source) for source in sources],
        "query": _QUERY,
        "hits": hits,
        "table": {"path": str(table), "text": markdown},
    }
    text = "\n\n".join(f"{title}\n\n{body}" for title, body in steps.items())
    return Result(
        data, f"{text}\n\nGo on with: agent-memory --data-dir {folder} history {_KEY}", 1 if fault else 0
    )
