"""Search with the embedder included, from a cold start, and across thousands of namespaces.

    uv run --group peers python -m bench.search_everyday DATA

Chroma runs as it ships, with its own embedder. The texts are the turns in DATA/recall/locomo.jsonl.gz.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from agent_memory import AgentMemory
from bench.harness import (
    figure,
    in_fresh_process,
    percentile,
    print_machine,
    print_table,
    process_figure,
    seconds_of,
)
from bench.recall_sets import histories

_MEMORIES, _QUERIES, _COLD_STARTS = 1000, 50, 5
_COLD_CHROMA = """
import sys, chromadb
client = chromadb.PersistentClient(sys.argv[1], chromadb.Settings(anonymized_telemetry=False))
print(client.get_collection("memories").query(query_texts=[sys.argv[2]], n_results=10)["documents"])
"""


def _figures(
    add: Callable[[Sequence[str], int], object],
    search: Callable[[str], object],
    texts: list[str],
    queries: list[str],
) -> dict[str, float]:
    add(texts[:1], 0)
    search("Loads the model.")
    loaded = texts[1:_MEMORIES]

    def put_then_search(number: int) -> None:
        add(texts[_MEMORIES + number :][:1], _MEMORIES + number)
        search(queries[number])

    return {
        "Ingest, ms a memory": 1e3
        * seconds_of(lambda: (add(loaded, 1), search("Waits for the index.")))
        / len(loaded),
        "Search, ms": 1e3 * median(seconds_of(partial(search, query)) for query in queries),
        "Put then search, ms": 1e3
        * median(seconds_of(partial(put_then_search, n)) for n in range(len(queries))),
    }


def ours(folder: str, texts: list[str], queries: list[str]) -> dict[str, float]:
    with AgentMemory(folder) as memory:

        def add(batch: Sequence[str], first: int) -> None:
            memory.put_many((f"m/{number}", text) for number, text in enumerate(batch, first))

        figures = _figures(add, memory.search, texts, queries)
    return figures | _cold(["-m", "agent_memory", "--data-dir", folder, "search", queries[0]])


def chroma(folder: str, texts: list[str], queries: list[str]) -> dict[str, float]:
    import chromadb

    collection = chromadb.PersistentClient(
        folder, chromadb.Settings(anonymized_telemetry=False)
    ).create_collection("memories")

    def add(batch: Sequence[str], first: int) -> None:
        collection.add(ids=[str(first + number) for number in range(len(batch))], documents=list(batch))

    figures = _figures(add, lambda query: collection.query(query_texts=[query], n_results=10), texts, queries)
    return figures | _cold(["-c", _COLD_CHROMA, folder, queries[0]])


def _cold(arguments: list[str]) -> dict[str, float]:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return {"A new process's search, ms": 1e3 * median(seconds_of(run) for _ in range(_COLD_STARTS))}


class _RandomEmbedder:
    name = "random"

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return np.random.default_rng().standard_normal((len(texts), 384), np.float32)


def fill_namespaces(folder: str, count: int, texts: list[str]) -> None:
    with AgentMemory(folder, embedder=_RandomEmbedder()) as memory:
        for number in range(count):
            space = memory.namespace(f"tenant-{number}")
            space.put_many((f"m/{n}", text) for n, text in enumerate(random.sample(texts, 200)))
            space.index()


def search_namespaces(folder: str, count: int, queries: list[str]) -> dict[str, float]:
    with AgentMemory(folder, embedder=_RandomEmbedder()) as memory:
        first, again = [], []
        for number in random.sample(range(count), count):
            search = partial(memory.namespace(f"tenant-{number}").search, random.choice(queries))
            first.append(1e3 * seconds_of(search))
            again.append(1e3 * seconds_of(search))
        return {
            "First search of a namespace, ms": median(first),
            "Its p99, ms": percentile(first, 0.99),
            "The next search, ms": median(again),
            "Peak memory, MB": process_figure("status", "VmHWM") / 1000,
            "Open files": len(os.listdir("/dev/fd")),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--namespaces", type=int, default=5000)
    args = parser.parse_args()
    found = histories(args.data, "locomo")
    texts = [turn["text"] for history in found for turn in history["turns"]]
    queries = [question["question"] for question in found[0]["questions"][:_QUERIES]]
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        own, theirs = (
            in_fresh_process(run, f"{folder}/{run.__name__}", texts, queries) for run in (ours, chroma)
        )
        rows = [
            [work, figure(own[work]), f"{figure(theirs[work])} ({theirs[work] / own[work]:.1f}x)"]
            for work in own
        ]
        print_table(f"{_MEMORIES:,} memories, embedder included", ["Work", "Agent Memory", "Chroma"], rows)

        in_fresh_process(fill_namespaces, f"{folder}/tenants", args.namespaces, texts)
        figures = in_fresh_process(search_namespaces, f"{folder}/tenants", args.namespaces, queries)
        title = f"{args.namespaces:,} namespaces of 200 memories, embedder left out"
        print_table(
            title, ["Measure", "Agent Memory"], ([name, figure(value)] for name, value in figures.items())
        )


if __name__ == "__main__":
    main()
