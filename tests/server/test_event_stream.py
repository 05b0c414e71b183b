import json
import socket
from contextlib import ExitStack

import pytest
from helpers import eventually, run_python

from agent_memory.server import events
from agent_memory.server.tokens import Tokens


class Stream:
    def __init__(self, response):
        self.response, self._lines = response, response.iter_lines()
        self.greeting = self.frame()

    def frame(self):
        """Its fields, or None at the end of the stream."""
        fields = {}
        for line in self._lines:
            if not line:
                return fields
            name, _, value = line.partition(": ")
            fields[name] = value
        return None

    def event(self):
        frame = self.frame()
        assert frame["event"] == "message"
        return json.loads(frame["data"]) | {"id": frame.get("id")}

    def contents_until(self, last):
        found = []
        while last not in found:
            found.append(self.event()["data"].get("content"))
        return found[:-1]


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(events, "POLL_SECONDS", 0.005)


@pytest.fixture
def listen():
    with ExitStack() as opened:

        def listen_(client, after=None, **params):
            headers = {"Last-Event-ID": after} if after else {}
            return Stream(
                opened.enter_context(client.stream("GET", "/events", params=params, headers=headers))
            )

        yield listen_


def clients(server):
    return server.client(None).get("/health").json()["sse_clients"]


def test_frames_are_keyokus_and_name_memories_by_their_ids(server, client, listen, memory):
    stream, ann = listen(client), memory.namespace("alex", agent="ann")
    assert stream.response.headers["content-type"].startswith("text/event-stream")
    assert (stream.greeting["event"], stream.greeting["data"]) == ("connected", '{"status":"ok"}')
    forged = "Tea.\n\nevent: message\r\ndata: {}\u2028id: 1"
    ann.put("k", forged, metadata={"type": "preference", "importance": 0.9})
    created = stream.event()
    assert [created[name] for name in ("type", "entity_id", "agent_id", "timestamp")] == [
        *("memory.created", "alex", "ann", "2026-03-04T10:00:00+00:00")
    ]
    assert [created["data"][name] for name in ("content", "type", "importance")] == [
        forged,
        "preference",
        0.9,
    ]
    assert client.get(f"/memories/{created['data']['memory']['id']}").json()["content"] == forged
    ann.put("k", "Coffee.")
    updated = stream.event()["data"]
    assert (updated["old_content"], updated["new_content"]) == (forged, "Coffee.")
    ann.delete("k")
    assert stream.event()["type"] == "memory.deleted"
    assert clients(server) == 1
    stream.response.close()
    eventually(lambda: clients(server) == 0)


def test_conflicts_and_what_the_watcher_decides(client, listen, memory, clock):
    alex = memory.namespace("alex")
    alex.schedules.create("Stretch.", "cron:hourly")
    alex.put("bid", "Send the bid.", metadata={"due": "2026-03-04T11:30Z"})
    for town in ("Lyon", "Nice"):
        alex.remember(f"Bob was born in {town}.")
    stream = listen(client, entity_id="alex")
    [clash] = alex.contradictions.list()
    data = stream.event()["data"]
    assert [data[name] for name in ("existing_content", "new_content", "resolution")] == [
        *("Bob was born in Lyon.", "Bob was born in Nice.", "ask_user")
    ]
    alex.contradictions.resolve(clash.id, "merge")
    assert stream.event()["type"] == "conflict.resolved"
    assert "Nice" in stream.event()["data"]["merged_content"]

    clock.seconds += 3600
    client.post("/watcher/start", json={"entity_ids": ["alex"]}).raise_for_status()
    firing, deadline, decision = (stream.event() for _ in range(3))
    assert [(each["type"], bool(each["id"])) for each in (firing, deadline, decision)] == [
        ("heartbeat.scheduled", False),
        ("heartbeat.deadline", False),
        ("heartbeat.signal", True),
    ]
    assert (firing["data"]["content"], deadline["data"]["remaining"]) == ("Stretch.", "1800s")
    assert [decision["data"][name] for name in ("urgency", "scheduled", "conflicts")] == ["critical", 1, 0]
    client.post("/schedule/ack", json={"memory_id": firing["data"]["memory_id"]}).raise_for_status()
    assert alex.schedules.due() == []


def test_it_resumes_across_a_restart_with_another_processs_writes(serve, open_memory, listen, location):
    server = serve(memory := open_memory())
    stream = listen(server.client())
    memory.put_many({"a": "Seen.", "b": "Missed.", "c": "Erased."})
    last = stream.event()["id"]
    server.stop()
    memory.close()
    script = "import sys, agent_memory; agent_memory.AgentMemory(sys.argv[1]).put('d', sys.argv[2])"
    run_python(script, location, "Meanwhile.")
    server = serve(memory := open_memory())
    stream = listen(server.client(), after=last)
    run_python(script, location, "Live.")
    memory.put("end", "End.")
    assert [stream.event()["data"]["memory"]["content"] for _ in range(4)] == [
        *("Missed.", "Erased.", "Meanwhile.", "Live.")
    ]
    memory.erase("c")
    stream = listen(server.client(), cursor=last)
    assert [stream.event()["type"] for _ in range(2)] == ["cursor.expired", "memory.created"]
    assert "Erased." not in stream.contents_until("End.")


def test_a_quiet_stream_is_kept_alive_and_its_place_moves_on(client, listen, memory, monkeypatch):
    monkeypatch.setattr(events, "KEEP_ALIVE_SECONDS", 0.01)
    stream = listen(client, entity_id="quiet")
    memory.put("k", "Elsewhere.")
    expected = {"": "keep-alive", "id": memory.events.cursor()}
    eventually(lambda: stream.frame() == expected)


def test_filters_and_tokens_limit_a_stream_also_when_membership_changes(client, limited, listen, memory):
    team = memory.teams.create("crew").id
    for name in ("ann", "bob"):
        memory.teams.add(team, name)
    streams = [
        listen(client),
        listen(client, entity_id="alex"),
        listen(limited("alex")),
        listen(client, entity_id="alex", agent_id="bob"),
        listen(limited("alex", "bob")),
        listen(limited(agent="bob")),
    ]
    memory.namespace("other").put("k", "other")
    for visibility in ("private", "team", "global"):
        memory.namespace("alex", agent="ann", visibility=visibility).put(visibility, visibility)
    assert [stream.contents_until("global") for stream in streams] == [
        ["other", "private", "team"],
        *[["private", "team"]] * 2,
        *[["team"]] * 2,
        ["other", "team"],
    ]
    memory.teams.remove(team, "bob")
    memory.namespace("alex", agent="ann").put("later", "later")
    memory.namespace("alex").put("end", "end")
    assert [stream.contents_until("end") for stream in streams] == [*[["later"]] * 3, *[[]] * 3]


def test_what_a_token_may_not_ask_for_is_refused(server, client, limited):
    assert server.client(None).get("/events").status_code == 401
    for params in ({"entity_id": "other"}, {"entity_id": ""}, {"agent_id": "ann"}):
        assert limited("alex", "bob").get("/events", params=params).status_code == 403
    for params in ({"cursor": "x\ndata: forged"}, {"cursor": "x\n"}, {"entity_id": "\t"}):
        assert client.get("/events", params=params).status_code == 400


def test_revoking_a_token_ends_its_stream_before_any_later_event(limited, listen, memory):
    stream = listen(client := limited("alex"))
    Tokens(memory).revoke(client.grant.id)
    memory.namespace("alex").put("k", "Too late.")
    assert stream.frame() is None


def test_a_stalled_client_holds_up_neither_others_nor_a_shutdown(
    server, client, listen, memory, monkeypatch, caplog
):
    sizes, read = [], events._read

    def counted(*arguments):
        sizes.append(len((page := read(*arguments))[0]))
        return page

    monkeypatch.setattr(events, "_read", counted)
    with socket.create_connection(("127.0.0.1", server.port)) as stalled:
        head = (
            f"GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n\r\n"
        )
        stalled.sendall(head.encode())
        eventually(lambda: clients(server) == 1)
        stream = listen(client, entity_id="alex")
        memory.put_many((f"k{n}", "x" * 200_000) for n in range(100))  # 40 MB of frames.
        memory.namespace("alex").put("k", "Heard.")
        assert stream.event()["data"]["content"] == "Heard."
        eventually(lambda: sum(sizes) > 4_000_000)
        server._server.should_exit = True
        assert stream.frame()[""] == "keep-alive" and stream.frame() is None
        server.stop()
    assert sum(sizes) < 20_000_000 and caplog.text == ""  # A shutdown that timed out would be logged.
