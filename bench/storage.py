"""Times put, get, scan and compaction beside RocksDB and SQLite.

uv run --group peers python -m bench.storage --keys 10000 1000000 --bytes 400 8192
"""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from agent_memory.store.lsm.filesystem import OsFilesystem
from bench.contenders import CONTENDERS, Contender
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

Figures = dict[str, float]
"""By name. Less is better in each."""

_GETS = 200_000
_SYNCED_PUTS = 8_000
_THREADS = 8


def _put_all(store: Contender, numbers: range, texts: Sequence[str]) -> None:
    put, count = store.writer(), len(texts)
    for number in numbers:
        put(key_of(number), texts[number % count])


def _warm_up(name: str) -> None:
    """Libraries that a contender imports on first use are not part of its sustained speed."""
    with tempfile.TemporaryDirectory() as folder:
        store = CONTENDERS[name](Path(folder, "store"), False)
        store.writer()("key", "text")
        store.compact()
        store.close()


def load(name: str, folder: Path, keys: int, size_bytes: int) -> Figures:
    _warm_up(name)
    store, texts = CONTENDERS[name](folder, False), memories(size_bytes)
    written_before = process_figure("io", "wchar")
    seconds = seconds_of(lambda: _put_all(store, range(keys), texts)) + seconds_of(store.settle)
    written_bytes = process_figure("io", "wchar") - written_before
    store.close()
    user_bytes = keys * (len(key_of(0)) + size_bytes)
    return {
        "Unsynced put, sustained (µs)": seconds / keys * 1e6,
        "Peak memory while loading (MB)": process_figure("status", "VmHWM") / 1000,
        "Write amplification": written_bytes / user_bytes,
        "Space amplification": folder_bytes(folder) / user_bytes,
    }


def read(name: str, folder: Path, keys: int, size_bytes: int) -> Figures:
    _warm_up(name)
    rng, texts = random.Random(2), memories(size_bytes)

    openings = []
    for number in rng.choices(range(keys), k=15):
        start = time.perf_counter()
        store = CONTENDERS[name](folder, True)
        text = store.reader()(key_of(number))
        openings.append(time.perf_counter() - start)
        store.close()
        if text != texts[number % len(texts)]:
            raise AssertionError(f"{name} returned the wrong text")

    store = CONTENDERS[name](folder, True)
    get = store.reader()

    def microseconds_per_get(numbers: Sequence[int], expected_bytes: int) -> float:
        wanted, found_bytes = list(map(key_of, numbers)), 0
        start = time.perf_counter()
        for key in wanted:
            found_bytes += len(get(key) or "")
        seconds = time.perf_counter() - start
        if found_bytes != expected_bytes * len(wanted):
            raise AssertionError(f"{name} returned {found_bytes:,} bytes")
        return seconds / len(wanted) * 1e6

    figures = {
        "Open and first get (ms)": median(openings) * 1e3,
        "Get, each key once (µs)": microseconds_per_get(
            rng.sample(range(keys), min(keys, _GETS)), size_bytes
        ),
        "Get, random keys (µs)": microseconds_per_get(rng.choices(range(keys), k=_GETS), size_bytes),
        "Get, absent keys (µs)": microseconds_per_get(range(keys, keys + _GETS // 4), 0),
    }
    start = time.perf_counter()
    if sum(len(text) for _, text in store.scan()) != keys * size_bytes:
        raise AssertionError(f"{name} scanned the wrong texts")
    figures["Scan (µs a key)"] = (time.perf_counter() - start) / keys * 1e6
    figures["Peak memory while reading (MB)"] = process_figure("status", "VmHWM") / 1000
    store.close()
    return figures


def write_synced(name: str, folder: Path, keys: int, size_bytes: int) -> Figures:
    _warm_up(name)
    store, texts = CONTENDERS[name](folder, True), memories(size_bytes)
    first, second = range(keys, keys + _SYNCED_PUTS), range(keys + _SYNCED_PUTS, keys + 2 * _SYNCED_PUTS)
    alone = seconds_of(lambda: _put_all(store, first, texts)) + seconds_of(store.settle)
    with ThreadPoolExecutor(_THREADS) as pool:
        shares = [second[thread::_THREADS] for thread in range(_THREADS)]
        together = seconds_of(lambda: list(pool.map(lambda share: _put_all(store, share, texts), shares)))
    together += seconds_of(store.settle)
    store.close()
    return {
        "Synced put (µs)": alone / _SYNCED_PUTS * 1e6,
        f"Synced put, {_THREADS} threads (µs)": together / _SYNCED_PUTS * 1e6,
    }


def bare_sync(folder: Path, size_bytes: int) -> float:
    """The least that a synced put can cost: overwriting a file's next bytes, and syncing them."""
    file, data = OsFilesystem().open(str(folder / "floor"), "create"), b"x" * size_bytes
    for offset in range(0, _SYNCED_PUTS * size_bytes, 1 << 20):
        file.write(bytes(1 << 20), offset)
    file.sync()
    start = time.perf_counter()
    for number in range(_SYNCED_PUTS):
        file.write(data, number * size_bytes)
        file.sync()
    return (time.perf_counter() - start) / _SYNCED_PUTS * 1e6


def compact(name: str, folder: Path, keys: int, size_bytes: int) -> Figures:
    """After an update to every twentieth key, so that there is something to merge everywhere."""
    _warm_up(name)
    store = CONTENDERS[name](folder, False)
    _put_all(store, range(0, keys, 20), memories(size_bytes, seed=3))
    seconds = seconds_of(store.compact)
    store.close()
    return {"Full compaction (µs a key)": seconds / (keys + 2 * _SYNCED_PUTS) * 1e6}


def compare(keys: int, size_bytes: int, rounds: int, names: Sequence[str]) -> None:
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    floors = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            # Each phase for all contenders in turn, so that the machine's moods hit them alike.
            for phase in (load, read, write_synced, compact):
                if phase is write_synced:
                    floors.append(in_fresh_process(bare_sync, Path(folder), size_bytes))
                for name in names:
                    if phase is read:
                        _read_into_page_cache(Path(folder, name))
                    for work, value in in_fresh_process(
                        phase, name, Path(folder, name), keys, size_bytes
                    ).items():
                        results[work][name].append(value)

    rows = []
    for work, values in results.items():
        ours, *peers = (median(values[name]) for name in names)
        rows.append([work, figure(ours), *(f"{figure(peer)} ({peer / ours:.2f}x)" for peer in peers)])
    print_table(f"{keys:,} keys of {size_bytes:,} bytes, median of {rounds}", ["Work", *names], rows)
    print(f"\nA bare write and sync of the text took {figure(median(floors))} µs.")


def _read_into_page_cache(folder: Path) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, nargs="+", default=[10_000])
    parser.add_argument("--bytes", type=int, nargs="+", default=[400, 8192])
    parser.add_argument("--rounds", type=int, default=3)
    ours, *peers = CONTENDERS
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    args = parser.parse_args(argv)
    print_machine()
    for keys in args.keys:
        for size_bytes in args.bytes:
            compare(keys, size_bytes, args.rounds, [ours, *args.peers])


if __name__ == "__main__":
    main()
