"""The calls that agents make most, for comparing two commits.

uv run pytest -n0 bench/hot_paths.py --benchmark-autosave --benchmark-compare
"""

from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from agent_memory import AgentMemory, Config
from bench.harness import key_of, memories

_KEYS = 20_000
_TEXT = memories(400, count=1)[0]


@pytest.fixture
def memory(tmp_path: Path) -> Iterator[AgentMemory]:
    """Without syncs or the cache, so that the engine's own code is what is timed."""
    config = Config()
    config.lsm.durability, config.lsm.cache_bytes = "process", 0
    with AgentMemory(tmp_path, config=config) as opened:
        opened.put_many((key_of(number), _TEXT) for number in range(_KEYS))
        opened.flush()
        yield opened


def test_put(benchmark: BenchmarkFixture, memory: AgentMemory) -> None:
    keys = map(key_of, count(_KEYS))
    assert benchmark(lambda: memory.put(next(keys), _TEXT)) > _KEYS


def test_get(benchmark: BenchmarkFixture, memory: AgentMemory) -> None:
    keys = cycle(list(memory.keys()))
    assert benchmark(lambda: memory.get(next(keys))) == _TEXT


def test_scan(benchmark: BenchmarkFixture, memory: AgentMemory) -> None:
    assert benchmark(lambda: len(list(memory.scan()))) == _KEYS
