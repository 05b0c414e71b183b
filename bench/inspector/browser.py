"""A server in a thread, and headless Chromium to look at it."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from agent_memory import AgentMemory
from agent_memory.server import inspector
from agent_memory.server.app import create_app
from agent_memory.server.running import Server, listen, url_of
from agent_memory.server.tokens import new_token

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-lcd-text"]


@contextmanager
def chromium() -> Iterator[Browser]:
    if not CHROMIUM:
        raise SystemExit("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@contextmanager
def served(memory: AgentMemory) -> Iterator[str]:
    """Gives the link that `serve` would print."""
    app, listener = create_app(memory, new_token()), listen("127.0.0.1", 0)
    server, link = Server(app), inspector.link(app.state.service, url_of(listener))
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    try:
        yield link
    finally:
        server.should_exit = True
        thread.join()


def enter(page: Page, link: str) -> None:
    page.goto(link)
    page.wait_for_selector(".view, .sign-in")


def visit(page: Page, place: str) -> float:
    """Goes to a view, such as `keys?prefix=user`. Returns the seconds until it is laid out."""
    script = """async (place) => {
        const [main, start] = [document.querySelector("main"), performance.now()];
        const { go } = await import("./place.js");
        await new Promise((done) => {
            new MutationObserver(() => main.ariaBusy || done()).observe(main, { childList: true });
            go(`#/${place}`);
        });
        main.getBoundingClientRect();
        return (performance.now() - start) / 1000;
    }"""
    return float(page.evaluate(script, place))
