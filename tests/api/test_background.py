import errno
import gc
import os
import threading

import pytest
from helpers import config, eventually, run_python
from simulated_disk import SimulatedDisk

from agent_memory import AgentMemory, BackgroundError, SemanticCompactor


def tables(folder):
    return "".join(path.read_text() for path in folder.glob("tables/*.md"))


def test_a_program_that_never_closes_leaves_its_data_for_the_next(tmp_path):
    script = """
        from agent_memory import AgentMemory, Config, SemanticCompactor
        config = Config()
        config.lsm.data_dir = "data/my_agent"
        memory = AgentMemory(config=config, compactor=SemanticCompactor())
        memory.put("user/profile", "Alex is a software architect.")
        print(memory.search("What does Alex do?")[0].key)
    """
    keyless = {
        name: value for name, value in os.environ.items() if "API_KEY" not in name and "_LLM_" not in name
    }
    done = run_python(script, cwd=tmp_path, env=keyless)
    assert done.stdout == "user/profile\n"
    assert done.stderr.count("No API key") == 1
    assert "software architect" in tables(tmp_path / "data/my_agent")
    with AgentMemory(tmp_path / "data/my_agent") as memory:
        assert memory.get("user/profile") == "Alex is a software architect."


def test_a_small_store_is_flushed_and_merged_unasked(folder):
    settings = config()
    settings.background.flush_after_seconds = settings.background.merge_after_seconds = 0.1
    with AgentMemory(folder, config=settings, compactor=SemanticCompactor(provider="local")) as memory:
        memory.put("language", "Prefers Go.")
        memory.put("language", "Prefers Rust.")
        eventually(lambda: "Prefers Go." in memory.get("language"))
        eventually(lambda: memory.stats()["store"]["log_records"] == 0)
        assert "### summary" in tables(folder)


def test_an_abandoned_store_closes_itself(folder):
    before = set(threading.enumerate())
    AgentMemory(folder, config=config()).namespace("n").put("k", "left behind")
    gc.collect()
    eventually(lambda: set(threading.enumerate()) <= before)
    assert "left behind" in tables(folder)


def test_short_lived_writers_leave_few_files(folder):
    for number in range(100):
        with AgentMemory(folder) as memory:
            memory.put(f"k{number}", "x")
    assert len(list(folder.glob("tables/*.md"))) <= 4
    assert len(list(folder.glob("wal/*"))) == 1
    with AgentMemory(folder) as memory:
        assert memory.stats()["keys"] == 100


def test_a_background_failure_reaches_the_caller_and_is_retried(folder, caplog):
    disk, settings = SimulatedDisk(), config()
    settings.background.flush_after_seconds = 0

    def refuse_tables(name, path):
        if name == "create" and path.endswith(".md"):
            raise OSError(errno.ENOSPC, "No space left on device", path)

    disk.before_call = refuse_tables
    with AgentMemory(folder, config=settings, filesystem=disk) as memory:
        memory.put("k", "x")
        eventually(lambda: "No space left" in caplog.text)
        assert "No space left" in memory.stats()["background_errors"]["mechanical"]
        with pytest.raises(BackgroundError, match="No space left"):
            memory.wait()
        disk.before_call = lambda name, path: None
        memory.wait()
        assert memory.stats()["background_errors"] == {}
        assert (memory.stats()["store"]["tables"], memory.get("k")) == (1, "x")


def test_unsynced_writes_are_synced_in_the_background(folder):
    disk = SimulatedDisk()

    def survives_a_power_cut():
        with AgentMemory(folder, filesystem=disk.after_power_cut()) as recovered:
            return recovered.get("k") == "x"

    with AgentMemory(folder, config=config(durability="process"), filesystem=disk) as memory:
        memory.put("k", "x")
        eventually(survives_a_power_cut)


def test_reading_loads_no_heavy_library(folder):
    with AgentMemory(folder) as memory:
        memory.put("k", "---\na: 1\n---\nx")
    script = """
        import sys
        from agent_memory.cli.main import main
        assert main(["--data-dir", sys.argv[1], "get", "k"]) == 0
        heavy = {"numpy", "faiss", "onnxruntime", "openai", "mistralai", "yaml", "huggingface_hub"}
        assert not heavy & set(sys.modules), heavy & set(sys.modules)
    """
    assert run_python(script, folder).stdout.endswith("x")
