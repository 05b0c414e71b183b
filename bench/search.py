"""Times indexing and search beside Chroma and LanceDB, all given the same texts and vectors.

    uv run --group peers python -m bench.search [--memories 100000] [--data DATA]

Embedding is left out of every figure. Texts and vectors are generated, unless DATA names a folder with
`recall/*.jsonl.gz`: then its sentences are embedded with the default model first, which takes minutes.
"""

import argparse
import gzip
import json
import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean, median
from time import perf_counter
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from agent_memory import AgentMemory, Config
from agent_memory.models.embedder_local import LocalEmbedder
from agent_memory.search.signals import WEIGHTS
from bench.harness import in_fresh_process, process_figure

QUERIES = 200
LATER_PUTS = 100
GROUPS = 100
"""A filter on one group keeps 1% of the memories."""
BATCH = 5000
LIMIT = 10


@dataclass
class Corpus:
    """Memories to load, then memories to put one by one, then queries."""

    texts: list[str]
    vectors: NDArray[np.float32]

    @property
    def memories(self) -> range:
        return range(len(self.texts) - LATER_PUTS - QUERIES)

    @property
    def later_puts(self) -> range:
        return range(self.memories.stop, len(self.texts) - QUERIES)

    @property
    def queries(self) -> range:
        return range(len(self.texts) - QUERIES, len(self.texts))


def fields_of(number: int) -> dict[str, Any]:
    """Conversations of 20 turns, so that every signal of the ranking is at work."""
    return {
        "bucket": number % GROUPS,
        "session": f"s{number // 20}",
        "speaker": ("user", "assistant")[number % 2],
    }


def generated(count: int) -> Corpus:
    """Words follow Zipf's law within overlapping topics, and a text's vector is the sum of its words'."""
    random, vocabulary, topics = np.random.default_rng(0), 30_000, 200
    spellings = ["".join(letters) for letters in random.choice(list("bdfgklmnoprtuvaei"), (vocabulary, 6))]
    meanings = (random.standard_normal((vocabulary, 384)) / np.arange(4, 388) ** 0.5).astype(np.float32)
    shares = 1 / np.arange(10, vocabulary + 10)
    words = random.choice(vocabulary, (count, 40), p=shares / shares.sum())
    words[:, ::2] = (words[:, ::2] + random.integers(topics, size=(count, 1)) * 149) % vocabulary
    rows = [*words[:-QUERIES], *words[-QUERIES:, :6]]
    vectors = np.array([meanings[row].sum(axis=0) for row in rows])
    texts = [" ".join(map(spellings.__getitem__, row.tolist())) for row in rows]
    return Corpus(texts, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def from_conversations(data: Path, count: int) -> Corpus:
    sentences: dict[str, None] = {}
    questions: dict[str, None] = {}
    for path in sorted(data.glob("recall/*.jsonl.gz")):
        with gzip.open(path) as lines:
            for history in map(json.loads, lines):
                questions |= dict.fromkeys(question["question"] for question in history["questions"])
                for turn in history["turns"]:
                    sentences |= dict.fromkeys(re.findall(r"[A-Z][^.!?\n]{40,200}[.!?]", turn["text"]))
    texts = [*islice(sentences, count - QUERIES), *islice(questions, QUERIES)]
    if len(texts) < count:
        raise SystemExit(f"{data} has only {len(sentences):,} sentences and {len(questions)} questions")
    return Corpus(texts, LocalEmbedder().embed(texts))


class System(Protocol):
    has_keywords: bool

    def load(self, numbers: range) -> None: ...

    def put(self, number: int) -> None: ...

    def search(self, query: int, is_hybrid: bool, group: int | None = None) -> list[int]:
        """Fetches the hits' texts and metadata too, and returns their numbers."""

    def close(self) -> None: ...


class Ours:
    has_keywords = True
    name = "given"

    def __init__(self, folder: str, corpus: Corpus) -> None:
        import faiss  # noqa: F401  # Outside the timing, as the peers' imports are.

        self._texts, self._vectors = corpus.texts, corpus.vectors
        self._numbers = {text: number for number, text in enumerate(corpus.texts)}
        self._numbers |= {f"query{number}": number for number in corpus.queries}
        self._memory = AgentMemory(folder, embedder=self)
        config = Config()
        config.search.weights = {name: float(name == "vectors") for name in WEIGHTS}
        self._by_vector = AgentMemory(folder, config=config, embedder=self)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._vectors[[self._numbers.get(text, 0) for text in texts]]

    def load(self, numbers: range) -> None:
        for batch in batches(numbers):
            self._memory.put_many(
                {"key": f"m/{number}", "text": self._texts[number], "metadata": fields_of(number)}
                for number in batch
            )
        self._memory.index()
        self._memory.wait()

    def put(self, number: int) -> None:
        self._memory.put(f"m/{number}", self._texts[number], metadata=fields_of(number))

    def search(self, query: int, is_hybrid: bool, group: int | None = None) -> list[int]:
        text = self._texts[query] if is_hybrid else f"query{query}"
        memory = self._memory if is_hybrid else self._by_vector
        hits = memory.search(text, LIMIT, where=None if group is None else {"bucket": group})
        return [int(hit.key[2:]) for hit in hits]

    def close(self) -> None:
        self._memory.close()
        self._by_vector.close()


class Chroma:
    has_keywords = False  # Its embedded edition can filter by words, but not rank by them.

    def __init__(self, folder: str, corpus: Corpus) -> None:
        import chromadb

        self._corpus = corpus
        self._client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
        self._collection = self._client.create_collection(
            "memories", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
        )

    def load(self, numbers: range) -> None:
        for batch in batches(numbers):
            self._collection.add(
                ids=list(map(str, batch)),
                embeddings=self._corpus.vectors[batch.start : batch.stop],
                documents=self._corpus.texts[batch.start : batch.stop],
                metadatas=list(map(fields_of, batch)),
            )

    def put(self, number: int) -> None:
        self.load(range(number, number + 1))

    def search(self, query: int, is_hybrid: bool, group: int | None = None) -> list[int]:
        where = None if group is None else {"bucket": group}
        found = self._collection.query(self._corpus.vectors[query : query + 1], n_results=LIMIT, where=where)
        return list(map(int, found["ids"][0]))

    def close(self) -> None:
        self._client.close()


class LanceDB:
    has_keywords = True

    def __init__(self, folder: str, corpus: Corpus) -> None:
        import lancedb

        self._corpus, self._database = corpus, lancedb.connect(folder)

    def load(self, numbers: range) -> None:
        from lancedb.index import FTS, Bitmap, HnswSq

        self._table = self._database.create_table("memories", self._rows(numbers))
        self._table.create_index("vector", config=HnswSq(distance_type="cosine"))
        self._table.create_index("text", config=FTS())
        self._table.create_index("bucket", config=Bitmap())

    def put(self, number: int) -> None:
        self._table.add(self._rows(range(number, number + 1)))

    def search(self, query: int, is_hybrid: bool, group: int | None = None) -> list[int]:
        vector = self._corpus.vectors[query]
        if is_hybrid:
            request = self._table.search(query_type="hybrid").vector(vector).text(self._corpus.texts[query])
        else:
            request = self._table.search(vector)
        if group is not None:
            request = request.where(f"bucket = {group}", prefilter=True)
        # As wide a graph search as Chroma makes by default.
        request = request.distance_type("cosine").ef(100).limit(LIMIT)
        return list(request.to_arrow()["number"].to_pylist())

    def close(self) -> None:
        del self._table

    def _rows(self, numbers: range) -> Any:
        import pyarrow

        vectors = self._corpus.vectors[numbers.start : numbers.stop]
        columns = {
            "number": list(numbers),
            "text": self._corpus.texts[numbers.start : numbers.stop],
            **{name: [fields_of(number)[name] for number in numbers] for name in fields_of(0)},
            "vector": pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
        }
        return pyarrow.table(columns)


SYSTEMS: dict[str, Callable[[str, Corpus], System]] = {"ours": Ours, "chroma": Chroma, "lancedb": LanceDB}


def batches(numbers: range) -> Iterable[range]:
    return (numbers[start : start + BATCH] for start in range(0, len(numbers), BATCH))


def median_ms(work: Callable[[int], object], numbers: range) -> float:
    seconds = []
    for number in numbers:
        started = perf_counter()
        work(number)
        seconds.append(perf_counter() - started)
    return 1000 * median(seconds)


def measure(system: System, corpus: Corpus, folder: Path) -> dict[str, float]:
    started = perf_counter()
    system.load(corpus.memories)
    figures = {"Store and index, s": perf_counter() - started}
    figures["Disk, MB"] = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6

    def recall(query: int) -> float:
        cosines = corpus.vectors[: len(corpus.memories)] @ corpus.vectors[query]
        return (
            len(set(cosines.argpartition(-LIMIT)[-LIMIT:].tolist()) & set(system.search(query, False)))
            / LIMIT
        )

    def put_then_search(number: int) -> None:
        system.put(number)
        system.search(corpus.queries[number % QUERIES], system.has_keywords)

    figures["Vector recall@10"] = fmean(map(recall, corpus.queries))  # Also warms the caches.
    for kind, is_hybrid in [("Vector", False), ("Hybrid", True)][: 1 + system.has_keywords]:

        def search(query: int, is_hybrid: bool = is_hybrid) -> None:
            system.search(query, is_hybrid)

        def filtered(query: int, is_hybrid: bool = is_hybrid) -> None:
            if {number % GROUPS for number in system.search(query, is_hybrid, query % GROUPS)} != {
                query % GROUPS
            }:
                raise RuntimeError("a filtered search returned nothing, or memories of another group")

        figures[f"{kind} query, ms"] = median_ms(search, corpus.queries)
        figures[f"{kind} query, 1% filter, ms"] = median_ms(filtered, corpus.queries)
    figures["Put then search, ms"] = median_ms(put_then_search, corpus.later_puts)
    return figures


def peak_megabytes(folder: str, queries: Corpus) -> float:
    system = Ours(folder, queries)
    for query in queries.queries:
        system.search(query, is_hybrid=True)
    return process_figure("status", "VmHWM") / 1000


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    arguments = parser.parse_args(argv)
    count = arguments.memories + LATER_PUTS + QUERIES
    corpus = from_conversations(arguments.data, count) if arguments.data else generated(count)

    results = {}
    for name in arguments.systems:
        with tempfile.TemporaryDirectory() as folder:
            system = SYSTEMS[name](folder, corpus)
            results[name] = measure(system, corpus, Path(folder))
            system.close()
            if name == "ours":
                queries = Corpus(corpus.texts[-QUERIES:], corpus.vectors[-QUERIES:])
                results[name]["Memory of a searching process, MB"] = in_fresh_process(
                    peak_megabytes, folder, queries
                )

    print(f"\n{arguments.memories:,} memories; times of queries are medians.\n")
    print(f"| Work | {' | '.join(results)} |\n|---|{'--:|' * len(results)}")
    for work in max(results.values(), key=len):
        cells = (f"{figures[work]:.3f}" if work in figures else "-" for figures in results.values())
        print(f"| {work} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
