import os
from zlib import crc32

import numpy as np
import pytest
from helpers import FakeClock, config

from agent_memory import AgentMemory

os.environ |= {
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
}


class WordCounts:
    name = "word-counts"

    def embed(self, texts):
        vectors = np.full((len(texts), 256), 0.001, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in "".join(char if char.isalnum() else " " for char in text.lower()).split():
                vector[crc32(word.encode()) % 256] += 1
        return vectors


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def embedder():
    return WordCounts()


@pytest.fixture
def memory(location, clock, embedder):
    with AgentMemory(location, config=config(durability="process"), clock=clock, embedder=embedder) as opened:
        yield opened


@pytest.fixture
def reads(memory, monkeypatch):
    """Grows by one for each look-up, and for each record that a scan hands over."""
    counted, store = [], memory._store

    def counting(name):
        original = getattr(store, name)

        def call(*arguments):
            counted.append(name)
            found = original(*arguments)
            return (counted.append(name) or each for each in found) if name in ("scan", "keys") else found

        monkeypatch.setattr(store, name, call)

    for name in ("get", "current", "history", "scan", "keys"):
        counting(name)
    return counted
