import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import run_python
from search_rig import Rig, WordEmbedder, filler

from agent_memory.search.vectors import MIN_QUANTISED

pytestmark = pytest.mark.folder_only


def write_search_and_index(rig, name):
    for number in range(25):
        rig.put(f"{name}/{number}", f"{name}x{number}")
        assert rig.keyword_keys(f"{name}x{number}") == [f"{name}/{number}"]
        rig.searcher.index("") if number % 3 else rig.searcher.step(idle=True)


def in_a_process(path, name):
    rig = Rig(path, WordEmbedder())
    write_search_and_index(rig, name)
    rig.close()


def test_threads_see_their_writes(rig):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: write_search_and_index(rig, name), "abcd"))
    assert len(rig.search("?", 200)) == 100


def test_processes_see_each_others_writes_and_bring_back_nothing_erased(rig):
    context = multiprocessing.get_context("spawn")
    processes = [context.Process(target=in_a_process, args=(rig.path, name)) for name in "abc"]
    for process in processes:
        process.start()
    secrets = []
    while any(process.is_alive() for process in processes):
        secrets.append(f"secret{len(secrets)}z")
        rig.put(secrets[-1], secrets[-1])
        assert rig.keyword_keys(secrets[-1]) == secrets[-1:]
        rig.erase(secrets[-1])
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert [secret for secret in secrets if rig.traces(secret)] == []
    assert len(rig.search("?", 200)) == 75


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_can_search(rig):
    rig.put_all(filler(MIN_QUANTISED))
    rig.searcher.index("")
    rig.search("w1")
    child = multiprocessing.get_context("fork").Process(target=write_search_and_index, args=(rig, "child"))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
    assert rig.keyword_keys("childx7") == ["child/7"]


def test_nothing_heavy_is_imported_until_a_search(tmp_path):
    script = """
import sys
from pathlib import Path
from agent_memory.clock import system_clock
from agent_memory.search.config import SearchConfig
from agent_memory.search.folder_searcher import FolderSearcher
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.records import Write

path = Path(sys.argv[1])
store = LSMEngine(path)
store.write("", [Write("put", "note", "text")])
searcher = FolderSearcher(store, path / "index", SearchConfig(), system_clock, None)
searcher.recover(), searcher.step(True), searcher.stats(), searcher.close()
heavy = {"numpy", "faiss", "onnxruntime", "tokenizers", "yaml", "huggingface_hub", "Stemmer"}
print(sorted(heavy & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "store"], text=True)
    assert output == "[]\n"


def test_a_forked_child_can_quantise_after_its_parent_has():
    script = """
        import os, numpy
        from agent_memory.search.vectors import quantise
        matrix = numpy.random.default_rng(0).standard_normal((5000, 64), numpy.float32)
        quantise(matrix)
        if os.fork() == 0:
            os._exit(int(not len(quantise(matrix))))
        assert os.wait()[1] == 0
    """
    run_python(script)
