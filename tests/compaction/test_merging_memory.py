"""Semantic compaction as a user meets it."""

import subprocess
import sys

import pytest
from helpers import files_holding
from merge_support import FAITHFUL, GO, RUST

from agent_memory import AgentMemory, SemanticCompactor
from agent_memory.errors import ModelError

KEY = "test-key-0123456789abcdef"


def change_language(memory):
    first = memory.put("user/language", GO, at="2025-01-10")
    return first, memory.put("user/language", RUST, at="2026-03-01")


def test_a_summary_names_its_sources_and_can_be_reverted(location):
    with AgentMemory(location, compactor=SemanticCompactor()) as memory:
        sources = change_language(memory)
        memory.compact()
        assert memory.get("user/language").startswith(RUST)
        assert f"Until 2026-03-01 (from 2025-01-10): {GO}" in memory.get("user/language")
        assert memory.history("user/language")[-1].sources == sources
        assert memory.get("user/language", as_of="2025-06-01") == GO
        memory.revert("user/language")
        memory.compact()
        assert memory.get("user/language") == RUST


def test_a_key_in_the_environment_sends_nothing_until_a_compactor_is_made(location, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    AgentMemory(location, compactor=SemanticCompactor()).close()
    with AgentMemory(location) as memory:
        change_language(memory)
        memory.compact()
        assert (memory.get("user/language"), provider.requests) == (RUST, [])
    with AgentMemory(location, compactor=SemanticCompactor()) as memory:
        memory.compact()
        assert memory.get("user/language") == FAITHFUL
        assert KEY not in repr(memory.stats())
    assert not files_holding(location, KEY)


def test_compact_raises_the_providers_failure(location, provider):
    provider.responses = [(401, {})]
    with AgentMemory(location, compactor=SemanticCompactor(base_url=provider.url, model="tiny")) as memory:
        change_language(memory)
        with pytest.raises(ModelError, match="401"):
            memory.compact()
        assert memory.get("user/language") == RUST


HANG = """
import sys, threading
from agent_memory import AgentMemory, SemanticCompactor

was_asked = threading.Event()

class Hung:
    def complete(self, messages, max_tokens):
        was_asked.set()
        threading.Event().wait()

memory = AgentMemory(sys.argv[1], compactor=SemanticCompactor(chat=Hung()))
for number in range(40):
    memory.put("key", f"Version {number}")
assert was_asked.wait(20)
memory.put("key", "Last")
"""


@pytest.mark.parametrize("ending", ["", "memory.close()"], ids=["exit", "close"])
def test_leaving_does_not_wait_for_a_model(location, ending):
    result = subprocess.run([sys.executable, "-c", HANG + ending, location], capture_output=True, timeout=30)
    assert (result.returncode, result.stderr) == (0, b"")
    with AgentMemory(location) as memory:
        assert memory.get("key") == "Last"
