import os
import time

import pytest
from hypothesis import HealthCheck, settings
from postgres import PROGRAMS, Server

from agent_memory import AgentMemory

os.environ["TZ"] = "UTC"
time.tzset()

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=2000)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Skipped from here, they take one line of the report between them."""
    if not PROGRAMS and {"postgres", "own_postgres"} & {*item.fixturenames}:
        refuse = pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip
        refuse("the tests on PostgreSQL need AGENT_MEMORY_TEST_POSTGRES, its bin folder. .ci/run installs it")


@pytest.fixture(scope="session")
def postgres():
    """The server that tests share."""
    with Server() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_store()


@pytest.fixture
def own_postgres():
    """A server that the test may stop."""
    with Server() as server:
        yield server


@pytest.fixture(autouse=True)
def no_default_store(monkeypatch, tmp_path):
    """A test that forgets to name a folder must not reach the developer's own memories or settings."""
    monkeypatch.setenv("AGENT_MEMORY_DATA_DIR", str(tmp_path / "default"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("AGENT_MEMORY_CONFIG", raising=False)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def memory(folder):
    with AgentMemory(folder) as opened:
        yield opened
