"""`remember`, `ask` and dreams through the real clients and the command, against a loopback server."""

import json

import pytest
from helpers import config
from merge_support import completion

from agent_memory import AgentMemory, ModelConfig
from agent_memory.cli.main import main

ANSWER = completion('{"reasoning": "", "is_answerable": true, "answer": "At Acme [1].", "citations": [1]}')


def with_models(**models):
    settings = config()
    settings.models = models
    return settings


@pytest.mark.parametrize("vendor", ["openai", "mistral"])
def test_the_schema_is_sent_until_the_server_refuses_it(provider, folder, vendor):
    provider.responses = [(200, ANSWER), (400, {"message": "unknown field"}), (200, ANSWER)]
    with AgentMemory(folder, config=with_models(default=ModelConfig(vendor, "m", provider.url))) as memory:
        memory.put("k", "Alice works at Acme.")
        assert [memory.ask("Where does Alice work?").citations for _ in range(3)] == [("k",)] * 3
    formats = [request["body"].get("response_format") for request in provider.requests]
    assert list(map(bool, formats)) == [True, True, False, False]
    assert next(iter(formats[0]["json_schema"]["schema"]["properties"])) == "reasoning"


def test_each_operation_may_have_its_own_model(provider, folder):
    provider.responses = [
        (200, completion('{"facts": [], "insights": [], "reasoning": "", "is_answerable": false}'))
    ]
    models = {name: ModelConfig(model=name) for name in ("remember", "dream", "abduction")}
    settings = with_models(default=ModelConfig(base_url=provider.url, model="default"), **models)
    with AgentMemory(folder, config=settings) as memory:
        memory.remember([{"content": "Alice works at Acme."}, {"content": "Bob works at Acme."}])
        memory.wait()
        memory.dreams.run(["deduction", "abduction"])
        memory.ask("Who works at Acme?")
    assert [request["body"]["model"] for request in provider.requests] == [
        "remember",
        "dream",
        "abduction",
        "default",
    ]


def test_the_command_remembers_through_an_outage_and_answers(provider, folder, capsys):
    def run(*words):
        assert main([*words, "--data-dir", str(folder), "--base-url", provider.url, "--model", "m"]) == 0
        return capsys.readouterr().out

    fact = {"turn": 1, "type": "identity", "text": "Acme employs Alice."}
    provider.responses = [(401, {}), (200, completion(json.dumps({"facts": [fact]}))), (200, ANSWER)]
    assert "The model has yet to read it" in run("remember", "Alice is with Acme.", "--key", "k")
    assert "Remembered" in run("remember", "Thanks!")
    assert run("ask", "Where is Alice?", "--limit", "1").startswith("At Acme [1].\n\n[1] k ")
    with AgentMemory(folder) as memory:
        assert memory.stats()["compaction"]["merger"] is None  # Naming a chat model turned no merging on.
        assert "Acme employs Alice." in [fact.text for fact in memory.facts.list()]
