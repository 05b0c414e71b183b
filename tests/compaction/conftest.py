import os
import socket
import threading
from urllib.parse import urlsplit

import pytest
from merge_support import Provider

from agent_memory import LocalEmbedder
from agent_memory.models.entailment import LocalJudge

PREFIXES = (
    "OPENAI_",
    "MISTRAL_",
    "AZURE_",
    "ANTHROPIC_",
    "GEMINI_",
    "AGENT_MEMORY_LLM_",
    "AGENT_MEMORY_MERGE_",
)


@pytest.fixture(scope="session")
def judge():
    """Downloads the models while the hub may still be reached."""
    LocalEmbedder().embed(["text"])
    assert LocalJudge.shared(None).judge("It rains.", "It rains.")


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, judge):
    """Hides the developer's keys and proxies, and fails a test that looks up any other machine."""
    for name in list(os.environ):
        if name.startswith(PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    allowed = {"127.0.0.1", urlsplit(os.environ.get("AGENT_MEMORY_TEST_LLM_URL", "")).hostname}
    look_up, refused = socket.getaddrinfo, []

    def look_up_allowed(host, *args, **kwargs):
        if host not in allowed:
            refused.append(host)
            raise OSError(f"tests must not reach {host}")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", look_up_allowed)
    yield
    assert not refused


@pytest.fixture
def provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.is_closing.set()
        server.shutdown()
