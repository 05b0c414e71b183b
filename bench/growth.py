"""Shows how time and memory grow with a key's versions, with short-lived writers and with tenants.

uv run python -m bench.growth
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from agent_memory import AgentMemory, Config
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.lsm.filesystem import OsFilesystem
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.levels import Levels
from agent_memory.store.lsm.stored_keys import hash_key
from bench.harness import (
    figure,
    folder_bytes,
    in_fresh_process,
    key_of,
    memories,
    print_machine,
    print_table,
    process_figure,
    seconds_of,
)

_TEXTS = memories(400)


def _unsynced() -> Config:
    return Config(lsm=LSMConfig(durability="process", cache_bytes=0))


def versions(count: int, kind: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, AgentMemory(folder, config=_unsynced()) as memory:
        memory.put("warm", "up")
        memory.compact()
        write = getattr(memory, kind)
        writing = seconds_of(lambda: [write("key", _TEXTS[number % len(_TEXTS)]) for number in range(count)])
        figures = {
            "Write and compact (µs a version)": (writing + seconds_of(memory.compact)) / count * 1e6,
            "Get (µs)": median(seconds_of(lambda: memory.get("key")) for _ in range(5)) * 1e6,
            "History (µs a version)": seconds_of(lambda: memory.history("key")) / count * 1e6,
        }
        if len(memory.history("key")) != count:
            raise AssertionError("versions were lost")
    return figures | {"Peak memory (MB)": process_figure("status", "VmHWM") / 1000}


def _write_once(folder: str, number: int) -> None:
    with AgentMemory(folder) as memory:
        memory.put(key_of(number), _TEXTS[number % len(_TEXTS)])


def short_lived_writers(count: int) -> list[list[str]]:
    """Forked after the imports, which would otherwise be most of the time."""
    import agent_memory.store.lsm.merge
    import agent_memory.store.lsm.table_writer  # noqa: F401

    rows, block = [], max(count // 5, 1)
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, count, block):
            start = time.perf_counter()
            for number in range(first, first + block):
                process = multiprocessing.get_context("fork").Process(
                    target=_write_once, args=(folder, number)
                )
                process.start()
                process.join()
            milliseconds = (time.perf_counter() - start) / block * 1e3
            peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
            tables, size_mb = len(list(Path(folder).glob("tables/*.md"))), folder_bytes(Path(folder)) / 1e6
            rows.append(
                [f"{first + block:,}", figure(milliseconds), figure(peak_mb), str(tables), figure(size_mb)]
            )
        with AgentMemory(folder) as memory:
            if memory.stats()["keys"] != first + block:
                raise AssertionError("writes were lost")
    return rows


def tenants(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, AgentMemory(folder, config=_unsynced()) as memory:
        for tenant in range(count):
            memory.namespace(f"t{tenant}").put_many((key_of(n), _TEXTS[n]) for n in range(200))
        memory.compact()
        written_before = process_figure("io", "wchar")
        erases = [
            seconds_of(memory.namespace(f"t{tenant}").erase_all) for tenant in range(0, count, count // 5)
        ]
        return {
            "Store (MB)": folder_bytes(Path(folder)) / 1e6,
            "Erase a tenant (ms)": median(erases) * 1e3,
            "Rewritten by it (MB)": (process_figure("io", "wchar") - written_before) / len(erases) / 1e6,
        }


def bloom_false_positives(keys: int = 200_000) -> float:
    with tempfile.TemporaryDirectory() as path:
        with AgentMemory(path) as memory:
            memory.put_many((key_of(number), "") for number in range(keys))
            memory.compact()
        folder = Folder(OsFilesystem(), path)
        levels = Levels(folder, folder.read_manifest(), 0, None)
        absent = map(key_of, range(keys, 2 * keys))
        return sum(len(levels.candidates(key, hash_key(key.encode()))) for key in absent) / keys


def _print_cases(title: str, cases: dict[str, Callable[[], dict[str, float]]]) -> None:
    results = {name: measure() for name, measure in cases.items()}
    header = next(iter(results.values()))
    print_table(title, ["", *header], ([name, *map(figure, row.values())] for name, row in results.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=10_000)
    processes = parser.parse_args().processes
    print_machine()
    _print_cases(
        "One key",
        {
            f"{count:,} {kind}s": partial(in_fresh_process, versions, count, kind)
            for kind in ("put", "append")
            for count in (10_000, 100_000)
        },
    )
    _print_cases(
        "Tenants of 200 memories", {f"{n:,}": partial(in_fresh_process, tenants, n) for n in (500, 5000)}
    )
    print(f"\nBloom false positives: {bloom_false_positives():.2%}")
    header = ["Processes so far", "Each (ms)", "Peak memory (MB)", "Tables", "Store (MB)"]
    print_table("Processes that each write once", header, in_fresh_process(short_lived_writers, processes))


if __name__ == "__main__":
    main()
