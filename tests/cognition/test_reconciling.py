"""Duplicates, updates and contradictions, with no model."""

import pytest
from mind_support import DAY, keys, statuses, texts, told

from agent_memory import InvalidInputError

LYON, NICE = "Bob was born in Lyon.", "Bob was born in Nice."


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("The office has three floors.", "The office has three floors."),
        ("The office has three floors.", "the office REALLY has three floors!"),
        ("Alice works at Acme Inc.", "Alice is employed by Acme."),
        ("Ann is married to Bo.", "Bo and Ann are married."),
    ],
)
def test_duplicates_fold_into_the_newest(memory, first, second):
    old, new = told(memory, first, second)
    [hit] = memory.search(first)
    assert (hit.key, hit.duplicates, statuses(memory)) == (new, (old,), ["duplicate", "current"])
    memory.delete(new)
    assert keys(memory.search(first)) == [old] and statuses(memory) == ["current"]


def test_many_duplicates_do_not_starve_a_search(memory):
    told(memory, *["The build is green."] * 40, "The build takes an hour.")
    assert len(memory.search("the build is green", 2)) == 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Alex likes tea.", "Alex likes jazz."),
        ("Alex prefers tea.", "Alex prefers aisle seats."),
        ("Alice lives in Oslo.", "Alicia lives in Rome."),
        ("Alice lives in Oslo.", "Alice lives in Norway."),
        ("Alice works at Acme.", "Alice does not work at Initech."),
        ("Alice works at Acme as a nurse.", "Alice works at Acme."),
        ("Alice lives in Oslo.", "Maybe Alice lives in Rome."),
        ("Alice lives in Oslo.", "Alice's sister lives in Rome."),
        ("I flew from Oslo to Rome.", "I flew from Rome to Oslo."),
        ("The balance fell to 5 euros.", "The balance fell to -5 euros."),
        ("The team wrote a feature.", "I eat steak and drink tea."),
        ("My friend is Ann.", "My friend is Bo."),
        ("The site is served over https", "The site is served over http"),
        ("Use `a != b` in the guard", "Use `a = b` in the guard"),
        ("The wifi password is Tiger42s", "The wifi password is tiger42"),
        ("Run chmod -r secrets", "Run chmod -R secrets"),
        ("Delete *.log in /var", "Delete log in /var"),
        ("I live in Oslo.", "We moved to GitHub Actions."),
        ("I work at Acme.", "I left Acme at 5pm to pick up the kids."),
        ("I work at Acme.", "I don't work at Acme on Fridays."),
        ("I work at Acme.", "I also work at Globex."),
        ("I work at Acme.", "I'm working for Bob on the migration."),
        ("My wife is Anna.", "My wife is Swedish."),
        ("My manager is Bob.", "My manager is OOO."),
        ("My manager is Bob.", "My project manager is Cy."),
        ("I use Docker.", "I don't use Docker for the frontend."),
        ("I like coffee.", "I don't like coffee after dinner."),
        ("The database port is 5432 in prod.", "The database port is 5433 in dev."),
        ("Ann is the CEO of Acme.", "Bo is a lead at Acme."),
        ("My birthday is June 5.", "My birthday is 3 months away."),
    ],
)
def test_similarity_alone_retires_nothing(memory, first, second):
    told(memory, first, second)
    assert statuses(memory) == ["current", "current"] and len(memory.search(first)) == 2


def test_the_same_words_from_another_day_or_speaker_are_no_duplicate(memory, clock):
    memory.remember("I ran ten miles today.", speaker="Ann")
    memory.remember("I ran ten miles today.", speaker="Bo")
    clock.seconds += DAY
    memory.remember("I ran ten miles today.", speaker="Bo")
    assert len(memory.search("ran ten miles")) == len(memory.facts.list()) == 3


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Alice lives in Oslo.", "Alice moved to Rome."),
        ("Alice lives in Oslo.", "Alice moved to Spain."),
        ("I work at Acme.", "I don't work at Acme anymore."),
        ("Alice's manager is Bob.", "Alice reports to Carol."),
        ("i live in oslo", "i moved to rome"),
        ("My email is ann@a.example.", "My email is ann@b.example."),
        ("I work at Acme as a nurse.", "I work at Initech as a porter."),
        ("The database port is 5432 in dev.", "The database port is now 5433 in dev."),
        ("I love cilantro.", "I hate cilantro."),
        ("My favourite colour is blue.", "My favourite colour is green."),
        ("The launch date is March 30.", "The launch date is April 9."),
        ("The report is due on Friday.", "The report is due next Monday."),
        ("Bob was born in Lyon.", "Actually, Bob was born in Nice."),
        ("I have never been to Paris.", "I went to Paris yesterday."),
    ],
)
def test_an_update_supersedes_and_ranks_first(memory, clock, first, second):
    [old] = memory.remember(first)
    clock.seconds += 2 * DAY
    [new] = memory.remember(second)
    hits = memory.search(first)
    assert (keys(hits), hits[1].outdated_by, hits[0].outdated_by) == ([new, old], new, None)
    assert statuses(memory) == ["superseded", "current"] and memory.contradictions.list() == []


def test_an_update_is_found_even_where_the_query_matches_only_the_old_fact(memory):
    old, new = told(memory, "Alice lives in Oslo.", "Alice moved to Rome.")
    memory.put_many({f"oslo/{n}": f"Oslo has {n} museums." for n in range(30)})
    assert keys(memory.search("Who lives in Oslo?", 2)) == [new, old]
    assert keys(memory.search("Who lives in Oslo?", 1, mode="historical")) == [old]
    assert keys(memory.search("Who lives in Oslo?", prefix=old)) == [old]


def test_one_clause_is_superseded_and_the_other_stays(memory):
    old, new = told(memory, "Alice works at Acme and lives in Oslo.", "Alice lives in Rome.")
    assert texts(memory.facts.list()) == ["Alice works at Acme.", "Alice lives in Rome."]
    assert memory.search("Where does Alice work?")[0].key == old
    assert f"(No longer so: Alice lives in Oslo. See {new}.)" in memory.context("Where does Alice work?")


@pytest.mark.parametrize(("a", "b"), [("Alice lives in Oslo.", "Alice lives in Rome."), (LYON, NICE)])
def test_a_then_b_then_a_ends_at_a(memory, a, b):
    *_, last = told(memory, a, b, a)
    assert (texts(memory.facts.list()), memory.contradictions.list()) == ([a], [])
    assert keys(memory.search(b))[0] == last


def test_what_was_true_earlier_supersedes_nothing_whenever_it_arrives(memory):
    memory.remember("I live in Oslo.", at="2025-01-01")
    memory.remember("I live in Bern.", at="2020-01-01")
    memory.remember("I moved to Rome in 2010.")
    assert texts(memory.facts.list()) == ["I live in Oslo."]


def test_deleting_the_middle_of_a_chain_leaves_its_end_current(memory):
    first, second, third = told(memory, *(f"Alice lives in {city}." for city in ("Oslo", "Rome", "Bern")))
    memory.delete(second)
    assert [fact.replaced_by for fact in memory.facts.list(history=True)] == [third, None]
    memory.delete(third)
    assert [fact.source for fact in memory.facts.list()] == [first]


@pytest.mark.parametrize(
    ("first", "second"), [(LYON, NICE), ("Bob is allergic to nuts.", "Bob is not allergic to nuts.")]
)
def test_a_contradiction_is_an_object_and_both_sides_are_recalled(memory, first, second):
    sides = told(memory, first, second)
    [found] = memory.contradictions.list(entity="bob")
    assert (found.status, found.recommended, found.sources) == ("open", "ask", tuple(sides))
    assert memory.contradictions.get(found.id) == found and memory.contradictions.list(entity="Ann") == []
    assert memory.namespace("other").contradictions.list() == []
    assert set(keys(memory.search(first, 2))) == set(sides) and memory.context(first).count("disputed") == 2
    with pytest.raises(InvalidInputError, match="only the user can settle"):
        memory.contradictions.resolve(found.id)


@pytest.mark.parametrize(("resolution", "winner"), [("keep", 0), ("replace", 1)])
def test_resolving_changes_what_is_recalled(memory, resolution, winner):
    sides = told(memory, LYON, NICE, NICE)[::2]
    [found] = memory.contradictions.list()
    resolved = memory.contradictions.resolve(found.id, resolution, reason="He said so.")
    assert memory.contradictions.list(status="resolved") == [resolved] and resolved.reason == "He said so."
    assert texts(memory.facts.list()) == [(LYON, NICE)[winner]]
    for query in (LYON, NICE):
        best, *others = memory.search(query)
        assert (best.key, best.outdated_by) == (sides[winner], None) and all(
            hit.outdated_by for hit in others
        )
    with pytest.raises(InvalidInputError, match="already resolved"):
        memory.contradictions.ignore(found.id)


def test_a_rejected_fact_that_is_stated_again_reopens_the_question(memory):
    told(memory, LYON, NICE)
    memory.contradictions.resolve(memory.contradictions.list()[0].id, "keep")
    memory.remember(NICE)
    assert len(memory.contradictions.list()) == 1


def test_a_resolution_outlasts_an_edit_elsewhere_in_its_source(memory):
    memory.remember(LYON, key="a")
    memory.remember(NICE, key="b")
    memory.contradictions.resolve(memory.contradictions.list()[0].id, "keep")
    memory.append("b", "Bob likes jazz.")
    assert texts(memory.facts.list()) == [LYON, "Bob likes jazz."] and memory.contradictions.list() == []


def test_a_merge_puts_the_users_text_in_place_of_both(memory):
    told(memory, LYON, NICE)
    truth = "Bob's birth took place on a train between Lyon and Nice."
    merged = memory.contradictions.resolve(memory.contradictions.list()[0].id, text=truth)
    assert texts(memory.facts.list()) == [truth] and memory.search(LYON)[0].key == merged.merged_into


def test_a_merge_without_a_text_consolidates_the_two(memory):
    told(memory, LYON, NICE)
    memory.contradictions.resolve(memory.contradictions.list()[0].id, "merge")
    [hit] = memory.search(LYON)
    assert LYON in hit.merged and NICE in hit.merged and statuses(memory) == ["current"] * 2


def test_an_ignored_contradiction_leaves_both_standing(memory):
    told(memory, LYON, NICE)
    memory.contradictions.ignore(memory.contradictions.list()[0].id, "Two Bobs.")
    assert statuses(memory) == ["current"] * 2 and len(memory.contradictions.list(status="ignored")) == 1
    assert not any(hit.outdated_by for hit in memory.search(LYON)) and "disputed" not in memory.context(LYON)


def test_a_later_correction_settles_a_contradiction(memory):
    told(memory, LYON, NICE, "Correction: Bob was born in Metz.")
    [found] = memory.contradictions.list(status=None)
    assert (found.status, found.resolution, len(memory.facts.list())) == ("resolved", "superseded", 1)


def test_a_search_of_the_past_knows_nothing_of_later_facts(memory):
    [old] = memory.remember("Alice lives in Oslo.", at="2024-01-01")
    memory.remember("Alice moved to Rome.", at="2025-01-01")
    [hit] = memory.search("Where does Alice live?", as_of="2024-06-01")
    assert (hit.key, hit.outdated_by, hit.facts) == (old, None, ())


def test_what_happened_again_or_says_more_is_not_folded(memory, clock):
    for _ in range(3):
        told(memory, "Took 20mg of insulin.", "The office has three floors.")
        clock.seconds += DAY
    assert memory.context("insulin").count("Took 20mg") == 3
    assert "(Also said on 2026-03-04, 2026-03-05.)" in memory.context("office floors")
    badge, _ = told(memory, "I work at Acme. Badge 4821.", "I work at Acme.", session="s")
    assert memory.search("badge 4821")[0].key == badge


def test_a_contradiction_lasts_while_any_memory_states_each_side(memory):
    _, first, _ = told(memory, LYON, NICE, NICE)
    memory.wait()
    memory.delete(first)
    assert statuses(memory) == ["disputed"] * 2 and len(memory.contradictions.list()) == 1


def test_each_of_many_rival_values_is_disputed_and_costs_one_contradiction(memory):
    told(memory, *(f"Bob was born in Town{n}." for n in range(30)))
    assert statuses(memory) == ["disputed"] * 30 and len(memory.contradictions.list()) == 29


def test_the_winner_of_one_contradiction_meets_the_next_rival(memory):
    first, _, third = told(memory, LYON, NICE, "Bob was born in Metz.")
    [found] = [each for each in memory.contradictions.list() if first in each.sources]
    memory.contradictions.resolve(found.id, "keep")
    assert [each.sources for each in memory.contradictions.list()] == [(first, third)]


def test_a_filter_hides_what_other_memories_say_of_a_hit(memory):
    memory.remember("The database port is 5432.", key="a/db")
    memory.remember("The database port is 3306.", key="b/db", metadata={"tags": ["b"]})
    assert "outdated by b/db" in memory.context("database port")
    for only in ({"prefix": "a"}, {"where": {"tags": {"$ne": "b"}}}):
        assert (
            memory.context("database port", **only) == "[1] a/db (2026-03-04)\n> The database port is 5432."
        )
