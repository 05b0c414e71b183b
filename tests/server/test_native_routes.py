import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from helpers import files_holding

from agent_memory import SemanticCompactor
from tests.cognition.mind_support import Model
from tests.search.search_rig import WordEmbedder


def caller_of(client):
    def call(line, body=None, status=200, /, **params):
        method, path = line.split()
        answer = client.request(method, path, json=body, params=params)
        assert answer.status_code == status, answer.text
        return answer.json()

    return call


@pytest.fixture
def call(client):
    return caller_of(client)


def test_keys_are_written_paged_and_erased(call, location):
    first = call("PUT /keys/user/drink", {"text": "Tea.", "at": "2025-01-10"})["seq"]
    second = call("POST /keys/user/drink", {"text": "No sugar."})["seq"]
    assert call("GET /keys/user/drink") == {"key": "user/drink", "text": "Tea.\nNo sugar."}
    assert call("GET /keys/user/drink", as_of="2025-06-01")["text"] == "Tea."
    assert call("PUT /keys/user/drink", {"text": "Milk.", "if_seq": first}, 409)["current_seq"] == second
    assert "+No sugar." in call("GET /diff/user/drink")["text"]
    page = call("GET /history/user/drink", limit=1)
    assert (page["items"][0]["seq"], page["total"], page["next_offset"]) == (first, 2, 1)
    assert call("GET /history/user/drink", offset=1)["next_offset"] is None

    keys = sorted(["a", "a/../b", "a?b#c%20", "é/ ü/", "/z"])
    call("POST /batch", {"items": [{"key": "a", "text": "t"}, {"key": "", "text": "t"}]}, 400)
    call("GET /keys/a", None, 404)
    assert len(call("POST /batch", {"items": [{"key": key, "text": key} for key in keys]})) == 5
    assert [call(f"GET /keys/{quote(key, safe='')}")["text"] for key in keys] == keys
    pages = [call("GET /keys", limit=2)]
    while pages[-1]["next_after"]:
        pages.append(call("GET /keys", limit=2, after=pages[-1]["next_after"]))
    assert [key for page in pages for key in page["keys"]] == sorted([*keys, "user/drink"]) and len(
        pages
    ) == 3

    call("DELETE /keys/a")
    assert call("GET /keys", prefix="a")["keys"] == ["a/../b"]
    for unclear in ({}, {"prefix": ""}, {"all": True, "key": "a"}):
        call("POST /erase", unclear, 400)
    assert files_holding(location, "No sugar")
    call("POST /erase", {"prefix": "user"})
    assert not files_holding(location, "No sugar")


def test_compaction_is_planned_run_and_reverted(serve, open_memory, location):
    call = caller_of(serve(open_memory(compactor=SemanticCompactor(provider="local"))).client())
    call("PUT /keys/k", {"text": "Prefers Go.", "at": "2025-01-10"}, entity_id="alex")
    call("PUT /keys/k", {"text": "Prefers Rust.", "at": "2026-03-01"}, entity_id="alex")
    assert call("GET /namespaces")["items"] == ["alex"]
    assert [merge["versions"] for merge in call("GET /compaction")["items"]] == [2]
    assert call("POST /compaction", entity_id="dana") == {"merged": 0}
    assert call("POST /compaction") == {"merged": 1}
    tables = len(call("GET /store/layout")["tables"])
    assert call("GET /store/stats")["store"].get("tables", 0) == tables == (not isinstance(location, str))
    assert "Go" in call("GET /keys/k", entity_id="alex")["text"]
    assert [call("POST /revert/k", entity_id="alex")["status"] for _ in range(2)] == ["reverted", "unchanged"]
    assert call("GET /keys/k", entity_id="alex")["text"] == "Prefers Rust."


def test_what_is_remembered_is_found_connected_and_ruled(call):
    [key] = call("POST /intake", {"content": "Alex works at Acme. Dana is the CEO of Acme."})["keys"]
    call("PUT /keys/note", {"text": "---\nsize: .inf\n1: 2026-01-01\n---\nSee [[Acme]] for tea."})
    assert call("POST /index")["indexed"] == 2
    assert call("POST /query", {"query": "Where does Alex work?"})["hits"][0]["key"] == key
    assert call("POST /query", {"query": "tea", "prefix": "note"})["hits"][0]["metadata"]["size"] == "inf"
    assert "> Alex works at Acme" in call("POST /context", {"query": "Alex"})["context"]
    assert key in [each["key"] for each in call("POST /ask", {"query": "Alex"})["evidence"]["memories"]]

    [fact] = call("GET /facts/search", query="Alex works", limit=1)
    assert fact == call(f"GET /facts/{fact['id']}") and fact in call("GET /facts", source=key)["items"]
    assert call("GET /graph/nodes", limit=1)["items"][0]["name"] == "Acme"
    assert call("GET /graph/profile", name="Alex")["facts"] == [fact]
    assert len(call("GET /graph/connection", start="Alex", goal="Dana")["path"]) == 2
    call("POST /graph/edges", {"subject": "Dana", "relation": "knows", "object": "Kim"})
    assert call("GET /graph/edges", name="Kim")["items"][0]["object"] == "Dana"
    assert [each["name"] for each in call("GET /graph/neighbours", name="Kim")] == ["Dana"]
    assert call("GET /graph/links/note")["outgoing"][0]["name"] == "Acme"
    assert call("GET /graph/episodes")[0]["keys"] == [key]

    call("PUT /rules/short", {"when": {"always": True}, "then": {"limit_top_k": 1}})
    results = call("POST /query", {"query": "Acme"})
    assert (len(results["hits"]), results["rules"]) == (1, ["short"])
    call("PATCH /rules/short", {"enabled": False})
    assert call("GET /rules")["items"][0]["enabled"] is False
    call("DELETE /rules/short")
    call("DELETE /rules/short", None, 404)

    due = {}
    for zone in ("UTC", "Pacific/Kiritimati"):  # There it is a day later.
        call("POST /intake", {"content": "The report is due tomorrow.", "time_zone": zone}, entity_id=zone)
        due[zone] = call("GET /facts", entity_id=zone)["items"][0]["deadline"]
    assert due["UTC"] < due["Pacific/Kiritimati"]
    assert "no time zone" in call("POST /query", {"query": "tea", "time_zone": "Mars"}, 400)["error"]


def test_contradictions_dreams_and_decay(serve, open_memory, clock):
    call = caller_of(serve(open_memory(chat=(model := Model()))).client())
    for text in ("I have never used Docker.", "I have used Docker.", "I have never been to Rome."):
        call("POST /intake", {"content": text})
    [key] = call("POST /intake", {"content": "I have been to Rome."})["keys"]
    one, other = call("GET /contradictions")["items"]
    assert call(f"POST /contradictions/{one['id']}/resolve", {"resolution": "keep"})["status"] == "resolved"
    assert call(f"POST /contradictions/{other['id']}/ignore", {"reason": "A joke."})["status"] == "ignored"
    assert (call("GET /contradictions")["total"], call("GET /contradictions", status="all")["total"]) == (
        0,
        2,
    )

    for text in ("Alex drinks green tea every morning.", "Alex drinks green tea every single morning."):
        call("POST /intake", {"content": text}, entity_id="alex")
    assert call("POST /dreams", {"kinds": ["deduction"]}, entity_id="alex")["inspected"] == 2
    assert model.data["deduction"] and call("GET /insights", entity_id="alex")["items"] == []
    call("DELETE /insights/insight/none", None, 404)
    assert call("PUT /dreams/schedule", {"every_hours": None})["status"] == "unscheduled"

    clock.seconds += 600 * 86_400
    planned = call("GET /lifecycle")["items"]
    assert planned and call("POST /lifecycle") == planned
    assert call(f"GET /retention/{key}")["state"] != "active"
    call(f"POST /revive/{key}")
    assert call(f"GET /retention/{key}")["state"] == "active"


def test_slow_searches_hold_nobody_up(serve, open_memory):
    arrived, released = threading.Semaphore(0), threading.Event()

    class Stalling(WordEmbedder):
        def embed(self, texts):
            if texts == ["slow"]:
                arrived.release()
                released.wait(20)
            return super().embed(texts)

    call = caller_of(serve(open_memory(embedder=Stalling())).client())
    call("PUT /keys/k", {"text": "Quick tea."})
    call("POST /index")
    with ThreadPoolExecutor(5) as pool:
        slow = [pool.submit(call, "POST /query", {"query": "slow"}) for _ in range(5)]
        assert all(arrived.acquire(timeout=10) for _ in slow)
        assert call("POST /query", {"query": "tea"})["hits"] and not any(each.done() for each in slow)
        released.set()
