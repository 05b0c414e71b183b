import math

import pytest
from helpers import config, files_holding
from mind_support import DAY, keys, texts, told

FLOORS = "The office has three floors."  # Context, with a stability of 21 days.


def limited(**limits):
    settings = config()
    for name, value in limits.items():
        setattr(settings.lifecycle, name, value)
    return settings


def test_facts_fade_by_type_and_no_text_is_hidden_or_lost(memory, clock):
    mood, floors, taste = told(
        memory, "I am so tired right now.", FLOORS, "I prefer window seats.", at="2020-01-01"
    )
    memory.wait()
    expected = {5: ["stale", "active", "active"], 30: ["archived", "stale", "active"], 4000: ["archived"] * 3}
    for days, states in expected.items():
        clock.seconds += days * DAY
        memory.wait()
        assert [fact.state for fact in memory.facts.list(history=True)] == states
    assert memory.facts.list() == memory.facts.search("seats") == [] and memory.graph.edges("User") == []
    assert memory.lifecycle.of(floors).state == "stale" and set(keys(memory.search("zzz"))) == {
        mood,
        floors,
        taste,
    }


def test_a_preview_changes_nothing_and_a_run_does_what_it_showed(memory, clock):
    [key] = memory.remember(FLOORS)
    [fact] = memory.facts.list()
    clock.seconds += 60 * DAY
    preview = memory.lifecycle.preview()
    assert {change[:3] for change in preview} == {(key, "active", "stale"), (fact.id, "active", "archived")}
    assert (
        preview[0].retention == pytest.approx(math.exp(-60 / 21))
        and memory.lifecycle.of(key).state == "active"
    )
    assert memory.lifecycle.run() == preview and memory.lifecycle.preview() == memory.lifecycle.run() == []


def test_a_stale_memory_ranks_lower_and_is_revived_by_use(memory, clock):
    [key] = memory.remember(FLOORS)
    memory.wait()
    clock.seconds += 60 * DAY
    memory.wait()
    [hit] = memory.search("office floors")
    assert hit.why["decay"] < 0 and hit.facts == ()
    memory.wait()
    [hit] = memory.search("office floors")
    assert "decay" not in hit.why and texts(hit.facts) == [FLOORS] and memory.lifecycle.of(key).accesses == 2


def test_use_slows_decay_and_being_merely_nearest_is_no_use(memory, clock):
    used, unused = told(memory, FLOORS, "The garden has a pond.")
    for _ in range(10):
        memory.search("office floors")
    assert (memory.lifecycle.of(used).accesses, memory.lifecycle.of(unused).accesses) == (10, 0)
    clock.seconds += 40 * DAY
    memory.wait()
    assert memory.lifecycle.of(used)[:2] == ("active", pytest.approx(math.exp(-40 / 21 / 2.2), rel=0.01))
    assert memory.lifecycle.of(unused).state == "stale"
    assert memory.lifecycle.revive(unused) and memory.lifecycle.of(unused).state == "active"


def test_a_search_writes_nothing_and_its_use_is_saved_on_closing(memory, open_memory):
    [key] = memory.remember(FLOORS)
    memory.search("office floors")
    before = memory.stats()["store"]["last_seq"]
    memory.search("office floors")
    assert memory.stats()["store"]["last_seq"] == before
    memory.close()
    assert open_memory().lifecycle.of(key).accesses == 2


def test_a_plain_put_at_most_ranks_lower_whatever_the_settings(open_memory, clock):
    memory = open_memory(limited(purge=True, grace_days=0, retention_days=1, max_bytes=1))
    memory.put("plain", "Alice knows Bob.", metadata={"session": "s"})
    memory.put("typed", "Tired today.", metadata={"type": "ephemeral"})
    memory.facts.catch_up()
    clock.seconds += 9000 * DAY
    assert [change[:3] for change in memory.lifecycle.run()] == [("typed", "active", "stale")]
    assert (
        memory.lifecycle.of("plain") is None
        and len(memory.search("zzz")) == 2
        and memory.graph.path("Alice", "Bob")
    )


def test_purging_hides_first_and_removes_after_the_grace(open_memory, clock):
    memory = open_memory(limited(purge=True, grace_days=10))
    gone, saved = told(memory, FLOORS, "The garden has a pond.")
    memory.wait()
    clock.seconds += 100 * DAY
    memory.wait()
    assert (
        memory.lifecycle.of(gone).state == "deleted"
        and memory.search("office floors") == []
        and memory.get(gone)
    )
    memory.lifecycle.revive(saved)
    clock.seconds += 11 * DAY
    assert (gone, "deleted", "removed") in [change[:3] for change in memory.lifecycle.preview()]
    memory.wait()
    assert list(memory.keys()) == [saved] and texts(memory.facts.list(history=True)) == [
        "The garden has a pond."
    ]


def test_what_is_protected_outlasts_purging(open_memory, clock):
    memory = open_memory(limited(purge=True, grace_days=0))
    ruled, *others = told(
        memory,
        FLOORS,
        "The gate has a lock.",
        "The gate does not have a lock.",
        "Ann lives in Oslo.",
        "Taxes are due on 2099-01-01.",
    )
    others += (
        memory.remember("Daily review.", metadata={"type": kind})[0]
        for kind in ("profile", "episode", "schedule")
    )
    memory.rules.add("r", {"always": True}, {"limit_top_k": 50}, source=ruled)
    clock.seconds += 5000 * DAY
    assert all(
        change.before == change.after and "protected" in change.reason for change in memory.lifecycle.run()
    )
    assert set(memory.keys()) == {ruled, *others}
    memory.rules.remove("r")
    clock.seconds += 8 * DAY
    memory.wait()
    assert set(memory.keys()) == set(others)


def test_a_retention_period_erases(open_memory, location):
    memory = open_memory(limited(retention_days=30))
    [old] = memory.remember("Xylophanes lives in Oslo.", at="2026-01-01")
    [new] = memory.remember(FLOORS, at="2026-03-01")
    assert [change[:3] for change in memory.lifecycle.preview()] == [(old, "active", "erased")]
    memory.wait()
    assert list(memory.keys()) == [new] and files_holding(location, "Xylophanes") == []


def test_a_size_cap_drops_the_most_decayed(open_memory, clock):
    memory = open_memory(limited(max_bytes=130))
    lasting, _ = told(memory, "I prefer window seats.", FLOORS)
    memory.wait()
    clock.seconds += DAY
    [new] = memory.remember("The garden has a pond.")
    memory.wait()
    assert set(memory.keys()) == {lasting, new} and memory.stats()["cognition"]["remembered_bytes"] <= 130
