"""Faults that other storage engines have shipped, where they need more than the sweeps to show.

| Fault | Test |
|---|---|
| An unsynced table in the manifest (horaedb 394), an unsynced rename (rocksdb 10573) | test_power_cuts |
| An old log's tail left unsynced at a switch (rocksdb 10560) | test_power_cuts |
| Tables deleted after a failed manifest sync (rocksdb 4990) | test_failing_disk |
| SIGBUS on a full disk (leveldb 150) | test_failing_disk: nothing is mapped |
| Log damage taken for its end (pebble 453) | test_damage |
"""

import errno
import os

import pytest
from helpers import config
from simulated_disk import SimulatedDisk
from workload import open_engine, put

from agent_memory import AgentMemory, StoreError


def test_versions_of_one_key_never_part_company(folder):
    """leveldb 320: they spanned two files, and only the newer moved down."""
    with AgentMemory(folder, config=config(table_bytes=200, level0_runs=2)) as memory:
        for version in range(12):
            memory.put_many({"a": "x", "k": f"{version} " * 100, "z": "x"})
            memory.flush()
            assert memory.get("k").split()[0] == str(version)
        assert [int(version.text.split()[0]) for version in memory.history("k")] == list(range(12))


def test_a_merge_of_the_upper_levels_keeps_tombstones(folder):
    """rocksdb 2722."""
    with AgentMemory(folder, config=config(level0_runs=2)) as memory:
        memory.put_many({f"k{number}": "x" * 2000 for number in range(1000)})
        memory.compact()
        memory.delete("k5")
        for _ in range(2):
            memory.put("other", "x")
            memory.flush()
        assert (memory.stats()["store"]["deeper_levels"], memory.get("k5")) == (2, None)


def test_a_scan_outlives_deletes_and_the_removal_of_its_tables(folder):
    """surrealkv 351 and slatedb 604."""
    texts = {f"k{number:03}": "x" * 100 for number in range(300)}
    with AgentMemory(folder, config=config(table_bytes=2000)) as writer, AgentMemory(folder) as reader:
        writer.put_many(texts)
        writer.flush()
        scan = reader.scan()
        for key in texts:
            writer.delete(key)
        writer.compact()
        assert not list(folder.glob("tables/*"))
        assert dict(scan) == texts


def test_opening_spares_tables_that_are_still_being_written():
    """slatedb 1044."""
    disk = SimulatedDisk()
    engine = open_engine(disk)
    put("k", "text").run(engine)
    disk.before_call = lambda name, path: name == "sync" and "/tables/" in path and open_engine(disk)
    engine.flush()
    assert open_engine(disk.after_power_cut()).get("", "k") == "text"


@pytest.mark.parametrize("rotates", [False, True])
def test_writes_after_a_torn_one_are_kept(rotates):
    """cqlite 1390, and rocksdb 7784: a full disk left a damaged log followed by an empty one."""
    disk = SimulatedDisk()
    engine = open_engine(disk)
    put("before", "x").run(engine)

    def fill_up(name, path):
        if name == "write":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    disk.before_call = fill_up
    with pytest.raises(StoreError, match="No space"):
        engine.flush() if rotates else put("torn", "x" * 200).run(engine)
    disk = disk.after_kill()
    put("after", "x").run(open_engine(disk))
    assert list(open_engine(disk.after_power_cut()).keys("")) == ["after", "before"]


def test_two_openings_in_one_process_exclude_each_other_like_two_processes(folder):
    """leveldb 126."""
    with AgentMemory(folder) as first:
        for number in range(5):
            with AgentMemory(folder) as second:
                assert [first.append("k", "x"), second.append("k", "y")] == [2 * number + 1, 2 * number + 2]
                first.compact()
        assert first.get("k").split() == ["x", "y"] * 5


def test_truncating_an_open_table_is_an_error_and_not_a_crash(folder):
    """leveldb 252, and what an editor does when it saves."""
    with AgentMemory(folder, config=config(cache_bytes=0)) as memory:
        memory.put("k", "text")
        memory.flush()
        assert memory.get("k") == "text"
        next(folder.glob("tables/*.md")).write_text("")
        with pytest.raises(StoreError, match="damaged or was edited"):
            memory.get("k")


def test_a_scan_never_needs_a_table_outside_its_range(folder):
    """It has not opened those, and a Bloom filter's false positive must not send it there."""
    with AgentMemory(folder, config=config(durability="process")) as writer, AgentMemory(folder) as reader:
        writer.put_many({f"z/{number}": "x" for number in range(400)})
        writer.flush()
        for number in range(2000):
            writer.append(f"a/{number}", "x")
        assert reader.get("z/1/absent") is None  # Loads the filter, and nothing else.
        scan = reader.scan("a")
        writer.compact()
        assert len(list(scan)) == 2000
