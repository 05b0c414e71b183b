"""Draws docs/inspector.png from the demo store: uv run python -m bench.inspector.screenshot"""

import tempfile
from pathlib import Path

from bench.inspector.browser import chromium, enter, served, visit
from bench.inspector.demo_store import KEY, demo_store

_PICTURE = Path(__file__).parents[2] / "docs/inspector.png"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        demo_store(Path(folder)) as memory,
        served(memory) as link,
        chromium() as browser,
    ):
        page = browser.new_page(
            viewport={"width": 1240, "height": 528},
            device_scale_factor=1.25,
            locale="en-GB",
            timezone_id="UTC",
        )
        enter(page, link)
        visit(page, f"key?key={KEY}")
        page.screenshot(path=_PICTURE)


if __name__ == "__main__":
    main()
