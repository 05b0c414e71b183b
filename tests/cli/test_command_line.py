"""What all commands share: start-up, parsing, pipes, tables and completion."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from helpers import run_python

import agent_memory
from agent_memory.cli import output
from agent_memory.cli.commands import MODULES
from agent_memory.projects import project_namespace

_SLOW_TO_IMPORT = {"hashlib", "logging", "pathlib", "shutil", "textwrap", "tomllib"}


def modules_loaded_by(*words):
    script = """
        import sys
        before = set(sys.modules)
        from agent_memory.cli.main import main
        try:
            assert main(sys.argv[1:]) == 0
        except SystemExit as exit:
            assert exit.code == 0
        print("\\n", *set(sys.modules) - before)
    """
    loaded = set(run_python(script, *words).stdout.splitlines()[-1].split())
    libraries = {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names - {"agent_memory"}
    return loaded, libraries


def test_help_loads_no_command_and_no_store():
    loaded, libraries = modules_loaded_by("--help")
    assert not libraries and "agent_memory.cli.parsing" in loaded
    assert not loaded & {f"agent_memory.cli.{module}" for module in MODULES.values()}
    assert not loaded & {"agent_memory.store.lsm", "dataclasses", "json", *_SLOW_TO_IMPORT - {"textwrap"}}


@pytest.mark.folder_only
def test_get_loads_only_the_store(run):
    run("put k x")
    loaded, libraries = modules_loaded_by("get", "k")
    assert libraries == {"mmh3", "xxhash"}
    parts = ("config", "documents", "memory", "models", "runtime", "search", "worker")
    assert not loaded & {*(f"agent_memory.{part}" for part in parts), *_SLOW_TO_IMPORT}


def test_every_exported_name_can_be_imported():
    assert all(getattr(agent_memory, name).__name__ == name for name in agent_memory.__all__)


def test_get_finds_the_store_that_the_config_file_names(run, tmp_path, monkeypatch):
    monkeypatch.delenv("AGENT_MEMORY_DATA_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (config := tmp_path / "config.toml").write_text(f'[lsm]\ndata_dir = "{tmp_path / "named"}"')
    run("put k x --config", config)
    assert run("get k --config", config) == run("get k --data-dir", tmp_path / "named") == "x"


def test_every_command_has_help(run, capsysbinary):
    for name in MODULES:
        with pytest.raises(SystemExit, match="0"):
            run(f"help {name}")
        assert capsysbinary.readouterr().out.startswith(f"usage: agent-memory {name} ".encode())


def test_a_shared_option_may_have_a_commands_name_as_its_value(run):
    run("--namespace get --agent help put ls help")
    assert run("get ls --namespace=get --agent help") == "help"


def test_a_project_is_a_namespace(run, tmp_path, monkeypatch):
    (shop := tmp_path / "shop").mkdir()
    monkeypatch.chdir(shop)
    run("--project put k x")
    assert run("get k --project") == run("--project", shop, "get", "k") == "x"
    assert run("ls --namespaces") == project_namespace(shop) + "\n"
    run("get k --project ..", code=1)
    run("get k --project --namespace other", code=2)
    run("get --project k", code=2)
    assert "`--project .`" in run.stderr


def test_a_bug_does_not_look_like_a_missing_key(run, monkeypatch):
    run("put k x")
    monkeypatch.setattr(agent_memory.AgentMemory, "stats", None)
    assert run("stats --json", code=70)["error"]["type"] == "TypeError"
    assert "Traceback" in run.stderr


def test_a_pipe_that_closes_ends_the_command_in_silence(memory, location):
    memory.put_many((f"k/{number}", "x" * 1000) for number in range(300))
    words = [sys.executable, "-m", "agent_memory", "scan", "--data-dir", location]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"k/0\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_table_keeps_its_columns():
    rows = [["日本", 1200, "two\nlines"], ["e\u0301", 7, ""]]
    assert output.table(["KEY", "N", "TEXT"], rows).splitlines() == [
        "KEY       N  TEXT",
        "日本  1,200  two lines",
        "e\u0301         7",
    ]


def test_a_terminal_sees_progress_during_one_long_step(monkeypatch):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with open(ours, "rb", buffering=0) as screen, open(theirs, "w") as terminal:
        monkeypatch.setattr(sys, "stderr", terminal)
        with output.progress_bar("Merging", "key") as progress:
            progress(1, 4)
            assert re.search(rb"Merging: +25%", screen.read(1000))


def test_bash_completes_commands_options_and_choices(run, tmp_path):
    (script := tmp_path / "completion").write_text(run("completion bash"))

    def completed(*words):
        line = f"COMP_WORDS=(agent-memory {' '.join(words)}); COMP_CWORD={len(words)}; _shtab_agent_memory"
        code = f'source {script}; {line}; echo "${{COMPREPLY[@]}}"'
        return subprocess.run(["bash", "-c", code], capture_output=True, text=True).stdout.split()

    assert completed("contr") == ["contradictions"]
    assert completed("search", "--wh") == ["--where", "--why"]
    assert completed("search", "--mode", "r") == ["recent"]


def test_the_example_in_the_manual_runs():
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    example = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = subprocess.check_output(["bash", "-eo", "pipefail", "-c", example], env=os.environ | path)
    assert b"user/language  (score" in printed and printed.endswith(b"---\nPrefers Rust.")
