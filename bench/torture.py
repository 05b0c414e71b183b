"""Processes write, read, search, erase and compact one store while they are killed at random.

    uv run python -m bench.torture [--kills 3000] [--seed N]

Each answer is compared with what was acknowledged, and is asked of another process than the one that wrote.
"""

import argparse
import multiprocessing
import random
import tempfile
import threading
import time
import traceback
import zlib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from agent_memory import AgentMemory, Config, ConflictError, SemanticCompactor, check_store

_LOCK_OUT_SECONDS = 60
_KEYS_EACH = 6
_CONTEXT = multiprocessing.get_context("forkserver")


class _QuickEmbedder:
    name = "torture"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [[zlib.crc32(text.encode(), axis) % 99 + 1 for axis in range(8)] for text in texts]


class _Client:
    """What a process can be asked to do. The store is set up to rotate, flush and merge all the time."""

    def __init__(self, folder: str) -> None:
        config = Config()
        config.lsm.memtable_bytes, config.lsm.table_bytes, config.lsm.level0_runs = 6000, 8000, 2
        config.background.flush_after_seconds = config.background.merge_after_seconds = 0
        compactor = SemanticCompactor(provider="local")
        self.memory = AgentMemory(folder, config=config, compactor=compactor, embedder=_QuickEmbedder())

    def __getattr__(self, name: str) -> Any:
        return getattr(self.memory, name)

    def originals(self, keys: list[str]) -> list[list[str]]:
        return [[version.text for version in self.memory.history(key) if version.is_original] for key in keys]

    def current(self, prefix: str) -> dict[str, str]:
        return dict(self.memory.scan(prefix, raw=True))

    def first_hit(self, query: str, prefix: str) -> str | None:
        return next(
            (hit.key for hit in self.memory.search(query, prefix=prefix) if hit.why["keywords"]), None
        )

    def count(self) -> None:
        while True:
            last = self.memory.history("counter")[-1]
            with suppress(ConflictError):
                self.memory.put("counter", str(int(last.text) + 1), if_seq=last.seq)
                return

    def problems(self) -> list[str]:
        with tempfile.TemporaryDirectory() as copy:
            return check_store(self.memory.path).problems + check_store(self.memory.backup(copy)).problems


def _serve(folder: str, connection: Connection) -> None:
    try:
        client = _Client(folder)
        while True:
            name, arguments = connection.recv()
            connection.send((True, getattr(client, name)(*arguments)))
    except Exception:
        connection.send((False, traceback.format_exc()))


class _Killed(Exception):
    """The call may or may not have taken effect."""


class _Process:
    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._start()

    def _start(self) -> None:
        self._connection, theirs = _CONTEXT.Pipe()
        process = _CONTEXT.Process(target=_serve, args=(self._folder, theirs), daemon=True)
        process.start()
        self.process = process
        theirs.close()

    def call(self, name: str, *arguments: object) -> Any:
        with self._lock:
            try:
                self._connection.send((name, arguments))
                _require(self._connection.poll(_LOCK_OUT_SECONDS), f"{name} was locked out")
                succeeded, result = self._connection.recv()
            except (EOFError, OSError):
                self.process.join()
                self._start()
                raise _Killed from None
        _require(succeeded, f"{name} failed:\n{result}")
        return result


class _Driver:
    """Owns the keys under one prefix, and knows what they must hold."""

    def __init__(self, number: int, processes: list[_Process], seed: int) -> None:
        self.prefix = f"driver-{number}"
        self.histories: dict[str, list[str]] = {f"{self.prefix}/{key}": [] for key in range(_KEYS_EACH)}
        self.erased: list[str] = []
        self.tally: Counter[str] = Counter()
        self._own, self._others = processes[number], processes[:number] + processes[number + 1 :]
        self._rng = random.Random(f"{seed} {number}")

    def run(self, stop: threading.Event) -> None:
        actions = {self._put: 40, self._delete: 6, self._erase: 3, self._count: 10, self._look: 20}
        actions |= {self._maintain: 5, self._check: 1}
        while not stop.is_set():
            with suppress(_Killed):
                self._rng.choices(list(actions), list(actions.values()))[0]()

    def _ask_another(self, name: str, *arguments: object) -> Any:
        while True:
            with suppress(_Killed):
                return self._rng.choice(self._others).call(name, *arguments)

    def _change(self, after: dict[str, list[str]], name: str, argument: object) -> None:
        allowed = [list(after.values())]
        try:
            self._own.call(name, argument)
            self.tally["acknowledged writes"] += 1
        except _Killed:
            allowed.append([self.histories[key] for key in after])
            self.tally["writes cut short"] += 1
        found = self._ask_another("originals", list(after))
        _require(found in allowed, f"after {name}, {list(after)} hold {found}, and not one of {allowed}")
        self.histories.update(zip(after, found, strict=True))

    def _put(self) -> None:
        keys = self._rng.sample(list(self.histories), self._rng.choice([1, 1, 3]))
        batch = {key: f"w{self._rng.getrandbits(64)}" + " filler" * self._rng.randrange(40) for key in keys}
        self._change({key: [*self.histories[key], batch[key]] for key in keys}, "put_many", batch)

    def _delete(self) -> None:
        key = self._rng.choice(list(self.histories))
        self._change({key: []}, "delete", key)

    def _erase(self) -> None:
        key = self._rng.choice(list(self.histories))
        self._ask_another("erase", key)
        self.erased += [text.split()[0] for text in self.histories[key]]
        self.histories[key] = []
        self.tally["erases"] += 1

    def _count(self) -> None:
        self.tally["counts begun"] += 1
        self._own.call("count")
        self.tally["counts"] += 1

    def _look(self) -> None:
        expected = {key: texts[-1] for key, texts in self.histories.items() if texts}
        found = self._ask_another("current", self.prefix)
        _require(found == expected, f"a scan gave {found}, and not {expected}")
        searches = [(text.split()[0], key) for key, text in expected.items()] + [
            (w, None) for w in self.erased[-1:]
        ]
        for word, key in self._rng.sample(searches, min(len(searches), 1)):
            hit = self._ask_another("first_hit", word, self.prefix)
            _require(hit == key, f"a search for {word} gave {hit}, and not {key}")
            self.tally["searches"] += 1

    def _maintain(self) -> None:
        self._own.call(self._rng.choice(["flush", "compact"]))
        self.tally["flushes and compactions"] += 1

    def _check(self) -> None:
        problems = self._own.call("problems")
        _require(not problems, f"the store or its backup is damaged: {problems}")
        self.tally["checks and backups"] += 1


def _require(condition: object, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)


def torture(folder: Path, kills: int, seed: int, process_count: int = 8) -> Counter[str]:
    """Raises `AssertionError` at the first broken promise."""
    _CONTEXT.set_forkserver_preload([__name__, "agent_memory.search.retrieval"])
    with AgentMemory(folder) as memory:
        memory.put("counter", "0", verbatim=True)
    processes = [_Process(str(folder)) for _ in range(process_count)]
    drivers = [_Driver(number, processes, seed) for number in range(process_count)]
    rng, stop = random.Random(seed), threading.Event()
    with ThreadPoolExecutor(process_count) as pool:
        running = [pool.submit(driver.run, stop) for driver in drivers]
        try:
            for _ in range(kills):
                if wait(running, rng.expovariate(10), FIRST_EXCEPTION).done:
                    break
                rng.choice(processes).process.kill()
        finally:
            stop.set()
    for process in processes:
        process.process.kill()
        process.process.join()
    for future in running:
        future.result()
    tally = sum((driver.tally for driver in drivers), Counter[str]())
    _verify_the_end(folder, drivers, tally)
    return tally


def _verify_the_end(folder: Path, drivers: list[_Driver], tally: Counter[str]) -> None:
    stored = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    client = _Client(str(folder))
    with client.memory:
        for driver in drivers:
            found = client.originals(list(driver.histories))
            _require(found == list(driver.histories.values()), f"{driver.prefix} ended as {found}")
            _require(not any(word.encode() in stored for word in driver.erased), "an erased text is on disk")
        counter = int(client.memory.get("counter") or "")
        _require(
            tally["counts"] <= counter <= tally["counts begun"], f"the counter is {counter} after {tally}"
        )
        _require(not (problems := client.problems()), f"the store is damaged: {problems}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=3000, help="about ten a second")
    parser.add_argument("--seed", type=int, default=time.time_ns())
    args = parser.parse_args()
    print(f"Seed {args.seed}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        tally = torture(Path(folder), args.kills, args.seed)
    print(f"No promise was broken in {args.kills:,} kills:")
    print("\n".join(f"{count:>10,} {name}" for name, count in sorted(tally.items())))


if __name__ == "__main__":
    main()
