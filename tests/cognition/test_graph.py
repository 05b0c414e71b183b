import random
from collections import deque

import pytest
from mind_support import DAY, keys, steps, texts, told, utc

from agent_memory import InvalidInputError
from agent_memory.cognition.extraction.relations import BUILT_IN


@pytest.mark.parametrize(
    ("text", "edge"),
    [
        ("Alice works for Acme Corp as a nurse.", ("Alice", "works_at", "Acme Corp")),
        ("Bob is a senior engineer at Acme.", ("Bob", "works_at", "Acme")),
        ("Alice manages Bob.", ("Bob", "reports_to", "Alice")),
        ("Bob is Alice's father.", ("Alice", "child_of", "Bob")),
        ("Bob is the CEO of Initech.", ("Initech", "led_by", "Bob")),
        ("My sister Anna is here.", ("User", "sibling_of", "Anna")),
        ("The billing service depends on PostgreSQL.", ("billing service", "depends_on", "PostgreSQL")),
        ("The capital of Côte d'Ivoire is Yamoussoukro.", ("Côte d'Ivoire", "capital", "Yamoussoukro")),
        ("Kestrel was audited by Bank of Malta.", ("Kestrel", "audited_by", "Bank of Malta")),
        ("Dana chairs the Safety Board.", ("Dana", "chairs", "Safety Board")),
    ],
)
def test_plain_phrases_become_edges_also_from_a_put(memory, text, edge):
    memory.put("note", text)
    assert steps(memory.graph.path(edge[0], edge[2])) == [edge]


@pytest.mark.parametrize(
    "text",
    [
        "Does Alice work at Acme?",
        "If Alice works at Acme, fine.",
        "Alice does not work at Acme.",
        "Alice works at night.",
    ],
)
def test_what_is_asked_supposed_or_denied_is_no_relation(memory, text):
    memory.remember(text)
    assert "works_at" not in {edge.relation for edge in memory.graph.edges("Alice", history=True)}


def test_every_built_in_relation_has_an_inverse(memory):
    assert len({relation.name for relation in BUILT_IN}) >= 40
    for number, relation in enumerate(BUILT_IN):
        if relation.name not in ("links_to", "mentioned_with"):
            memory.graph.relate(f"A{number}", relation.inverse, f"B{number}")
            [edge] = memory.graph.path(f"B{number}", f"A{number}")
            assert (edge.relation, edge.inverse) == (relation.name, relation.inverse)


def test_an_edge_has_strength_confidence_validity_and_evidence(memory, clock):
    [first] = memory.remember("Alice works at Acme.", at="2024-01-01")
    [weak] = memory.graph.edges("Alice")
    [second] = memory.remember("Alice is employed by Acme.", at="2025-01-01")
    [edge] = memory.graph.edges("Acme")
    assert steps([edge]) == [("Acme", "employs", "Alice")] and edge.strength > weak.strength
    assert (edge.evidence, edge.confidence, edge.valid_from) == ((second, first), 0.9, utc("2024-01-01"))

    memory.remember("Alice left Acme.", at="2026-01-01")
    [ended] = memory.graph.edges("Alice", history=True)
    assert (memory.graph.edges("Alice"), ended.is_current, ended.valid_until) == (
        [],
        False,
        utc("2026-01-01"),
    )

    key = memory.graph.relate("Alice", "Rents From", "Bo", confidence=0.5, valid_until="2026-03-05")
    assert [(edge.relation, edge.confidence, edge.evidence) for edge in memory.graph.edges("Alice")] == [
        ("rents_from", 0.5, (key,))
    ]
    clock.seconds += DAY
    assert memory.graph.path("Alice", "Bo") is None


def test_neighbours_paths_and_their_explanation(memory):
    names = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus"]
    stored = told(memory, *(f"{names[n]} knows {names[n + 1]}." for n in range(6)))
    assert [(each.name, each.hops) for each in memory.graph.neighbours("Ann", 5)] == list(
        zip(names[1:6], range(1, 6), strict=True)
    )
    assert (
        memory.graph.neighbours("Cy", 5, limit=1)[0].hops == 1
        and memory.graph.neighbours("Cy", relation="owns") == []
    )
    assert len(memory.graph.path("Flo", "Ann")) == 5 and memory.graph.path("Ann", "Gus") is None
    assert memory.graph.path("Ann", "Cy", max_hops=1) is None and memory.graph.path("Ann", "ann") == []
    assert memory.graph.path("Ann", "Zygmunt") is None
    assert memory.graph.explain("Bo", "Ann") == f"Bo -knows-> Ann: Ann knows Bo. ({stored[0]})"
    with pytest.raises(InvalidInputError, match="at most 5"):
        memory.graph.neighbours("Ann", 6)


def test_paths_are_as_short_as_a_plain_search_finds_them(memory):
    rng, around = random.Random(3), {f"P{n}": set() for n in range(60)}
    for _ in range(110):
        first, second = rng.sample(sorted(around), 2)
        is_over = rng.random() < 0.3 and second not in around[first]
        memory.graph.relate(first, "knows", second, valid_until="2020-01-01" if is_over else None)
        if not is_over:
            around[first].add(second), around[second].add(first)
    for start in rng.sample([name for name in around if around[name]], 4):
        hops, waiting = {start: 0}, deque([start])
        while waiting:
            for other in around[name := waiting.popleft()] - hops.keys():
                hops[other] = hops[name] + 1
                waiting.append(other)
        for goal in (name for name in around if around[name]):
            path = memory.graph.path(start, goal)
            assert (None if path is None else len(path)) == (hops[goal] if hops.get(goal, 9) <= 5 else None)


def test_names_that_share_a_sentence_connect_only_as_a_last_resort(memory):
    memory.remember("Ann had lunch with Cy.")
    assert steps(memory.graph.path("Ann", "Cy")) == [("Ann", "mentioned_with", "Cy")]
    told(memory, "Ann knows Bo.", "Bo knows Cy.")
    assert len(memory.graph.path("Ann", "Cy")) == 2


def test_an_entity_is_found_by_alias_spelling_and_meaning(memory):
    alias, *_ = told(
        memory,
        "Robert Smith, also known as Bobby, founded Globex Inc.",
        "Bobby lives in New York City.",
        "Zoë Park works at International Business Machines.",
        "Zoe knows Robert Smith.",
    )
    entity = memory.graph.entity("bobby")
    assert (entity.name, entity.type, entity.aliases, entity.mentions) == (
        "Robert Smith",
        "person",
        ("Bobby",),
        3,
    )
    assert [edge.relation for edge in memory.graph.path("GLOBEX", "IBM")] == [
        "founded_by",
        "knows",
        "works_at",
    ]
    assert (
        memory.graph.entity("NYC").name == memory.graph.entity("the city of New York").name == "New York City"
    )
    assert memory.graph.entity("Robert Smythe") is None and memory.graph.entity("Roberta") is None
    assert [each.name for each in memory.graph.entities("person")] == ["Robert Smith", "Zoë Park"]

    memory.remember("Zoe Adams works at Initech.")
    assert memory.graph.path("Globex", "IBM") is None  # "Zoe" could now be either.
    memory.delete(alias)
    assert memory.graph.entity("Bobby").aliases == ()


def test_front_matter_and_wikilinks_connect_notes(memory):
    memory.put(
        "people/Ann Lee.md",
        "---\ntype: person\naliases: [Annie]\nemployer: Acme\nmentor: [[Bo]]\n"
        'club: "[[Chess Club]]"\n---\nHi.',
    )
    memory.put(
        "log.md",
        "Met [[people/Ann Lee|Annie]], [[Nobody#Top]] and [Bo](people/Bo.md). "
        "![[photo.png]]\n```\n[[Code]]\n```",
    )
    memory.put("people/Bo.md", "Quiet.")
    assert {edge[1:] for edge in steps(memory.graph.edges("Annie"))} >= {
        ("works_at", "Acme"),
        ("mentored_by", "Bo"),
        ("club", "Chess Club"),
        ("linked_from", "log"),
    }
    assert [link[:2] for link in memory.graph.links("log.md").outgoing] == [
        ("people/Ann Lee.md", "Ann Lee"),
        (None, "Nobody"),
        ("people/Bo.md", "Bo"),
    ]
    assert {link.key for link in memory.graph.links("people/Bo.md").incoming} == {
        "log.md",
        "people/Ann Lee.md",
    }
    assert "log.md" in memory.graph.links("people/Ann Lee.md").related and memory.graph.links("none") is None


def test_a_new_note_refreshes_the_context_of_the_one_it_links_to(memory):
    memory.put_many(
        {f"other/{n}": f"Invoice {n} had a rounding bug." for n in range(30)}
        | {"Kestrel.md": "A queue in Go."}
    )
    memory.graph.entities()
    assert "Kestrel.md" not in keys(memory.search("what replaced the invoice exporter", 3))
    memory.put("log", "[[Kestrel]] replaced the invoice exporter.")
    assert keys(memory.search("what replaced the invoice exporter", 3))[:2] == ["log", "Kestrel.md"]
    assert "(Linked from log: [[Kestrel]] replaced the invoice exporter.)" in memory.context("a queue in Go")
    assert "Linked from" not in memory.context("a queue in Go", prefix="Kestrel.md")
    memory.delete("log")
    assert "Linked from" not in memory.context("a queue in Go")


def test_a_profile_is_in_time_order_and_follows_updates(memory):
    for text, at in [
        ("Ann moved to Rome.", "2025-01-01"),
        ("Ann lives in Oslo.", "2023-01-01"),
        ("Bo manages Ann.", "2024-01-01"),
        ("Bo likes tea.", None),
    ]:
        memory.remember(text, at=at)
    profile = memory.graph.profile("Ann")
    assert (texts(profile.facts), texts(profile.history)) == (
        ["Bo manages Ann.", "Ann moved to Rome."],
        ["Ann lives in Oslo."],
    )
    assert profile.text.startswith("# Ann (person)\n\n- 2024-01-01: Bo manages Ann.")


def test_episodes_follow_the_messages_own_times(memory):
    late = told(memory, "I visited Rome.", at="2025-01-01T12:00", session="a")
    early = told(memory, "I work at Acme.", "Thanks!", at="2025-01-01T09:00", session="a")
    other = told(memory, "Hello.", at="2025-01-01T09:10", session="b")
    assert [list(episode.keys) for episode in memory.graph.episodes()] == [early, other, late]
    first, last = memory.graph.episodes("a")
    assert (texts(first.highlights), "Acme" in first.entities) == (["I work at Acme."], True)
    assert memory.graph.episodes(limit=1) == [last]


def test_search_follows_the_graph_for_a_question_of_several_hops(memory):
    told(
        memory,
        *(f"Founder{n} lives in the city of Town{n}." for n in range(30)),
        *(f"Firm{n} was founded by Founder{n}." for n in range(30)),
    )
    *_, old, new = told(
        memory,
        "Alice works at Globex.",
        "Globex was founded by Hana Ito.",
        "Hana Ito lives in Sendai.",
        "Hana Ito moved to Kobe.",
    )
    question = "In which city does the founder of Alice's employer live?"
    assert new not in keys(memory.search(question, 6, graph=False))
    hits = {hit.key: hit for hit in memory.search(question, 6)}
    assert "graph" in hits[new].why and old not in hits
    assert new not in keys(memory.search(question, 6, where={"speaker": "nobody"}))


@pytest.mark.parametrize("text", ["Sounds like a plan.", "Added focused CLI tests.", "Wow, Max seems great."])
def test_a_first_word_is_not_taken_for_a_subject(memory, text):
    memory.remember(text)
    assert {entity.name for entity in memory.graph.entities()} <= {"CLI", "Max"}


def test_files_of_one_name_in_different_folders_are_different_notes(memory):
    memory.put_many({"x/README.md": "See [[Ann]].", "y/README.md": "See [[Falcon]].", "log": "See [[one]]."})
    memory.put("x/one.md", "Text.", metadata={"title": "Intro"})
    assert memory.graph.path("Ann", "Falcon") is None and len(memory.graph.path("log", "Intro")) == 1
    memory.put("y/one.md", "Text.", metadata={"title": "Billing"})
    assert memory.graph.path("Intro", "Billing") is None
