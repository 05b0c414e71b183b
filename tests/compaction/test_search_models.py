"""Embedders and rerankers. Those behind an API speak to a loopback server."""

import json

import pytest
from helpers import config
from merge_support import completion

from agent_memory import AgentMemory, HostedEmbedder, InvalidInputError, JinaReranker, ModelConfig, ModelError

KEY = "test-key-0123456789abcdef"
TEXTS = {"cat": "The cat sleeps.", "dog": "The dog barks."}


def embeddings(request):
    data = [
        {"object": "embedding", "index": index, "embedding": [float("dog" in text), 0.1]}
        for index, text in enumerate(request["input"])
    ]
    usage = {"prompt_tokens": 1, "completion_tokens": 0, "total_tokens": 1}
    return {"id": "1", "object": "list", "model": "m", "usage": usage, "data": data[::-1]}


def with_models(**models):
    settings = config()
    settings.models = models
    return settings


@pytest.mark.parametrize("vendor", ["openai", "mistral", "gemini", "ollama"])
def test_a_hosted_embedder_indexes_anew_and_is_never_mixed(vendor, provider, location):
    provider.responses = [(200, embeddings)]
    embedder, steps = HostedEmbedder(vendor, "m", base_url=provider.url, api_key=KEY), []
    assert embedder.embed(["", "dog", *["cat"] * 40])[:3] == [[0, 0.1], [1, 0.1], [0, 0.1]]
    assert [request["path"] for request in provider.requests] == ["/v1/embeddings"] * 2
    assert all(provider.requests[0]["body"]["input"])

    with AgentMemory(location, embedder=HostedEmbedder(vendor, "earlier", base_url=provider.url)) as memory:
        memory.put_many(TEXTS)
        memory.index()
    with AgentMemory(location, embedder=embedder) as memory:
        assert memory.index(lambda *step: steps.append(step)) == 2 and steps[-1] == (2, 2)
        assert memory.search("hotdog")[0].key == "dog"
    with AgentMemory(location) as memory, pytest.raises(ModelError, match=f"{vendor}/m"):
        memory.search("dog")


def test_an_embedders_failure_holds_no_key(provider, location):
    provider.responses = [(400, {"error": {"message": f"bad {KEY}"}})]
    embedder = HostedEmbedder(model="m", base_url=provider.url, api_key=KEY)
    with (
        AgentMemory(location, embedder=embedder) as memory,
        pytest.raises(ModelError, match="HTTP 400") as failure,
    ):
        memory.search("dog")
    assert KEY not in str(failure.value) and failure.value.__context__ is None
    with pytest.raises(InvalidInputError, match="needs OPENAI_API_KEY"):
        HostedEmbedder("openai")


def test_the_default_chat_model_gets_no_search(provider, location):
    with AgentMemory(
        location, config=with_models(default=ModelConfig(base_url=provider.url, model="m"))
    ) as memory:
        memory.put_many(TEXTS)
        assert (memory.search("dog")[0].key, provider.requests) == ("dog", [])


def test_jina_reranks_and_its_failure_leaves_the_hits(provider, location, caplog):
    results = [{"index": 1, "relevance_score": 0.999}, {"index": 0, "relevance_score": 0.0}]
    provider.responses = [(200, {"results": results}), (401, {})]
    with AgentMemory(location, reranker=JinaReranker("m", base_url=provider.url, api_key=KEY)) as memory:
        memory.put_many(TEXTS)
        [hit] = memory.search("animal that sleeps or barks", limit=1)
        [request] = provider.requests
        assert (request["path"], request["body"]["documents"][1]) == ("/v1/rerank", hit.passage)
        assert hit.why["reranker"] > 0
        assert memory.search("dog")[0].key == "dog" and "refused the API key" in caplog.text


def test_a_chat_model_reranks_within_the_budget(provider, location):
    provider.responses = [(200, completion("```json\n[0, 3]\n```")), (200, completion("[3]"))]
    with AgentMemory(
        location, config=with_models(rerank=ModelConfig(base_url=provider.url, model="m"))
    ) as memory:
        memory.put_many(TEXTS)
        hit = memory.search("animal that sleeps or barks")[0]
        assert (
            json.loads(provider.requests[0]["body"]["messages"][-1]["content"])["passages"][1] == hit.passage
        )
        assert memory.stats()["compaction"]["tokens_today"] == 2
        assert "reranker" not in memory.search("dog")[0].why


@pytest.mark.parametrize("operation", ["embed", "rerank"])
def test_a_missing_key_stops_only_search(location, operation):
    with AgentMemory(location, config=with_models(**{operation: ModelConfig("openai")})) as memory:
        memory.put("k", "text")
        memory.erase("other")
        memory.wait()
        assert (memory.get("k"), memory.stats()["keys"]) == ("text", 1)
        with pytest.raises((ModelError, InvalidInputError), match="needs OPENAI_API_KEY"):
            memory.search("text")


def test_a_read_only_store_is_searched_without_a_chat_model(provider, location, memory):
    memory.put_many(TEXTS)
    settings = with_models(rerank=ModelConfig(base_url=provider.url, model="m"))
    settings.lsm.read_only = True
    with AgentMemory(location, config=settings) as reader:
        assert (reader.search("dog")[0].key, provider.requests) == ("dog", [])
