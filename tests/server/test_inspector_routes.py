"""What the inspector asks of the server."""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import config, eventually, files_holding

from agent_memory import SemanticCompactor
from agent_memory.models.chat import Reply
from agent_memory.server import inspector, sessions
from agent_memory.server.access import Service
from agent_memory.server.tokens import Tokens, digest_of


def ticket_of(server):
    return inspector.link(server.app.state.service, server.url).partition("#ticket=")[2]


def sign_in(server, bearer):
    """The status, and a client with the session's secret."""
    secret = secrets.token_hex(32)
    session = server.client(secret)
    session.secret = secret
    return server.client(bearer).put("/session", json={"secret": secret}).status_code, session


def test_the_pages_files_are_open_and_nothing_beside_them(server):
    stranger = server.client(None)
    for path in inspector.PATHS:
        response = stranger.get(server.url + path, follow_redirects=True)
        assert (
            response.status_code == 200
            and "default-src 'none'" in response.headers["content-security-policy"]
        )
        assert set(re.findall(r"\w+://[\w.]+", response.text)) <= {"http://www.w3.org"}, (
            path
        )  # SVG's namespace.
    for path in ("/inspector/__init__.py", "/inspector/%2e%2e/__init__.py", "/inspector/views/"):
        assert stranger.get(server.url + path).status_code == 401


def test_a_ticket_opens_one_session_and_nothing_else(server, clock, location):
    ticket, late = ticket_of(server), ticket_of(server)
    assert server.client(ticket).get("/keys").status_code == 401
    with ThreadPoolExecutor(6) as pool:
        [session] = [each for status, each in pool.map(sign_in, [server] * 6, [ticket] * 6) if status == 200]
    assert session.get("/store/layout").status_code == 200
    for secret in (ticket, session.secret, server.token, digest_of(server.token)):
        assert not files_holding(location, secret)

    clock.seconds += sessions.TICKET_SECONDS
    assert (sign_in(server, late)[0], session.get("/keys").status_code) == (401, 200)
    clock.seconds += sessions.SESSION_SECONDS
    assert session.get("/keys").status_code == 401


def test_a_session_does_less_than_its_token_and_ends_with_it(server, memory, open_memory):
    memory.namespace("alex").put("k", "Kept.")
    token, grant = Tokens(memory).create("alex")
    (_, session), (_, other) = sign_in(server, token), sign_in(server, token)
    assert session.get("/keys/k").json()["text"] == "Kept."
    assert session.get("/keys?entity_id=sam").status_code == 403
    assert sign_in(server, session.secret)[0] == 401
    for request in (("PUT", "/keys/k"), ("DELETE", "/keys/k"), ("POST", "/erase"), ("GET", "/events")):
        assert session.request(*request, json={"all": True}).status_code == 401

    assert other.delete("/session").is_success
    assert (other.get("/keys").status_code, session.get("/keys").status_code) == (401, 200)
    Tokens(memory).revoke(grant.id)
    assert session.get("/keys").status_code == 401

    secret = sign_in(server, server.token)[1].secret
    for token, is_honoured in ((server.token, True), ("the-token-that-replaced-it", False)):
        worker = Service(open_memory(), token, workers=1)
        assert bool(worker.sessions.token_behind(secret, "GET", "/api/v1/keys")) == is_honoured


def test_a_token_has_only_so_many_sessions(server, clock, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_PER_TOKEN", 2)
    opened = []
    for _ in range(3):
        clock.seconds += 1
        opened.append(sign_in(server, server.token)[1])
    assert [each.get("/keys").status_code for each in opened] == [401, 200, 200]


@pytest.mark.folder_only
def test_a_tables_pages_make_up_its_file(client, limited, memory):
    memory.put_many([("long", "é€😀" * 12_000), *((f"k/{n}", f"Line\n{n}" * 9) for n in range(600))])
    memory.flush()
    [table] = client.get("/store/layout").json()["tables"]
    path = f"/store/tables/{table['number']}"
    pages = client.get(path).json()["pages"]
    texts = [client.get(path, params={"page": page}).json()["text"] for page in range(1, pages + 1)]
    assert pages > 4 and "".join(texts) == Path(table["path"]).read_text() and texts[1].startswith("## k/")

    assert client.get(path, params={"page": pages + 1}).status_code == 404
    assert [client.get(f"/store/tables/{n}").status_code for n in (999, -1, "MANIFEST")] == [404, 404, 400]
    assert limited("alex").get(path).status_code == limited(agent="coder").get(path).status_code == 403


def test_a_timeline_and_a_revert_keep_to_one_audience(serve, open_memory):
    memory = open_memory(compactor=SemanticCompactor(provider="local"))
    server, coder = serve(memory), memory.namespace("", agent="coder", visibility="private")
    for view, cities in ((memory, ("Oslo", "Rome")), (coder, ("Lima", "Kyoto", "Cairo"))):
        view.put_many(("home", f"Alex lives in {city}.") for city in cities)
    memory.compact()
    client, private = server.client(), {"audience": "private coder"}

    found = client.get("/timeline/home", params=private | {"limit": 2}).json()
    assert (found["chosen"]["kind"], found["versions"]["total"], len(found["namesakes"])) == ("summary", 4, 2)
    assert [each["text"][14:] for each in found["sources"]["items"]] == ["Cairo.", "Kyoto."]
    assert server.limited(agent="writer").get("/timeline/home", params=private).status_code == 404

    client.post("/revert/home", params=private)
    found = client.get("/timeline/home", params=private).json()
    assert [each["text"] for each in found["versions"]["items"] if each["is_shown"]] == [coder.get("home")]
    assert not found["can_revert"] and client.get("/timeline/home").json()["can_revert"]


def test_the_memories_are_read_only_when_asked(serve, open_memory):
    settings = config()
    settings.background.flush_after_seconds = 0.01
    client = serve(memory := open_memory(settings)).client()
    memory.put("k", "Alex works at Acme.")
    for path in ("/previews", "/timeline/k", "/heartbeat/decisions", "/reach"):
        assert client.get(path).is_success
    assert client.get("/reading").json() == {"is_followed": False, "unread": 0}
    client.post("/reading")
    eventually(lambda: client.get("/reading").json() == {"is_followed": True, "unread": 0})


def test_an_overview_is_bounded_and_joins_aliases(memory):
    memory.remember("Alice works at Acme. Alice lives in Oslo.", at="2026-01-01")
    memory.put("Bob.md", "---\ntype: person\naliases: [Bobby]\n---\n")
    memory.remember("Bobby works at Acme. Alice lives in Rome.")
    whole = memory.graph.overview()
    assert whole.is_complete and len(whole.nodes) == 5
    assert {(arc.subject[:3], arc.relation, arc.object, arc.is_current) for arc in whole.arcs} == {
        ("Ali", "works_at", "Acme", True),
        ("Bob", "works_at", "Acme", True),
        ("Ali", "lives_in", "Oslo", False),
        ("Ali", "lives_in", "Rome", True),
    }
    part = memory.graph.overview("acme", limit=2)
    assert (part.nodes[0], len(part.nodes), len(part.arcs), part.is_complete) == (
        ("Acme", "organization"),
        2,
        1,
        False,
    )
    assert memory.graph.overview("Nobody") is None


def test_open_contradictions_come_in_pages(client, memory, clock):
    for name in ("Ann", "Bob", "Cem"):
        clock.seconds += 60
        memory.remember(f"{name} was born in Oslo.")
        memory.remember(f"{name} was born in Rome.")
        memory.wait()
    first = client.get("/contradictions/open?limit=2").json()
    rest = client.get("/contradictions/open", params={"after": first["next_after"]}).json()
    assert [each["older"]["subject"] for each in first["items"] + rest["items"]] == ["Cem", "Bob", "Ann"]
    assert rest["next_after"] is None


def test_past_decisions_reach_only_their_readers_and_go_with_their_memories(memory, clock):
    coder, overseer = memory.namespace("", agent="coder"), memory.teams.oversee()
    for view, key in ((memory, "shared"), (coder, "own")):
        view.schedules.create(f"The {key} one.", "cron:hourly", key=key)
        clock.seconds += 3600
        for firing in view.heartbeat.beat().firings:
            view.schedules.acknowledge(firing.id)

    def tells_own(view):
        return ["own" in decision.message for decision in view.heartbeat.decisions()]

    assert tells_own(coder) == tells_own(overseer) == [True, False]
    assert tells_own(memory) == tells_own(memory.namespace("", agent="writer")) == [False]
    coder.delete("own")
    assert not any(tells_own(overseer))


class Costly:
    def complete(self, messages, max_tokens):
        return Reply("{}", tokens=70)


def test_spending_is_kept_by_day_purpose_and_namespace(serve, open_memory, clock):
    server = serve(memory := open_memory(chat=Costly()))
    for name in ("alex", "alex", "sam"):
        clock.seconds += 86_400
        memory.namespace(name).put("k", "The launch is in May.")
        memory.namespace(name).ask("When is the launch?")
    whole = server.client().get("/store/spending").json()
    cost = whole["spending"]["days"][-1]["tokens"]["ask"]
    assert cost > 0 and cost % 70 == 0 and memory.stats()["compaction"]["tokens_today"] == cost
    assert whole["namespaces"] == [
        {"namespace": "alex", "tokens": 2 * cost},
        {"namespace": "sam", "tokens": cost},
    ]
    days = server.limited("alex").get("/spending").json()["days"]
    assert [day["tokens"] for day in days[-4:]] == [{}, {"ask": cost}, {"ask": cost}, {}]
    assert server.limited("alex", "coder").get("/spending").status_code == 403
    clock.seconds += 29 * 86_400
    assert memory.spending(everywhere=True).total == cost


@pytest.mark.parametrize("recalls", [False, True])
def test_a_search_can_look_without_recalling(client, memory, clock, recalls):
    [key] = memory.remember("Alex is fixing the gutter.")
    clock.seconds += 86_400
    before = memory.lifecycle.of(key)
    assert client.post("/query", json={"query": "gutter", "recalls": recalls}).json()["hits"]
    assert (memory.lifecycle.of(key) != before) == recalls
