"""No route shows or changes what a limited token may not read. The routes are the app's own list.

Each is called with the owner's names, keys and ids. A route that needs a value which is not here fails
the test, so none can be left out.
"""

import json
import re
import secrets
from urllib.parse import quote

import pytest

from agent_memory.server.guard import OPEN_PATHS

SECRET = "Zanzibar"
STREAM = "/api/v1/events"
SIMILAR = "The nightly backup of the {} billing database runs on the small server in the cellar"

CALLERS = {
    "another tenant": ({"namespace": "sam"}, "global"),
    "the same agent in another tenant": ({"namespace": "sam", "agent": "coder"}, "private"),
    "another team's agent": ({"agent": "stranger"}, "team"),
    "a teammate": ({"namespace": "alex", "agent": "reviewer"}, "private"),
}
"""Each token's limits, and the visibility of what the agent "coder" keeps from it in "alex"."""


class Owner:
    """Has one of everything, and each holds the secret."""

    def __init__(self, server, clock, visibility):
        teams = server.memory.teams
        self.team = teams.create(SECRET if visibility == "team" else "Core").id
        for team, agent in (
            (self.team, "coder"),
            (self.team, "reviewer"),
            (teams.create("B").id, "stranger"),
        ):
            teams.add(team, agent)
        view = server.memory.namespace("alex", agent="coder", visibility=visibility)
        fields = {"type": "plan", "due": "2026-03-04T15:00:00Z"}
        view.put("plan", f"Alice works at {SECRET}. See [[{SECRET}]].", metadata=fields)
        view.put(f"{SECRET}.md", "Its name is the secret. See [[plan]].")
        view.schedules.create(f"Call {SECRET}.", "cron:hourly", key="reminder")
        for text in (f"Alice was born in {SECRET}.", "Alice was born in Rome.", f"Bob works at {SECRET}."):
            view.remember(text, session="talk")
        for end in (".", " at 02:00."):
            view.remember(SIMILAR.format(SECRET) + end)
        view.rules.add(
            "rule",
            when={"query_contains": ["Alice"]},
            then={"warn_contradiction": SECRET},
            description=SECRET,
        )
        self.view = view.within(view.audience("plan"))
        self.insight = self.view.dreams.run(["consolidation"]).insights[0].id
        self.dispute = view.contradictions.list()[0].id
        self.fact = view.facts.list(source="plan")[0].id
        self.client = server.limited(namespace="alex", agent="coder")
        self.ids = {each["key"]: each["id"] for each in self.client.get("/memories").json()}
        if visibility != "global":  # So that the routes have something to go on from.
            server.memory.namespace("alex").remember("Alice is a friend of Bob.")
        server.memory.namespace("sam").remember("Alice is a friend of Bob.")
        self.client.post("/heartbeat/record-message", json={"entity_id": "alex", "message": SECRET})
        clock.seconds += 3600

    def state(self):
        view = self.view
        return (
            {key: view.history(key) for key, _ in view.scan()},
            (view.rules.list(), view.dreams.list(), view.contradictions.list(), view.schedules.due()),
            (view.teams.members(self.team), view.catalog.get("plan")),
            (view.stats()["cognition"] or {}).get("dream_every_hours"),
        )

    def values(self, path):
        """By the name of a parameter or a field."""
        ids = {"teams": self.team, "facts": self.fact, "contradictions": self.dispute}
        ids |= {"insights": self.insight, "schedule": self.ids["reminder"], "memories": self.ids["plan"]}
        folder = path.split("/")[3]
        return {
            **dict.fromkeys(["text", "content", "message", "new_content"], "Overwritten."),
            **dict.fromkeys(["query", "start", "subject"], "Alice"),
            **dict.fromkeys(["goal", "object"], "Bob"),
            "id": ids.get(folder),
            "memory_id": self.ids["reminder"],
            "key": "plan",
            "name": {"graph": "Alice", "rules": "rule"}.get(folder, "plan"),
            "relation": "works_at",
            "cron_tag": "cron:daily",
            "tags": ["changed"],
            "items": [{"key": "plan", "text": "Overwritten."}],
            "when": {"query_contains": ["Bob"]},
            "then": {"warn_contradiction": "Overwritten."},
            "enabled": False,
            "every_hours": 5,
            "resolution": "merge",
            "min_score": 0,
            "hops": 2,
            "number": "1",
            "secret": secrets.token_hex(32),
        }


def operations_of(app):
    """Those that only read come first, and those that destroy last."""
    schema = app.openapi()
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
            name = body.get("schema", {}).get("$ref", "").rpartition("/")[2]
            rank = 0 if method == "get" else 3 if method == "delete" or "erase" in path else 2
            rank -= bool(re.search("search|query|context|ask|check", path))
            yield (
                rank,
                method,
                path,
                operation.get("parameters", []),
                schema["components"]["schemas"].get(name),
            )


def replies(app, client, owner, identities):
    """Yields each route's name and its answer, for each way in which a request may say whose it is."""
    for _, method, path, parameters, body in sorted(operations_of(app), key=lambda each: each[0]):
        if path in OPEN_PATHS or path == STREAM:
            continue
        sent = []
        for identity in identities:
            values = owner.values(path) | identity
            entity = identity.get("entity_id", "alex")
            values |= {
                "entity_ids": [entity],
                "memories": [{"content": "Seeded.", **identity, "entity_id": entity}],
            }
            needed = {each["name"] for each in parameters if each.get("required")}
            needed |= set((body or {}).get("required", ()))
            values = {name: {"entity_id": "alex", "agent_id": "coder"}.get(name) for name in needed} | values
            assert all(values[name] is not None for name in needed), f"{method} {path} needs one of {needed}"
            request = {
                "url": re.sub(r"{(\w+)}", lambda name, given=values: quote(given[name[1]]), path)[7:],
                "params": {
                    each["name"]: values[each["name"]]
                    for each in parameters
                    if each["in"] == "query" and each["name"] in values
                },
                "json": body and {name: values[name] for name in body["properties"] if name in values},
            }
            if request not in sent:
                sent.append(request)
                yield f"{method} {path}", client.request(method, **request)


@pytest.mark.parametrize("caller", CALLERS)
def test_no_route_shows_or_changes_what_a_token_cannot_read(server, clock, caller):
    limits, visibility = CALLERS[caller]
    owner, client = Owner(server, clock, visibility), server.limited(**limits)
    own = {"entity_id": limits.get("namespace", "alex")}
    identities = [
        own,
        own | {"namespaces": ["alex"], "team_id": owner.team},
        {"entity_id": "alex", "agent_id": "coder"},
        {},
    ]
    before, answered = owner.state(), set()
    for route, response in replies(server.app, client, owner, identities):
        assert response.status_code < 500, (route, response.text)
        assert SECRET.lower() not in response.text.lower(), route
        answered |= {route} if response.is_success else set()
    assert owner.state() == before
    assert len(answered) > 45


def test_the_same_requests_do_reach_the_owners_own_memories(server, clock):
    owner = Owner(server, clock, "private")
    before, telling = owner.state(), set()
    for route, response in replies(server.app, owner.client, owner, [{"entity_id": "alex"}]):
        # Or the request is malformed, and proves nothing. But an earlier one may have ended what it names.
        assert response.status_code != 400 or re.search("already|no schedule", response.text), route
        telling |= {route} if SECRET in response.text else set()
    assert len(telling) > 25 and owner.state() != before


@pytest.mark.parametrize("caller", ["another tenant", "another team's agent"])
def test_a_hidden_memory_is_answered_for_like_one_that_does_not_exist(server, clock, caller):
    limits, visibility = CALLERS[caller]
    owner, client = Owner(server, clock, visibility), server.limited(**limits)
    id = owner.ids["reminder"]

    def answers():
        requests = [("GET", f"/memories/{id}"), ("DELETE", f"/memories/{id}"), ("PUT", f"/memories/{id}")]
        requests += [
            ("DELETE", f"/schedule/{id}"),
            ("POST", "/schedule/ack"),
            ("GET", f"/teams/{owner.team}"),
        ]
        requests += [("GET", "/stats"), ("GET", "/stats/alex"), ("GET", "/entities"), ("GET", "/memories")]
        responses = (client.request(*request, json={"memory_id": id}) for request in requests)
        return [(response.status_code, response.text) for response in responses]

    while_it_exists = answers()
    owner.view.erase_all()
    server.memory.teams.delete(owner.team)
    assert answers() == while_it_exists


@pytest.mark.parametrize("caller", CALLERS)
def test_the_stream_tells_nothing_of_what_a_token_cannot_read(server, clock, caller):
    limits, visibility = CALLERS[caller]
    with server.limited(**limits).stream("GET", "/events") as stream:
        lines = stream.iter_lines()
        next(lines)
        assert server.client(None).get("/health").json()["sse_clients"] == 1
        owner = Owner(server, clock, visibility)
        assert owner.client.post("/heartbeat/context", json={"entity_id": "alex"}).json()["should_act"]
        server.memory.namespace(limits.get("namespace", "alex")).put("end", "The end.")
        for line in (line for line in lines if line.startswith("data: ")):
            assert SECRET not in line and "reminder" not in line
            if json.loads(line[6:]).get("data", {}).get("content") == "The end.":
                return
    pytest.fail("the stream ended early")
