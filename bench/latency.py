"""Times single gets and synced puts while the background is at work, against the same store at rest.

uv run python -m bench.latency
"""

import argparse
import random
import socket
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from statistics import median

from agent_memory import AgentMemory, Config, SemanticCompactor
from bench.harness import figure, key_of, memories, percentile, print_machine, print_table

_BLOCK_SAMPLES, _MAX_BLOCKS = 500, 8
_TEXTS = memories(400)
_new_numbers = count(10**9)

Situation = Callable[[str], AbstractContextManager[tuple[AgentMemory, Callable[[], bool]]]]
"""Opens the store and sets work going. The function says whether that work is still under way."""


@contextmanager
def at_rest(folder: str) -> Iterator[tuple[AgentMemory, Callable[[], bool]]]:
    with AgentMemory(folder) as memory:
        yield memory, lambda: True


@contextmanager
def waiting_for_a_model(folder: str) -> Iterator[tuple[AgentMemory, Callable[[], bool]]]:
    """The real client, and a server that takes the request and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        compactor = SemanticCompactor(base_url=f"http://127.0.0.1:{server.getsockname()[1]}/v1", model="any")
        with AgentMemory(folder, compactor=compactor) as memory:
            for version in range(Config().compaction.max_unmerged_versions):
                memory.put("merged", f"The release is planned for week {version}.")
            server.settimeout(60)
            with server.accept()[0]:
                yield memory, lambda: not memory.history("merged")[-1].sources
            memory.delete("merged")


@contextmanager
def compacting(folder: str) -> Iterator[tuple[AgentMemory, Callable[[], bool]]]:
    """Full logs make a merge due, as they do in a busy store."""
    with AgentMemory(folder) as memory:
        while memory.stats()["store"]["level0_runs"] < 2 * Config().lsm.level0_runs:
            memory.put_many((key_of(next(_new_numbers)), text) for text in _TEXTS * 33)
            memory.put(key_of(next(_new_numbers)), "")
            while len(memory.inspect()["logs"]) > 1:
                time.sleep(0.01)

        def is_merging() -> bool:
            return sum(table["level"] == 0 for table in memory.inspect()["tables"]) > 0

        yield memory, is_merging
        memory.wait()


@contextmanager
def indexing_keywords(folder: str) -> Iterator[tuple[AgentMemory, Callable[[], bool]]]:
    """An import into a namespace that has an index, which the background notices when the store is idle."""
    with AgentMemory(folder) as memory:
        imported, texts = memory.namespace("imported"), _TEXTS * 100
        imported.put("first", "text")
        imported.index()
        imported.put_many((key_of(n), f"{text} {n}") for n, text in enumerate(texts))

        def passages() -> int:
            return int(memory.namespace("empty").stats()["search"]["passages"])

        while passages() <= 1:
            time.sleep(0.05)
        yield memory, lambda: passages() < len(texts)
        imported.erase_all()


@contextmanager
def embedding(folder: str) -> Iterator[tuple[AgentMemory, Callable[[], bool]]]:
    """A search finds too large a backlog, and leaves it to the background."""
    with AgentMemory(folder) as memory:
        imported = memory.namespace("imported")
        imported.put_many((key_of(n), f"{text} {n}") for n, text in enumerate(_TEXTS * 20))
        imported.search("anything")
        time.sleep(1)
        yield memory, lambda: imported.search("anything").vectors_behind > 0
        imported.erase_all()


SITUATIONS: dict[str, Situation] = {
    "At rest": at_rest,
    "A merge waits for a model": waiting_for_a_model,
    "Tables are compacted": compacting,
    "Keywords are indexed": indexing_keywords,
    "Texts are embedded": embedding,
}


def measure(situation: Situation, folder: str, keys: int) -> dict[str, float]:
    rng, clock = random.Random(), time.perf_counter
    samples: list[tuple[float, float]] = []
    with situation(folder) as (memory, is_under_way):
        for number in rng.choices(range(keys), k=200):  # Opens the tables.
            memory.get(key_of(number))
        for _ in range(_MAX_BLOCKS):
            block = []
            for number in rng.choices(range(keys), k=_BLOCK_SAMPLES):
                old_key, new_key = key_of(number), key_of(next(_new_numbers))
                start = clock()
                text = memory.get(old_key)
                between = clock()
                memory.put(new_key, text or "")
                block.append((between - start, clock() - between))
            if not is_under_way():
                break
            samples += block
    if not samples:
        raise RuntimeError(f"{situation.__name__} ended before anything was measured")
    seconds = dict(zip(("Get", "Synced put"), zip(*samples, strict=True), strict=True))
    return {
        f"{work} {name}": 1e6 * percentile(values, share)
        for work, values in seconds.items()
        for name, share in (("p50", 0.5), ("p99", 0.99))
    }


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args(argv)
    print_machine()
    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for _ in range(args.rounds):
        for name, situation in SITUATIONS.items():
            with tempfile.TemporaryDirectory() as folder:
                with AgentMemory(folder) as memory:
                    memory.put_many((key_of(n), _TEXTS[n % len(_TEXTS)]) for n in range(args.keys))
                for work, value in measure(situation, folder, args.keys).items():
                    results[name][work].append(value)

    rest = {work: median(values) for work, values in results["At rest"].items()}
    rows = [
        [
            name,
            *(
                f"{figure(median(figures[work]))} ({median(figures[work]) / rest[work]:.1f}x)"
                for work in rest
            ),
        ]
        for name, figures in results.items()
    ]
    print_table(f"Microseconds, median of {args.rounds}", ["While", *rest], rows)


if __name__ == "__main__":
    main()
