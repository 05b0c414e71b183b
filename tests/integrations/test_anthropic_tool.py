import asyncio
import json
import random
import re

import httpx2
import pytest
from anthropic import Anthropic
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from agent_memory import AgentMemory, SemanticCompactor
from agent_memory.integrations.anthropic import AgentMemoryTool, AsyncAgentMemoryTool

NAMES = ["a", "a.md", "a-b", "ab", ".hidden", "é f", "%2e"]
TEXTS = [
    "",
    "\n",
    "one",
    "one\ntwo\n",
    "two\r\nthree\r\n\r\n",
    "\ufeff---\nx: [\n---\none",
    "é" * 700,
    "1\n" * 9,
]
TEXTS += ["---\nmemory_tool: true\n---\n"]


@pytest.fixture
def tool(memory):
    return AgentMemoryTool(memory)


def create(tool, path, text="text"):
    return tool.call({"command": "create", "path": f"/memories/{path}", "file_text": text})


def outcome(call, command):
    try:
        return re.sub(
            r"(?m)^\S+(\t/memories(.*/)?)$", r"\1", call(command)
        )  # A directory's size is the disk's.
    except ToolError:
        return ToolError


def some_command(dice, known):
    def path():
        fresh = "/".join(["/memories", *dice.choices(NAMES, k=dice.choice([0, 1, 1, 2, 2, 3]))])
        chosen = dice.choice(known) if known and dice.random() < 0.7 else fresh
        odd = [
            f"{chosen}/",
            f"{chosen}/./a",
            chosen.replace("/memories", "/memories/"),
            "/memories/../a",
            "a",
        ]
        return dice.choice(odd) if dice.random() < 0.1 else chosen

    span = dice.choice([None, [dice.randint(-1, 4), dice.randint(-2, 12)]])
    old = dice.choice(["one", "two", "\n", "", "three\r", "x: ["])
    commands = [
        {
            "command": "create",
            "path": path() + dice.choice(["", "/a", ".md"]),
            "file_text": dice.choice(TEXTS),
        },
        {"command": "view", "path": path(), "view_range": span},
        {"command": "str_replace", "path": path(), "old_str": old, "new_str": dice.choice(TEXTS)},
        {"command": "insert", "path": path(), "insert_line": dice.randint(-1, 3), "insert_text": old},
        {"command": "rename", "old_path": path(), "new_path": path() + dice.choice(["", "b", "/b"])},
        {"command": "delete", "path": path()},
    ]
    command = dice.choices(commands, [3, 2, 7, 3, 2, 1])[0]
    is_beside_the_root = re.search("'/memories[^/']", repr(command))  # The SDK's tool takes that for inside.
    return some_command(dice, known) if is_beside_the_root else command


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_sdks_tool(memory, tool, tmp_path, seed):
    dice, reference, known = random.Random(seed), BetaLocalFilesystemMemoryTool(str(tmp_path)), []
    twin, succeeded = AsyncAgentMemoryTool(memory), set()
    with asyncio.Runner() as runner:
        call = tool.call if seed % 2 else lambda command: runner.run(twin.call(command))
        for _ in range(150):
            command = some_command(dice, known)
            result = outcome(call, command)
            assert result == outcome(reference.call, command), command
            succeeded |= set() if result is ToolError else {command["command"]}
            for path in sorted(reference.memory_root.rglob("*"), reverse=True):
                if path.is_dir() and not any(path.iterdir()):
                    path.rmdir()
            known = sorted(f"/{path.relative_to(tmp_path)}" for path in reference.memory_root.rglob("*"))
        for path in ["/memories", *known]:
            view = {"command": "view", "path": path}
            assert outcome(call, view) == outcome(reference.call, view)
        assert len(succeeded) == 6
        memory.put("memories-of-others", "Stays.")
        assert runner.run(twin.clear_all_memory()) == reference.clear_all_memory()
    assert list(memory.keys()) == ["memories-of-others"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ({"command": "create", "path": "/memories-x/a", "file_text": ""}, "must lie under /memories"),
        ({"command": "create", "path": "/memories/a/../../b", "file_text": ""}, "must lie under /memories"),
        ({"command": "create", "path": "/memories/a\nb", "file_text": ""}, "control character"),
        ({"command": "create", "path": "/memories/" + "a/" * 600, "file_text": ""}, "1,024 bytes"),
        ({"command": "create", "path": "/memories/d/f/g", "file_text": ""}, "/memories/d/f is a file"),
        ({"command": "create", "path": "/memories/b", "file_text": "\ud83d"}, "surrogate"),
        ({"command": "create", "path": "/memories/b"}, "file_text must be str"),
        ({"command": "view"}, "path must be str"),
        ({"command": "view", "path": "/memories/d/f", "view_range": [1]}, "two line numbers"),
        ({"command": "str_replace", "path": "/memories/d/f", "old_str": "x"}, "new_str must be str"),
        ({"command": "str_replace", "path": "/memories/d/f", "old_str": "x", "new_str": ""}, "lines 1, 3"),
        ({"command": "insert", "path": "/memories/d", "insert_line": 0, "insert_text": ""}, "is a directory"),
        (
            {"command": "insert", "path": "/memories/d/f", "insert_line": "a", "insert_text": ""},
            "must be int",
        ),
        ({"command": "rename", "old_path": "/memories/d", "new_path": "/memories/" + "d" * 1014}, "1,024"),
        ({"command": "delete", "path": "/memories/d/.."}, "cannot be deleted"),
        ({"command": "copy", "path": "/memories/d"}, "command must be one of"),
        ({}, "command must be one of"),
    ],
)
def test_a_mistake_is_explained_to_the_model_and_changes_nothing(memory, tool, command, cause):
    create(tool, "d/f", "x\ny\nx")
    before = list(memory.scan())
    with pytest.raises(ToolError, match=cause):
        tool.call(command)
    with pytest.raises(ToolError, match=cause):
        asyncio.run(AsyncAgentMemoryTool(memory).call(command))
    assert list(memory.scan()) == before


def test_a_file_is_never_merged_faded_or_read_as_front_matter(location, clock, embedder):
    text = "---\ntype: ephemeral\nremembered: true\n---\nAlex prefers Go.\n"
    edit = {"command": "str_replace", "path": "/memories/a.md", "old_str": "Go", "new_str": "Rust"}
    with AgentMemory(
        location, clock=clock, embedder=embedder, compactor=SemanticCompactor(provider="local")
    ) as memory:
        create(tool := AgentMemoryTool(memory), "a.md", text)
        tool.call(edit)
        memory.put_many([("plain", text), ("plain", text.replace("Go", "Rust"))])
        memory.facts.catch_up()
        clock.seconds += 365 * 86_400
        assert [merge.key for merge in memory.planned_merges()] == ["plain"]
        faded = {change.name for change in memory.lifecycle.run()}
        assert "plain" in faded and "memories/a.md" not in faded
        assert memory.search("Rust", prefix="memories")[0].metadata == {"memory_tool": True}
        assert memory.get("memories/a.md").endswith(text.replace("Go", "Rust"))


def test_it_edits_a_key_that_someone_else_put(memory, tool):
    memory.put("memories/a.md", "one")
    memory.append("memories/a.md", "two")
    tool.call({"command": "insert", "path": "/memories/a.md", "insert_line": 2, "insert_text": "three"})
    assert tool.call({"command": "view", "path": "/memories/a.md"}).endswith(
        "1\tone\n     2\ttwo\n     3\tthree\n     4\t"
    )


def test_a_listing_does_not_read_what_lies_deeper(memory, tool, reads):
    def cost(size):
        memory.put_many((f"memories/a/b/{number}", "text") for number in range(size))
        reads.clear()
        assert tool.call({"command": "view", "path": "/memories"}).endswith("/memories/a/b/")
        return len(reads)

    assert cost(2) == cost(500)


def test_the_sdks_runner_drives_it(memory, tool):
    command = {"command": "create", "path": "/memories/alex.md", "file_text": "Prefers Rust."}
    uses = [[{"type": "tool_use", "id": f"use-{n}", "name": "memory", "input": command}] for n in range(2)]
    replies, requests = iter([*uses, [{"type": "text", "text": "Noted."}]]), []

    def answer(request):
        requests.append(json.loads(request.content))
        stop = "tool_use" if len(requests) < 3 else "end_turn"
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": "scripted",
            "stop_reason": stop,
        }
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx2.Response(200, json={**message, "content": next(replies), "usage": usage})

    with Anthropic(
        api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(answer))
    ) as client:
        said = [{"role": "user", "content": "I prefer Rust."}]
        client.beta.messages.tool_runner(
            model="scripted", max_tokens=9, messages=said, tools=[tool]
        ).until_done()
    assert requests[0]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    refusal = requests[2]["messages"][-1]["content"][0]
    assert refusal["is_error"] and "already exists" in refusal["content"]
    assert memory.get("memories/alex.md").endswith("Prefers Rust.")
