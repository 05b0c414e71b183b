"""The command, as a new process each time. The "Python" column of its last rows is `python -c pass`."""

import os
import subprocess
import sys
from pathlib import Path

from bench.surfaces import Overhead, compared, filled, query_of, text_of

COMMAND = str(Path(sys.executable).with_name("agent-memory"))


def environment(folder: Path) -> dict[str, str]:
    """With bytecode kept, as it is for an installed package."""
    names = {"PYTHONPYCACHEPREFIX": folder / "bytecode", "AGENT_MEMORY_DATA_DIR": folder / "store"}
    return {**os.environ, **{name: str(path) for name, path in names.items()}, "PYTHONDONTWRITEBYTECODE": ""}


def measure(folder: Path) -> list[Overhead]:
    variables = environment(folder)

    def run(*words: str) -> None:
        subprocess.run(words, env=variables, stdout=subprocess.DEVNULL, check=True)

    def bare(_: int) -> None:
        run(sys.executable, "-c", "pass")

    def get(number: int) -> None:
        run(COMMAND, "get", f"note/{number}")

    with filled(folder / "store") as memory:
        return [
            compared("CLI get", lambda n: memory.get(f"note/{n}"), get, runs=20),
            compared(
                "CLI search",
                lambda n: memory.search(query_of(n)),
                lambda n: run(COMMAND, "search", query_of(n)),
                runs=5,
            ),
            compared(
                "CLI put",
                lambda n: memory.put(f"ours/{n}", text_of(n)),
                lambda n: run(COMMAND, "put", f"theirs/{n}", text_of(n)),
                runs=10,
            ),
            compared(
                "CLI --help, against a bare interpreter", bare, lambda _: run(COMMAND, "--help"), runs=30
            ),
            compared("CLI get, against a bare interpreter", bare, get, runs=30),
        ]
