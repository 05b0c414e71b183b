import pytest
from helpers import config

from agent_memory import AgentMemory


@pytest.fixture
def vault(tmp_path):
    return tmp_path / "vault"


@pytest.fixture
def other(tmp_path):
    with AgentMemory(tmp_path / "other", config=config()) as opened:
        yield opened
