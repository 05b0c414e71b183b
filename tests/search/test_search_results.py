"""What a search finds and shows."""

import math
import random

import pytest
from helpers import config
from search_rig import day, filler

from agent_memory import AgentMemory
from agent_memory.store import timeline


def test_an_empty_store_has_no_hits_and_gets_no_index(rig):
    assert rig.search("anything") == []
    assert rig.searcher.stats()["namespaces"] == 0


def test_a_hit_shows_the_text_its_version_and_each_channels_share(rig):
    rig.put_all(filler(20))
    text = "---\ntags: [pets]\n---\nThe parrot is called Hector."
    seq = rig.put("pets/parrot", text, at="2024-05-01")
    hit = rig.search("parrot Hector")[0]
    assert (hit.key, hit.text, hit.seq, hit.at) == ("pets/parrot", text, seq, day("2024-05-01"))
    assert (hit.metadata, hit.passage) == ({"tags": ["pets"]}, "The parrot is called Hector.")
    assert hit.why["keywords"] > 0
    assert hit.why["vectors"] > 0
    assert hit.score == pytest.approx(1 / (1 + math.exp(-sum(hit.why.values()))))


def test_a_long_memory_is_one_hit_with_its_best_passage_and_crowds_out_no_other(rig):
    sections = [f"# Day {number}\n" + f"harbour tide log {number} " * 8 for number in range(300)]
    sections[200] += "a narwhal surfaced"
    rig.put("log", "\n".join(sections))
    rig.put_all(filler(5))
    assert rig.search("narwhal harbour")[0].passage == sections[200]
    assert sorted(rig.keys("harbour tide log")) == sorted(["log", *filler(5)])


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Meet at the Café Zoë", "cafe zoe"),
        ("a trip to Malmo", "MALMÖ"),
        ("Straße in Łódź", "strasse lodz"),
        ("我最喜欢的城市是北京和上海", "北京"),
        ("彼女は毎朝コーヒーを飲みます", "コーヒー"),
        ("나는 서울에서 살아요", "서울"),
        ("Встреча в Москве", "москве"),
        ("मुझे हिन्दी पसंद है", "हिन्दी"),
        ("she was running late", "runs"),
        ("see src/io/read_block.py for PROJ-4821", "read_block PROJ-4821"),
        ("to be or not to be", "to be"),
        ("---\ntitle: [unclosed\n---\nbroken walrus", "walrus"),
        ("---\nauthor: Okonkwo\n---\n", "okonkwo"),
        ("---\nname: Alex\n---\nA software architect.", "alex"),
        ("", "target"),
    ],
)
def test_keywords_find(rig, text, query):
    rig.put_all({"target": text, "other": "something else 其他 entirely"})
    assert rig.keyword_keys(query) == ["target"]


@pytest.mark.parametrize(
    "query", ['"kiwi', "kiwi AND NOT (", "title:kiwi^2 -kiwi*", "kiwi\0\\", "kiwi " * 9999]
)
def test_a_query_is_never_syntax(rig, query):
    rig.put_all({"fruit": "kiwi", "other": "plum"})
    assert rig.keyword_keys(query) == ["fruit"]


def test_a_query_without_words_matches_by_vector_alone(rig):
    rig.put("fruit", "kiwi")
    assert [hit.why["keywords"] for hit in rig.search("?!")] == [0]


def test_overwritten_text_matches_only_in_its_own_time(rig):
    old = rig.put("city", "lives in Lisbon", at="2020-01-01")
    rig.put("city", "lives in Oslo", at="2023-01-01")
    assert rig.keyword_keys("Lisbon") == []
    assert [(hit.text, hit.seq) for hit in rig.search("Lisbon", as_of="2021-01-01")] == [
        ("lives in Lisbon", old)
    ]
    assert rig.keyword_keys("Lisbon", as_of="2023-01-01") == []
    assert rig.search("Lisbon", as_of="2019-01-01") == []


def test_a_summarys_sources_match_until_it_is_replaced(rig):
    source = rig.put("language", "prefers Haskell")
    rig.put("language", "prefers Rust")
    rig.summarize("language", "switched languages")
    hit = rig.search("Haskell")[0]
    assert (hit.text, hit.seq, hit.passage) == ("switched languages", source, "prefers Haskell")
    assert rig.keyword_keys("switched") == ["language"]
    rig.put("language", "", kind="revert")
    assert rig.keyword_keys("Haskell switched") == []


def test_a_deleted_key_never_matches(rig):
    rig.put("secret", "the vault code", at="2020-01-01")
    rig.searcher.index("")
    rig.put("secret", "", kind="delete")
    assert rig.search("vault") == rig.search("vault", as_of="2021-01-01") == []


def test_namespaces_are_apart_unless_named_together(rig):
    rig.put("note", "apples for ann", namespace="../ann")
    rig.put("note", "apples for bob", namespace="bob")
    assert [hit.text for hit in rig.search("apples", namespaces=["bob"])] == ["apples for bob"]
    assert [hit.namespace for hit in rig.search("ann", namespaces=["bob", "../ann"])] == ["../ann", "bob"]


@pytest.mark.folder_only
def test_an_index_folder_is_not_named_after_its_namespace(rig):
    rig.put("note", "apples", namespace="../ann")
    rig.searcher.index("../ann")
    assert rig.index_files() and not any("ann" in path.parent.name for path in rig.index_files())


@pytest.mark.parametrize("seed", range(4))
def test_random_histories_match_exactly_what_the_store_shows(open_rig, seed):
    rig, chance = open_rig(), random.Random(seed)
    keys, words = ["a", "b", "c/1", "c/2"], ["ant", "bee", "cow", "doe", "elk", "fox"]

    def some_day():
        return f"2020-01-{chance.randint(10, 20)}"

    for _ in range(120):
        key, word, roll = chance.choice(keys), chance.choice(words), chance.random()
        history = rig.store.history("", key)
        if roll < 0.65:
            kind = chance.choice(["put", "put", "append"])
            rig.put(key, word, at=chance.choice([None, some_day(), some_day()]), kind=kind)
        elif roll < 0.73:
            rig.put(key, "", kind="delete")
        elif roll < 0.83 and timeline.present(history):
            rig.summarize(key, word)
        elif roll < 0.88 and (originals := [version.seq for version in history if version.is_original]):
            rig.erase(key, chance.choice([None, chance.choice(originals)]))
        elif roll < 0.92:
            rig.store.compact()
        elif roll < 0.96:
            rig.close()
            rig = open_rig()
        else:
            rig.work()

        as_of, word, expected = chance.choice([None, some_day()]), chance.choice(words), set()
        for key in keys:
            history = timeline.annotated(rig.store.history("", key))
            parts = timeline.present(history, day(as_of)) if as_of else timeline.shown(history)
            parts += [version for version in history if parts and version.seq in parts[0].sources]
            if any(part.text == word for part in parts):
                expected.add(key)
        assert set(rig.keyword_keys(word, as_of=as_of)) == expected


def test_min_score_keeps_an_exact_match_whose_vector_is_still_to_come(location):
    settings = config()
    settings.search.max_wait_passages = 0
    with AgentMemory(location, config=settings) as memory:
        memory.put_many({f"t{n}": f"Ticket OPS-{n} is about the login page." for n in range(40)})
        assert memory.search("OPS-17").vectors_behind
        assert memory.search("OPS-17", min_score=0.5)[0].key == "t17"
        assert memory.search("a recipe for the sourdough page", min_score=0.5) == []


def test_a_limit_may_be_any_size(memory):
    memory.put("note", "Maya works at Acme.")
    assert len(memory.search("Maya", 10**30)) == 1
    memory.remember("Maya lives in Oslo.")
    assert len(memory.search("Maya", 10**30)) == 2
