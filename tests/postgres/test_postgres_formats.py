"""A store that a release wrote must open, whole, in every later one. Never regenerate a released fixture.

Until its format is released, `PYTHONPATH=.:tests/support python THIS_FILE` writes the fixture anew.
"""

import re
from pathlib import Path

from helpers import FakeClock, config
from postgres import Server, sql

from agent_memory import AgentMemory, SemanticCompactor
from tests.search.search_rig import WordEmbedder

FIXTURE = Path(__file__).parents[1] / "fixtures/format-1.sql"


def opened(server, **options):
    embedder = WordEmbedder(dimensions=4)
    url = server.url_for(schema="format_1")
    return AgentMemory(url, config=config(), clock=FakeClock(), embedder=embedder, **options)


def test_format_1_on_postgres(postgres):
    sql(postgres.url, "CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
    postgres.run("psql", "--set=ON_ERROR_STOP=1", postgres.url, input=FIXTURE.read_bytes())
    with opened(postgres) as memory:
        assert memory.get("language").startswith("Prefers Rust.\n\n> **Earlier versions**")
        assert memory.get("language", as_of="2025-06-01") == "Prefers Go."
        assert [version.sources for version in memory.history("language")] == [(), (), (2, 3)]
        assert memory.put("new", "Written later.") > 6 and list(memory.keys()) == ["language", "new"]
        tenant = memory.namespace("tenant")
        assert tenant.get("世界/é").endswith("A parrot.\r\n\0") and tenant.is_indexed()
        [hit] = tenant.search("parrot", where={"kind": "pet"})
        assert hit.why["keywords"] > 0
        tenant.erase("世界/é")
        assert tenant.search("parrot") == []


def write_fixture():
    with Server() as server:
        with opened(server, compactor=SemanticCompactor(provider="local")) as memory:
            memory.put("language", "Prefers Go.", at="2025-01-10")
            memory.put("language", "Prefers Rust.", at="2026-03-01")
            memory.compact()
            memory.put("deleted", "Gone.")
            memory.delete("deleted")
            memory.namespace("tenant").put("世界/é", "A parrot.\r\n\0", metadata={"kind": "pet"})
            memory.namespace("tenant").index()
        dump = server.run("pg_dump", "--schema=format_1", "--no-owner", server.url)
    FIXTURE.write_bytes(re.sub(rb"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout.*)?\n", b"", dump))


if __name__ == "__main__":
    write_fixture()
