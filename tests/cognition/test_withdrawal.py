"""Deleting, erasing or changing a memory withdraws or refreshes all that was derived from it."""

import threading

import pytest
from helpers import config, files_holding
from hypothesis import given, settings
from hypothesis import strategies as st
from mind_support import extracted, texts

from agent_memory import AgentMemory
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.store.keys import DERIVED, INTERNAL

SECRET = "Xylophanes"


@pytest.fixture
def derived(thinker, model):
    """One of each kind of record that holds the secret, which only the memory `secret/1` has."""
    thinker.remember(f"Bob was born in {SECRET}. See [[Atlas]].", key="secret/1", session="s")
    thinker.remember("Bob was born in Nice.", key="open/1", session="s")
    thinker.remember("Bob loved it there.", key="open/2", session="s")
    model.will("remember", extracted({"turn": 3, "text": f"Bob loved {SECRET}."}))
    thinker.wait()
    insight = {"text": f"Bob cannot hail from both {SECRET} and Nice.", "sources": [1, 2], "confidence": 0.9}
    model.will("deduction", {"insights": [insight]})
    thinker.rules.add(
        "r", {"always": True}, {"append_system_prompt": f"Mention {SECRET}."}, source="secret/1"
    )
    assert thinker.dreams.run().insights and thinker.contradictions.list() and thinker.facts.search(SECRET)
    thinker.search(SECRET)
    thinker.wait()
    return thinker


def all_shown(memory):
    listings = memory.facts.list(history=True), memory.facts.search("Bob"), memory.graph.entities()
    listings += (
        memory.contradictions.list(status=None),
        memory.dreams.list(history=True),
        memory.graph.episodes(),
    )
    return f"{listings} {memory.context('Bob born')} {memory.ask('Where was Bob born?').evidence.memories}"


@pytest.mark.parametrize("change", ["delete", "put"])
def test_deleting_or_changing_a_source_withdraws_what_came_of_it(derived, open_memory, change):
    assert SECRET in all_shown(derived)
    derived.delete("secret/1") if change == "delete" else derived.put("secret/1", "Nothing.")
    assert SECRET not in all_shown(open_memory(config(read_only=True)))  # Before anything has caught up.
    assert SECRET not in all_shown(derived)
    assert [fact.status for fact in derived.facts.list(source="open/1")] == ["current"]
    assert len(derived.rules.list()) == (change == "put")


@pytest.mark.parametrize("before", [None, "delete", "put"])
@pytest.mark.parametrize("how", [{"key": "secret/1"}, {"prefix": "secret"}, None])
def test_erasing_leaves_nothing_in_any_file(derived, location, before, how):
    if before:
        derived.delete("secret/1") if before == "delete" else derived.put("secret/1", "Nothing.")
        derived.wait()
    derived.erase(**how) if how else derived.erase_all()
    for trace in (SECRET, SECRET.lower(), entity_id(SECRET), "secret/1"):
        assert files_holding(location, trace) == []
    derived.wait()
    assert texts(derived.facts.list(source="open/1")) == (["Bob was born in Nice."] if how else [])
    assert derived.stats()["cognition"] is None or derived.stats()["cognition"]["waiting_for_model"] == 0


def test_erasing_one_version_derives_anew_from_the_rest(memory, location):
    memory.remember("Alice lives in Oslo.", key="k")
    seq = memory.append("k", f"Alice works at {SECRET}.")
    assert len(memory.facts.search("Alice")) == 2
    memory.erase("k", seq=seq)
    assert texts(memory.facts.list()) == ["Alice lives in Oslo."] and files_holding(location, SECRET) == []


def test_an_erase_that_races_with_reading_leaves_nothing(open_memory, location):
    writer, reader, stop = open_memory(), open_memory(), threading.Event()

    def keep_reading():
        while not stop.is_set():
            reader.facts.list()

    thread = threading.Thread(target=keep_reading)
    thread.start()
    try:
        for number in range(8):
            writer.remember(f"Alice knows {SECRET}{number}.", key="k")
            writer.erase("k")
    finally:
        stop.set()
        thread.join()
    assert files_holding(location, SECRET) == []


_STATEMENTS = st.lists(
    st.sampled_from(
        [
            *(f"Ann lives in {city}." for city in ("Oslo", "Rome")),
            *(f"Ann {verb} tea." for verb in ("likes", "hates")),
            "Ann Lee knows Bo.",
            "See [[k1]].",
            "The hall is cold.",
        ]
    ),
    min_size=1,
    max_size=2,
).map(" ".join)
_STEPS = st.tuples(
    st.sampled_from(["remember", "put", "append", "delete", "erase", "read"]),
    st.sampled_from(["k1", "k2", "k3"]),
    _STATEMENTS,
)


@settings(max_examples=25)
@given(st.lists(_STEPS, max_size=10))
def test_following_every_change_ends_where_reading_afresh_does(tmp_path_factory, steps):
    with AgentMemory(tmp_path_factory.mktemp("store"), config=config(durability="process")) as memory:
        followed, afresh = memory.namespace("followed"), memory.namespace("afresh")
        for action, key, text in steps:
            followed.facts.catch_up()
            for space in (followed, afresh):
                if action == "remember":
                    space.put(key, text, metadata={"remembered": True})
                elif action != "read":
                    getattr(space, action)(key, *[text] * (action in ("put", "append")))

        def known(space):
            facts = [
                (fact.text, fact.source, fact.status, fact.replaced_by)
                for fact in space.facts.list(history=True)
            ]
            return sorted(facts, key=str), [(each.name, each.keys) for each in space.graph.entities()]

        assert known(followed) == known(afresh)
        for key in list(followed.keys()):
            followed.delete(key)
        followed.facts.catch_up()
        left = (
            memory._store.keys(DERIVED + "followed", ""),
            *(
                memory._store.keys(DERIVED + "followed", INTERNAL + name)
                for name in (
                    "read",
                    "order",
                    "mentions",
                    "edges",
                    "names",
                    "topics",
                    "vitals",
                    "fading",
                    "waiting",
                    "timeline",
                )
            ),
        )
        assert {key for listing in left for key in listing} <= {"about"}
