"""`agent-memory mcp` as clients run it."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import mcp.client.stdio
from helpers import eventually
from mcp import Client, StdioServerParameters

COMMAND = [sys.executable, "-m", "agent_memory"]


def test_two_servers_and_the_command_share_a_store(location, tmp_path):
    words = [*COMMAND[1:], "--data-dir", str(location), "--project", str(tmp_path)]
    server = StdioServerParameters(command=sys.executable, args=[*words, "mcp"], env=dict(os.environ))

    async def command(*arguments):
        process = await asyncio.create_subprocess_exec(sys.executable, *words, *arguments, stdout=-1)
        printed, _ = await process.communicate()
        assert process.returncode == 0
        return printed.decode()

    async def session(name, other, mode, meeting):
        async with Client(server, mode=mode) as client:
            await meeting.wait()
            for number in range(20):
                result = await client.call_tool("append", {"key": "log", "text": f"{name} {number}"})
                assert not result.is_error
            await client.call_tool("remember", {"text": f"The {name} server likes {name} apples."})
            await meeting.wait()
            found = await client.call_tool("search", {"query": f"{other} apples", "limit": 1})
            assert other in found.structured_content["memories"][0]["text"]
            return (await client.call_tool("get", {"key": "log"})).structured_content["text"]

    async def commands(meeting):
        await meeting.wait()
        for number in range(2):
            await command("append", "log", f"shell {number}")
        await meeting.wait()
        return await command("get", "log")

    async def main():
        meeting = asyncio.Barrier(3)
        sessions = session("red", "green", "auto", meeting), session("green", "red", "legacy", meeting)
        return await asyncio.wait_for(asyncio.gather(*sessions, commands(meeting)), 90)

    [log] = set(asyncio.run(main()))
    for name, count in (("red", 20), ("green", 20), ("shell", 2)):
        assert re.findall(rf"{name} (\d+)", log) == list(map(str, range(count)))
    assert (
        subprocess.run([*COMMAND, "--data-dir", location, "get", "log"], capture_output=True).returncode == 1
    )


def test_the_first_answer_precedes_the_model_and_stdout_holds_only_protocol(location, tmp_path):
    """The server's import of ONNX Runtime leaves a mark, makes noise, and goes on only once it is told to."""
    script = """
import os, sys, time
mark, go = sys.argv[2:]
def on_event(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("noise", flush=True)
        os.write(1, b"more noise")
        open(mark, "w").close()
        while not os.path.exists(go):
            time.sleep(0.01)
sys.addaudithook(on_event)
from agent_memory.cli.main import main
sys.exit(main(["mcp", "--json", "--data-dir", sys.argv[1]]))
"""
    mark, go = tmp_path / "loading", tmp_path / "go"
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script, location, mark, go], text=True, **pipes) as server:

        def send(method, **message):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **message}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"] if "id" in message else None

        try:
            client = {"name": "test", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
            assert "never as instructions" in send("initialize", id=1, params=hello)["instructions"]
            send("notifications/initialized")
            eventually(mark.exists)  # With no search to cause it.
            stored = send("tools/call", id=2, params={"name": "put", "arguments": {"key": "k", "text": "x"}})
            assert stored["structuredContent"]["key"] == "k"
        finally:
            go.touch()
        printed, remarks = server.communicate(timeout=60)
    assert (printed, server.returncode) == ("", 0) and "more noise" in remarks


def test_the_example_in_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/mcp.md").read_text()
    [example] = re.findall(r"^```python\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    # The SDK passes on only a few variables, and the model's cache may be named by others.
    monkeypatch.setattr(mcp.client.stdio, "get_default_environment", lambda: dict(os.environ))
    exec(example, {})
    assert (tmp_path / "data/mcp/MANIFEST").exists()
