"""Writes and searches on PostgreSQL, beside mem0 on the same server with the same vectors.

    uv run --group peers python -m bench.postgres URL [--memories 100000] [--data DATA]

It makes a schema and a table in that database, and drops them at the end. Embedding is left out for both.
mem0 has its defaults, with `infer=False` and without its optional spaCy. It is loaded in bulk, behind its
API, as `add` would take a quarter of an hour. The calls are timed in turns. DATA is as for `bench.search`.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Sequence
from hashlib import md5
from pathlib import Path
from statistics import fmean, median
from typing import Any
from uuid import uuid4

import numpy as np
import psycopg

from agent_memory import AgentMemory, Config
from agent_memory.search.signals import WEIGHTS
from bench.harness import figure, print_machine, print_table, scratch_schema, seconds_of
from bench.search import (
    GROUPS,
    LATER_PUTS,
    LIMIT,
    QUERIES,
    Corpus,
    batches,
    fields_of,
    from_conversations,
    generated,
)

_TABLE = f"bench_mem0_{os.urandom(4).hex()}"
_LARGE, _SMALL, _SMALL_MEMORIES = "large", "small", 100
_RUNS = 200


class Given:
    """An embedder for both, which looks the vectors up."""

    name = "given"

    def __init__(self, corpus: Corpus) -> None:
        self._vectors = corpus.vectors
        self._numbers = {text: number for number, text in enumerate(corpus.texts)}
        self._numbers |= {f"query{number}": number for number in corpus.queries}

    def embed(self, texts: Sequence[str] | str, purpose: str | None = None) -> Any:
        if isinstance(texts, str):
            return self._vectors[self._numbers[texts]].tolist()
        return self._vectors[[self._numbers.get(text, 0) for text in texts]]


class Ours:
    def __init__(self, url: str, corpus: Corpus) -> None:
        config = Config()
        config.search.weights = {name: float(name == "vectors") for name in WEIGHTS}
        self._texts, self._memory = corpus.texts, AgentMemory(url, embedder=Given(corpus))
        self._by_vector = AgentMemory(url, config=config, embedder=Given(corpus))

    def load(self, tenant: str, numbers: range) -> None:
        view = self._memory.namespace(tenant)
        for batch in batches(numbers):
            view.put_many((f"m/{n}", self._texts[n], {"metadata": fields_of(n)}) for n in batch)
        view.index()

    def put(self, number: int) -> None:
        self._memory.namespace(_LARGE).put(f"m/{number}", self._texts[number], metadata=fields_of(number))

    def settle(self) -> None:
        self._memory.namespace(_LARGE).index()

    def search(self, tenant: str, query: int, group: int | None = None, by_vector: bool = False) -> list[int]:
        view = (self._by_vector if by_vector else self._memory).namespace(tenant)
        text, where = f"query{query}" if by_vector else self._texts[query], {"bucket": group}
        return [int(hit.key[2:]) for hit in view.search(text, LIMIT, where=None if group is None else where)]

    def close(self) -> None:
        self._memory.close()
        self._by_vector.close()


class Mem0:
    def __init__(self, url: str, corpus: Corpus, folder: str) -> None:
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
        from mem0 import Memory

        table = {"connection_string": url, "collection_name": _TABLE, "embedding_model_dims": 384}
        unused = {"provider": "openai", "config": {"api_key": "unused"}}
        self._memory = Memory.from_config(
            {"vector_store": {"provider": "pgvector", "config": table}, "llm": unused, "embedder": unused}
        )
        self._memory.embedding_model = Given(corpus)
        self._url, self._corpus = url, corpus
        self._numbers = {text: number for number, text in enumerate(corpus.texts)}

    def load(self, tenant: str, numbers: range) -> None:
        store = self._memory.vector_store
        store.create_col()
        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(f"DROP INDEX {_TABLE}_hnsw_idx")
            for batch in batches(numbers):
                payloads = [self._payload(tenant, number) for number in batch]
                store.insert(self._corpus.vectors[batch].tolist(), payloads, [str(uuid4()) for _ in batch])
            connection.execute("SET maintenance_work_mem = '1GB'")
            connection.execute(
                f"CREATE INDEX {_TABLE}_hnsw_idx ON {_TABLE} USING hnsw (vector vector_cosine_ops)"
            )

    def put(self, number: int) -> None:
        self._memory.add(self._corpus.texts[number], user_id=_LARGE, metadata=fields_of(number), infer=False)

    def settle(self) -> None:
        """What it has acknowledged is indexed."""

    def search(self, tenant: str, query: int, group: int | None = None, by_vector: bool = False) -> list[int]:
        filters = {"user_id": tenant} | ({} if group is None else {"bucket": group})
        text = f"query{query}" if by_vector else self._corpus.texts[query]
        found = self._memory.search(text, top_k=LIMIT, filters=filters, threshold=0)["results"]
        return [self._numbers[each["memory"]] for each in found]

    def close(self) -> None:
        self._memory.close()

    def _payload(self, tenant: str, number: int) -> dict[str, Any]:
        text, at = self._corpus.texts[number], "2027-01-01T00:00:00+00:00"
        own = {"data": text, "text_lemmatized": text, "hash": md5(text.encode()).hexdigest(), "role": "user"}
        return own | {"user_id": tenant, "created_at": at, "updated_at": at, **fields_of(number)}


System = Ours | Mem0


def timed(
    systems: Sequence[System], work: Callable[[System, int], object], numbers: Sequence[int]
) -> list[float]:
    times = [[seconds_of(lambda: work(each, number)) for each in systems] for number in numbers]  # noqa: B023
    return [1000 * median(column) for column in zip(*times, strict=True)]


def speeds(systems: Sequence[System], corpus: Corpus) -> dict[str, list[float]]:
    def put_and_search(system: System, number: int) -> None:
        system.put(number)
        system.search(_LARGE, queries[number % len(queries)])

    queries, puts, half = corpus.queries[:_RUNS], corpus.later_puts, LATER_PUTS // 2
    searches: dict[str, Callable[[System, int], object]] = {
        "Search": lambda system, query: system.search(_LARGE, query),
        f"Search, with a 1-in-{GROUPS} filter": lambda system, query: system.search(_LARGE, query, 3),
        f"Search a tenant of {_SMALL_MEMORIES} beside it": lambda system, query: system.search(_SMALL, query),
    }
    timed(systems, searches["Search"], corpus.queries[-_RUNS:])  # To warm the server's cache.
    rows = {name: timed(systems, work, queries) for name, work in searches.items()}
    rows["Write, acknowledged"], rows["Write, with its share of indexing"] = [], []
    for system in systems:
        times = [seconds_of(lambda: system.put(number)) for number in puts[:half]]  # noqa: B023
        rows["Write, acknowledged"].append(1000 * median(times))
        rows["Write, with its share of indexing"].append(
            1000 * (sum(times) + seconds_of(system.settle)) / half
        )
    return rows | {"Write, then search": timed(systems, put_and_search, puts[half:])}


def results(systems: Sequence[System], corpus: Corpus) -> dict[str, list[float]]:
    """How much of the true nearest ten each finds by vector alone."""
    everything = np.array(corpus.memories)
    cases = {
        "Nearest ten found, %": (_LARGE, None, everything),
        "With the filter, %": (_LARGE, 3, everything[everything % GROUPS == 3]),
        "For the small tenant, %": (_SMALL, None, everything[:_SMALL_MEMORIES]),
    }
    rows = {}
    for name, (tenant, group, among) in cases.items():
        queries = corpus.queries[:_RUNS]
        nearest = among[(corpus.vectors[queries] @ corpus.vectors[among].T).argsort()[:, -LIMIT:]]
        rows[name] = [
            100
            * fmean(
                np.isin(true, system.search(tenant, query, group, True)).mean()
                for query, true in zip(queries, nearest, strict=True)
            )
            for system in systems
        ]
    return rows


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args(argv)
    count = args.memories + LATER_PUTS + QUERIES
    corpus = from_conversations(args.data, count) if args.data else generated(count)
    with (
        psycopg.connect(args.url, autocommit=True) as server,
        scratch_schema(args.url) as url,
        tempfile.TemporaryDirectory() as folder,
    ):
        systems: list[System] = [Ours(url, corpus), Mem0(args.url, corpus, folder)]
        try:
            systems[0].load(_SMALL, range(_SMALL_MEMORIES))
            load_seconds = seconds_of(lambda: systems[0].load(_LARGE, corpus.memories))
            systems[1].load(_SMALL, range(_SMALL_MEMORIES))
            systems[1].load(_LARGE, corpus.memories)
            server.execute("VACUUM ANALYZE")
            sizes = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND "
            where = f"relnamespace = '{url.rpartition('=')[2]}'::regnamespace", f"relname = '{_TABLE}'"
            rows = {
                "Disk, MB": [float(server.execute(sizes + each).fetchall()[0][0]) / 1e6 for each in where]
            }
            rows = results(systems, corpus) | rows
            rows = {f"{name}, ms": row for name, row in speeds(systems, corpus).items()} | rows
        finally:
            for system in systems:
                system.close()
            server.execute(f"DROP TABLE IF EXISTS {_TABLE}")
    print_machine()
    title = f"{args.memories:,} memories, which Agent Memory stored and indexed in {figure(load_seconds)} s"
    print_table(
        title, ["", "Agent Memory", "mem0"], ([name, *map(figure, row)] for name, row in rows.items())
    )


if __name__ == "__main__":
    main()
