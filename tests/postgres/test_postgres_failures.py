"""Each failure names its cause, and nothing shows the password."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import traceback

import pytest
from helpers import config, contents
from huggingface_hub.constants import HF_HUB_CACHE
from postgres import PASSWORD, new_name, sql

from agent_memory import AgentMemory, AsyncAgentMemory, InvalidInputError, StoreError
from agent_memory.cli.main import main
from agent_memory.coding_agents import indexer
from agent_memory.coding_agents.options import Options
from tests.search.search_rig import WordEmbedder


@pytest.fixture(autouse=True)
def no_password_in_logs(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    assert not any(PASSWORD in caplog.handler.format(record) for record in caplog.get_records("call"))


def refusal(call, kind=StoreError):
    with pytest.raises(kind) as caught:
        call()
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://app:{0}@{0}@127.0.0.1:{1}/db",
        "postgresql://app:{0}/x@127.0.0.1:{1}/db",
        "postgresql://app:{0}%zz@127.0.0.1:{1}/db",
        "postgresql://app:{0}%ff@127.0.0.1:{1}/db",
        "postgresql://app:{0}\ud800@127.0.0.1:{1}/db",
        "postgresql://app:{0}@127.0.0.1:{1}/db\0more",
        "postgresql://app:{0}@[127.0.0.1:{1}/db",
        "postgresql://app:{0}@127.0.0.1:port/db",
        "postgresql://app:{0}@127.0.0.1:{1}/db?colour=red",
        "postgresql://app:{0}@127.0.0.1:{1}/db?schema=a;b",
        "postgresql+psycopg://app:{0}@127.0.0.1:{1}/db",
        "host=127.0.0.1 port={1} password={0}",
    ],
)
def test_a_malformed_url(postgres, template, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "URL" in refusal(lambda: AgentMemory(template.format(PASSWORD, postgres.port)), InvalidInputError)
    assert os.listdir() == []


def test_a_wrong_password_or_database(postgres):
    wrong = postgres.url_for(password=f"not-{PASSWORD}")
    assert "password authentication failed" in refusal(lambda: AgentMemory(wrong))
    assert '"absent" does not exist' in refusal(lambda: AgentMemory(postgres.url_for(database="absent")))


def test_a_password_may_hold_anything_once_it_is_encoded(postgres, postgres_url):
    role, schema = new_name(), postgres_url.partition("?")[2]
    sql(postgres.url, f"CREATE ROLE {role} SUPERUSER LOGIN PASSWORD '{PASSWORD}@/ %?schema=x'")
    encoded, place = f"{PASSWORD}%40%2F%20%25%3Fschema%3Dx", f"127.0.0.1:{postgres.port}/postgres?{schema}"
    for url in (f"postgresql://{role}:{encoded}@{place}", f"postgres://{role}@{place}&password={encoded}"):
        with AgentMemory(config=(settings := config(data_dir=url))) as memory:
            assert memory.path == f"postgresql://{role}@{place}"
            assert PASSWORD not in repr([memory, memory.stats(), memory.inspect(), settings])


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_lost_server_is_an_error_until_it_returns(own_postgres, end):
    with AgentMemory(own_postgres.url, config=config(), embedder=WordEmbedder()) as memory:
        memory.put_many({f"k/{number}": f"word{number}" for number in range(600)})
        scan = memory.scan()
        next(scan)
        getattr(own_postgres, end)()
        for call in (
            lambda: memory.put("k/1", "lost"),
            lambda: list(scan),
            lambda: AgentMemory(own_postgres.url),
        ):
            assert f"127.0.0.1:{own_postgres.port}" in refusal(call)
        own_postgres.start()
        assert memory.get("k/1") == "word1"
        own_postgres.restart()  # With no call in between, none fails.
        memory.put("new", "parrot")
        assert memory.search("parrot")[0].key == "new"
        own_postgres.stop()


def test_asyncio_shows_no_password(postgres_url):
    async def use():
        async with AsyncAgentMemory(postgres_url) as memory:
            return repr(memory) + await memory.path()

    assert PASSWORD not in asyncio.run(use())


@pytest.mark.parametrize(
    ("line", "code", "says"),
    [
        ("stats --data-dir URL", 0, "server version"),
        ("inspect --data-dir URL", 0, "in a database"),
        ("flush --data-dir URL", 0, "in a database"),
        ("compact --data-dir URL", 0, "Merged 0 keys."),
        ("check --data-dir URL", 2, "PostgreSQL"),
        ("repair --data-dir URL", 2, "PostgreSQL"),
        ("backup copy --data-dir URL", 2, "PostgreSQL"),
        ("demo --data-dir URL", 2, "must be a folder"),
        ("export URL --data-dir URL", 2, "URL"),
        ("import URL --data-dir URL", 2, ""),
        ("stats --config URL", 2, ""),
        ("stats URL", 2, "unrecognized arguments"),
        ("URL stats", 2, ""),
    ],
)
def test_the_command(engine, postgres_url, capsys, tmp_path, monkeypatch, line, code, says):
    monkeypatch.chdir(tmp_path)
    assert main([word.replace("URL", postgres_url) for word in line.split()]) == code
    printed = "".join(capsys.readouterr())
    assert says in printed.replace("_", " ") and PASSWORD not in printed and os.listdir() == []


def test_serve_shows_no_password(postgres_url):
    command = [sys.executable, "-m", "agent_memory", "serve", "--port=0", "--json"]
    environment = os.environ | {"AGENT_MEMORY_DATA_DIR": postgres_url}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        first = process.stdout.readline()
        process.terminate()
        assert PASSWORD not in first + "".join(process.communicate(timeout=30))
    assert json.loads(first)["store"] == postgres_url.replace(f":{PASSWORD}", "")


def test_install_writes_no_password_and_its_hook_reads_pgpass(postgres_url, tmp_path, monkeypatch, capsys):
    home, bare = tmp_path / "home", postgres_url.replace(f":{PASSWORD}", "")
    home.mkdir()
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home))
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)  # Or the models would move with the next.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("AGENT_MEMORY_RECALL_SECONDS", "8")
    for url in (postgres_url, f"{bare}&password={PASSWORD}"):
        monkeypatch.setenv("AGENT_MEMORY_DATA_DIR", url)
        assert main(["install", "--platform=claude"]) == 2
        assert ".pgpass" in capsys.readouterr().err and contents(home) == {}
    with AgentMemory(postgres_url) as memory:
        memory.namespace("every-project").put("deploy", "Deploys go through make ship.")
        memory.namespace("every-project").index(with_facts=True)
    assert main(["recall", "how do we deploy?"]) == 0 and "make ship" in capsys.readouterr().out

    assert main(["install", "--platform=claude", "--data-dir", bare]) == 0
    (passwords := tmp_path / "pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    passwords.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    monkeypatch.delenv("AGENT_MEMORY_DATA_DIR")
    [group] = json.loads((home / "settings.json").read_text())["hooks"]["UserPromptSubmit"]
    turn = json.dumps({"prompt": "how do we deploy?", "cwd": str(tmp_path)})
    assert "make ship" in subprocess.check_output(
        ["sh", "-c", group["hooks"][0]["command"]], input=turn, text=True
    )


def test_the_indexer_gets_the_url_in_its_environment(tmp_path, monkeypatch):
    url, started = f"postgresql://app:{PASSWORD}@127.0.0.1/db", []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(subprocess, "Popen", lambda command, env, **_: started.append((command, env)))
    indexer.start("notes", Options(url), {})
    [(command, environment)] = started
    assert PASSWORD not in str(command) and environment == {"AGENT_MEMORY_DATA_DIR": url}
