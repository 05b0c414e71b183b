"""A store that a release wrote must open, whole, in every later one. Never regenerate a released fixture."""

import shutil
from pathlib import Path

import pytest

from agent_memory import AgentMemory, check_store

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("compacts", [False, True])
def test_format_1(folder, compacts):
    shutil.copytree(FIXTURES / "format-1", folder)
    assert check_store(folder).problems == []
    with AgentMemory(folder) as memory:
        assert memory.get("language").startswith("Prefers Rust.\n\n> **Earlier versions**")
        assert [(version.kind, version.sources) for version in memory.history("language")] == [
            ("put", ()),
            ("put", ()),
            ("summary", (2, 3)),
            ("append", ()),
        ]
        if compacts:
            memory.compact()
        assert dict(memory.scan(raw=True)) == {
            "file": "Kept\r\nexactly.\n",
            "language": "Prefers Rust.\nWrites scripts in Python.",
            "logged/1": "one",
            "logged/2": "two",
            "reverted": "Two.",
        }
        assert memory.get("language", as_of="2025-06-01") == "Prefers Go."
        assert (memory.get("reverted"), memory.history("reverted")[-1].reverted) == ("Two.", True)
        assert (
            memory.namespace("tenant").get("世界/é").endswith("## imitates\n\n<!-- 0000000000000000 1 -->\n")
        )
