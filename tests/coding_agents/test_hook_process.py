"""The installed hooks and extensions, run as their platforms run them."""

import fcntl
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from agent_memory import AgentMemory
from agent_memory.coding_agents.options import HOOK_MODULE, python_running
from agent_memory.projects import project_namespace

DEPLOY = "Deploys go through make ship."
TURN = json.dumps({"prompt": "how do we deploy?"})
HOOK = [*python_running(HOOK_MODULE), "claude"]
ROOT = Path(__file__).parents[2]
PI = Path(sys.prefix, "pi/node_modules/@earendil-works/pi-coding-agent")


def hook(turn=TURN, command=HOOK, **variables):
    done = subprocess.run(command, input=turn, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0
    return done.stdout, done.stderr


def indexer_log():
    """Waits for the indexer to end."""
    (path,) = Path(os.environ["XDG_CACHE_HOME"]).rglob("*.log")
    with path.open() as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        return log.read(), path.stat().st_mtime_ns


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setenv("AGENT_MEMORY_RECALL_SECONDS", "8")


def test_the_installed_command_recalls_and_has_the_backlog_indexed_once(run, home, project, tmp_path):
    store = tmp_path / 'it\'s "$HOME" `id` é'
    run("remember", DEPLOY, "--project=.", "--data-dir", store)
    run("install", "--platform=gemini", "--data-dir", store)
    (project / "json.py").write_text("raise SystemExit('the project was imported')")
    (group,) = json.loads((home / ".gemini/settings.json").read_text())["hooks"]["BeforeAgent"]
    command = ["sh", "-c", os.path.expandvars(group["hooks"][0]["command"])]  # As Gemini CLI does.

    output, errors = hook(command=command, PYTHONPATH=str(project))
    answer = json.loads(output)["hookSpecificOutput"]
    assert (answer["hookEventName"], errors) == ("BeforeAgent", "")
    assert answer["additionalContext"].endswith(f"> {DEPLOY}")
    assert (log := indexer_log())[0] == ""

    before = {path: path.stat().st_mtime_ns for path in store.rglob("*")}
    assert hook(command=command) == (output, "")
    assert {path: path.stat().st_mtime_ns for path in store.rglob("*")} == before
    assert indexer_log() == log
    with AgentMemory(store) as memory:
        notes = memory.namespace(project_namespace(project))
        assert notes.is_indexed(with_facts=True)
        notes.put("new", "One more.")
        assert not notes.is_indexed()


def test_with_no_store_or_switched_off_it_is_silent(run):
    assert hook() == ("", "")
    assert not os.path.exists(os.environ["AGENT_MEMORY_DATA_DIR"])
    run("put", "deploy", DEPLOY, "--project=.")
    assert hook(AGENT_MEMORY_RECALL="off") == ("", "")


def test_a_project_with_no_memories_loads_nothing_heavy(run):
    run("put", "deploy", DEPLOY)
    output, imports = hook(command=[HOOK[0], "-Ximporttime", *HOOK[1:]])
    assert output == "" and "agent_memory.runtime" in imports and "numpy" not in imports


@pytest.mark.parametrize("turn", ["", '{"prompt": 1}', '{"prompt": "a", "cwd": "/no/such/folder"}'])
def test_bad_input_costs_one_line_of_standard_error(turn):
    output, errors = hook(turn)
    assert output == "" and re.fullmatch("agent-memory: no recall: .+\n", errors)


def test_it_gives_up_in_time(monkeypatch):
    monkeypatch.setenv("AGENT_MEMORY_RECALL_SECONDS", "1")
    with subprocess.Popen(HOOK, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waiting:
        assert "took over 1 s" in waiting.stderr.read()
        assert waiting.wait() == 0


def test_a_missing_model_blocks_nothing_and_the_indexer_rests(run, tmp_path, monkeypatch):
    run("put", "deploy", DEPLOY, "--project=.")
    monkeypatch.setenv("AGENT_MEMORY_MODEL_DIR", str(tmp_path))
    output, errors = hook()
    assert output == "" and "embedding model" in errors
    assert "embedding model" in (log := indexer_log())[0]
    hook()
    assert indexer_log() == log


def test_the_hermes_plugin_recalls_but_not_for_a_gateways_senders(run, home, project, notes, monkeypatch):
    notes.put("deploy", DEPLOY)
    notes.index()
    run("install", "--platform=hermes")
    monkeypatch.setitem(sys.modules, "agent.runtime_cwd", SimpleNamespace(resolve_agent_cwd=lambda: project))
    hooks = {}
    plugin = runpy.run_path(home / ".hermes/plugins/agent-memory/__init__.py")
    plugin["register"](SimpleNamespace(register_hook=hooks.__setitem__))
    turn = {"user_message": "how do we deploy?", "is_first_turn": True, "model": "any"}
    context = hooks["pre_llm_call"](**turn)["context"]
    assert context.startswith("## Long-term memory") and context.endswith(f"> {DEPLOY}")
    assert hooks["pre_llm_call"](**turn, sender_id="stranger") is None


@pytest.mark.skipif(not (PI.exists() and shutil.which("node")), reason="`.ci/run` installs pi")
def test_pi_loads_the_extension_and_its_tools_and_recall_work(run, home):
    run("install", "--platform=pi")
    text = "--json is no option here: deploys go through `make ship`; $(exit 1)"
    steps = [
        ["memory_remember", {"text": text, "key": "-deploy"}],
        ["memory_get", {"key": "-deploy"}],
        ["memory_get", {"key": "-deploy", "everyProject": True}],
        ["memory_search", {"query": "--deploys"}],
        ["turn", {"prompt": "how do we deploy?"}],
        ["turn", {"prompt": ""}],
    ]
    driver = ["node", Path(__file__).with_name("drive_pi.mjs"), PI, home / ".pi/agent"]
    _, read, missing, found, recalled, silence = json.loads(hook(json.dumps(steps), driver)[0])
    assert read.endswith(text) and found.rstrip().count(f"> {text}") == 1 and f"> {text}" in recalled
    assert "there is no key" in missing["error"]
    assert silence is None


def test_the_example_in_the_docs_runs(monkeypatch, home):
    example = re.search(r"```sh\n(.*?)```", (ROOT / "docs/coding-agents.md").read_text(), re.DOTALL)[1]
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert "\n> Deploys go through make ship" in hook("", ["sh", "-ec", example])[0]
    assert HOOK_MODULE in (home / ".claude/settings.json").read_text()
