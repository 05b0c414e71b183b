"""The inspector in headless Chromium. Every test also fails on a script error or a request elsewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from helpers import config
from playwright.sync_api import expect

from agent_memory import SemanticCompactor
from agent_memory.models.chat import Reply
from agent_memory.server import inspector
from agent_memory.server.tokens import Tokens
from bench.inspector.browser import CHROMIUM, chromium, enter, visit
from bench.inspector.demo_store import KEY, demo_store
from tests.search.search_rig import WordEmbedder

MANUAL = (Path(__file__).parents[2] / "docs/inspector.md").read_text()
HOSTILE = "<img src=x onerror=ran=1><script>ran=1</script>\"'&amp;"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("REQUIRE_BROWSER") else pytest.skip)("chromium is not on PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture
def page(browser):
    with browser.new_context(locale="en-GB") as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(20_000)
        page.requests = []
        context.on("request", lambda request: page.requests.append(request))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        yield page
        assert not faults
        assert len({request.url.split("/")[2] for request in page.requests}) == 1


@pytest.fixture
def demo(folder):
    with demo_store(folder, WordEmbedder()) as memory:
        yield memory


def open_on(page, server):
    enter(page, inspector.link(server.app.state.service, server.url))


def paste(page, server, token):
    enter(page, f"{server.url}/inspector/")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.wait_for_selector(".view")


def shown(page, place):
    visit(page, place)
    return page.text_content("main")


def confirm(page, action, verb):
    page.get_by_role("button", name=action).click()
    page.get_by_role("dialog").get_by_role("button", name=verb).click()


def test_the_manuals_link_signs_in_once_and_no_token_is_anywhere(page, tmp_path):
    put, serve = (
        [sys.executable, "-m", "agent_memory", *shlex.split(line)]
        for line in re.findall("^agent-memory (.*)", MANUAL, re.M)
    )
    subprocess.run(put, check=True, capture_output=True)
    with subprocess.Popen([*serve, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = process.stdout.readline() + process.stdout.readline()
            enter(page, link := printed.split()[-1])
            assert "ticket" not in page.url and "Alex prefers Rust." in shown(page, "keys")
            token = (tmp_path / "config/agent-memory/token").read_text().strip()
            assert token not in printed + str(page.context.storage_state())
            assert not any(token in request.url + str(request.headers) for request in page.requests)

            page.get_by_role("button", name="Sign out").click()
            page.wait_for_selector(".sign-in")
            page.goto(link)
            expect(page.get_by_role("alert")).to_contain_text("has been used")
        finally:
            process.kill()


def test_a_rank_is_explained_and_a_summary_reverted_by_keyboard(page, demo, serve):
    open_on(page, serve(demo))
    page.keyboard.type("Alex vegetarian backend services\n")
    page.wait_for_selector(".hit")
    hits = demo.teams.oversee().search("Alex vegetarian backend services", recalls=False)
    assert page.locator(".hit [data-row]").all_text_contents() == [hit.key for hit in hits]
    reasons = page.locator(".hit").first.locator(".reason").all_text_contents()
    assert set(reasons) == {
        f"{name}{value:+.2f}".replace("-", "\u2212") for name, value in hits[0].why.items()
    }
    assert "Rust" in page.locator(".found > .text").first.text_content()  # Whichever version matched.

    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".chosen .text")).to_have_text(demo.get(KEY))
    assert page.locator(".pair li .text").all_text_contents() == [
        each.text for each in demo.history(KEY)[-2::-1]
    ]
    confirm(page, "Revert summary", "Cancel")
    assert demo.get(KEY) != demo.get(KEY, raw=True)
    confirm(page, "Revert summary", "Revert")
    expect(page.locator(".timeline")).to_contain_text("reverted")
    assert demo.get(KEY) == demo.get(KEY, raw=True)

    page.keyboard.press("3")
    page.locator(".node", has_text="Kestrel Labs").locator("circle").click()
    expect(page.locator(".centre")).to_contain_text("Kestrel Labs")
    page.reload()
    expect(page.locator(".graph-layout .rows")).to_contain_text("Omar works at Kestrel Labs.")

    page.keyboard.press("4")
    confirm(page, "Keep the newer", "Keep")
    expect(page.locator("main")).to_contain_text("Nothing is in dispute")
    assert [each.resolution for each in demo.contradictions.list(status="resolved")] == ["replace"]


class Silent:
    def complete(self, messages, max_tokens):
        return Reply("{}", tokens=70)


def test_hostile_text_is_shown_as_text_in_every_view_and_fits_a_phone(page, serve, open_memory, clock):
    memory = open_memory(compactor=SemanticCompactor(provider="local"), chat=Silent())
    view, key = memory.namespace(HOSTILE, agent=HOSTILE), f"javascript:ran=1/../{HOSTILE}?#%2F"
    seqs = [view.put(key, f"Version {number} says {HOSTILE} {'W' * 300}.") for number in (1, 2)]
    for city in ("Oslo", "Rome"):
        view.graph.relate(HOSTILE, "born_in", city)
    view.graph.relate("Ann", HOSTILE, HOSTILE)
    view.schedules.create(HOSTILE, "cron:hourly")
    clock.seconds += 3600
    view.heartbeat.beat()
    view.ask("Version says")
    memory.compact()

    page.set_viewport_size({"width": 360, "height": 700})
    open_on(page, serve(memory))
    text, of_key = quote(HOSTILE, safe=""), f"key?key={quote(key, safe='')}"
    places = {  # With where the text must appear.
        f"search?q=Version+{text}": ".found .text",
        "keys?": ".keys .muted",
        of_key: ".pair li",
        f"{of_key}&seq={seqs[1]}": ".added",
        "graph?": ".node title",
        f"graph?name={text}": ".graph-layout h2",
        "contradictions?": ".claim",
        "heartbeat?": "blockquote",
        "spend?": ".ranking",
        "storage?": ".markdown",
        f"graph?name=No+such+{text}+9": ".empty",
    }
    if memory.inspect()["manifest"] is None:
        del places["storage?"]
    for place, selector in places.items():
        visit(page, f"{place}&ns={text}")
        assert HOSTILE in "".join(page.locator(selector).all_text_contents()), place
        assert page.locator("main :is(img, script, [onerror]), a[href]:not([href^='#/'])").count() == 0, place
        assert page.evaluate("() => [window.ran, document.documentElement.scrollWidth]") == [None, 360], place
    assert page.text_content(".pickers").count(HOSTILE) == 2

    # Should a view ever try, the policy forbids it.
    with page.context.new_page() as other:
        enter(other, page.url)
        with pytest.raises(Exception, match="TrustedHTML"):
            other.evaluate("() => { document.body.innerHTML = '<b>'; }")


def test_pickers_change_the_view_and_a_limited_token_sees_its_part(page, demo, serve):
    demo.namespace("support", agent="triage").put("own", "The triage agent's.")
    paste(page, server := serve(demo), server.token)
    assert server.token not in str(page.context.storage_state()) + page.url
    visit(page, "keys")
    page.get_by_label("Namespace").select_option("support")
    expect(page.locator(".keys .key")).to_have_text(["own", "tickets/4417"])
    page.get_by_label("Seen as").select_option("Another…")
    page.keyboard.type("billing\n")
    expect(page.locator(".keys .key")).to_have_text(["tickets/4417"])

    page.get_by_role("button", name="Sign out").click()
    page.wait_for_selector(".sign-in")
    token, grant = Tokens(demo).create("support", "billing")
    paste(page, server, token)
    assert "tickets/4417" in shown(page, "keys") and page.locator(".keys li").count() == 1
    assert page.locator(".pickers select:disabled").all_text_contents() == ["support", "billing"]
    for place in ("storage", "spend", "keys?ns=other", "keys?agent=triage"):
        assert "Not for this token" in shown(page, place)

    assert "Not read yet" in shown(page, "graph")
    confirm(page, "Read the memories", "Read")
    expect(page.locator("main")).to_contain_text("No entities yet")
    Tokens(demo).revoke(grant.id)
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_have_text("The session has ended.")


def test_empty_and_failing_states_say_what_is_the_matter(page, serve, open_memory):
    open_memory().close()
    paste(page, server := serve(open_memory(config(read_only=True))), server.token)
    assert "#" not in inspector.link(server.app.state.service, server.url)
    assert server.token not in str(page.context.storage_state())
    has_files = server.memory.inspect()["manifest"] is not None
    for place, words in {
        "search?q=tea": "Nothing matches",
        "search?q=tea&as_of=soon": "As_of",
        "keys": "No memories yet",
        "key?key=nothing": "The key was not found",
        "key?key=..": "No address for this key",
        "graph": "No entities yet",
        "contradictions": "Nothing is in dispute",
        "heartbeat": "It would stay quiet",
        "spend": "Nothing spent",
        "storage": "No tables yet" if has_files else "No levels or table files",
        "storage?table=7": "That table is gone" if has_files else "No levels or table files",
        "constructor": "No such view",
    }.items():
        assert words.lower() in shown(page, place).lower(), place

    page.context.set_offline(True)
    assert "The server does not answer" in shown(page, "keys")

    def background():
        return page.evaluate("() => getComputedStyle(document.body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Theme").click()
    assert background() == light
