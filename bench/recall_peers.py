"""Chroma and LanceDB's hybrid search, given the same passages and vectors as Agent Memory."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from agent_memory.documents import passages
from agent_memory.models.embedder import Embedder

Search = Callable[[str, int], list[str]]
"""Takes a query and a limit, and returns distinct keys."""

Memory = tuple[str, str, str]
"""A key, a speaker and a text."""

_PASSAGES_PER_KEY = 4


def _passages(memories: Sequence[Memory]) -> tuple[list[str], list[str]]:
    pairs = [
        (key, "\n".join((*headings, text[start:end])))
        for key, _, text in memories
        for start, end, headings in passages.split(text)
    ]
    return [key for key, _ in pairs], [text for _, text in pairs]


@contextmanager
def chroma(memories: Sequence[Memory], embedder: Embedder) -> Iterator[Search]:
    import chromadb

    keys, texts = _passages(memories)
    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    collection = client.create_collection(
        "memories", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
    )
    collection.add(ids=list(map(str, range(len(keys)))), embeddings=np.asarray(embedder.embed(texts)))

    def search(query: str, limit: int) -> list[str]:
        found = collection.query(np.asarray(embedder.embed([query])), n_results=_PASSAGES_PER_KEY * limit)
        return list(dict.fromkeys(keys[int(number)] for number in found["ids"][0]))[:limit]

    yield search
    client.delete_collection("memories")


@contextmanager
def lancedb(memories: Sequence[Memory], embedder: Embedder) -> Iterator[Search]:
    import lancedb
    from lancedb.index import FTS

    keys, texts = _passages(memories)
    speakers = {key: speaker for key, speaker, _ in memories}
    rows = zip(keys, texts, np.asarray(embedder.embed(texts)), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        data = [
            {"key": key, "text": f"{speakers[key]} {text}", "vector": vector} for key, text, vector in rows
        ]
        table = lancedb.connect(folder).create_table("memories", data)
        table.create_index("text", config=FTS())

        def search(query: str, limit: int) -> list[str]:
            request = (
                table.search(query_type="hybrid").vector(np.asarray(embedder.embed([query]))[0]).text(query)
            )
            found = request.limit(_PASSAGES_PER_KEY * limit).to_arrow()["key"].to_pylist()
            return list(dict.fromkeys(found))[:limit]

        yield search


PEERS = {"LanceDB hybrid": lancedb, "Chroma": chroma}
