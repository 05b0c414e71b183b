"""Processes, threads, forks and users on one folder."""

import os
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from helpers import config, contents, run_python

from agent_memory import AgentMemory, ConflictError, StoreError
from bench.torture import torture


def test_eight_processes_that_are_killed_at_random(folder):
    tally = torture(folder, kills=60, seed=1)
    assert min(tally[name] for name in ("acknowledged writes", "searches", "flushes and compactions")) > 0


@pytest.mark.parametrize("durability", ["disk", "process"])
def test_threads_lose_no_write_and_see_whole_batches(folder, durability):
    stop = threading.Event()

    def write(thread):
        for number in range(100):
            memory.put_many({f"pair/{thread}/left": str(number), f"pair/{thread}/right": str(number)})
            assert memory.get(f"pair/{thread}/left") == str(number)
            while True:
                last = memory.history("counter")[-1] if number % 10 == 0 else None
                with suppress(ConflictError):
                    last and memory.put("counter", str(int(last.text) + 1), if_seq=last.seq)
                    break

    def scan_and_compact():
        while not stop.is_set():
            texts = [text for _, text in memory.scan("pair")]
            assert texts[::2] == texts[1::2]
            memory.compact()

    settings = config(memtable_bytes=20_000, durability=durability)
    with AgentMemory(folder, config=settings) as memory, ThreadPoolExecutor(9) as pool:
        memory.put("counter", "0")
        watching = pool.submit(scan_and_compact)
        try:
            list(pool.map(write, range(8)))
        finally:
            stop.set()
        watching.result()
        assert memory.get("counter") == "80"
        assert {len(memory.history(key)) for key in memory.keys("pair")} == {100}


def test_forked_children_share_the_store_and_none_of_its_locks(folder):
    script = """
        import os, sys, threading
        from agent_memory import AgentMemory, Config
        config = Config()
        config.lsm.memtable_bytes = 20_000
        memory, stop = AgentMemory(sys.argv[1], config=config), threading.Event()
        memory.put("warm", "up")
        memory.compact()

        def keep_every_lock_busy():
            while not stop.is_set():
                memory.append("parent", "x")
                memory.compact()

        busy = threading.Thread(target=keep_every_lock_busy)
        busy.start()
        for child in range(20):
            if (pid := os.fork()) == 0:
                memory.put(f"child/{child}", memory.get("warm"))
                memory.flush()
                os._exit(0) if child % 2 else sys.exit(0)
            assert os.waitpid(pid, 0)[1] == 0
            assert memory.get(f"child/{child}") == "up"
        stop.set()
        busy.join()
    """
    run_python(script, folder)
    with AgentMemory(folder) as memory:
        assert [len(memory.history(key)) for key in memory.keys("child")] == [1] * 20


def test_an_interrupted_write_leaves_the_store_usable(folder):
    script = """
        import random, signal, sys
        from agent_memory import AgentMemory, Config
        config = Config()
        config.lsm.memtable_bytes = 10**8
        memory, acknowledged, rng = AgentMemory(sys.argv[1], config=config), [], random.Random(1)
        memory.put("warm", "up")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for round in range(1500):
            try:
                signal.setitimer(signal.ITIMER_REAL, rng.uniform(1e-6, 3e-4))
                for number in range(1000):
                    memory.put(f"{round}/{number}", "text")
                    acknowledged.append(f"{round}/{number}")
            except KeyboardInterrupt:
                pass
        memory.put("last", "text")
        assert set(acknowledged) <= set(memory.keys()) == set(AgentMemory(sys.argv[1]).keys())
    """
    run_python(script, folder)


def test_a_read_only_folder_opens_for_reading(tmp_path):
    folder = tmp_path / "store"
    with AgentMemory(folder) as memory:
        memory.put("flushed", "in a table")
    run_python(
        "import os, sys, agent_memory as a; a.AgentMemory(sys.argv[1]).put('logged', 'x'); os._exit(0)",
        folder,
    )
    before, paths = contents(folder), [folder, *folder.rglob("*")]
    script = """
        import os, sys
        from agent_memory import AgentMemory, StoreError
        import sortedcontainers
        if os.geteuid() == 0:  # Root may write anywhere.
            os.chroot(sys.argv[1])
            os.setuid(65534)
            sys.argv[1] = "/"
        with AgentMemory(os.path.join(sys.argv[1], "store")) as memory:
            print(dict(memory.scan()))
            try:
                memory.put("k", "x")
            except StoreError as error:
                print(error)
    """
    tmp_path.chmod(0o755)
    for path in paths:
        path.chmod(0o555 if path.is_dir() else 0o444)
    try:
        output = run_python(script, tmp_path).stdout
    finally:
        for path in paths:
            path.chmod(0o700)
    assert "{'flushed': 'in a table', 'logged': 'x'}" in output
    assert "open for reading only" in output
    assert contents(folder) == before


def test_deleting_lock_files_does_not_let_two_writers_collide(folder, memory):
    memory.put("warm", "up")
    shutil.rmtree(folder / "locks")

    def write(store):
        return [store.append("k", "x") for _ in range(500)]

    with AgentMemory(folder) as other, ThreadPoolExecutor(2) as pool:
        first, second = pool.map(write, [memory, other])
    assert [version.seq for version in memory.history("k")] == sorted(first + second)


def test_a_reader_follows_a_writer_and_changes_nothing(folder, memory):
    with AgentMemory(folder, config=config(read_only=True)) as reader:
        for number in range(5):
            memory.put("k", str(number))
            assert reader.get("k") == str(number)
            memory.compact()
        for change in (reader.flush, reader.erase_all, lambda: reader.delete("k")):
            with pytest.raises(StoreError, match="read"):
                change()


def test_only_the_owner_can_read_a_new_store_or_its_backup(tmp_path):
    umask = os.umask(0)
    try:
        with AgentMemory(tmp_path / "new/store") as memory:
            memory.put("k", "private")
            memory.index()
            memory.flush()
            memory.backup(tmp_path / "new/copy")
    finally:
        os.umask(umask)
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new").rglob("*")}
    assert {path.suffix for path in modes} >= {".md", ".log", ".segment"}
    assert not [path for path, mode in modes.items() if mode & 0o077]
