"""Each audience is told things about a place of its own. Every caller then tries every way to read."""

import json
import re

import pytest
from helpers import FakeClock, config
from mind_support import DAY, WEDNESDAY, Model

from agent_memory import AgentMemory, SemanticCompactor

PLACES = {
    ("ann", "scout", "private"): "Zanzibar",
    ("ann", "scribe", "private"): "Timbuktu",
    ("ann", "scribe", "team"): "Samarkand",
    ("ann", "seller", "team"): "Valparaiso",
    ("ann", "loner", "private"): "Kathmandu",
    ("ann", "loner", "global"): "Reykjavik",
    ("bob", "scout", "private"): "Montevideo",
    ("bob", "scout", "team"): "Trondheim",
    ("bob", "scout", "global"): "Ouagadougou",
}
OVERSEER = "*"
MAY_READ = {
    ("ann", "scout"): {"Zanzibar", "Samarkand", "Reykjavik"},
    ("ann", "scribe"): {"Timbuktu", "Samarkand", "Reykjavik"},
    ("ann", "seller"): {"Valparaiso", "Reykjavik"},
    ("ann", "loner"): {"Kathmandu", "Reykjavik"},
    ("ann", "stranger"): {"Reykjavik"},
    ("ann", None): {"Reykjavik"},
    ("ann", OVERSEER): {"Zanzibar", "Timbuktu", "Samarkand", "Valparaiso", "Kathmandu", "Reykjavik"},
    ("bob", "scribe"): {"Trondheim", "Ouagadougou"},
    ("bob", OVERSEER): {"Montevideo", "Trondheim", "Ouagadougou"},
    ("eve", "scout"): set(),
}
ALL_KEYS = [f"{place}/{name}" for place in PLACES.values() for name in ("log", "plan")]
READS = {
    "get": lambda view: [view.get(key) for key in ALL_KEYS],
    "history": lambda view: [view.history(key) for key in ALL_KEYS],
    "scan": lambda view: list(view.scan()),
    "keys": lambda view: list(view.keys()),
    "search": lambda view: view.search("Dana standup", 100),
    "search in the past": lambda view: view.search("Dana standup", 100, as_of="2026-03-04T11:00"),
    "context": lambda view: view.context("Dana standup", 8000),
    "ask": lambda view: view.ask("What did Dana skip?", 100).evidence,
    "facts": lambda view: view.facts.list(history=True),
    "fact search": lambda view: view.facts.search("Dana", 100),
    "entities": lambda view: view.graph.entities(),
    "neighbours": lambda view: view.graph.neighbours("Dana", 3),
    "profile": lambda view: view.graph.profile("Dana"),
    "episodes": lambda view: view.graph.episodes(),
    "links": lambda view: [view.graph.links(key) for key in ALL_KEYS],
    "contradictions": lambda view: view.contradictions.list(status=None),
    "insights": lambda view: view.dreams.list(history=True),
    "fading": lambda view: [key for key in ALL_KEYS if view.lifecycle.of(key)],
    "rules": lambda view: view.rules.list(),
    "schedules": lambda view: view.schedules.list(),
    "firings": lambda view: view.schedules.due(),
    "heartbeat": lambda view: view.heartbeat.check(),
    "planned merges": lambda view: view.planned_merges(),
}


def places_in(anything):
    return set(re.findall("|".join(PLACES.values()), repr(anything)))


def generalised(data):
    [place] = places_in(data)
    insight = {"reasoning": "Alike.", "text": f"Dana tends to avoid meetings in {place}.", "confidence": 0.8}
    return {"insights": [insight | {"sources": [1, 2, 3]}]}


def tell(view, place):
    for day in ("Monday", "Tuesday", "Friday"):
        view.remember(f"Dana skipped the {day} standup in {place}.", session=place)
    view.remember(f"Dana owns {place}.")
    view.remember(f"Bob of {place} was born in Lyon.")
    view.remember(f"Bob of {place} was born in Nice.")
    view.put(f"{place}/log", f"Dana went to [[{place}]].")
    view.append(f"{place}/log", "It rained.")
    view.put(f"{place}/plan", f"Fly to {place}.", metadata={"type": "plan", "due": "2026-03-05T15:00:00Z"})
    view.schedules.create(f"Call {place}.", "cron:hourly")
    view.rules.add(place, {"query_contains": ["nothing"]}, {"limit_top_k": 1})


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    clock, model, settings = FakeClock(WEDNESDAY), Model(), config(durability="process")
    settings.background.uses_models = False
    options = {
        "config": settings,
        "clock": clock,
        "chat": model,
        "compactor": SemanticCompactor(provider="local"),
    }
    with AgentMemory(tmp_path_factory.mktemp("world"), **options) as memory:
        for name, agents in (("Research", ["scout", "scribe"]), ("Sales", ["seller"])):
            team = memory.teams.create(name)
            for agent in agents:
                memory.teams.add(team.id, agent)
        for (namespace, agent, visibility), place in PLACES.items():
            tell(memory.namespace(namespace, agent=agent, visibility=visibility), place)
        model.will("induction", *[generalised] * 200)
        for namespace in ("ann", "bob"):
            memory.namespace(namespace).teams.oversee().dreams.run(limit=1000)
        memory.compact()
        for (namespace, agent, visibility), place in PLACES.items():
            memory.namespace(namespace, agent=agent, visibility=visibility).append(
                f"{place}/log", "It cleared."
            )
        clock.seconds += DAY
        yield memory, model


def view_of(memory, namespace, agent):
    if agent == OVERSEER:
        return memory.namespace(namespace).teams.oversee()
    return memory.namespace(namespace, agent=agent)


def test_each_caller_reads_all_that_it_may_and_nothing_else(world):
    memory, _ = world
    for caller, allowed in MAY_READ.items():
        view = view_of(memory, *caller)
        assert {name: places_in(read(view)) for name, read in READS.items()} == dict.fromkeys(READS, allowed)

    across = memory.namespace("eve", agent="scribe").search("Dana standup", 100, namespaces=["ann", "bob"])
    assert places_in(across) == MAY_READ["ann", "scribe"] | MAY_READ["bob", "scribe"]


def test_a_model_is_shown_one_audience_at_a_time_when_it_derives_anything(world):
    _, model = world
    prompts = [
        data for task in ("deduction", "induction", "abduction", "contradiction") for data in model.data[task]
    ]
    assert {frozenset(places_in(json.dumps(data))) for data in prompts} - {frozenset()} == {
        frozenset([place]) for place in PLACES.values()
    }


def test_hidden_memories_do_not_even_move_a_score(memory):
    scout = memory.namespace("ann", agent="scout")
    scout.remember("Dana works at Acme.")
    before = scout.search("Acme Dana")
    for number in range(20):
        memory.namespace("ann", agent="spy").remember(f"Dana left Acme in {2000 + number}.")
    assert [hit.why for hit in scout.search("Acme Dana")] == [hit.why for hit in before]
