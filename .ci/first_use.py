"""What a newcomer tries first: the demo, the MCP server, the inspector and `install`. Run by `installed`."""

import asyncio
import json
import os
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

from mcp import Client, StdioServerParameters

COMMAND = str(Path(sys.executable).with_name("agent-memory"))


def run(*words, **environment):
    return subprocess.check_output([COMMAND, *words], text=True, env=os.environ | environment)


async def remember_over_mcp():
    async with Client(StdioServerParameters(command=COMMAND, args=["mcp"], env=dict(os.environ))) as client:
        await client.call_tool("remember", {"text": "We deploy on Tuesdays."})
        found = await client.call_tool("search", {"query": "When do we deploy?"})
    assert "Tuesdays" in found.content[0].text


def load_inspector():
    """The page, and every file that it leads to."""
    fetch = build_opener(ProxyHandler({})).open
    with subprocess.Popen([COMMAND, "serve", "--port=0", "--json"], stdout=subprocess.PIPE) as server:
        try:
            urls = [json.loads(server.stdout.readline())["inspector"].partition("#")[0]]
            for url in urls:
                names = re.findall(r'"([\w./-]+\.(?:js|css|svg))"', fetch(url).read().decode())
                urls += {urljoin(url, name) for name in names} - set(urls)
        finally:
            server.terminate()
            server.communicate()
    assert len(urls) > 10 and server.returncode == 0


assert Path(sys.prefix) in Path(files("agent_memory")).parents
assert files("agent_memory").joinpath("store/postgres/format_1.sql").is_file()
assert "Rust" in run("demo")
asyncio.run(remember_over_mcp())
load_inspector()
assert "SKILL.md" in run("install", "--platform=pi", "--dry-run", PI_CODING_AGENT_DIR=os.path.abspath("pi"))
print("The installed package works.")
