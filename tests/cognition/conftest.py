import os

import pytest
from helpers import FakeClock, config
from mind_support import WEDNESDAY, Model

from agent_memory import AgentMemory


@pytest.fixture(autouse=True)
def no_real_model(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AGENT_MEMORY_") and name.endswith(("_PROVIDER", "_BASE_URL")):
            monkeypatch.delenv(name)


@pytest.fixture
def clock():
    return FakeClock(WEDNESDAY)


@pytest.fixture
def open_memory(location, clock):
    """Opens the test's store on the fake clock, any number of times. Background work waits for `wait`."""
    opened = []

    def open_(settings=None, **options):
        opened.append(
            AgentMemory(location, config=settings or config(durability="process"), clock=clock, **options)
        )
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def model():
    return Model()


@pytest.fixture
def thinker(open_memory, model):
    """The store, with the scripted model."""
    return open_memory(chat=model)
