"""Keyoku's routes for memories, over a real socket."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import eventually, files_holding

from agent_memory import ModelError
from tests.cognition.mind_support import DAY, Model, extracted
from tests.search.search_rig import WordEmbedder

ALWAYS = {"id", "entity_id", "content", "type", "state", "importance", "confidence", "sentiment"}
ALWAYS |= {"access_count", "created_at", "updated_at"}


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def remember(client, content, entity_id="alex", **fields):
    return ok(client.post("/remember", json={"entity_id": entity_id, "content": content, **fields}))


def seed(client, *contents, entity_id="alex", **fields):
    memories = [{"entity_id": entity_id, "content": content, **fields} for content in contents]
    return ok(client.post("/seed", json={"memories": memories}))["ids"]


def listed(client, **query):
    return ok(client.get("/memories", params={"entity_id": "alex", **query}))


def found(client, query, **fields):
    hits = ok(client.post("/search", json={"entity_id": "alex", "query": query, **fields}))
    return [hit["memory"]["content"] for hit in hits]


def counts(reply):
    return [reply[name] for name in ("memories_created", "memories_updated", "memories_deleted", "skipped")]


def test_what_is_remembered_is_listed_found_changed_and_deleted(client, clock):
    assert counts(remember(client, "I prefer green tea.", source="chat")) == [1, 0, 0, 0]
    [memory] = listed(client)
    assert memory.keys() >= ALWAYS and None not in memory.values()
    assert (memory["content"], memory["type"], memory["state"]) == (
        "I prefer green tea.",
        "PREFERENCE",
        "active",
    )
    assert memory["created_at"] == "2026-03-04T10:00:00Z"
    [hit] = ok(client.post("/search", json={"entity_id": "alex", "query": "green tea", "mode": "balanced"}))
    path = f"/memories/{memory['id']}"
    assert hit["memory"] == memory == ok(client.get(path))
    assert 0.3 <= hit["score"] <= 1
    query, text = WordEmbedder().embed(["green tea", memory["content"]])
    assert hit["similarity"] == pytest.approx(query @ text, abs=0.01)

    clock.seconds += 60
    changed = ok(
        client.put(path, json={"content": "I prefer black coffee.", "importance": 0.9, "tags": ["a"]})
    )
    assert (changed["id"], changed["importance"], changed["tags"]) == (memory["id"], 0.9, ["a"])
    assert (changed["created_at"], changed["updated_at"]) == (memory["created_at"], "2026-03-04T10:01:00Z")
    assert (found(client, "black coffee"), found(client, "green tea")) == (["I prefer black coffee."], [])

    assert ok(client.delete(path)) == ok(client.delete(path)) == {"status": "deleted"}
    assert listed(client) == found(client, "black coffee") == []
    for response in (client.get(path), client.put(path, json={}), client.post(f"{path}/resolve")):
        assert ok(response, 404)["error"]


def test_the_counts_say_what_a_text_added_and_the_states_agree(client):
    texts = ["Alice lives in Oslo.", "Thanks!", "Alice lives in Oslo.", "Alice lives in Rome."]
    texts += ["Alice lives in Oslo.", "The team ships a feature."]
    replies = [counts(remember(client, text)) for text in texts]
    assert replies == [[1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 0, 1], [1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 0, 0]]
    assert [each["state"] for each in listed(client)] == ["active"] * 2 + ["archived"] * 4
    assert ok(client.get("/stats/alex"))["by_state"] == {"active": 2, "archived": 4}

    rome = listed(client)[2]
    assert ok(client.put(f"/memories/{rome['id']}", json={"state": "active"}))["state"] == "active"
    assert [each["content"] for each in listed(client) if each["state"] == "active"] == [texts[3], texts[5]]


def test_of_racing_repeats_exactly_one_is_new(server):
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: remember(server.client(), "Bob works at Acme."), range(6)))
    assert sorted(map(counts, replies)) == [[0, 0, 0, 1]] * 5 + [[1, 0, 0, 0]]


def test_a_deadline_is_read_in_the_callers_zone_and_new_tags_do_not_move_it(client, clock):
    id = remember(client, "My report is due tomorrow.", time_zone="Asia/Tokyo")["id"]
    assert listed(client)[0]["expires_at"] == "2026-03-05T14:59:59Z"
    clock.seconds += 3 * DAY
    reply = ok(client.put(f"/memories/{id}/tags", json={"tags": ["work"]}))
    assert reply == {"status": "updated", "memory_id": id, "tags": ["work"]}
    [memory] = listed(client)
    assert (memory["expires_at"], memory["updated_at"]) == ("2026-03-05T14:59:59Z", "2026-03-07T10:00:00Z")
    assert ok(client.put(f"/memories/{id}/tags", json={"tags": []}))["tags"] == []


def test_remember_waits_for_the_model_but_not_for_another_tenants(open_memory, serve):
    model, is_asked, may_answer = Model(), threading.Event(), threading.Event()

    def slowly(data):
        is_asked.set()
        assert may_answer.wait(20)
        return extracted()

    model.will("remember", slowly, extracted({"text": "Der Nutzer mag Tee.", "type": "preference"}))
    server = serve(open_memory(chat=model))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(remember, server.client(), "Wir planen eine Reise.", "sam")
        eventually(is_asked.is_set)
        assert counts(remember(client := server.client(), "Der Nutzer mag Tee.")) == [1, 0, 0, 0]
        assert listed(client)[0]["type"] == "PREFERENCE" and not slow.done()
        may_answer.set()
        assert "warning" not in slow.result()


def test_an_outage_loses_nothing_and_seeding_asks_no_model(open_memory, serve):
    client = serve(memory := open_memory(chat=(model := Model()))).client()
    seed(client, "Bob works at Acme.")
    memory.wait()
    assert not model.data
    model.will("remember", ModelError("http://inside is down"))
    reply = remember(client, "Alice lives in Oslo.")
    assert (counts(reply), reply["warning"]) == ([1, 0, 0, 0], "the model is unavailable")
    assert len(listed(client)) == 2


def test_a_seed_keeps_its_fields_and_its_text_stays_text(client):
    given = {"type": "PLAN", "importance": 0.8, "sentiment": -0.5, "tags": ["q3", "on"], "agent_id": "coder"}
    given |= {"expires_at": "2026-04-01T09:00:00Z", "created_at": "2026-01-01T00:00:00Z"}
    text = "---\ntype: schedule\nstatus: done\n---\nNot front matter."
    memories = [
        {"entity_id": "alex", "content": "Ship it.", **given},
        {"entity_id": "sam", "content": "Elsewhere.", "tags": None, "agent_id": "", "unknown": 1},
        {"entity_id": "alex", "content": text, "type": "nonsense"},
    ]
    reply = ok(client.post("/seed", json={"memories": memories}))
    plan, elsewhere, plain = (ok(client.get(f"/memories/{id}")) for id in reply["ids"])
    assert plan.items() >= (given | {"confidence": 0.9, "visibility": "private"}).items()
    assert (reply["created"], elsewhere["entity_id"], elsewhere["visibility"]) == (3, "sam", "global")
    assert [plain[name] for name in ("content", "type", "state", "importance")] == [
        text,
        "CONTEXT",
        "active",
        0.5,
    ]


def test_one_bad_seed_stores_none(client):
    faults = [{"created_at": "2099-01-01T00:00:00Z"}, {"tags": ["cron:never"]}, {"visibility": "team"}]
    for fault in [*faults, {"expires_at": "soon"}, {"time_zone": "Mars"}]:
        memories = [
            {"entity_id": "alex", "content": "Fine."},
            {"entity_id": "sam", "content": "No.", **fault},
        ]
        ok(client.post("/seed", json={"memories": memories}), 400)
    assert ok(client.get("/entities")) == []


def test_bad_input_is_refused_by_name(client):
    faults = {
        "entity_id": [None, "", "a b", "a/b", "a\n", "a" * 257, 7],
        "content": [None, "", " ", "é" * 25_001, ["a"]],
        "visibility": ["public", "private"],
        "created_at": ["yesterday"],
        "time_zone": ["Mars"],
        "schema_id": ["invoice"],
        "team_id": ["other"],
    }
    for name, values in faults.items():
        for value in values:
            response = client.post("/remember", json={"entity_id": "alex", "content": "Hello.", name: value})
            assert name in ok(response, 400)["error"]
    assert ok(client.get("/memories")) == []
    assert remember(client, "é" * 25_000, "a" * 256)["memories_created"] == 1


def test_pages_cover_every_memory_once_while_more_arrive(client, clock):
    for number, fields in enumerate([{}, {"agent_id": "coder"}, {"entity_id": "sam"}] * 2):
        seed(client, f"Note {number}a.", f"Note {number}b.", **fields)
        clock.seconds += number % 3  # Only within a namespace have writes of one instant an order.
    seen, cursor = [], ""
    while cursor is not None:
        response = client.get("/memories", params={"limit": 4, "cursor": cursor})
        seen += [each["content"] for each in ok(response)]
        cursor = response.headers.get("X-Next-Cursor")
        seed(client, "Later.")
    assert seen == [f"Note {number}{half}." for number in reversed(range(6)) for half in "ba"]
    assert (
        len(listed(client, limit="many"))
        == len(listed(client, limit=-1))
        == len(listed(client, limit=5000))
        == 11
    )
    ok(client.get("/memories", params={"cursor": "nonsense"}), 400)


def test_a_page_reads_no_more_of_a_large_store_than_of_a_small_one(client, memory, monkeypatch):
    def reads_for_a_page():
        listed(client, limit=1)
        reads, scan, current = [], memory._store.scan, memory._store.current
        with monkeypatch.context() as patch:
            patch.setattr(
                memory._store, "scan", lambda *a, **k: (reads.append(e) or e for e in scan(*a, **k))
            )
            patch.setattr(memory._store, "current", lambda *a: reads.append(a) or current(*a))
            assert len(listed(client, limit=5)) == 5
        return len(reads)

    seed(client, *(f"Note {number}." for number in range(10)))
    few = reads_for_a_page()
    seed(client, *(f"Note {number}." for number in range(10, 300)))
    assert reads_for_a_page() == few > 0
    assert len(listed(client)) == 100


@pytest.mark.parametrize("size", [1, 256])
def test_any_memory_has_an_id_of_keyokus_form_that_resolves_alone(client, memory, size):
    keys = ["ü/ ." * size, "plain"]
    for key in keys:
        memory.namespace("e" * size, agent="a" * size).put(key[:700], "Mine.")
        memory.namespace("e" * size).put(key[:700], "Everyone's.")
    memories = listed(client, entity_id="e" * size)
    assert len({each["id"] for each in memories}) == 4
    for each in memories:
        assert re.fullmatch(r"[A-Za-z0-9_:.-]{1,256}", each["id"])
        assert ok(client.get(f"/memories/{each['id']}")) == each
    for unknown in ("01HZX3", "a.b.c", "..", ":a.:b.:c", memories[0]["id"][:-2], "YQ.YQ.AA", "_w.._w"):
        ok(client.get(f"/memories/x{unknown}" if unknown == ".." else f"/memories/{unknown}"), 404)


def test_a_sample_has_the_most_important_and_the_newest(client):
    seed(client, "Vital.", "Crucial.", importance=1)
    seed(client, *(f"Note {number}." for number in range(20)))
    sample = [each["content"] for each in ok(client.get("/memories/sample", params={"limit": 6}))]
    assert len(set(sample)) == 6 and set(sample) >= {"Vital.", "Crucial.", "Note 19.", "Note 18."}
    assert len(ok(client.get("/memories/sample", params={"entity_id": "alex"}))) == 22


def test_deleting_all_of_an_entity_erases_it_from_every_file(client, memory, location):
    remember(client, "Zanzibar is my secret.", agent_id="coder")
    seed(client, "Zanzibar again.")
    ok(client.post("/heartbeat/record-message", json={"entity_id": "alex", "message": "About Zanzibar?"}))
    seed(client, "Kept.", entity_id="sam")
    assert found(client, "Zanzibar") and files_holding(location, "Zanzibar")
    ok(client.request("DELETE", "/memories", json={}), 400)
    assert ok(client.request("DELETE", "/memories", json={"entity_id": "alex"})) == {"status": "deleted_all"}
    assert files_holding(location, "Zanzibar") == listed(client) == []
    assert ok(client.get("/entities")) == ["sam"]


def test_the_stats_agree_with_the_list(client, memory, clock):
    seed(client, "The door code is on the desk.", type="EPHEMERAL")
    seed(client, "Renew the passport.", "Paint the fence.", type="PLAN")
    seed(client, "Elsewhere.", entity_id="sam")
    ok(client.post(f"/memories/{listed(client)[0]['id']}/resolve"))
    remember(client, "I renewed the passport.")
    clock.seconds += 5 * DAY
    memory.namespace("alex").lifecycle.run()
    assert [each["state"] for each in listed(client)] == ["active", "resolved", "resolved", "stale"]
    assert ok(client.get("/stats/alex")) == ok(client.get("/stats", params={"entity_id": "alex"}))
    assert ok(client.get("/stats")) == {
        "total_memories": 5,
        "active_memories": 2,
        "entity_count": 2,
        "by_type": {"EPHEMERAL": 1, "PLAN": 2, "EVENT": 1, "CONTEXT": 1},
        "by_state": {"active": 2, "resolved": 2, "stale": 1},
    }
    assert ok(client.get("/stats/nobody"))["total_memories"] == 0


def test_the_least_score_is_a_cosine_so_a_paraphrase_is_found(open_memory, serve):
    client = serve(open_memory(embedder=None)).client()
    seed(client, "My daughter is allergic to peanuts.", "We deploy on Fridays with Terraform.")
    assert found(client, "food allergies") == ["My daughter is allergic to peanuts."]
    assert found(client, "quantum chromodynamics") == []


def test_a_search_counts_as_an_access(client, memory):
    seed(client, "The spare key is under the mat.", "The boiler is in the cellar.")
    assert found(client, "spare key", limit=1) == ["The spare key is under the mat."]
    memory.wait()
    boiler, key = listed(client)
    assert (key["access_count"], key["last_accessed_at"]) == (1, "2026-03-04T10:00:00Z")
    assert boiler["access_count"] == 0 and "last_accessed_at" not in boiler


def test_consolidating_merges_similar_memories_and_keeps_them(client, memory):
    start = "The nightly backup of the main billing database runs on the small server in the cellar"
    seed(client, f"{start}.", f"{start} at 02:00.", agent_id="coder")
    assert ok(client.post("/consolidate")) == {"status": "ok"}
    assert len(memory.namespace("alex", agent="coder").dreams.list()) == 1 and len(listed(client)) == 2


def test_health_needs_no_token(server):
    health = ok(server.client(None).get("/health"))
    assert health.pop("version")
    assert health == {"status": "ok", "timestamp": "2026-03-04T10:00:00Z", "sse_clients": 0}
    assert ok(server.client(None).get("/memories"), 401)["error"] == "unauthorized"


def test_a_team_shares_what_its_members_remember(client, limited):
    team = ok(client.post("/teams", json={"name": "Core", "description": "The core team"}), 201)
    assert list(team) == ["id", "name", "description", "default_visibility", "created_at", "updated_at"]
    path, reviewer = f"/teams/{team['id']}", limited(agent="reviewer")
    assert ok(client.get(path)) == team and team["default_visibility"] == "team"
    for agent in ("coder", "reviewer"):
        added = ok(client.post(f"{path}/members", json={"agent_id": agent}), 201)
        assert added == {"status": "added", "team_id": team["id"], "agent_id": agent}
    member = {"team_id": team["id"], "agent_id": "coder", "role": "member", "joined_at": team["created_at"]}
    assert ok(reviewer.get(f"{path}/members"))[0] == member

    remember(client, "The deploy is on Friday.", agent_id="coder", team_id=team["id"])
    remember(client, "The deploy worries me.", agent_id="coder", visibility="private")
    assert found(reviewer, "deploy", team_aware=True, min_score=0) == ["The deploy is on Friday."]
    assert len(found(client, "deploy", min_score=0)) == 2
    [shared] = listed(reviewer)
    assert (shared["agent_id"], shared["team_id"], shared["visibility"]) == ("coder", team["id"], "team")

    assert ok(client.delete(f"{path}/members/reviewer")) == {"status": "removed"}
    ok(reviewer.get(f"/memories/{shared['id']}"), 404)
    assert ok(client.delete(path)) == {"status": "deleted"}
    for response in (client.get(path), client.post(f"{path}/members", json={"agent_id": "coder"})):
        ok(response, 404)
