"""The asyncio API and the frameworks' adapters."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

from langgraph.store.base import PutOp

from agent_memory import AsyncAgentMemory
from agent_memory.integrations.anthropic import AgentMemoryTool
from agent_memory.integrations.langgraph import AgentMemoryStore
from agent_memory.integrations.openai_agents import AgentMemorySession
from bench.harness import seconds_of
from bench.surfaces import MEMORIES, Overhead, compared, filled, query_of, text_of


def awaited(
    call: str, python: Callable[[int], object], surface: Callable[[int], Awaitable[object]]
) -> Overhead:
    """As `compared`, within one running loop."""

    async def turn(run: int) -> tuple[float, float]:
        plain, start = seconds_of(lambda: python(run)), time.perf_counter()
        await surface(run)
        return plain, time.perf_counter() - start

    async def turns() -> list[tuple[float, float]]:
        return [await turn(run) for run in range(201)]

    return Overhead(call, *map(median, zip(*asyncio.run(turns())[1:], strict=True)))


def measure(folder: Path) -> list[Overhead]:
    with filled(folder) as memory:
        twin, store, tool = AsyncAgentMemory.of(memory), AgentMemoryStore(memory), AgentMemoryTool(memory)
        session = AgentMemorySession("chat", memory)
        store.batch(PutOp(("notes",), str(n), {"text": text_of(n)}) for n in range(MEMORIES))
        memory.index()
        memory.wait()

        def get(n: int) -> object:
            return memory.get(f"note/{n}")

        def put(n: int) -> object:
            return memory.put(f"new/{n}", text_of(n))

        def search(n: int) -> object:
            return memory.search(query_of(n), prefix="note")

        def page(n: int) -> object:
            return list(islice(memory.scan("note"), 20))

        def turn(n: int) -> Any:
            return {"role": "user", "content": text_of(n)}

        def command(name: str, n: int, **arguments: str) -> object:
            return tool.call({"command": name, "path": f"/memories/{n}.md", **arguments})

        return [
            awaited("asyncio: search", search, lambda n: twin.search(query_of(n), prefix="note")),
            compared("LangGraph: search", search, lambda n: store.search(("notes",), query=query_of(n))),
            awaited("asyncio: get", get, lambda n: twin.get(f"note/{n}")),
            compared("LangGraph: get", get, lambda n: store.get(("notes",), str(n))),
            awaited("asyncio: put", put, lambda n: twin.put(f"async/{n}", text_of(n))),
            compared("LangGraph: put", put, lambda n: store.put(("new",), str(n), {"text": text_of(n)})),
            awaited("OpenAI Agents: add_items", put, lambda n: session.add_items([turn(n)])),
            awaited("OpenAI Agents: get_items(20)", page, lambda n: session.get_items(20)),
            compared("Memory tool: create", put, lambda n: command("create", n, file_text=text_of(n))),
            compared("Memory tool: view", get, lambda n: command("view", n)),
        ]
