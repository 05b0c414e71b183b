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


SERVERS = {"postgres", "own_postgres"}


def pytest_generate_tests(metafunc):
    names = {*metafunc.fixturenames}
    is_bound = names & {"folder", *SERVERS} or metafunc.definition.get_closest_marker("folder_only")
    if "location" in names and not is_bound:
        stores = ["folder", pytest.param("postgres", marks=pytest.mark.postgres)]
        metafunc.parametrize("location", stores, indirect=True)


def pytest_itemcollected(item):
    if SERVERS & {*item.fixturenames}:
        item.add_marker("postgres")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Skipped from here, they take one line of the report between them."""
    if not PROGRAMS and item.get_closest_marker("postgres"):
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
    """A test that asks for this is about files, as if it were marked `folder_only`."""
    return tmp_path / "store"


@pytest.fixture
def location(request, tmp_path):
    """Where the test's store is: once a folder, and once a URL."""
    if getattr(request, "param", "folder") == "folder":
        return tmp_path / "store"
    return request.getfixturevalue("postgres").new_store()


@pytest.fixture
def memory(location):
    with AgentMemory(location) as opened:
        yield opened
