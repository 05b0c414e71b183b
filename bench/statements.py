"""What each call costs in a store of remembered memories: statements on PostgreSQL, and time on both stores.

    uv run python -m bench.statements URL [--memories 3000] [--rounds 30]

It makes a schema in that database, and drops it at the end. The memories are those of `bench.cognition`'s
heartbeat, and the embedder hashes words, so that no time is a model's. The agent is in a team, and reads
three audiences. Times are medians and statements are means; BEGIN and COMMIT are left out of the count.
"""

import argparse
import random
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import islice
from statistics import median
from typing import Any
from unittest.mock import patch
from zlib import crc32

import numpy as np
import psycopg
from fastapi.testclient import TestClient
from numpy.typing import NDArray

from agent_memory import AgentMemory, Config
from agent_memory.runtime import INDEX, MECHANICAL, READING, SEMANTIC, THINKING
from agent_memory.server.app import create_app
from bench.cognition import _EVERYDAY, _World
from bench.harness import figure, print_machine, print_table, scratch_schema, seconds_of

_TOKEN = "a-token-for-this-run"
_BACKGROUND = {f"agent-memory-{lane}" for lane in (READING, THINKING, SEMANTIC, INDEX, MECHANICAL)}


class HashedWords:
    name = "hashed words"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = np.full((len(texts), 128), 0.01, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[crc32(word[:4].encode()) % 128] += 1
        return vectors


@contextmanager
def statements() -> Iterator[list[str]]:
    """Those sent meanwhile, but for the background's."""
    sent, execute = list[str](), psycopg.Cursor.execute

    def noting(cursor: Any, query: Any, *arguments: Any, **options: Any) -> Any:
        if threading.current_thread().name not in _BACKGROUND:
            sent.append(query)
        return execute(cursor, query, *arguments, **options)

    with patch.object(psycopg.Cursor, "execute", noting):
        yield sent


def costs(location: str, memories: int, rounds: int) -> dict[str, tuple[float, float]]:
    """By call, its statements and milliseconds."""
    world, chance, now, config = _World(memories), random.Random(1), datetime.now(UTC), Config()
    config.background.flush_after_seconds = 3600

    def said() -> str:
        person, thing = world.pair()[0], world.word().lower()
        text = chance.choice(_EVERYDAY).format(person=person, thing=thing, days=chance.randint(1, 20))
        return chance.choice([text, world.statement()])

    def question() -> str:
        return f"Where does the mentor of {world.pair()[0]} live?"

    with AgentMemory(location, config=config, embedder=HashedWords()) as root:
        memory = root.namespace("user")
        root.teams.add(root.teams.create("crew").id, "scout")
        agent = root.namespace("user", agent="scout")
        for number in range(memories):
            at = now - timedelta(days=60 * (1 - number / memories), hours=2)
            memory.remember(said(), at=at, session=str(number // 20))
            if number % 20 == 0:
                agent.remember(said(), at=at, visibility=chance.choice(["private", "team"]))
        for finish in (agent.facts.catch_up, agent.index, root.wait, root.compact):
            finish()
        keys = [heading.key for heading in islice(memory.catalog.newest(), 50)]
        headers = {"Authorization": f"Bearer {_TOKEN}"}
        with TestClient(create_app(root, _TOKEN), "http://localhost", headers=headers) as client:

            def post(route: str, **body: str) -> None:
                client.post(f"/api/v1/{route}", json={"entity_id": "user", **body}).raise_for_status()

            def remember_and_read(count: int) -> None:
                memory.remember([{"content": said()} for _ in range(count)])
                memory.facts.catch_up()

            calls: dict[str, Callable[[], object]] = {
                "search": lambda: memory.search(question()),
                "search, as an agent": lambda: agent.search(question()),
                "context": lambda: memory.context(question()),
                "heartbeat.check": memory.heartbeat.check,
                "graph.path": lambda: memory.graph.path(*world.pair()),
                "graph.neighbours": lambda: memory.graph.neighbours(world.people[0]),
                "catalog.get_many, of 50": lambda: memory.catalog.get_many(keys),
                "Keyoku's /search": lambda: post("search", query=question()),
                "facts.list, all": memory.facts.list,
                "graph.entities, all": memory.graph.entities,
                "catalog.counts, all": memory.catalog.counts,
                "Keyoku's /remember": lambda: post("remember", content=said()),
                "remember and read 1": lambda: remember_and_read(1),
                "remember and read 20": lambda: remember_and_read(20),
                "remember": lambda: memory.remember(said()),
            }
            return {name: _cost(call, 1 if name.endswith("all") else rounds) for name, call in calls.items()}


def _cost(call: Callable[[], object], rounds: int) -> tuple[float, float]:
    call()
    with statements() as sent:
        seconds = median(seconds_of(call) for _ in range(rounds))
    return len(sent) / rounds, 1000 * seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--memories", type=int, default=3000)
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder, scratch_schema(args.url) as url:
        embedded, remote = (costs(location, args.memories, args.rounds) for location in (folder, url))
    rows = [[name, *map(figure, (*remote[name], embedded[name][1]))] for name in remote]
    print_table(
        f"With {args.memories:,} memories", ["Call", "Statements", "PostgreSQL, ms", "Embedded, ms"], rows
    )


if __name__ == "__main__":
    main()
