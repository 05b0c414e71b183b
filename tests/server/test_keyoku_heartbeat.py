"""Keyoku's routes for schedules, the heartbeat and the watcher, over a real socket."""

from helpers import eventually

from agent_memory.server.tokens import Tokens
from tests.cognition.mind_support import DAY, Model
from tests.server.test_keyoku_memories import found, listed, ok, remember, seed

HOUR = 3600


def schedule(client, content, cron_tag, **fields):
    body = {"entity_id": "alex", "content": content, "cron_tag": cron_tag, **fields}
    return ok(client.post("/schedule", json=body), 201)


def scheduled(client):
    return contents(ok(client.get("/scheduled", params={"entity_id": "alex"})))


def check(client, **fields):
    return ok(client.post("/heartbeat/check", json={"entity_id": "alex", **fields}))


def context(client, **fields):
    return ok(client.post("/heartbeat/context", json={"entity_id": "alex", **fields}))


def contents(memories):
    return [each["content"] for each in memories]


def test_a_schedule_fires_until_it_is_acknowledged(client, clock):
    made = schedule(client, "Prepare the standup.", "cron:daily:20:00", time_zone="Asia/Tokyo")
    assert (made["type"], made["importance"], made["confidence"]) == ("PLAN", 0.9, 1)
    assert made["tags"] == ["cron:daily:20:00"] and check(client)["scheduled"] == []
    clock.seconds += HOUR
    assert found(client, "standup") == ["Prepare the standup."]
    for _ in range(2):
        due = check(client)
        assert (due["should_act"], contents(due["scheduled"]), due["urgency"]) == (
            True,
            [made["content"]],
            "critical",
        )
    for _ in range(2):
        reply = ok(client.post("/schedule/ack", json={"memory_id": made["id"]}))
        assert (
            reply == {"status": "acknowledged", "memory_id": made["id"]} and not check(client)["should_act"]
        )

    clock.seconds += DAY
    assert check(client, auto_ack_scheduled=True)["scheduled"] and not check(client)["scheduled"]
    clock.seconds += DAY
    assert (
        context(client, signals_only=True)["scheduled"]
        and context(client, auto_ack_scheduled=False)["scheduled"]
    )
    assert context(client)["scheduled"] and not context(client)["scheduled"]


def test_a_schedule_is_updated_cancelled_and_started_again(client, clock):
    id = schedule(client, "Water the plants.", "cron:weekly:mon:09:00")["id"]
    once = schedule(client, "Water the plants twice.", "cron:once:2026-03-04T10:30:00Z")["id"]
    assert scheduled(client) == ["Water the plants twice.", "Water the plants."]
    assert ok(client.delete(f"/schedule/{id}")) == {"status": "cancelled", "memory_id": id}
    clock.seconds += HOUR
    ok(client.post("/schedule/ack", json={"memory_id": once}))
    assert scheduled(client) == [] and ok(client.get("/stats/alex"))["by_state"] == {"archived": 2}
    again = ok(client.put(f"/schedule/{id}", json={"cron_tag": "0 9 * * *", "new_content": "Feed the cat."}))
    assert (again["id"], again["state"], again["tags"]) == (id, "active", ["cron:0 9 * * *"])
    ok(client.put(f"/memories/{id}/tags", json={"tags": [*again["tags"], "home"]}))
    assert scheduled(client) == ["Feed the cat."]


def test_what_is_no_schedule_or_no_tag_is_refused(client):
    [plain] = seed(client, "No schedule.")
    for id in (plain, "unknown"):
        ok(client.put(f"/schedule/{id}", json={"cron_tag": "cron:hourly"}), 400)
        ok(client.delete(f"/schedule/{id}"), 400)
        ok(client.post("/schedule/ack", json={"memory_id": id}), 400)
    ok(
        client.post("/schedule", json={"entity_id": "alex", "content": "A.", "cron_tag": "cron:daily:25:00"}),
        400,
    )
    ok(client.get("/scheduled"), 400)
    assert len(listed(client)) == 1


def test_a_cron_tag_makes_any_memory_a_schedule_from_then_on(client, clock):
    seed(client, "Stretch.", tags=["cron:every:2h"])
    [id] = seed(client, "Drink water.", created_at="2026-01-01T00:00:00Z")
    ok(client.put(f"/memories/{id}/tags", json={"tags": ["cron:hourly"]}))
    assert scheduled(client) == ["Drink water.", "Stretch."] and check(client)["scheduled"] == []
    ok(client.put(f"/memories/{id}/tags", json={"tags": ["health"]}))
    clock.seconds += 2 * HOUR
    assert contents(check(client)["scheduled"]) == scheduled(client) == ["Stretch."]


def test_a_check_sorts_the_signals_and_changes_nothing(open_memory, serve, clock):
    client = serve(memory := open_memory(chat=(model := Model()))).client()
    assert check(client) == {"should_act": False, "summary": ""} | {
        name: []
        for name in ("pending_work", "deadlines", "scheduled", "decaying", "stale_monitors", "conflicts")
    }
    seed(client, "The gate code is on the desk.", type="EPHEMERAL", importance=0.9)
    seed(client, "Watch the error rate.", type="PLAN", tags=["monitor"], importance=0.3)
    seed(client, "Paint the fence.", type="PLAN", importance=0.6)
    [tax] = seed(client, "File the tax return.", type="PLAN", expires_at="2026-03-08T15:00:00Z")
    seed(client, "Book the flight.", type="PLAN", expires_at="2026-03-10T09:00:00Z", importance=0.9)
    for place in ("Oslo", "Rome"):
        remember(client, f"Alice was born in {place}.")
    clock.seconds += 4 * DAY
    memory.namespace("alex").lifecycle.run()
    model.data.clear()

    reply, before = check(client), memory._store.activity()
    assert reply == check(client, deadline_window="nonsense") and memory._store.activity() == before
    assert contents(reply["deadlines"]) == ["File the tax return."]
    assert contents(reply["pending_work"]) == ["Book the flight.", "Paint the fence."]
    assert contents(reply["stale_monitors"]) == ["Watch the error rate."]
    assert contents(reply["decaying"]) == ["The gate code is on the desk."]
    [conflict] = reply["conflicts"]
    assert "Rome" in conflict["memory"]["content"] and "Oslo" in conflict["reason"]
    assert (reply["should_act"], reply["urgency"]) == (True, "high") and "tax" in reply["priority_action"]
    assert len(check(client, deadline_window="47h30m")["deadlines"]) == 2
    for narrower in ({"importance_floor": 0.7}, {"max_results": 1}):
        assert contents(check(client, **narrower)["pending_work"]) == ["Book the flight."]
    assert not check(client, time_zone="Pacific/Honolulu")["should_act"] and not model.data
    assert ok(client.post(f"/memories/{tax}/resolve"))["state"] == "resolved"
    assert check(client)["deadlines"] == []
    ok(
        client.post("/heartbeat/check", json={"entity_id": "alex", "virtual_now": "2030-01-01T00:00:00Z"}),
        400,
    )


def test_the_context_has_each_kind_of_signal_with_its_figures(client, memory, clock):
    alex = memory.namespace("alex")
    alex.remember("My friend is Carol.")
    alex.put(
        "goal", "Finish the API migration.", metadata={"type": "goal", "progress": 20, "due": "2026-03-30"}
    )
    for _ in range(3):
        alex.remember("I am reviewing pull requests.")
        clock.seconds += 7 * DAY
    for number, mood in enumerate(["love"] * 3 + ["hate"] * 3):
        alex.remember(f"I {mood} day {number}.")
    turns = [
        ("user", "Where is the lease?"),
        ("assistant", "I don't know."),
        ("user", "I am debugging the deploy."),
    ]
    alex.remember([{"role": role, "content": content} for role, content in turns])
    clock.seconds += 2 * HOUR

    reply = context(client, verbosity="debug")
    assert (reply["should_act"], reply["decision_reason"]) == (True, "act_confluence")
    assert (reply["highest_urgency_tier"], reply["relevant_memories"]) == ("elevated", None)
    assert reply["developer_trace"]["reason"] == "confluence" and reply["confluence_score"] >= 12
    [goal], [alert], [pattern] = (
        reply["goal_progress"],
        reply["relationship_alerts"],
        reply["behavioral_patterns"],
    )
    assert (goal["plan"]["key"], goal["progress"], goal["status"], int(goal["days_left"])) == (
        "goal",
        0.2,
        "at_risk",
        5,
    )
    assert alert == {"entity_name": "Carol", "days_silent": 21, "urgency": "info"}
    assert (pattern["day_of_week"], pattern["confidence"]) == (3, 0.5)
    assert reply["knowledge_gaps"] == [
        {"question": "Where is the lease?", "asked_at": "2026-03-25T10:00:00Z"}
    ]
    assert (reply["continuity"]["session_age_hours"], reply["continuity"]["was_interrupted"]) == (2, True)
    trend = reply["sentiment_trend"]
    assert (
        trend["direction"] == "declining"
        and trend["delta"] == trend["previous_avg"] - trend["recent_avg"] > 0.3
    )
    assert context(client)["decision_reason"] == "suppress_topic_repeat"

    for text in ["I am testing the API migration, now at 60%.", "Carol likes jazz."]:
        alex.remember(text)
    for number in range(6):
        alex.remember(f"I love week {number}.")
    reply = context(client, query="jazz", top_k=1)
    kinds = {each["type"] for each in reply["positive_deltas"]}
    assert kinds == {"goal_improved", "entity_reengaged", "sentiment_improved"}
    assert [hit["memory"]["content"] for hit in reply["relevant_memories"]] == ["Carol likes jazz."]


def test_a_model_is_asked_only_to_analyze(open_memory, serve):
    client = serve(open_memory(chat=(model := Model()))).client()
    for entity_id in ("alex", "sam", "kim"):
        seed(client, "Send the invoice.", entity_id=entity_id, expires_at="2026-03-04T15:00:00Z")
    assert "analysis" not in context(client) and not model.data
    model.will("heartbeat", {"is_worth_saying": True, "message": "Shall I send the invoice?"})
    analysis = context(client, entity_id="sam", analyze=True, autonomy="act")["analysis"]
    assert (analysis["user_facing"], analysis["autonomy"]) == ("Shall I send the invoice?", "act")
    vetoed = context(client, entity_id="kim", analyze=True)
    assert (vetoed["should_act"], vetoed["decision_reason"]) == (False, "suppress_llm")


def test_an_agent_gets_back_its_own_last_five_messages(client):
    for number in range(7):
        body = {"entity_id": "alex", "agent_id": "coder", "message": f"Nudge {number}.", "action_id": "a"}
        reply = ok(client.post("/heartbeat/record-message", json=body))
    assert reply["status"] == "ok" and ok(client.get(f"/memories/{reply['id']}"))["content"] == "Nudge 6."
    assert context(client, agent_id="coder")["recent_messages"] == [f"Nudge {n}." for n in (6, 5, 4, 3, 2)]
    assert (
        "recent_messages" not in context(client, agent_id="other")
        and found(client, "Nudge", min_score=0) == []
    )


def test_a_teams_heartbeat_leaves_out_what_is_private(client, memory):
    memory.teams.add((team := memory.teams.create("Core")).id, "coder")
    for visibility in ("team", "private"):
        fields = {"agent_id": "coder", "visibility": visibility, "expires_at": "2026-03-04T15:00:00Z"}
        seed(client, f"A {visibility} task.", **fields)
    assert contents(check(client, team_id=team.id)["deadlines"]) == ["A team task."]


def test_the_watcher_beats_until_it_is_stopped(client, limited):
    def history():
        return ok(client.get("/watcher/history"))["ticks"]

    idle = {"running": False, "adaptive": False, "entities": []}
    assert ok(client.get("/watcher/status")) == idle and history() == []
    for route in ("stop", "watch", "unwatch"):
        ok(client.post(f"/watcher/{route}", json={"entity_id": "alex"}), 404)
    schedule(client, "Call Carol.", "cron:once:2026-03-04T09:00:00Z")
    started = ok(client.post("/watcher/start", json={"entity_ids": ["sam"], "interval_ms": 100}))
    assert started == {
        "status": "started",
        "mode": "fixed",
        "interval": "100ms",
        "entities": ["sam"],
        "delivery": False,
    }
    for route, status, entity_id in (("watch", "watching", "alex"), ("unwatch", "unwatched", "sam")):
        reply = ok(client.post(f"/watcher/{route}", json={"entity_id": entity_id}))
        assert reply == {"status": status, "entity_id": entity_id}
    eventually(lambda: len([tick for tick in history() if tick["entity_id"] == "alex"]) >= 2)
    [acted] = [tick for tick in history() if tick["decision"] == "act"]
    assert (acted["entity_id"], acted["signal_count"], acted["urgency_tier"]) == ("alex", 1, "immediate")
    status = ok(client.get("/watcher/status"))
    assert (status["entities"], status["last_decision"]) == (["alex"], "skip")
    assert (status["current_interval_ms"], status["last_act_at"]) == (100, acted["timestamp"])

    other = limited(namespace="alex")
    assert ok(other.get("/watcher/status")) == idle
    ok(other.post("/watcher/stop"), 404)
    assert ok(client.post("/watcher/stop")) == {"status": "stopped"}
    assert ok(client.get("/watcher/status")) == idle


def test_a_watchers_decision_reaches_the_stream(client):
    schedule(client, "Call Carol.", "cron:once:2026-03-04T09:00:00Z")
    with client.stream("GET", "/events") as stream:
        ok(client.post("/watcher/start", json={"entity_ids": ["alex"]}))
        assert "Call Carol." in next(line for line in stream.iter_lines() if "heartbeat.scheduled" in line)


def test_an_adaptive_watcher_slows_down_when_idle(client):
    started = ok(client.post("/watcher/start", json={"entity_ids": ["alex"], "adaptive": True}))
    assert (started["mode"], started["interval"]) == ("adaptive", "5m0s")
    eventually(lambda: ok(client.get("/watcher/status"))["current_interval_ms"] == 450_000)


def test_a_watcher_ends_with_its_token(limited, memory):
    first, second = limited(namespace="alex"), limited(namespace="alex")
    ok(first.post("/watcher/start", json={"entity_ids": ["alex"], "interval_ms": 100}))
    assert ok(second.get("/watcher/status"))["running"]
    Tokens(memory).revoke(first.grant.id)
    eventually(lambda: not ok(second.get("/watcher/status"))["running"])


def test_a_watcher_runs_no_program_and_calls_no_url(server, client):
    for delivery in ({"method": "cli", "command": "true"}, {"method": "webhook", "url": server.url}):
        reply = ok(client.post("/watcher/start", json={"entity_ids": ["alex"], "delivery": delivery}), 400)
        assert "runs no program" in reply["error"]
    for fault in ({"entity_ids": []}, {"interval_ms": 1}, {"adaptive": True, "max_interval_ms": 1000}):
        ok(client.post("/watcher/start", json={"entity_ids": ["alex"], **fault}), 400)
    assert not ok(client.get("/watcher/status"))["running"]


def test_every_server_on_a_store_has_the_same_watcher(serve, open_memory, client, memory, clock):
    memory.namespace("alex").schedules.create("Stretch.", "cron:hourly")
    clock.seconds += 3601
    ok(client.post("/watcher/start", json={"entity_ids": ["alex"], "interval_ms": 100}))
    other = serve(open_memory()).client()
    eventually(lambda: "last_act_at" in ok(other.get("/watcher/status")))
    for each in (client, other):
        assert [tick["decision"] for tick in ok(each.get("/watcher/history"))["ticks"]].count("act") == 1
    ok(other.post("/watcher/stop"))
    assert not ok(client.get("/watcher/status"))["running"]
