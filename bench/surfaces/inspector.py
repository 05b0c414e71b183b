"""The inspector in Chromium, from a click until the view is laid out."""

from itertools import islice
from pathlib import Path
from urllib.parse import quote

from bench.inspector.browser import chromium, enter, served, visit
from bench.surfaces import Overhead, compared, filled, query_of

_RUNS = 25


def measure(folder: Path) -> list[Overhead]:
    with filled(folder) as memory, served(memory) as link, chromium() as browser:
        enter(page := browser.new_page(), link)
        return [
            compared(
                "Inspector: search",
                lambda run: memory.search(query_of(run), recalls=False),
                lambda run: visit(page, f"search?q={quote(query_of(run))}"),
                _RUNS,
            ),
            compared(
                "Inspector: a key's timeline",
                lambda run: (memory.history(f"note/{run}"), memory.diff(f"note/{run}")),
                lambda run: visit(page, f"key?key=note/{run}"),
                _RUNS,
            ),
            compared(
                "Inspector: 50 keys",
                lambda _: list(islice(memory.scan(), 50)),
                lambda _: visit(page, "keys"),
                _RUNS,
            ),
        ]
