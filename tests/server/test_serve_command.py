import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
import pytest
from helpers import eventually, exists, files_holding

from agent_memory import AgentMemory, check_store
from agent_memory.cli.main import main

MANUAL = (Path(__file__).parents[2] / "docs/server.md").read_text()


@pytest.fixture
def run(capsys, location):
    def run(*words, code=0):
        assert main(["--data-dir", str(location), "--json", *words]) == code
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def process(location):
    command = [sys.executable, "-m", "agent_memory", "serve", "--port", "0", "--json", "--data-dir", location]
    command += ["--workers", "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as started:
        yield started
        started.kill()


def test_the_manuals_example_runs_and_sigterm_loses_nothing(process, location, run):
    started = json.loads(process.stdout.readline())
    url, file = started["url"], Path(started["token_from"])
    token = file.read_text().strip()
    assert url.startswith("http://127.0.0.1:") and file.stat().st_mode & 0o777 == 0o600

    example = re.search(r"```sh\n(TOKEN=.*?)```", MANUAL, re.DOTALL)[1]
    script = example.replace("http://localhost:18900", url).replace("~/.config/agent-memory/token", str(file))
    environment = os.environ | {"no_proxy": "*"}
    printed = subprocess.run(["sh", "-ec", script], capture_output=True, check=True, env=environment).stdout
    assert b'"hits": [{"key": "user/language", "text": "Alex prefers Rust."' in printed

    limited, acknowledged = run("token", "--namespace", "load")["token"], []
    headers = {"Authorization": f"Bearer {limited}"}
    client = httpx.Client(base_url=f"{url}/api/v1", headers=headers, trust_env=False, timeout=30)

    def write(writer):
        with suppress(httpx.TransportError):
            for number in count():
                key = (
                    client.put(f"/keys/{writer}/{number}", json={"text": "t"})
                    .raise_for_status()
                    .json()["key"]
                )
                acknowledged.append(key)

    with client, client.stream("GET", "/events") as stream, ThreadPoolExecutor(8) as pool:
        writers = pool.map(write, range(8))
        eventually(lambda: len(acknowledged) > 50)
        process.send_signal(signal.SIGTERM)
        assert b"connected" in stream.read()  # It ends properly, and is not cut off.
        list(writers)
    assert process.communicate(timeout=15)[1] == "" and process.returncode == 0

    with AgentMemory(location) as memory:
        assert set(acknowledged) <= set(memory.namespace("load").keys())
    assert isinstance(location, str) or not check_store(location).problems
    assert not files_holding(location, token) and not files_holding(location, limited)


def test_no_worker_outlives_a_killed_server(process):
    url = json.loads(process.stdout.readline())["url"]
    process.kill()
    process.communicate(timeout=30)  # A worker holds the pipes for as long as it lives.
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{url}/api/v1/health", trust_env=False)


def test_tokens_are_made_listed_and_revoked(run):
    assert "or else --unlimited" in run("token", code=2)["error"]["message"]
    made = run("token", "--namespace", "alex", "--agent", "coder", "--label", "CI")
    del made["token"]
    assert run("tokens")["tokens"] == [made] and (made["namespace"], made["agent"]) == ("alex", "coder")
    run("tokens", "--revoke", made["id"])
    run("tokens", "--revoke", made["id"], code=1)
    assert run("tokens")["tokens"] == []


def test_serve_does_not_start_unsafely(run, location, tmp_path, monkeypatch):
    def refusal(*words):
        return run("serve", "--port", "0", *words, code=2)["error"]["message"]

    (file := tmp_path / "token").write_text("long-enough-for-a-token")
    file.chmod(0o644)
    assert "other users can reach" in refusal("--token-file", str(file))
    assert "must not be empty" in refusal("--host", "")
    assert "takes no --namespace" in refusal("--namespace", "alex")
    monkeypatch.setenv("AGENT_MEMORY_TOKEN", "")
    assert "16 to 512" in refusal()
    assert not exists(location)


def test_every_native_route_is_in_the_manual():
    from agent_memory.server import native

    for part in native.PARTS:
        for route in part.router.routes:
            path = re.sub(r"\{(\w+):path\}", r"{\1}", route.path.removeprefix("/api/v1"))
            assert re.search(rf"`[A-Z, ]*{min(route.methods)}[A-Z, ]* {re.escape(path)}`", MANUAL), path
