"""Every model path, against a live server. Its answers vary, so this holds only what no model may break."""

import os

import pytest
from helpers import config
from mind_support import texts

from agent_memory import ModelConfig

URL = os.environ.get("AGENT_MEMORY_TEST_LLM_URL")


@pytest.mark.skipif(not URL, reason="set AGENT_MEMORY_TEST_LLM_URL to a running model server")
@pytest.mark.parametrize("provider", ["openai", "mistral"])
def test_a_real_model_loses_nothing_and_cites_only_what_exists(open_memory, provider):
    settings = config()
    model = os.environ.get("AGENT_MEMORY_TEST_LLM_MODEL", "local")
    settings.models["default"] = ModelConfig(provider, model, URL)
    memory = open_memory(settings)
    said = [
        "Alice works at Acme.",
        "Acme is located in Oslo.",
        "My report is due on Friday.",
        "Alice loves skiing.",
    ]
    keys = memory.remember([{"role": "user", "content": text} for text in said])
    before = {fact.id for fact in memory.facts.list()}
    memory.wait()
    facts, report, answer = (
        memory.facts.list(history=True),
        memory.dreams.run(),
        memory.ask("Where does Alice work?"),
    )
    print(*facts, memory.facts.faults(), report, answer.text, answer.citations, answer.note, sep="\n")

    stats = memory.stats()
    assert stats["cognition"]["waiting_for_model"] == 0 < stats["compaction"]["tokens_today"]
    assert before <= {fact.id for fact in facts} and not report.skipped
    cited = [*answer.citations, *(key for record in (*facts, *report.insights) for key in record.sources)]
    assert set(cited) <= set(keys) and (answer.citations or answer.note)
    assert said[0] in texts(answer.evidence.memories)
