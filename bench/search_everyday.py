"""Search with the embedder included, from a cold start, and across thousands of namespaces.

    uv run python -m bench.search_everyday DATA

Chroma runs as it ships, with its own embedder. The texts are the turns in DATA/recall/locomo.jsonl.gz.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from agent_memory import AgentMemory
from bench.everyday_work import MEMORIES, QUERIES, cold, timed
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

_WITH_CHROMA = ["uv", "run", "--no-project", "--isolated", "--with", "chromadb", "--with", "tokenizers<1"]


def ours(folder: str, texts: list[str], queries: list[str]) -> dict[str, float]:
    with AgentMemory(folder) as memory:

        def add(batch: Sequence[str], first: int) -> None:
            memory.put_many((f"m/{number}", text) for number, text in enumerate(batch, first))

        figures = timed(add, memory.search, texts, queries)
    return figures | cold(["-m", "agent_memory", "--data-dir", folder, "search", queries[0]])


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
    queries = [question["question"] for question in found[0]["questions"][:QUERIES]]
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        own = in_fresh_process(ours, f"{folder}/ours", texts, queries)
        task = json.dumps([f"{folder}/chroma", texts, queries])
        theirs = json.loads(
            subprocess.check_output(
                [*_WITH_CHROMA, "python", "-m", "bench.everyday_work"], input=task, text=True
            )
        )
        rows = [
            [work, figure(own[work]), f"{figure(theirs[work])} ({theirs[work] / own[work]:.1f}x)"]
            for work in own
        ]
        print_table(f"{MEMORIES:,} memories, embedder included", ["Work", "Agent Memory", "Chroma"], rows)

        in_fresh_process(fill_namespaces, f"{folder}/tenants", args.namespaces, texts)
        figures = in_fresh_process(search_namespaces, f"{folder}/tenants", args.namespaces, queries)
        title = f"{args.namespaces:,} namespaces of 200 memories, embedder left out"
        print_table(
            title, ["Measure", "Agent Memory"], ([name, figure(value)] for name, value in figures.items())
        )


if __name__ == "__main__":
    main()
