"""The public sets of conversations with questions, and how they are put into a store."""

import gzip
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agent_memory import AgentMemory, Config
from agent_memory.models.embedder import Embedder
from agent_memory.models.rerankers import Reranker
from bench.harness import scratch_schema

SETS = ("locomo", "beam", "longmemeval")

History = dict[str, Any]


def histories(data: Path, name: str) -> list[History]:
    with gzip.open(data / "recall" / f"{name}.jsonl.gz") as lines:
        return list(map(json.loads, lines))


@contextmanager
def scratch_store(
    embedder: Embedder, reranker: Reranker | None = None, url: str | None = None
) -> Iterator[AgentMemory]:
    """In a temporary folder, or else in a temporary schema of that database."""
    # Neither setting touches ranking: one skips syncs, the other has a search wait for all vectors.
    config = Config()
    config.lsm.durability, config.search.max_wait_passages = "process", 10**9
    with (
        scratch_schema(url) if url else tempfile.TemporaryDirectory() as location,
        AgentMemory(location, config=config, embedder=embedder, reranker=reranker) as memory,
    ):
        yield memory


def load(memory: AgentMemory, name: str, history: History, remembers: bool = False) -> AgentMemory:
    space = memory.namespace(name)
    if remembers:
        for turn in history["turns"]:
            fields = {"at": turn["time"], "session": str(turn["session"]), "speaker": turn["speaker"]}
            if turn["text"].strip():
                space.remember(turn["text"], key=turn["key"], **fields)
        space.facts.catch_up()
        return space
    space.put_many(
        (
            turn["key"],
            turn["text"],
            {"at": turn["time"], "metadata": {"speaker": turn["speaker"], "session": turn["session"]}},
        )
        for turn in history["turns"]
    )
    return space


def recall(found: list[str], question: dict[str, Any]) -> float:
    evidence = set(question["evidence"])
    return len(evidence.intersection(found)) / len(evidence)
