"""The official clients, against a loopback server that speaks their protocol."""

import logging
import os
import socket
import subprocess
import sys
import traceback

import pytest
from merge_support import FAITHFUL, GO_TO_RUST, RUST, ScriptedChat, completion

from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.errors import InvalidInputError, ModelError

KEY = "test-key-0123456789abcdef"
both_clients = pytest.mark.parametrize("client", ["openai", "mistral"])


def merge(client, url, **options):
    options = {"model": "tiny", "api_key": KEY, "retries": 0, **options}
    return SemanticCompactor(provider=client, base_url=url, **options).merge("user/profile", GO_TO_RUST)


@both_clients
def test_a_history_is_merged(client, provider):
    assert merge(client, provider.url) == (FAITHFUL, f"{client}/tiny, checked", False)
    [request] = provider.requests
    assert request["path"] == "/v1/chat/completions"
    assert request["headers"].get_all("Authorization") == [f"Bearer {KEY}"]
    assert client in request["headers"]["User-Agent"].lower()
    assert request["body"]["model"] == "tiny"
    assert request["body"]["max_tokens"] > 0
    assert RUST in request["body"]["messages"][-1]["content"]


@both_clients
def test_a_rate_limit_is_retried(client, provider):
    provider.responses.insert(0, (429, {"error": {"message": "slow down"}}))
    assert merge(client, provider.url, retries=2).text == FAITHFUL
    assert len(provider.requests) == 2


@both_clients
@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": {"message": f"Incorrect key {KEY}"}}), r"refused the API key \(HTTP 401\)"),
        ((429, {"error": {"message": f"{KEY} must slow down"}}), "429.*must slow down"),
        ((500, f"<p>Header: Bearer {KEY}</p>"), "500"),
        ((200, "<html>Sign in</html>"), "tiny"),
        ((200, {"choices": []}), "tiny"),
        ((200, [KEY]), "tiny"),
        (None, "(?i)timeout"),
    ],
    ids=["401", "429", "500", "html", "no choices", "a list", "timeout"],
)
def test_a_failure_is_a_model_error_that_holds_no_key(client, response, message, provider, caplog):
    provider.responses = [response]
    with caplog.at_level(logging.DEBUG), pytest.raises(ModelError, match=message) as failure:
        merge(client, provider.url, timeout_seconds=30 if response else 0.1)
    assert failure.value.__context__ is None
    assert KEY not in "".join(traceback.format_exception(failure.value)) + caplog.text


@both_clients
def test_a_server_that_is_down_is_a_model_error(client):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ModelError, match=r"(?i)connect|timeout"):
            merge(client, f"http://127.0.0.1:{unused.getsockname()[1]}/v1", timeout_seconds=1)


@both_clients
@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ((200, completion(FAITHFUL, "length")), "truncated"),
        ((200, completion(None, "content_filter")), "refused"),
        ((200, completion("I cannot help with that.")), "refused"),
        ((200, completion(None)), "empty"),
        ((200, completion(f"Your key is {KEY}.")), "rejected twice"),
        ((400, {"error": {"message": "maximum context length exceeded"}}), "too long for the model"),
    ],
    ids=["truncated", "filtered", "declined", "empty", "echo", "too long"],
)
def test_an_unusable_answer_falls_back_to_the_local_merger(client, response, reason, provider):
    provider.responses = [response]
    result = merge(client, provider.url)
    assert result.fell_back
    assert result.text.startswith(RUST)
    assert reason in result.note
    assert KEY[-16:] not in result.note


def test_openais_refusal_field_is_understood(provider):
    provider.responses = [(200, completion(None, refusal="No."))]
    assert "refused" in merge("openai", provider.url).note


def test_mistrals_thinking_is_left_out(provider):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    provider.responses = [(200, completion([thinking, {"type": "text", "text": FAITHFUL}]))]
    assert merge("mistral", provider.url).text == FAITHFUL


@both_clients
def test_credentials_in_the_environment_do_not_follow_a_base_url(client, provider, monkeypatch):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ADMIN_KEY",
        "OPENAI_ORG_ID",
        "MISTRAL_API_KEY",
        "AGENT_MEMORY_LLM_API_KEY",
    ):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer private\nX-Gateway-Key: private")
    assert merge(client, provider.url, api_key=None).text == FAITHFUL
    assert "private" not in str(provider.requests[0]["headers"])


def test_the_environment_can_name_a_server(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    for name, value in {"BASE_URL": provider.url, "MODEL": "tiny", "API_KEY": KEY}.items():
        monkeypatch.setenv(f"AGENT_MEMORY_LLM_{name}", value)
    assert SemanticCompactor().merge("key", GO_TO_RUST).text == FAITHFUL
    assert provider.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"


def test_openais_own_variables_are_followed(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    assert SemanticCompactor().merge("key", GO_TO_RUST).text == FAITHFUL
    assert "max_completion_tokens" in provider.requests[0]["body"]


@pytest.mark.parametrize(
    ("variables", "options", "name"),
    [
        (["OPENAI_API_KEY", "MISTRAL_API_KEY"], {}, "openai/gpt-4.1-mini"),
        (["MISTRAL_API_KEY"], {}, "mistral/mistral-small-latest"),
        (["OPENAI_API_KEY", "MISTRAL_API_KEY"], {"model": "ministral-8b"}, "mistral/ministral-8b"),
        (["OPENAI_API_KEY"], {"provider": "mistral"}, "local merger"),
        (["OPENAI_API_KEY"], {"provider": "local"}, "local merger"),
    ],
)
def test_the_provider_is_one_whose_key_is_there(variables, options, name, monkeypatch):
    for variable in variables:
        monkeypatch.setenv(variable, KEY)
    assert repr(SemanticCompactor(**options)) == f"<SemanticCompactor: {name}>"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"provider": "acme"}, "provider must be"),
        ({"api_key": KEY}, "needs a provider or a base_url"),
        ({"base_url": "127.0.0.1:1", "model": "m"}, "http://"),
        ({"base_url": "http://127.0.0.1:1"}, "needs a model"),
        ({"provider": "openai", "api_key": f"{KEY}\nx"}, "cannot be sent"),
        ({"model": 4}, "model must be str"),
        ({"timeout_seconds": 0}, "timeout_seconds"),
        ({"retries": -1}, "retries"),
        ({"chat": object()}, "complete"),
        ({"chat": ScriptedChat(""), "provider": "openai"}, "one or the other"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InvalidInputError, match=message) as failure:
        SemanticCompactor(**options)
    assert KEY not in str(failure.value)


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=60
    )


def test_having_no_key_is_said_once():
    code = "from agent_memory.compaction.compactor import SemanticCompactor as C; print(C().name, C().name)"
    result = run_python(code)
    assert result.stdout == "local merger local merger\n"
    assert result.stderr.count("No API key found") == 1


def test_the_lane_and_the_parser_import_nothing_heavy():
    code = "import sys, agent_memory.compaction.lane, agent_memory.documents.parser; print(*sys.modules)"
    assert not {"openai", "mistralai", "yaml", "numpy", "logging"} & set(run_python(code).stdout.split())


@both_clients
@pytest.mark.skipif(
    not os.environ.get("AGENT_MEMORY_TEST_LLM_URL"),
    reason="set AGENT_MEMORY_TEST_LLM_URL to an OpenAI-compatible server to merge with a real model",
)
def test_a_real_model_cannot_lose_the_current_fact(client):
    url, model = (
        os.environ["AGENT_MEMORY_TEST_LLM_URL"],
        os.environ.get("AGENT_MEMORY_TEST_LLM_MODEL", "tiny"),
    )
    result = merge(client, url, model=model, api_key=None)
    print(result)
    assert "checked" in result.note or "was rejected twice" in result.note
    assert "Rust" in result.text
    assert "Go" in result.text
