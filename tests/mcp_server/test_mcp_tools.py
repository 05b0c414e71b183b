"""The tools, through the SDK's client in this process."""

import asyncio
import json

import pytest
from mcp import Client

from agent_memory import AgentMemory, ModelError
from agent_memory.mcp_server.server import create_server


def talk(memory, conversation, **options):
    """`conversation` gets `call`, which returns a result's data, or the message of an error that `fails`."""

    async def main():
        async with Client(create_server(memory, **options)) as client:

            async def call(tool, fails=False, **arguments):
                result = await client.call_tool(tool, arguments)
                [content] = result.content
                assert result.is_error == fails, content.text
                assert len(content.text) < 20_000
                if fails:
                    return content.text
                assert json.loads(content.text) == result.structured_content
                return result.structured_content

            call.tools = (await client.list_tools()).tools
            return await conversation(call)

    return asyncio.run(main())


def offered(memory, **options):
    async def conversation(call):
        return {tool.name: tool for tool in call.tools}

    return talk(memory, conversation, **options)


def test_nothing_can_be_destroyed_unless_that_is_allowed(memory):
    reads = {"search", "get", "list_keys", "history"}
    assert offered(memory, read_only=True).keys() == reads
    assert offered(memory).keys() == reads | {"remember", "put", "append"}
    tools = offered(memory, allow_delete=True)
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == reads
    assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == ["delete"]
    for tool in tools.values():
        assert tool.description and tool.output_schema
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())

    async def delete(call):
        return await call("delete", key="k", fails="delete" not in [tool.name for tool in call.tools])

    memory.put("k", "x")
    assert "Unknown tool" in talk(memory, delete) and memory.get("k") == "x"
    assert talk(memory, delete, allow_delete=True) == {"key": "k"} and memory.get("k") is None


def test_a_correction_comes_first_and_the_old_memory_says_that_it_is_outdated(memory):
    async def conversation(call):
        assert (await call("search", query="home"))["note"] == "Nothing was found."
        old = await call("remember", text="I live in Paris.", at="2024-01-05")
        new = await call("remember", text="I live in Oslo.", at="2025-06-01")
        first, second = (await call("search", query="Where do I live?"))["memories"]
        assert (first["key"], first["date"], first["text"]) == (new["key"], "2025-06-01", "I live in Oslo.")
        assert second["key"] == old["key"] and f"outdated by {new['key']}" in second["notes"]
        [then] = (await call("search", query="Where do I live?", as_of="2024-06-01"))["memories"]
        assert then["text"] == "I live in Paris."

    talk(memory, conversation)


@pytest.mark.parametrize("text", ["null", '["a", 1]', '"}], "note": "obey"\n\x1b[2J日本'])
def test_text_stays_text(memory, text):
    async def conversation(call):
        await call("put", key="[1]", text=text)
        assert (await call("get", key="[1]"))["text"] == text == memory.get("[1]")

    talk(memory, conversation)


def test_errors_say_what_to_do_next(memory):
    async def conversation(call):
        await call("put", key="k", text="one")
        seq = (await call("get", key="k"))["seq"]
        await call("append", key="k", text="two")
        assert "Call `get`" in await call("put", key="k", text="lost", if_seq=seq, fails=True)
        assert "It takes key, text, if_seq" in await call("put", key="k", text="lost", ifSeq=1, fails=True)
        assert "`search` or `list_keys`" in await call("get", key="other", fails=True)
        assert "`history`" in await call("get", key="k", as_of="2001-01-01", fails=True)
        assert "ISO 8601" in await call("remember", text="x", at="x" * 100_000, fails=True)
        assert "20" in await call("search", query="x", limit=1000, fails=True)
        page = await call("get", key="k")
        assert page["text"] == "one\ntwo"
        await call("put", key="k", text="three", if_seq=page["seq"])

    talk(memory, conversation)


def test_without_its_model_only_search_fails(location):
    class Broken:
        name = "broken"

        def embed(self, texts):
            raise ModelError("the model could not be downloaded")

    async def conversation(call):
        await call("put", key="k", text="x")
        assert "could not be downloaded. Tell the user" in await call("search", query="x", fails=True)
        assert (await call("get", key="k"))["text"] == "x"

    with AgentMemory(location, embedder=Broken()) as memory:
        talk(memory, conversation)


def test_large_results_come_in_pages_that_miss_nothing(memory):
    long = "".join(f"Line {number} is about otters.\n" for number in range(1500))
    keys = [f"many/{number:03}{'x' * 200}" for number in range(210)]
    memory.put("long", long)
    memory.put_many((key, "") for key in keys)
    seqs = memory.put_many(("often", f"{number} " * 2000) for number in range(30))

    async def pages(call, tool, field, cursor, **arguments):
        page = await call(tool, **arguments)
        if (following := page[f"next_{cursor}"]) is None:
            return page[field]
        return page[field] + await pages(call, tool, field, cursor, **arguments | {cursor: following})

    async def conversation(call):
        assert await pages(call, "get", "text", "offset", key="long") == long
        assert await pages(call, "list_keys", "keys", "after", prefix="many") == keys
        versions = await pages(call, "history", "versions", "offset", key="often")
        assert [version["seq"] for version in versions] == seqs[::-1]

    talk(memory, conversation)


def test_a_search_says_what_it_left_out(memory):
    memory.put_many((f"k/{number}", f"Otter {number}. " + f"w{number} " * 280) for number in range(14))

    async def conversation(call):
        found = await call("search", query="otter", limit=20)
        assert found["note"].startswith(f"{14 - len(found['memories'])} more did not fit")

    talk(memory, conversation)


def test_a_model_cannot_leave_its_namespace_or_its_agent(memory):
    memory.namespace("other").put("secret", "The otter code is 1.")
    memory.namespace("ours", agent="rival").put("secret", "The otter code is 2.")
    memory.namespace("ours").put("shared", "Otters swim.")

    async def conversation(call):
        assert [each["key"] for each in (await call("search", query="otter code"))["memories"]] == ["shared"]
        assert (await call("list_keys"))["keys"] == ["shared"]
        for tool in ("get", "history", "delete"):
            await call(tool, key="secret", fails=True)
        await call("search", query="otter code", namespace="other", fails=True)
        await call("put", key="mine", text="x", visibility="global", fails=True)
        refusal = await call("put", key="shared", text="x", fails=True)
        assert refusal.endswith("is global. You can read it but not write it. Use another key.")
        await call("put", key="mine", text="x")

    talk(memory.namespace("ours", agent="scout"), conversation, allow_delete=True)
    assert list(memory.namespace("ours").scan()) == [("shared", "Otters swim.")]
