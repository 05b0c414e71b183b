"""Times `remember`, the graph, the background jobs and the heartbeat, beside a put or a search.

    uv run python -m bench.cognition [--memories 100000]

Each memory states one relation between generated names, some of which are hubs. One in ten is an update.
Searches use the default embedder for their query; the memories get made-up vectors, which saves minutes.
"""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import accumulate
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from agent_memory import AgentMemory, Config, LocalEmbedder
from bench.harness import figure, folder_bytes, percentile, print_machine, print_table, seconds_of

_ROUNDS = 200
_CHANGED = 100
_DAY_SECONDS = 86_400
_EVERYDAY = (
    "I need to send the {thing} to {person} in {days} days.",
    "I plan to rebuild the {thing}.",
    "I am testing the {thing}.",
    "I love the {thing}.",
    "I hate the {thing}.",
    "My friend is {person}.",
)
_PHRASES = ("{} knows {}.", "{} works with {}.", "{} is a friend of {}.", "{} mentors {}.")


class _Embedder:
    name = "real for queries"

    def __init__(self) -> None:
        self._real, self._random = LocalEmbedder(), np.random.default_rng(0)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if len(texts) == 1 or not texts[0].endswith("."):
            return self._real.embed(texts)
        return self._random.standard_normal((len(texts), 384), np.float32)


class _World:
    def __init__(self, memories: int) -> None:
        self._random = random.Random(0)
        self.people = [f"{self.word()} {self.word()}" for _ in range(memories // 5)]
        self._cities = [self.word() for _ in range(memories // 50)]
        self._popularity = list(accumulate(rank**-0.6 for rank in range(1, len(self.people) + 1)))

    def word(self) -> str:
        return "".join(
            self._random.choice("bdfgklmnprtv") + self._random.choice("aeiou") for _ in range(4)
        ).title()

    def pair(self) -> tuple[str, str]:
        first, second = self._random.sample(self.people, 2)
        return first, second

    def statement(self) -> str:
        if self._random.random() < 0.1:
            mover = self._random.choice(self.people[: len(self.people) // 10])
            return f"{mover} lives in {self._random.choice(self._cities)}."
        [popular] = self._random.choices(self.people, cum_weights=self._popularity)
        return self._random.choice(_PHRASES).format(self._random.choice(self.people), popular)


def _milliseconds(works: Sequence[Callable[[], object]]) -> list[float]:
    return [1000 * seconds_of(work) for work in works]


def write_times() -> None:
    rows = []
    for durability in ("disk", "process"):
        for text in (
            "Alice moved to Rome last week, and her report is due on Friday. " * n for n in (1, 128)
        ):
            config = Config()
            config.lsm.durability = durability
            with tempfile.TemporaryDirectory() as folder, AgentMemory(folder, config=config) as memory:
                puts, remembers = [], []
                for number in range(2000):  # In turns, so that both meet the same disk.
                    puts += _milliseconds([partial(memory.put, f"k/{number}", text)])
                    remembers += _milliseconds([partial(memory.remember, text)])
            put, remember = median(puts) * 1000, median(remembers) * 1000
            rows.append(
                [f"{durability}, {len(text):,} B", figure(put), figure(remember), f"{remember / put:.1f}"]
            )
    print_table("Median µs", ["Durability and size", "put", "remember", "Ratio"], rows)


def at_size(count: int) -> dict[str, float]:
    world, offset, config = _World(count), [0.0], Config()
    config.lsm.durability = "process"
    config.background.flush_after_seconds = 3600
    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(
            folder, config=config, embedder=_Embedder(), clock=lambda: time.time() + offset[0]
        ) as memory,
    ):
        statements = [world.statement() for _ in range(count)]
        plain, remembered = memory.namespace("put"), memory.namespace("remember")
        plain.put_many((f"m/{number}", text) for number, text in enumerate(statements))
        figures = {
            "Remember and read a memory, ms": seconds_of(partial(_remember, remembered, statements))
            * 1000
            / count
        }
        for finish in (plain.index, remembered.index, memory.wait, memory.compact):
            finish()
        figures["Disk with both namespaces and indexes, MB"] = folder_bytes(Path(folder)) / 1e6

        questions = {
            "one hop": [f"Who knows {world.pair()[0]}?" for _ in range(_ROUNDS)],
            "two hops": [f"Where does the mentor of {world.pair()[0]} live?" for _ in range(_ROUNDS)],
        }
        _milliseconds(
            [
                partial(space.search, question)
                for question in questions["one hop"]
                for space in (plain, remembered)
            ]
        )
        figures["Search with nothing derived, ms"] = median(
            _milliseconds([partial(plain.search, q) for q in questions["two hops"]])
        )
        for name, asked in questions.items():
            figures[f"Search, {name}, ms"] = median(
                _milliseconds([partial(remembered.search, q) for q in asked])
            )
        pairs = [world.pair() for _ in range(_ROUNDS)]
        times = _milliseconds([partial(remembered.graph.path, *pair) for pair in pairs])
        figures |= {"Shortest path, ms": median(times), "Its p90, ms": percentile(times, 0.9)}
        figures["Its mean length"] = float(
            np.mean([len(path) for pair in pairs if (path := remembered.graph.path(*pair))])
        )

        changes = [world.statement() for _ in range(_CHANGED)]
        figures[f"Read {_CHANGED} new memories, ms"] = 1000 * seconds_of(
            partial(_remember, remembered, changes)
        )
        _remember(remembered, [f"I am tired of task {number} right now." for number in range(_CHANGED)])
        offset[0] += 5 * _DAY_SECONDS
        figures[f"Let {_CHANGED} fade, ms"] = 1000 * seconds_of(remembered.lifecycle.run)
        figures["Look for work when there is none, ms"] = 1000 * seconds_of(remembered.lifecycle.run)
        remembered.index()
        figures[f"Dream over {_CHANGED}, with no model, ms"] = 1000 * seconds_of(
            partial(remembered.dreams.run, limit=_CHANGED)
        )
    return figures


def heartbeat_times(count: int) -> list[str]:
    """Over a year of plans, deadlines, doings, moods and relations, so that the signals have work to do."""
    world, rng, now, config = _World(max(count, 1000)), random.Random(1), datetime.now(UTC), Config()
    config.lsm.durability = "process"
    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(folder, config=config, embedder=_Embedder()) as memory,
    ):
        for number in range(count):
            person, thing = world.pair()[0], world.word().lower()
            text = rng.choice(_EVERYDAY).format(person=person, thing=thing, days=rng.randint(1, 20))
            at = now - timedelta(days=365 * (1 - number / count), hours=2)
            memory.remember(text if number % 2 else world.statement(), at=at, session=str(number // 20))
        for finish in (
            memory.facts.catch_up,
            memory.index,
            memory.wait,
            memory.compact,
            memory.heartbeat.check,
        ):
            finish()
        searches = [partial(memory.search, f"Who knows {world.pair()[0]}?") for _ in range(_ROUNDS)]
        search, check = (
            median(_milliseconds(works)) for works in (searches, [memory.heartbeat.check] * _ROUNDS)
        )
        return [f"{count:,}", str(len(memory.heartbeat.check().signals)), figure(check), figure(search)]


def _remember(memory: AgentMemory, statements: Sequence[str]) -> None:
    for text in statements:
        memory.remember(text)
    memory.facts.catch_up()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--memories", type=int, default=100_000)
    sizes = [(count := parser.parse_args().memories) // 10, count]
    print_machine()
    write_times()
    results = [at_size(size) for size in sizes]
    rows = [[work, *(figure(figures[work]) for figures in results)] for work in results[0]]
    print_table("By the number of memories, and of edges", ["Work", *(f"{size:,}" for size in sizes)], rows)
    rows = [heartbeat_times(size) for size in (count // 100, count)]
    print_table("The heartbeat", ["Memories", "Signals", "Check, ms", "Search, ms"], rows)


if __name__ == "__main__":
    main()
