"""Each adapter beside its framework's own persistent equivalent, as shipped, taking turns.

uv run python -m bench.frameworks [SIZE ...]
"""

import asyncio
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from inspect import isawaitable
from pathlib import Path
from statistics import median
from typing import Any

from agents import SQLiteSession, set_tracing_disabled
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool
from langgraph.store.base import PutOp
from langgraph.store.sqlite import SqliteStore

from agent_memory import AgentMemory, LocalEmbedder
from agent_memory.integrations.anthropic import AgentMemoryTool
from agent_memory.integrations.langgraph import AgentMemoryStore
from agent_memory.integrations.openai_agents import AgentMemorySession
from bench.harness import figure, print_machine, print_table
from bench.surfaces import query_of, text_of

RUNS, USERS = 100, 100
PEER_HAS_VECTORS = hasattr(sqlite3.Connection, "enable_load_extension")

Calls = dict[str, Callable[[Any, int], object]]
"""Each takes a contender and the run's number."""


def rows(memory: AgentMemory, contenders: Sequence[object], calls: Calls) -> Iterator[list[str]]:
    async def seconds_of(call: Callable[[Any, int], object], contender: object, run: int) -> float:
        start = time.perf_counter()
        if isawaitable(result := call(contender, run)):
            await result
        return time.perf_counter() - start

    async def medians(call: Callable[[Any, int], object]) -> list[float]:
        times = [[await seconds_of(call, each, run) for each in contenders] for run in range(RUNS)]
        return [median(column) for column in zip(*times, strict=True)]

    memory.wait()
    for name, call in calls.items():
        ours, theirs = asyncio.run(medians(call))
        yield [name, figure(1e6 * ours), figure(1e6 * theirs), figure(theirs / ours)]


def langgraph(memory: AgentMemory, folder: Path, size: int) -> Iterator[list[str]]:
    """Both embed with one model. Timed puts are not indexed, since only the peer's would wait for it."""

    def user(number: int) -> tuple[str, str]:
        return "users", f"user-{number % USERS}"

    def value(number: int) -> dict[str, Any]:
        return {"text": text_of(number), "kind": f"kind-{number % 7}", "ticket": number}

    embedder = LocalEmbedder()
    index: Any = {"dims": 384, "embed": lambda texts: embedder.embed(texts).tolist()}
    with SqliteStore.from_conn_string(
        str(folder / "store.db"), index=index if PEER_HAS_VECTORS else None
    ) as peer:
        peer.setup()
        stores = [AgentMemoryStore(memory), peer]
        for store in stores:
            for start in range(0, size, 500):
                store.batch([PutOp(user(n), str(n), value(n)) for n in range(start, min(start + 500, size))])
        memory.index()
        calls: Calls = {
            "LangGraph get": lambda store, n: store.get(user(n), str(n)),
            "search, a user's page": lambda store, n: store.search(user(n)),
            "search, filtered": lambda store, n: store.search(("users",), filter={"kind": f"kind-{n % 7}"}),
            "search, filtered to one": lambda store, n: store.search(("users",), filter={"ticket": n}),
            "search, a user's query": lambda store, n: store.search(user(n), query=query_of(n)),
            "search, a query of all": lambda store, n: store.search(("users",), query=query_of(n + RUNS)),
            "list_namespaces": lambda store, n: store.list_namespaces(limit=10),
            "put": lambda store, n: store.put(user(n), f"new-{n}", value(n), index=False),
        }
        fair = {name: call for name, call in calls.items() if PEER_HAS_VECTORS or "query" not in name}
        yield from rows(memory, stores, fair)


def sessions(memory: AgentMemory, folder: Path, size: int) -> Iterator[list[str]]:
    def turns(*numbers: int) -> list[Any]:
        return [{"role": "user", "content": text_of(number)} for number in numbers]

    ours, peer = AgentMemorySession("chat", memory), SQLiteSession("chat", folder / "sessions.db")
    for session in (ours, peer):
        asyncio.run(session.add_items(turns(*range(size))))
    calls: Calls = {
        "Session get_items(20)": lambda session, n: session.get_items(20),
        "get_items()": lambda session, n: session.get_items(),
        "add_items, two": lambda session, n: session.add_items(turns(n, n + 1)),
        "pop_item": lambda session, n: session.pop_item(),
    }
    yield from rows(memory, [ours, peer], calls)
    peer.close()


def tools(memory: AgentMemory, folder: Path, size: int) -> Iterator[list[str]]:
    def path(number: int) -> str:
        return f"/memories/topic-{number % USERS}/{number}.md"

    def command(name: str, **arguments: Callable[[int], str]) -> Callable[[Any, int], object]:
        return lambda tool, n: tool.call({"command": name, **{key: of(n) for key, of in arguments.items()}})

    both = [AgentMemoryTool(memory), BetaLocalFilesystemMemoryTool(str(folder / "files"))]
    for tool in both:
        for number in range(size):
            command("create", path=path, file_text=text_of)(tool, number)
    calls: Calls = {
        "Memory tool view, a file": command("view", path=path),
        "view, a directory": command("view", path=lambda n: f"/memories/topic-{n}"),
        "create": command("create", path=lambda n: path(size + n), file_text=text_of),
        "str_replace": command("str_replace", path=path, old_str=lambda n: "hours", new_str=lambda n: "days"),
        "rename": command("rename", old_path=path, new_path=lambda n: path(n) + ".old"),
    }
    yield from rows(memory, both, calls)


def main() -> None:
    set_tracing_disabled(True)
    print_machine()
    if not PEER_HAS_VECTORS:
        print("Queries are left out: this Python's SQLite cannot load the extension that SqliteStore needs.")
    for size in map(int, sys.argv[1:] or ["1000", "10000"]):
        table: list[list[str]] = []
        for measure in (langgraph, sessions, tools):
            with tempfile.TemporaryDirectory() as folder, AgentMemory(Path(folder, "memory")) as memory:
                table += measure(memory, Path(folder), size)
        header = ["Call", "Agent Memory", "The framework's own", "Times as fast"]
        print_table(f"Median microseconds, with {size:,} records", header, table)


if __name__ == "__main__":
    main()
