"""Tool calls from the SDK's client, over standard input and output, and the time to the first answer."""

import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from bench.harness import seconds_of
from bench.surfaces import Overhead, compared, filled, query_of, text_of
from bench.surfaces.cli import COMMAND, environment


def measure(folder: Path) -> list[Overhead]:
    server = StdioServerParameters(command=COMMAND, args=["mcp"], env=environment(folder))
    with filled(folder / "store") as memory, start_blocking_portal() as portal:
        with portal.wrap_async_context_manager(Client(server)) as client:

            def call(tool: str, **arguments: Any) -> None:
                if (result := portal.call(client.call_tool, tool, arguments)).is_error:
                    raise RuntimeError(result.content)

            rows = [
                compared(
                    "MCP search",
                    lambda n: memory.search(query_of(n), 5),
                    lambda n: call("search", query=query_of(n)),
                ),
                compared(
                    "MCP get", lambda n: memory.get(f"note/{n}"), lambda n: call("get", key=f"note/{n}")
                ),
                compared(
                    "MCP remember",
                    lambda n: memory.remember(text_of(n)),
                    lambda n: call("remember", text=text_of(n)),
                ),
            ]

        def seconds_to_connect() -> float:
            start = perf_counter()
            with portal.wrap_async_context_manager(Client(server)):
                return perf_counter() - start

        def import_the_sdk() -> None:
            subprocess.run([sys.executable, "-c", "import mcp.server"], env=server.env, check=True)

        times = [(seconds_of(import_the_sdk), seconds_to_connect()) for _ in range(3)]
    return [
        *rows,
        Overhead("MCP first answer, against importing the SDK", *map(median, zip(*times, strict=True))),
    ]
