"""Vendors, variables and the config file."""

import pytest
from merge_support import FAITHFUL, GO_TO_RUST

from agent_memory import Config, InvalidInputError, SemanticCompactor
from agent_memory.models.config import ModelConfig
from agent_memory.models.endpoint import find_endpoint

KEY = "test-key-0123456789abcdef"


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_MEMORY_CONFIG", str(tmp_path / "settings.toml"))
    return tmp_path / "settings.toml"


@pytest.mark.parametrize(
    ("provider", "variable", "url"),
    [
        ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/"),
        ("gemini", "GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai/"),
        ("azure", "AZURE_OPENAI_API_KEY", "https://mine.openai.azure.com/openai/v1/"),
        ("ollama", None, "http://localhost:11434/v1"),
    ],
)
def test_each_vendor_gets_its_own_key_at_its_documented_address(provider, variable, url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")
    monkeypatch.setenv(variable or "UNUSED", KEY)
    endpoint = find_endpoint(ModelConfig(provider, "m"), None)
    assert (endpoint.base_url, endpoint.api_key) == (url, KEY if variable else "no-key")
    assert find_endpoint(ModelConfig(provider, "m", "https://example.com/v1"), None).api_key == "no-key"


@pytest.mark.parametrize(
    ("vendor", "path", "limit"),
    [
        ("anthropic", "/v1", "max_tokens"),
        ("gemini", "/v1", "max_tokens"),
        ("ollama", "/v1", "max_tokens"),
        ("azure", "/openai/v1", "max_completion_tokens"),
    ],
)
def test_each_vendor_is_spoken_to_in_the_openai_protocol(vendor, path, limit, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "private")
    compactor = SemanticCompactor(provider=vendor, base_url=provider.url, model="m", api_key=KEY)
    assert compactor.merge("key", GO_TO_RUST) == (FAITHFUL, f"{vendor}/m, checked", False)
    [request] = provider.requests
    assert (request["path"], request["headers"]["Authorization"]) == (
        f"{path}/chat/completions",
        f"Bearer {KEY}",
    )
    assert request["body"].keys() == {"model", "messages", limit}
    assert "private" not in str(request["headers"])


def test_a_prompt_that_azure_filters_is_merged_locally(provider):
    provider.responses = [(400, {"error": {"code": "content_filter", "message": "filtered"}})]
    assert (
        "refused"
        in SemanticCompactor(provider="azure", base_url=provider.url, model="m").merge("k", GO_TO_RUST).note
    )


def test_the_most_specific_choice_wins(config_file, monkeypatch):
    config_file.write_text('[models.default]\nprovider = "ollama"\nmodel = "general"\n')
    assert SemanticCompactor().name == "ollama/general"
    config_file.write_text(config_file.read_text() + '[models.merge]\nmodel = "small"\n')
    assert SemanticCompactor().name == "ollama/small"
    monkeypatch.setenv("AGENT_MEMORY_MERGE_MODEL", "from-variable")
    assert (SemanticCompactor().name, SemanticCompactor(model="given").name) == (
        "ollama/from-variable",
        "ollama/given",
    )
    assert SemanticCompactor(provider="local").name == "local merger"


def test_a_key_stays_with_the_destination_that_it_was_set_for(config_file, provider, monkeypatch):
    monkeypatch.setenv("AGENT_MEMORY_LLM_API_KEY", "private")
    monkeypatch.setenv("MY_KEY", KEY)
    server = f'base_url = "{provider.url}"\nmodel = "m"\n'
    for tables in (f"[models.merge]\n{server}", f'[models.default]\n{server}api_key_env = "MY_KEY"'):
        config_file.write_text(tables)
        SemanticCompactor().merge("key", GO_TO_RUST)
    assert [request["headers"]["Authorization"] for request in provider.requests] == [
        "Bearer no-key",
        f"Bearer {KEY}",
    ]


def test_the_file_holds_every_setting_however_it_was_saved(config_file):
    config_file.write_bytes(
        "\ufeff[budget]\r\ndaily_tokens = 5_000\r\n[lsm]\r\ndurability = 'process'".encode()
    )
    assert (Config.load().budget.daily_tokens, Config.load().lsm.durability) == (5000, "process")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("[budget\n", "not valid TOML.*line 1"),
        ("[budgets]", r"no table \[budgets\]"),
        ("budget = 4", "must be a table"),
        ("[budget]\ndaily_tokens = '1M'", "daily_tokens must be a whole number"),
        ("[models]\nprovider = 'openai'", r"\[models.default\]"),
        (f"[models.merge]\napi_key = '{KEY}'", "no setting 'api_key'.*api_key_env"),
        (f"[models.merge]\nprovider = 'openai'\napi_key_env = '{KEY}'", "must name an environment variable"),
    ],
)
def test_a_faulty_file_names_its_cause(config_file, text, cause):
    if text:
        config_file.write_text(text)
    with pytest.raises(InvalidInputError, match=cause) as failure:
        SemanticCompactor(models=Config.load().models)
    assert KEY not in str(failure.value)
