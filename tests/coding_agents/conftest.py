import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from agent_memory import AgentMemory
from agent_memory.cli.main import main
from agent_memory.coding_agents.platforms import PLATFORMS
from agent_memory.projects import project_namespace


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may reach the developer's own agents."""
    (folder := tmp_path / "the user's home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for platform in PLATFORMS.values():
        monkeypatch.delenv(platform.folder_variable, raising=False)
    for suffix in ("", "_LIMIT", "_SIZE", "_SECONDS"):
        monkeypatch.delenv(f"AGENT_MEMORY_RECALL{suffix}", raising=False)
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "shop/.git").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


@pytest.fixture
def notes(project):
    """The project's namespace, in the default store."""
    with AgentMemory() as memory:
        yield memory.namespace(project_namespace(project))


@pytest.fixture
def run(capsys):
    """Returns what the command printed, or its error."""

    def run(*words, code=0):
        assert main([*map(str, words)]) == code
        return capsys.readouterr()[code != 0]

    return run
