"""What a model adds to `remember`, and what is not taken from it."""

import json
import threading

import pytest
from helpers import config, eventually
from mind_support import DAY, extracted, keys, statuses, texts, told, utc

from agent_memory import BackgroundError, ModelError, Reply, SemanticCompactor

TURN = "Honestly, the quarterly filing has to be with Norris by next Friday."


def test_facts_have_the_models_fields_and_the_codes_dates(thinker, model):
    fact = {
        "text": "The quarterly filing must reach Norris by next Friday.",
        "type": "PLAN",
        "importance": 0.9,
    }
    fact |= {
        "confidence": 0.7,
        "sentiment": -0.2,
        "tags": "#Tax",
        "deadline": "2025-01-01",
        "valid_from": None,
    }
    model.will("remember", f"```json\n{json.dumps(extracted(fact))}\n```")
    [key] = thinker.remember(TURN, at="2025-06-11")
    thinker.wait()
    [found] = thinker.facts.list()
    assert found.text == "The quarterly filing must reach Norris by next Friday (2025-06-13)."
    assert (found.type, found.importance, found.confidence, found.sentiment) == ("plan", 0.9, 0.7, -0.2)
    assert (found.tags, found.deadline, found.by) == (("tax",), utc("2025-06-13 23:59:59"), "Model")
    assert (found.sources, found.inferred) == ((key,), False)
    assert model.data["remember"][0]["turns"][0]["at"] == "Wednesday 2025-06-11 00:00"


def test_one_call_reads_a_batch_of_turns_and_no_small_talk_or_plain_put(thinker, model):
    thinker.put("private", "Only a put.")
    told(thinker, *(f"Shelf {n} holds the ledgers." for n in range(30)), "Thanks!", session="s")
    assert thinker.stats()["cognition"]["unread"] == 32 and not model.data
    thinker.wait()
    thinker.wait()
    assert [len(data["turns"]) for data in model.data["remember"]] == [20, 10]
    assert "Only a put" not in str(model.data) and thinker.stats()["cognition"]["waiting_for_model"] == 0


def test_a_long_memory_takes_several_calls(thinker, model):
    thinker.remember("The ledgers are kept dry. " * 1000)
    thinker.wait()
    assert sum(len(turn["text"]) for data in model.data["remember"] for turn in data["turns"]) == 26_000


@pytest.mark.parametrize(
    "bad",
    [
        "The filing must reach Oliver.",
        "Oliver handles the filing.",
        "The filing costs 400 euros.",
        "The filing is due on 2025-09-01.",
        "Penguins huddle for warmth.",
        {"text": "The filing goes to Norris.", "turn": 7},
        {"text": "The filing goes to Norris.", "importance": 11},
    ],
)
def test_an_invented_or_malformed_fact_is_dropped_and_costs_no_other(thinker, model, bad):
    model.will("remember", extracted(bad, "Norris takes the filing."))
    thinker.remember(TURN, session="s")
    thinker.wait()
    assert [fact.text for fact in thinker.facts.list() if fact.by != "rules"] == ["Norris takes the filing."]


@pytest.mark.parametrize(
    "guess",
    [
        {"text": "I work at Initech.", "inferred": True, "replaces": ["K1"]},
        {"text": "User does not work at Acme.", "subject": "User", "relation": "works_at", "object": "Acme"},
    ],
)
def test_what_is_inferred_is_marked_and_overrides_nothing_said(thinker, model, guess):
    thinker.remember("I work at Acme.")
    thinker.wait()
    model.will("remember", extracted(guess))
    thinker.remember("Work at Acme beats work at Initech.", session="s")
    thinker.wait()
    assert [(fact.inferred, fact.status) for fact in thinker.facts.list(history=True)] == [
        (False, "current"),
        (True, "current"),
    ]


def test_a_models_wording_is_another_way_in_to_the_original(thinker, model):
    thinker.put_many({f"pets/{n}": f"Pet shop {n} sells dog food." for n in range(30)})
    fact = {"turn": 2, "text": "User adopted the dog Biscuit."}
    model.will("remember", extracted(fact))
    first, second = told(thinker, "We saw a dog called Biscuit.", "I adopted him.", session="s")
    thinker.wait()
    [found] = [fact for fact in thinker.facts.list() if fact.by != "rules"]
    [hit] = thinker.search("User adopted the dog Biscuit", 1, where={"session": "s"})
    assert (found.sources, hit.key) == ((second, first), second) and hit.why["facts"] > 0
    assert thinker.facts.search("Biscuit adopted", 1) == [found]


@pytest.mark.parametrize("in_one_batch", [True, False])
@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("replaces", ["superseded", "current"]),
        ("contradicts", ["disputed"] * 2),
        ("same_as", ["duplicate", "current"]),
    ],
)
def test_the_model_reconciles_what_rules_cannot(thinker, model, link, expected, in_one_batch):
    old, new = "The nightly backups run slowly.", "The nightly backups take long."
    later = {"text": new, link: ["F1" if in_one_batch else "K1"], "resolution": "replace"}
    model.will(
        "remember",
        *([extracted(old, later | {"turn": 2})] if in_one_batch else [extracted(old), extracted(later)]),
    )
    thinker.remember(old)
    if not in_one_batch:
        thinker.wait()
    [key] = thinker.remember(new)
    thinker.wait()
    assert statuses(thinker) == expected
    for found in thinker.contradictions.list():
        assert thinker.contradictions.resolve(found.id).resolution == "replace"
    assert keys(thinker.search(old))[0] == key and texts(thinker.facts.list()) == [new]


@pytest.mark.parametrize(
    ("old", "new", "link", "expected"),
    [
        ("Ann lives in Oslo.", "Ann lives in Rome.", "contradicts", ["disputed", "disputed"]),
        ("Ann was born in Oslo.", "Ann was born in Rome.", "replaces", ["superseded", "current"]),
        ("Ann lives in Oslo.", "The build takes an hour.", "replaces", ["current", "current"]),
        ("Ann owns 3 boats and a van.", "Ann owns boats.", "same_as", ["current"] * 3),
    ],
)
def test_the_model_overrules_the_rules_within_reason(thinker, model, old, new, link, expected):
    thinker.remember(old)
    thinker.wait()
    model.will("remember", extracted({"text": new, link: ["K1", "K2", "K99"]}))
    thinker.remember(new)
    thinker.wait()
    assert statuses(thinker) == expected


def test_an_assistant_that_repeats_an_old_fact_does_not_bring_it_back(thinker, model):
    told(thinker, "Ann lives in Oslo.", "Ann lives in Rome.")
    thinker.wait()
    echo = {"text": "Ann lives in Oslo.", "subject": "Ann", "relation": "lives_in", "object": "Oslo"}
    model.will("remember", extracted(echo))
    thinker.remember([{"role": "assistant", "content": "As I recall, Ann lives in Oslo."}])
    thinker.wait()
    assert texts(thinker.facts.list()) == ["Ann lives in Rome."]


def test_the_model_adds_relations_types_and_aliases(thinker, model):
    fact = {
        "text": "Big Blue sponsors Kestrel.",
        "subject": "Big Blue",
        "relation": "Sponsors",
        "object": "Kestrel",
    }
    entity = {"name": "IBM", "type": "Organization", "aliases": ["Big Blue", "Invented Name"]}
    model.will("remember", extracted(fact, entities=[entity]))
    thinker.remember("Money for Kestrel comes from Big Blue, I mean IBM, as sponsors.", session="s")
    thinker.wait()
    found = thinker.graph.entity("IBM")
    assert (found.type, {found.name, *found.aliases}) == ("organization", {"IBM", "Big Blue"})
    assert [edge.relation for edge in thinker.graph.path("Kestrel", "IBM")] == ["sponsors_of"]


@pytest.mark.parametrize(
    "answer", ["I cannot help.", '{"facts": 3}', '{"facts": [{}]}', Reply('{"facts": []}', "truncated")]
)
def test_unusable_answers_lose_nothing_and_are_not_retried_for_ever(thinker, model, answer):
    model.will("remember", *[answer] * 10)
    [key] = thinker.remember("Alice works at Acme.")
    thinker.wait()
    assert len(model.data["remember"]) == 4 and "was rejected" in model.instructions["remember"][1]
    assert (
        texts(thinker.facts.list()) == ["Alice works at Acme."]
        and "rejected twice" in thinker.facts.faults()[key]
    )


def test_a_failed_call_is_retried_by_whichever_process_has_a_model(memory, thinker, model):
    model.will("remember", ModelError("outage"), extracted("Norris takes the filing."))
    memory.remember(TURN, session="s")
    memory.wait()
    with pytest.raises(BackgroundError, match="outage"):
        thinker.wait()
    assert (memory.stats()["cognition"]["waiting_for_model"], memory.stats()["cognition"]["model"]) == (
        1,
        None,
    )
    thinker.wait()
    assert "Norris takes the filing." in texts(memory.facts.list())


def test_a_spent_budget_delays_the_model_until_tomorrow(open_memory, model, clock):
    settings = config()
    settings.budget.daily_tokens = 3000
    memory = open_memory(settings, chat=model)
    model.will("remember", Reply('{"facts": []}', tokens=2900))
    for text in ("Alice works at Acme.", "Bob works at Acme."):
        memory.remember(text)
        memory.wait()
    assert "budget" in memory.stats()["cognition"]["delayed_by"] and len(memory.facts.list()) == 2
    clock.seconds += DAY
    memory.wait()
    assert len(model.data["remember"]) == 2 and memory.stats()["cognition"]["delayed_by"] is None


@pytest.mark.parametrize("change", ["delete", "erase", "put"])
def test_a_change_during_the_call_wins(thinker, memory, model, change):
    def meanwhile(_):
        memory.put("k", "Nothing.") if change == "put" else getattr(memory, change)("k")
        return extracted("Norris takes the filing.")

    model.will("remember", meanwhile)
    thinker.remember(TURN, key="k")
    thinker.wait()
    assert thinker.facts.list(history=True) == []


def test_closing_does_not_wait_for_the_model(open_memory, model, memory):
    settings, may_answer = config(), threading.Event()
    settings.background.flush_after_seconds = 0
    model.will("remember", lambda _: may_answer.wait(30) and extracted("Norris takes the filing."))
    eager = open_memory(settings, chat=model)
    eager.remember(TURN)
    eventually(lambda: model.data["remember"])
    eager.close()
    assert not may_answer.is_set() and memory.stats()["cognition"]["waiting_for_model"] == 1
    may_answer.set()


def test_a_key_in_the_environment_is_no_request_and_a_compactor_is(open_memory, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    plain = open_memory()
    plain.remember(TURN)
    assert plain.stats()["cognition"]["model"] is None
    open_memory(compactor=SemanticCompactor(chat=model)).wait()
    assert len(model.data["remember"]) == 1


def test_a_fact_that_draws_on_a_filtered_memory_is_not_shown(thinker, model):
    thinker.remember("My therapist is at Xyzzyclinic.", key="private/a", session="s")
    thinker.remember("I am driving back there.", key="public/b", session="s")
    model.will("remember", extracted({"turn": 2, "text": "User is driving back to Xyzzyclinic."}))
    thinker.wait()
    assert "Xyzzy" in str(thinker.search("going back", 1)[0].facts)
    assert (
        "Xyzzy"
        not in f"{thinker.search('going back', prefix='public')} {thinker.ask('going back', prefix='public')}"
    )
