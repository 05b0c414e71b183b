import pytest

from agent_memory.store.postgres.engine import PostgresEngine


@pytest.fixture
def open_engine():
    opened = []

    def open_(url, **options):
        opened.append(PostgresEngine(url, **options))
        return opened[-1]

    yield open_
    for engine in opened:
        engine.close()


@pytest.fixture
def engine(open_engine, postgres_url):
    return open_engine(postgres_url)
