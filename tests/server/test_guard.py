import http.client
import json
import re

import httpx
import pytest

from agent_memory import InvalidInputError
from agent_memory.server.app import create_app
from agent_memory.server.tokens import Tokens

JSON = {"Content-Type": "application/json"}


def operations(server):
    for path, methods in server.app.openapi()["paths"].items():
        for method in methods:
            yield method.upper(), re.sub(r"\{.*?\}", "x", path.removeprefix("/api/v1"))


def test_only_health_and_the_docs_are_open(server):
    for stranger in (server.client(None), server.client("a-token-that-nobody-made")):
        answers = {each: stranger.request(*each) for each in operations(server)}
        assert answers.pop(("GET", "/health")).status_code == 200
        assert {(each.status_code, each.json()["error"]) for each in answers.values()} == {
            (401, "unauthorized")
        }

    page = stranger.get(f"{server.url}/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) == 3 and "://" not in page
    assert all(stranger.get(server.url + asset).status_code == 200 for asset in assets)
    assert server.token not in page + stranger.get(f"{server.url}/openapi.json").text


def test_a_token_keeps_to_its_limits_until_another_process_revokes_it(server, client, limited, open_memory):
    alex, coder = limited("alex"), limited("alex", "coder")
    client.put("/keys/k?entity_id=dana", json={"text": "Dana's."})
    assert alex.put("/keys/shared", json={"text": "Alex's."}).status_code == 200
    assert coder.put("/keys/own", json={"text": "The coder's."}).status_code == 200
    assert client.get("/keys?entity_id=alex").json()["keys"] == ["own", "shared"]
    assert limited("alex", "writer").get("/keys").json()["keys"] == ["shared"]

    for path in ("/keys?entity_id=dana", "/keys?entity_id=", "/keys?agent_id=writer"):
        assert coder.get(path).status_code == 403
    for path in ("/query", "/context", "/ask"):
        for names in (["alex", "dana"], [""]):
            assert alex.post(path, json={"query": "Dana", "namespaces": names}).status_code == 403
    for someone in (alex, limited(agent="coder")):
        for path in ("/namespaces", "/compaction", "/store/stats", "/store/layout"):
            assert someone.get(path).status_code == 403
        assert someone.post("/compaction").status_code == 403

    for someone in (client, alex):
        assert someone.post("/erase", json={"all": True}).status_code == 200
    assert coder.get("/keys").json()["keys"] == []
    assert client.get("/keys/k?entity_id=dana").status_code == 200
    assert Tokens(open_memory()).revoke(coder.grant.id)
    assert (coder.get("/keys").status_code, alex.get("/keys").status_code) == (401, 200)


def test_other_hosts_and_origins_are_refused(serve, memory):
    server = serve(memory, hosts=["Memory.test"], origins=["http://localhost:3000/"])
    client = server.client()
    for host in ("localhost:1", "[::1]:1", "memory.test"):
        assert client.get("/keys", headers={"Host": host}).status_code == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", ""):
        assert client.get("/health", headers={"Host": host}).json()["code"] == "host_not_allowed"
    for origin in ("http://other.test", "null", "http://localhost:3001"):
        answer = client.put("/keys/k", json={"text": "t"}, headers={"Origin": origin})
        assert answer.json()["code"] == "origin_not_allowed"
        assert "access-control-allow-origin" not in answer.headers
    assert memory.get("k") is None
    assert client.get("/keys", headers={"Origin": server.url}).status_code == 200

    page = {"Origin": "http://localhost:3000"}
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "authorization"}
    assert server.client(None).options("/keys/k", headers=page | asking).status_code == 200
    assert client.get("/keys", headers=page).headers["access-control-allow-origin"] == page["Origin"]


def test_unsafe_settings_are_refused(memory):
    with pytest.raises(InvalidInputError, match="16 to 512"):
        create_app(memory, "")
    with pytest.raises(InvalidInputError, match="an origin must be like"):
        create_app(memory, "long-enough-for-a-token", origins=["*"])


def test_bad_requests_name_their_fault_and_change_nothing(server, client, memory):
    def with_field(value):
        return b'{"text": "t", "metadata": {"x": %b}}' % value

    for body, cause in {
        b'{"text": ': "not valid JSON",
        b'{"text": "\\ud800"}': "not valid JSON",
        b'{"text": "\xff"}': "not valid JSON",
        with_field(b"NaN"): "not valid JSON",
        with_field(b"9" * 100_000): "not valid JSON",
        b"[" * 1_000_000: "recursion limit",
        with_field(b"1e999"): "too large",
        with_field(b"[" * 40 + b"]" * 40): "32 levels",
        b'{"text": 1}': "text: Input should be a valid string",
        b'{"text": "t", "ifseq": 1}': "ifseq: Extra",
        b'{"text": "t", "at": "soon"}': "ISO 8601",
        b"": "body: Field required",
    }.items():
        answer = client.put("/keys/k", content=body, headers=JSON)
        assert answer.status_code == 400 and cause in answer.json()["error"], (body[:40], answer.text)

    for path, cause in {
        "/keys/k%0A": "control character",
        "/keys/k%FF": "UTF-8",
        "/keys/k?entity_id=%FF": "UTF-8",
        "/keys/k?namespace=alex": "takes agent_id, entity_id, visibility",
        "/keys/k?visibility=private": "needs an agent",
    }.items():
        answer = client.put(path, json={"text": "t"})
        assert answer.status_code == 400 and cause in answer.json()["error"], answer.text

    assert client.put("/keys/k", json={"text": "t"}, headers={"Long": "x" * 70_000}).status_code == 431
    assert client.put("/keys/k", content=b'{"text": "t"}').status_code == 415
    for header, status in {
        ("Content-Length", str(2**40)): 413,
        ("Transfer-Encoding", "chunked"): 411,
    }.items():
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=10)
        connection.request("PUT", "/api/v1/keys/k", headers=dict([*client.headers.items(), header]))
        answer = connection.getresponse()  # Before any of the body is sent.
        assert answer.status == status and json.load(answer)["error"]
        connection.close()
    assert client.put("/keys/k", json={"text": "t" * 2**21}).json()["code"] == "too_large"
    assert list(memory.keys()) == memory.namespaces() == []


def test_large_requests_within_the_limits_share_a_connection(client, memory):
    for text in ("a" * 1_000_000, "b", "c" * 70_000):
        client.put("/keys/k", json={"text": text}, headers={"Long": "x" * 60_000}).raise_for_status()
        assert memory.get("k") == text


def test_a_failure_is_retryable_and_its_cause_stays_in_the_log(serve, open_memory, caplog):
    class Broken:
        name = "broken"

        def embed(self, texts):
            raise httpx.ConnectError("a private address")

    answer = serve(open_memory(embedder=Broken())).client().post("/query", json={"query": "tea"})
    assert (answer.status_code, answer.json()["retryable"]) == (503, True)
    assert "a private address" in caplog.text and "private" not in answer.text
