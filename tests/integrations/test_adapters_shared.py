"""What holds for every adapter: audiences, other processes, missing extras and the docs."""

import asyncio
import multiprocessing
import re
import sys
from importlib import import_module
from pathlib import Path

import pytest
from anthropic.lib.tools import ToolError

from agent_memory import AgentMemory, InvalidInputError, export_folder, import_folder
from agent_memory.facade.records import Change
from agent_memory.integrations.anthropic import AgentMemoryTool
from agent_memory.integrations.langgraph import AgentMemoryStore
from agent_memory.integrations.openai_agents import AgentMemorySession

ROUNDS = 40


def create(tool, path, text=""):
    return tool.call({"command": "create", "path": f"/memories/{path}", "file_text": text})


def insert(tool, path, text):
    return tool.call(
        {"command": "insert", "path": f"/memories/{path}", "insert_line": 0, "insert_text": text}
    )


def write_through_all(view, name):
    AgentMemoryStore(view).put((name,), name, {"text": "piano"})
    asyncio.run(AgentMemorySession("s", view).add_items([{"content": name}]))
    create(AgentMemoryTool(view), name)


def seen_through_all(view):
    store, listing = (
        AgentMemoryStore(view),
        AgentMemoryTool(view).call({"command": "view", "path": "/memories"}),
    )
    names = re.findall(r"/memories/(\w+)", listing)
    assert [item["content"] for item in asyncio.run(AgentMemorySession("s", view).get_items())] == names
    assert sorted(item.key for item in store.search((), query="piano") if item.score) == names
    assert [label for (label,) in store.list_namespaces()] == names
    return names


def test_an_adapter_sees_the_audience_that_its_view_writes_to(memory):
    team = memory.teams.create("Research").id
    for agent in ("scout", "scribe"):
        memory.teams.add(team, agent)
    scribe = memory.namespace("u", agent="scribe")
    views = {
        "all": memory.namespace("u"),
        "team": memory.namespace("u", agent="scout"),
        "own": memory.namespace("u", agent="scout", visibility="private"),
    }
    for name, view in views.items():
        write_through_all(view, name)
    assert [seen_through_all(view) for view in views.values()] == [["all"], ["team"], ["own"]]
    assert (seen_through_all(scribe), seen_through_all(memory)) == (["team"], [])

    usual, pinned = AgentMemoryStore(scribe), AgentMemoryStore(scribe.namespace("u", visibility="team"))
    memory.teams.remove(team, "scribe")
    assert usual.get(("team",), "team") is None
    with pytest.raises(InvalidInputError, match="needs a team"):
        pinned.get(("team",), "team")


def test_the_records_survive_an_export_and_an_import(memory, tmp_path, embedder):
    write_through_all(memory, "first")
    AgentMemoryStore(memory, prefix="odd").put(("a/b c",), "k/..", {"text": "---\r\n"}, index=["text"])
    export_folder(memory, tmp_path / "vault")
    with AgentMemory(tmp_path / "copy", embedder=embedder) as copy:
        import_folder(copy, tmp_path / "vault")
        assert list(copy.scan()) == list(memory.scan())
        write_through_all(copy, "second")
        assert seen_through_all(copy) == ["first", "second"]


def work_beside_another(location, name, ready):
    async def work(memory):
        session, tool = AgentMemorySession("s", memory), AgentMemoryTool(memory)
        ready.wait(20)
        for number in range(ROUNDS):
            insert(tool, "log", f"{name}{number}")
            await session.add_items([{"by": name, "n": number, "half": half} for half in (0, 1)])
            memory.append("popped", str((await AgentMemorySession("stack", memory).pop_item())["n"]))

    with AgentMemory(location) as memory:
        asyncio.run(work(memory))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_two_processes_lose_nothing(memory, location):
    create(AgentMemoryTool(memory), "log")
    asyncio.run(AgentMemorySession("stack", memory).add_items([{"n": n} for n in range(2 * ROUNDS)]))
    forks = multiprocessing.get_context("fork")  # The SDKs take seconds to import.
    ready = forks.Barrier(2)
    processes = [forks.Process(target=work_beside_another, args=(location, name, ready)) for name in "ab"]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
        process.kill()
        assert process.exitcode == 0

    lines = memory.get("memories/log").split("---\n")[-1].split()
    assert sorted(lines) == sorted(f"{name}{number}" for name in "ab" for number in range(ROUNDS))
    items = asyncio.run(AgentMemorySession("s", memory).get_items())
    assert [item | {"half": 1} for item in items[::2]] == items[1::2]
    assert all([item["n"] for item in items[::2] if item["by"] == name] == [*range(ROUNDS)] for name in "ab")
    assert sorted(map(int, memory.get("popped").split())) == [*range(2 * ROUNDS)]


@pytest.fixture
def before_next_commit(monkeypatch):
    """Lets a rival write between a change's reads and its commit."""
    rivals, commit = [], Change.commit

    def committing(change):
        while rivals:
            rivals.pop()()
        commit(change)

    monkeypatch.setattr(Change, "commit", committing)
    return rivals.append


def test_a_rename_takes_along_what_was_written_meanwhile(memory, before_next_commit):
    create(tool := AgentMemoryTool(memory), "old/a")
    before_next_commit(lambda: insert(tool, "old/a", "late"))
    tool.call({"command": "rename", "old_path": "/memories/old", "new_path": "/memories/new"})
    before_next_commit(lambda: create(tool, "new/b"))
    tool.call({"command": "rename", "old_path": "/memories/new", "new_path": "/memories/last"})
    assert list(memory.keys()) == ["memories/last/a", "memories/last/b"]
    assert memory.get("memories/last/a").endswith("late\n")


def test_a_path_cannot_become_both_a_file_and_a_directory(memory, before_next_commit):
    before_next_commit(lambda: create(AgentMemoryTool(memory), "a/b"))
    with pytest.raises(ToolError, match="already exists"):
        create(AgentMemoryTool(memory), "a")


def test_a_sweep_spares_an_item_that_is_put_meanwhile(memory, clock, before_next_commit):
    (store := AgentMemoryStore(memory)).put(("a",), "k", {}, ttl=1)
    clock.seconds += 61
    before_next_commit(lambda: store.put(("a",), "k", {"new": True}))
    assert (store.sweep_ttl(), store.get(("a",), "k").value) == (0, {"new": True})


@pytest.mark.parametrize(
    ("extra", "package"),
    [("langgraph", "langgraph"), ("anthropic", "anthropic"), ("openai-agents", "agents")],
)
def test_a_missing_extra_is_named(monkeypatch, extra, package):
    adapter = f"agent_memory.integrations.{extra.replace('-', '_')}"
    for name in list(sys.modules):
        if name.startswith(adapter):
            monkeypatch.delitem(sys.modules, name)
        elif name.partition(".")[0] == package:
            monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(ModuleNotFoundError, match=re.escape(f"agent-memory[{extra}]")):
        import_module(adapter)


@pytest.mark.parametrize("page", ["frameworks.md", "asyncio.md"])
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (Path(__file__).parents[2] / "docs" / page).read_text()
    examples = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert examples
    for example in examples:
        exec(example, {})
