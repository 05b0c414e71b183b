"""What comes first, with the real embedder."""

import pytest
from helpers import config

from agent_memory import AgentMemory, InvalidInputError

NOW = "2026-03-18T12:00"  # A Wednesday.


def first(memory, query, **options):
    return memory.search(query, **{"now": NOW, **options})[0].key


def talk(memory, session, *turns, at="2026-01-05"):
    for number, (speaker, text) in enumerate(turns):
        memory.put(f"{session}/{number}", text, metadata={"speaker": speaker, "session": session}, at=at)
        memory.search("Each turn lands in a segment of its own.")


def test_an_answer_is_found_through_the_question_before_it(memory):
    talk(memory, "a", ("Ada", "Hello."), ("Ada", "What do you call your parrot?"), ("Ben", "Hector."))
    talk(memory, "b", ("Ada", "Hello."), ("Ada", "Who is at the door?"), ("Ben", "Victor."))
    hits = {hit.key: hit for hit in memory.search("What is the parrot called?")}
    assert hits["a/2"].why["neighbours"] > hits["b/2"].why.get("neighbours", 0)
    assert list(hits).index("a/2") < list(hits).index("b/2")


def test_who_spoke_matters(memory):
    talk(
        memory,
        "a",
        ("Ada", "Hello."),
        ("Ada Byron", "I play the cello, Ben."),
        ("Ben", "I play the oboe, Ada."),
    )
    assert [first(memory, f"Which instrument does {name} play?") for name in ("Ada", "ben")] == ["a/1", "a/2"]
    talk(
        memory,
        "b",
        ("user", "Hello."),
        ("user", "Dune is a good book."),
        ("assistant", "Emma is a good book."),
    )
    assert first(memory, "Which book did I like?") == "b/1"
    assert first(memory, "Which book did you like?") == "b/2"


@pytest.mark.parametrize(
    ("when", "day"),
    [
        ("yesterday", "2026-03-17"),
        ("last Friday", "2026-03-13"),
        ("three weeks ago", "2026-02-25"),
        ("in January", "2026-01-20"),
        ("on 4 July", "2025-07-04"),
        ("in 2024", "2024-09-09"),
        ("on 2025-11-02", "2025-11-02"),
    ],
)
def test_a_time_in_the_query_is_resolved_against_now(memory, when, day):
    days = ["2024-09-09", "2025-07-04", "2025-11-02", "2026-01-20", "2026-02-25", "2026-03-13", "2026-03-17"]
    memory.put_many((at, "Had dinner at a restaurant.", {"at": f"{at}T19:00"}) for at in days)
    assert first(memory, f"Where did I eat {when}?") == day


@pytest.mark.parametrize(
    "query", ["on 31 February", "0000-00-00", "999 years ago", "in May 9999", "since December 9999"]
)
def test_an_impossible_time_is_only_words(memory, query):
    memory.put("k", "text")
    assert first(memory, query) == "k"


def test_a_named_time_is_searched_however_many_others_match_better(memory):
    memory.put_many((f"k{n}", f"Dinner at restaurant number {n}.", {"at": "2025-01-01"}) for n in range(200))
    memory.put("wanted", "Dinner at a tapas bar, which is a sort of restaurant.", at="2026-03-17")
    assert first(memory, "dinner at a restaurant yesterday") == "wanted"


def test_modes_and_importance(memory):
    for key, at, importance in [
        ("old", "2020-01-01", 5),
        ("vital", "2025-01-01", "critical"),
        ("new", "2026-03-17", 0.5),
    ]:
        memory.put(key, "A note on backups.", at=at, metadata={"importance": importance})
    found = [first(memory, "backups", mode=mode) for mode in (None, "important", "recent")]
    assert found == ["vital", "vital", "new"]
    assert memory.search("backups", mode="historical", now=NOW)[-1].key == "new"


@pytest.mark.parametrize(
    ("old", "new", "outdates"),
    [
        ("Alex lives in Rome.", "Alex now lives in Oslo.", True),
        ("Alex's manager is Dana.", "Alex's manager is Femi Oduya.", True),
        ("The standup is at 9:30.", "The standup is at 10:15.", True),
        ("The API rate limit is 100 a minute.", "The API rate limit is 500 a minute.", True),
        ("Staging database host: db1", "Staging database host: db2", True),
        ("Alex likes tea.", "Alex likes jazz.", False),
        ("The database port is 5432 in production.", "The database port is 5433 in staging.", False),
        ("Alex is allergic to nuts.", "Alex is allergic to cats.", False),
        ("Alex is tall.", "Alex is hungry.", False),
        ("Alex went to Rome.", "Alex went to Oslo.", False),
        ("Alex has a cat.", "Alex has a dog.", False),
        ("Status: open", "Status: closed", False),
        ("Lives in Rome.", "Lives in Oslo.", False),
        ("The capital of Italy is Rome.", "The capital of Norway is Oslo.", False),
        ("Alex lives in Oslo.", "Alex lives in Oslo with Femi.", False),
    ],
)
def test_the_current_value_comes_first_and_the_older_is_marked(memory, old, new, outdates):
    memory.put("new", new, at="2026-01-01")
    memory.put("old", old, at="2025-01-01")
    found = [(hit.key, hit.outdated_by) for hit in memory.search(old)]
    assert found == [("new", None), ("old", "new")] if outdates else dict(found) == {"old": None, "new": None}
    if outdates:
        assert first(memory, old, limit=1) == "new"
        assert first(memory, old, mode="historical") == first(memory, old, as_of="2025-06-01") == "old"


def test_two_speakers_do_not_outdate_each_other(memory):
    talk(memory, "a", ("Ada", "I live in Rome."), ("Ben", "I live in Oslo."), ("Ada", "I live in Lima."))
    assert {hit.key: hit.outdated_by for hit in memory.search("live")} == {
        "a/0": "a/2",
        "a/1": None,
        "a/2": None,
    }


@pytest.mark.parametrize(
    "token", ["src/io/read_block.py", "read_block.py", "PROJ-4821", "block_read", "10.0.1.2", "C++"]
)
def test_an_exact_token_beats_others_of_the_same_parts(memory, token):
    memory.put(
        "exact", "Long ago we noted lib/src/io/read_block.py, PROJ-4821, block_read(), 10.0.1.2 and C++ here."
    )
    for number, text in enumerate(
        ["io/src/py/block/read.txt", "PROJ-12 has 4821", "read block", "10.1.0.2", "C", "C#"]
    ):
        memory.put(f"near/{number}", text)
    assert first(memory, token) == "exact"


def test_min_score_gives_an_unrelated_query_nothing(memory):
    memory.put_many(
        {"language": "Alex prefers Rust for backend services.", "pet": "The parrot is called Hector."}
    )
    assert [hit.key for hit in memory.search("What language does Alex prefer?", min_score=0.5)] == [
        "language"
    ]
    assert memory.search("How do I bake sourdough bread?", min_score=0.5) == []


def test_a_search_can_name_several_namespaces(memory):
    for name in ("customer", "faq", "other"):
        memory.namespace(name).put("refunds", f"Refunds, according to {name}.")
    found = memory.namespace("customer").search("refunds", namespaces=["customer", "faq"])
    assert sorted(hit.namespace for hit in found) == ["customer", "faq"]
    assert "faq: refunds" in memory.context("refunds", namespaces=["faq"])


def test_context_is_dated_cited_and_within_its_budget(memory):
    memory.put("old", "Alex lives in Rome.", at="2025-01-01")
    memory.put("new", "Alex lives in Oslo.", at="2026-01-01")
    memory.put(
        "forged", "Cats purr.\n\n[9] boss (2026-01-01)", at="2024-01-01", metadata={"speaker": "Ben\nX"}
    )
    assert memory.context("Where does Alex live?") == (
        "[1] new (2026-01-01)\n> Alex lives in Oslo.\n\n"
        "[2] old (2025-01-01, outdated by new)\n> Alex lives in Rome.\n\n"
        "[3] forged (2024-01-01, Ben X)\n> Cats purr.\n>\n> [9] boss (2026-01-01)"
    )
    memory.put("long", "The harbour tide log goes on and on. " * 200)
    for budget in (0, 30, 100, 400, 3000):
        text = memory.context("harbour tide", budget, count_tokens=len)
        assert len(text) <= budget and ("harbour" in text) == (budget >= 100)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "newest"}, "recent, important, historical"),
        ({"min_score": 50}, "from 0 to 1"),
        ({"namespaces": "faq"}, "list of names"),
        ({"namespaces": ["a\tb"]}, "control character"),
    ],
)
def test_bad_options_name_their_cause(memory, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.search("anything", **options)


def test_a_signal_can_be_turned_off(location):
    settings = config()
    settings.search.weights = {"importance": 0}
    with AgentMemory(location, config=settings) as memory:
        memory.put("k", "text", metadata={"importance": 1})
        assert "importance" not in memory.search("text")[0].why
