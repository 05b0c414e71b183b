"""The everyday work that is timed, and Chroma doing it. Run as a module, it takes and prints JSON.

It imports nothing of Agent Memory: Chroma's embedder needs an older `tokenizers`, and so its own environment.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median

from bench.harness import seconds_of

MEMORIES, QUERIES, _COLD_STARTS = 1000, 50, 5
_COLD_CHROMA = """
import sys, chromadb
client = chromadb.PersistentClient(sys.argv[1], chromadb.Settings(anonymized_telemetry=False))
print(client.get_collection("memories").query(query_texts=[sys.argv[2]], n_results=10)["documents"])
"""


def timed(
    add: Callable[[Sequence[str], int], object],
    search: Callable[[str], object],
    texts: list[str],
    queries: list[str],
) -> dict[str, float]:
    add(texts[:1], 0)
    search("Loads the model.")
    loaded = texts[1:MEMORIES]

    def put_then_search(number: int) -> None:
        add(texts[MEMORIES + number :][:1], MEMORIES + number)
        search(queries[number])

    return {
        "Ingest, ms a memory": 1e3
        * seconds_of(lambda: (add(loaded, 1), search("Waits for the index.")))
        / len(loaded),
        "Search, ms": 1e3 * median(seconds_of(partial(search, query)) for query in queries),
        "Put then search, ms": 1e3
        * median(seconds_of(partial(put_then_search, n)) for n in range(len(queries))),
    }


def chroma(folder: str, texts: list[str], queries: list[str]) -> dict[str, float]:
    import chromadb

    collection = chromadb.PersistentClient(
        folder, chromadb.Settings(anonymized_telemetry=False)
    ).create_collection("memories")

    def add(batch: Sequence[str], first: int) -> None:
        collection.add(ids=[str(first + number) for number in range(len(batch))], documents=list(batch))

    figures = timed(add, lambda query: collection.query(query_texts=[query], n_results=10), texts, queries)
    return figures | cold(["-c", _COLD_CHROMA, folder, queries[0]])


def cold(arguments: list[str]) -> dict[str, float]:
    run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
    return {"A new process's search, ms": 1e3 * median(seconds_of(run) for _ in range(_COLD_STARTS))}


if __name__ == "__main__":
    print(json.dumps(chroma(*json.load(sys.stdin))))
