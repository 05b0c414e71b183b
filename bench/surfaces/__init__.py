"""What each surface adds to the Python call behind it. Each module here has a `measure(folder)`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from agent_memory import AgentMemory
from bench.harness import seconds_of

MEMORIES = 1000

_PEOPLE = ("Maya", "Omar", "Dana", "Ivo", "Lena", "Raj", "Noor")
_DOINGS = ("reviewed", "rewrote", "deployed", "profiled", "documented")
_THINGS = ("billing service", "login page", "search index", "backup job", "mobile app", "data export")


class Overhead(NamedTuple):
    call: str
    python_seconds: float
    surface_seconds: float


def text_of(number: int) -> str:
    who, did, what = (words[number % len(words)] for words in (_PEOPLE, _DOINGS, _THINGS))
    return f"{who} {did} the {what} for ticket OPS-{number}, which took {number % 9 + 2} hours."


def query_of(number: int) -> str:
    return f"Who worked on the {_THINGS[number % len(_THINGS)]} for OPS-{number}?"


def filled(folder: Path) -> AgentMemory:
    """An indexed store with the keys `note/0` and on."""
    memory = AgentMemory(folder)
    memory.put_many((f"note/{number}", text_of(number)) for number in range(MEMORIES))
    memory.index()
    memory.wait()
    return memory


def compared(
    call: str, python: Callable[[int], object], surface: Callable[[int], object], runs: int = 200
) -> Overhead:
    """Medians, taken in turns after one of each to warm up. Each gets the run's number."""
    times = [[seconds_of(partial(way, run)) for way in (python, surface)] for run in range(runs + 1)]
    return Overhead(call, *map(median, zip(*times[1:], strict=True)))
