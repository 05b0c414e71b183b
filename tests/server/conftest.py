import asyncio
import os
import ssl
import threading
from datetime import UTC, datetime

import httpx
import pytest
from helpers import FakeClock, config, eventually

from agent_memory import AgentMemory
from agent_memory.server.app import create_app
from agent_memory.server.running import Server, listen, url_of
from agent_memory.server.tokens import Tokens
from tests.search.search_rig import WordEmbedder

WEDNESDAY = datetime(2026, 3, 4, 10, tzinfo=UTC).timestamp()
TOKEN = "the-unlimited-token-of-the-tests"
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's certificates is slow.


class _PromptServer(Server):
    async def main_loop(self):
        """uvicorn's own takes up to 0.1 s to notice that it should stop."""
        while not await self.on_tick(0):
            await asyncio.sleep(0.01)


class Served:
    """A real server on a loopback port, in a thread."""

    def __init__(self, memory, **options):
        self.memory, self.token, self.app = memory, TOKEN, create_app(memory, TOKEN, **options)
        listener = listen("127.0.0.1", 0)
        self.url, self.port = url_of(listener), listener.getsockname()[1]
        self._server, self._clients = _PromptServer(self.app), []
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def client(self, token=TOKEN):
        """Its paths are relative to /api/v1. With `token=None` it sends none."""
        headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        self._clients.append(
            httpx.Client(
                base_url=f"{self.url}/api/v1", headers=headers, timeout=20, trust_env=False, verify=_NO_TLS
            )
        )
        return self._clients[-1]

    def limited(self, namespace=None, agent=None):
        """A client with a new limited token. `client.grant.id` revokes it."""
        token, grant = Tokens(self.memory).create(namespace, agent)
        client = self.client(token)
        client.grant = grant
        return client

    def stop(self):
        self._server.should_exit = True
        self._thread.join(30)
        assert not self._thread.is_alive()
        for client in self._clients:
            client.close()


@pytest.fixture(autouse=True)
def no_real_model_or_token(monkeypatch):
    for name in list(os.environ):
        if name.startswith("AGENT_MEMORY_") and name.endswith(("_PROVIDER", "_BASE_URL", "_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture
def clock():
    """Move it with `clock.seconds += 60`."""
    return FakeClock(WEDNESDAY)


@pytest.fixture
def open_memory(location, clock):
    """Opens the test's store on the fake clock, any number of times. Background work waits for `wait`."""
    opened = []

    def open_(settings=None, **options):
        options = {"clock": clock, "embedder": WordEmbedder(), **options}
        opened.append(AgentMemory(location, config=settings or config(durability="process"), **options))
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def serve(open_memory):
    """`serve(memory, **options of create_app)`. It asks for `open_memory` so that the stores outlive it."""
    running = []

    def serve_(memory, **options):
        running.append(Served(memory, **options))
        return running[-1]

    yield serve_
    for served in running:
        served.stop()


@pytest.fixture
def server(serve, memory):
    return serve(memory)


@pytest.fixture
def client(server):
    return server.client()


@pytest.fixture
def limited(server):
    """`limited(namespace="alex", agent="coder")` is a client with such a token."""
    return server.limited
