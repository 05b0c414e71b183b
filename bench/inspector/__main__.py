"""Times each view of a large store in Chromium, from the click until it is laid out."""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from bench.inspector import large_store
from bench.inspector.browser import chromium, enter, served, visit
from bench.inspector.large_store import HUB, LONG_KEY

_RUNS = 5
_PLACES = {
    "Search": f"search?q=Who+works+at+{HUB}",
    "Keys": "keys?after=note/5",
    "A summary beside its sources": f"key?key={LONG_KEY}",
    "Graph": "graph",
    "Graph around a hub": f"graph?name={HUB}",
    "Contradictions": "contradictions",
    "Heartbeat": "heartbeat",
    "Spend": "spend",
    "Storage": "storage",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--store", type=Path, help="keep the store here, and use it again if it exists")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := args.store or Path(scratch, "store")).exists():
            with large_store.opened(folder) as memory:
                large_store.fill(memory, args.memories)
        with large_store.opened(folder) as memory, served(memory) as link, chromium() as browser:
            enter(page := browser.new_page(), link)
            print("| View | First, ms | Median after that, ms |\n|---|---|---|")
            for name, place in _PLACES.items():
                first, *later = (visit(page, place) for _ in range(1 + _RUNS))
                if page.locator("main [role=alert]").count():
                    raise SystemExit(f"{name} failed: {page.inner_text('main')}")
                print(f"| {name} | {first * 1000:.0f} | {median(later) * 1000:.0f} |")


if __name__ == "__main__":
    main()
