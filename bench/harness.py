"""What the storage benchmarks share: inputs, isolation and tables."""

import multiprocessing
import os
import platform
import random
import string
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def key_of(number: int) -> str:
    """Distinct for each number, and in no useful order."""
    return f"user/{number * 0x9E3779B97F4A7C15 % 2**48:012x}/note"


def memories(size_bytes: int, count: int = 1000, seed: int = 1) -> list[str]:
    """Markdown with front matter, of random words."""
    rng = random.Random(seed)
    words = ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(5000)]
    texts = []
    for _ in range(count):
        text = f"---\ntitle: {rng.choice(words)}\ntags: [{rng.choice(words)}]\n---\n"
        while len(text) < size_bytes:
            text += f"- {' '.join(rng.choices(words, k=12))}.\n"
        texts.append(text[:size_bytes])
    return texts


def in_fresh_process(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """So that no contender inherits another's threads, heap or unwritten pages."""
    os.sync()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def process_figure(file: str, name: str) -> float:
    """From Linux's /proc/self. Not a number elsewhere."""
    path = Path("/proc/self", file)
    lines = path.read_text().splitlines() if path.exists() else []
    return next((float(line.split()[1]) for line in lines if line.startswith(f"{name}:")), float("nan"))


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[int(share * (len(values) - 1))]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def print_machine() -> None:
    system = f"{platform.system()} {platform.machine()}"
    print(f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}")


@contextmanager
def scratch_schema(url: str) -> Iterator[str]:
    """The URL of a new store in that database, which is dropped afterwards."""
    import psycopg

    schema = f"bench_{os.urandom(4).hex()}"
    try:
        yield f"{url}{'&' if '?' in url else '?'}schema={schema}"
    finally:
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(f"DROP SCHEMA IF EXISTS {schema} CASCADE")
