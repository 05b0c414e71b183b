import pytest
from mind_support import keys, texts, told

from agent_memory import InvalidInputError, ModelError
from agent_memory.models.chat import PromptTooLongError


@pytest.fixture
def notes(memory):
    memory.put("go", "Deploy the service with Go.", metadata={"tags": ["prod"]})
    memory.put("rust", "A long while ago we built some tools in Rust.", metadata={"tags": ["lab"]})
    memory.put("tea", "The team drinks tea.")
    return memory


def answered(answer, citations=(1,), **rest):
    return {
        "reasoning": "It says so.",
        "is_answerable": True,
        "answer": answer,
        "citations": list(citations),
        **rest,
    }


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        ({"limit_top_k": 1}, ["go"]),
        ({"filter_by_tags": "lab"}, ["rust"]),
        ({"boost_keywords": {"rust": 5}, "limit_top_k": 2}, ["rust", "go"]),
        ({"rewrite_query": "the team drinks tea", "limit_top_k": 1}, ["tea"]),
    ],
)
def test_each_action_changes_a_search(notes, then, expected):
    notes.rules.add("r", {"query_contains": ["DEPLOY"]}, then)
    hits = notes.search("deploy")
    assert (keys(hits), [rule.name for rule in hits.rules]) == (expected, ["r"])
    assert len(notes.search("redeployment")) == 3 and notes.rules.list()[0].fire_count == 1
    assert notes.stats()["cognition"] is None  # A rule alone starts no reading.


def test_each_condition_and_all_of_a_rules_must_hold(notes):
    conditions = {
        "always": {"always": True},
        "both": {"session_matches": "s1", "query_contains": "tea"},
        "disputed": {"contradiction_for_entity": "Bob"},
        "session": {"session_matches": "s1"},
        "tag": {"retrieved_tag_present": "prod"},
    }
    for name, when in conditions.items():
        notes.rules.add(name, when, {"append_system_prompt": name})

    def fired(query, **options):
        return [rule.name for rule in notes.search(query, 1, **options).rules]

    assert fired("tea") == ["always"] and fired("deploy", session="s1") == ["always", "session", "tag"]
    told(notes, "Bob was born in Lyon.", "Bob was born in Nice.")
    assert (
        notes.rules.enable("always", False)
        and notes.rules.remove("session")
        and not notes.rules.remove("none")
    )
    assert fired("tea", session="s1") == ["both", "disputed"] and notes.namespace("n").rules.list() == []


@pytest.mark.parametrize(
    ("when", "then", "cause"),
    [
        ({"eval": "1"}, {"limit_top_k": 1}, "when has no 'eval'"),
        ({"always": True}, {}, "then must be a mapping"),
        ({"always": True}, {"limit_top_k": 0}, "above 0"),
        ({"query_contains": []}, {"limit_top_k": 1}, "a list of texts"),
        ({"always": True}, {"boost_keywords": {"a": float("nan")}}, "from -10 to 10"),
    ],
)
def test_a_bad_rule_is_refused(memory, when, then, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.rules.add("r", when, then)


def test_a_rules_keywords_are_text_and_no_pattern(notes):
    notes.rules.add("r", {"query_contains": ["c++ (.*"]}, {"limit_top_k": 1})
    assert (len(notes.search("c++ (.* tips")), len(notes.search("c tips"))) == (1, 3)


def test_an_answer_is_reasoned_cited_and_comes_with_its_evidence(thinker, model):
    [new] = thinker.remember("Alice moved to Rome.", at="2025-01-01")
    [old] = thinker.remember("Alice lives in Oslo.", at="2024-01-01")
    thinker.rules.add("terse", {"always": True}, {"append_system_prompt": "Be terse."})
    model.will("ask", answered("In Rome [2], since 2025.", []))
    answer = thinker.ask("Where does Alice live?")
    assert (answer.text, answer.citations, answer.reasoning) == (
        "In Rome [2], since 2025.",
        (new,),
        "It says so.",
    )
    assert not answer.abstained and not answer.has_contradiction
    first, second = answer.evidence.memories
    assert (first.key, first.rank, first.channel_ranks["keywords"], first.remarks) == (
        old,
        2,
        1,
        (f"outdated by {new}",),
    )
    assert "updates another hit" in second.why and [rule.name for rule in answer.evidence.rules] == ["terse"]
    assert "Be terse." in model.instructions["ask"][0] and "Oslo" not in model.instructions["ask"][0]
    assert [each["text"] for each in model.data["ask"][0]["memories"]] == texts(answer.evidence.memories)
    assert thinker.rules.list()[0].fire_count == 1 and thinker.stats()["compaction"]["tokens_today"] > 0


def test_it_abstains_when_the_evidence_is_thin(thinker, model):
    assert thinker.ask("Who is Bob?").note == "no memory bears on the question" and not model.data
    thinker.put("k", "The cat sleeps.")
    answer = thinker.ask("Who is Bob?")
    assert (answer.abstained, answer.note, answer.reasoning) == (
        True,
        "the memories do not say enough",
        "Nothing.",
    )


@pytest.mark.parametrize(
    "bad",
    [
        answered("In Oslo.", []),
        answered("In Oslo [7]."),
        answered("She is in Paris."),
        answered("Paris."),
        answered(" "),
        "Oslo",
    ],
)
def test_an_unfounded_answer_is_retried_once_and_then_withheld(thinker, model, bad):
    thinker.put("k", "Alice lives in Oslo.")
    model.will("ask", bad, answered("Oslo."), bad, bad)
    assert thinker.ask("Where does Alice live?").citations == ("k",)
    answer = thinker.ask("Where does Alice live?")
    assert answer.abstained and "rejected twice" in answer.note and answer.evidence.memories


def test_a_contradiction_is_flagged_whatever_the_model_says(thinker, model):
    sides = told(thinker, "Bob was born in Lyon.", "Bob was born in Nice.")
    thinker.rules.add("r", {"contradiction_for_entity": "Bob"}, {"warn_contradiction": "Ask Bob."})
    model.will("ask", answered("Lyon."))
    answer = thinker.ask("Where was Bob born?")
    assert answer.has_contradiction and "Nice" in answer.warnings[0] and answer.warnings[1] == "Ask Bob."
    assert [found.sources for found in answer.evidence.contradictions] == [tuple(sides)]


def test_without_a_model_it_returns_the_evidence_with_profile_and_episode(memory):
    [allergy] = memory.remember("Dana is allergic to shellfish.")
    best, following = told(
        memory, "Dana wants a restaurant for the launch dinner.", "Somewhere quiet.", session="s"
    )
    answer = memory.ask("Which restaurant for Dana's launch dinner?", 1)
    assert answer.abstained and "needs a chat model" in answer.note
    assert [(each.key, each.rank) for each in answer.evidence.memories] == [
        (allergy, None),
        (best, 1),
        (following, None),
    ]
    assert (
        "profile of Dana" in answer.evidence.memories[0].why and "episode" in answer.evidence.memories[2].why
    )
    assert (
        len(memory.ask("Which restaurant for Dana's launch dinner?", 1, prefix=best).evidence.memories) == 1
    )


def test_a_providers_failure_is_an_error(thinker, model):
    thinker.put("k", "Alice lives in Oslo.")
    model.will("ask", ModelError("outage"))
    with pytest.raises(ModelError, match="outage"):
        thinker.ask("Where does Alice live?")


def test_a_prompt_that_is_too_long_is_halved_and_keeps_the_best(thinker, model):
    thinker.put_many({f"k/{n}": f"Cat {n} sleeps." for n in range(7)} | {"best": "Alice lives in Oslo."})
    model.will(
        "ask",
        PromptTooLongError("too long"),
        lambda data: answered("Oslo.", [data["memories"][-1]["memory"]]),
    )
    assert thinker.ask("Where does Alice live?").citations == ("best",)
    assert [len(data["memories"]) for data in model.data["ask"]] == [8, 4]
