"""Says which extra to install."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        advice = f"Install Agent Memory with its extra: agent-memory[{extra}]"
        raise type(error)(f"{error}. {advice}", name=error.name) from error
