"""Search on PostgreSQL gives what the embedded index gives, at any size and through any filter."""

import random
import sys

import pytest
from helpers import FakeClock, config

from agent_memory import AgentMemory, ModelError
from agent_memory.search.postgres.indexer import Indexer
from tests.search.search_rig import WordEmbedder

WORDS = [f"word{number}" for number in range(600)]
FILTERS = [
    {},
    {"prefix": "m/3"},
    {"where": {"group": 7}},
    {"where": {"group": {"$gte": 1}, "speaker": {"$ne": "Bea"}}},
    {"where": {"group": {"$in": [1, 2]}}, "prefix": "m"},
    {"where": {"group": "none"}},
    {"as_of": "2026-01-20"},
    {"as_of": "2026-01-20", "where": {"group": {"$lt": 3}}},
]


def text_of(rng, words):
    return " ".join(rng.choices(WORDS, [1 / (rank + 5) for rank in range(len(WORDS))], k=words))


def memories(count):
    rng = random.Random(1)
    for number in range(count):
        fields = {"group": number % 50, "session": f"s{number // 9}", "speaker": ("Ann", "Bea")[number % 2]}
        options = {"metadata": fields, "at": f"2026-01-{number % 28 + 1:02}"}
        yield f"m/{number % 10}/{number}", text_of(rng, 12), options


def queries(count):
    rng = random.Random(2)
    openings = ["", "What did Ann say of", "In January 2026,", "Bea on 3 January 2026"]
    return [f"{rng.choice(openings)} {text_of(rng, 4)}" for _ in range(count)]


@pytest.fixture
def open_memory():
    opened = []

    def open_(location, embedder=None, **lsm):
        options = {"config": config(**lsm), "embedder": embedder or WordEmbedder(), "clock": FakeClock()}
        opened.append(AgentMemory(location, **options))
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


def keys(hits):
    return [hit.key for hit in hits]


def test_a_small_store_ranks_as_the_embedded_one(open_memory, folder, postgres_url):
    stores = open_memory(folder), open_memory(postgres_url)
    for memory in stores:
        memory.put_many(memories(60))
        memory.search("word1")
        memory.put("m/3/3", "word1 word2 anew", metadata={"group": 7})
        memory.append("m/4/4", "word3 too")
        memory.delete("m/5/5")
    for query in queries(6):
        for options in FILTERS:
            embedded, served = (memory.search(query, 100, **options) for memory in stores)
            assert sorted(keys(served)) == sorted(keys(embedded))
            if not options:  # Under a filter, rarity still counts among all memories here.
                assert [hit.score for hit in served] == pytest.approx(
                    [hit.score for hit in embedded], abs=2e-3
                )


def test_a_large_tenant_walks_the_graph_and_a_small_one_beside_it_loses_nothing(
    open_memory, folder, postgres_url
):
    stores = open_memory(folder), open_memory(postgres_url)
    for memory in stores:
        memory.put_many(memories(5000))
        memory.namespace("small").put_many(memories(12))
        memory.index()
    assert stores[1]._store.database.rows("SELECT to_regclass('passages_near_64')::text") == [
        ("passages_near_64",)
    ]

    for options in FILTERS:
        found = [[keys(memory.search(query, **options)) for memory in stores] for query in queries(8)]
        assert all(len(served) == len(embedded) for embedded, served in found)
        shared = [key in served for embedded, served in found for key in embedded]
        assert sum(shared) >= 0.8 * len(shared)
    assert len(stores[1].namespace("small").search("word1", 20)) == 12

    stores[1].put("new", "word1 word2 word3 word4 word5 OPS-4711")
    stores[1].erase(found[0][0][0])
    assert keys(stores[1].search("word0 word1 word2 word6 word7 word8 OPS-4711"))[0] == "new"
    assert found[0][0][0] not in keys(stores[1].search(queries(1)[0], **FILTERS[-1]))
    stores[1].wait()
    assert stores[1]._store.database.rows("SELECT graph FROM passages WHERE key = 'new'") == [(64,)]


def test_no_node_embeds_what_another_has(open_memory, postgres_url):
    first, second = WordEmbedder(), WordEmbedder()
    one, other = open_memory(postgres_url, first), open_memory(postgres_url, second)
    one.put("a", "Tea with Maya.")
    one.index()
    other.append("a", "Then a walk.")
    other.put("b", "Tea with Maya.")
    assert sorted(keys(other.search("tea"))) == ["a", "b"] and second.seen == ["Then a walk.", "tea"]


def test_a_large_backlog_is_searched_by_keyword_until_its_vectors_follow(postgres_url):
    settings = config()
    settings.search.max_wait_passages = 3
    with AgentMemory(postgres_url, config=settings, embedder=WordEmbedder()) as memory:
        memory.put_many({f"k{number}": f"Note on item{number}." for number in range(10)})
        hits = memory.search("item4")
        assert (hits[0].key, hits.vectors_behind) == ("k4", 10)
        memory.wait()
        assert memory.is_indexed() and memory.search("item4").vectors_behind == 0


def test_what_is_erased_while_it_is_being_embedded_never_reaches_the_index(open_memory, postgres_url):
    class Erasing(WordEmbedder):
        def embed(self, texts):
            if "The secret." in texts:
                eraser.erase("secret")
            return super().embed(texts)

    eraser, memory = open_memory(postgres_url), open_memory(postgres_url, Erasing())
    memory.put_many({"secret": "The secret.", "other": "The rest."})
    assert keys(memory.search("secret")) == ["other"]
    assert memory._store.database.rows("SELECT key FROM passages UNION SELECT key FROM states") == [
        ("other",)
    ]


def test_another_embedder_indexes_anew(open_memory, postgres_url):
    open_memory(postgres_url).put("a", "Tea with Maya.")
    for embedder in (WordEmbedder(), WordEmbedder("longer", 96)):
        [hit] = open_memory(postgres_url, embedder).search("Tea with Maya.")
        assert hit.similarity == pytest.approx(1, abs=2e-3)


def test_a_changed_model_with_the_old_name_cannot_spoil_the_index(open_memory, postgres_url):
    memory, changed = open_memory(postgres_url), open_memory(postgres_url, WordEmbedder(dimensions=32))
    memory.put("a", "Tea.")
    memory.index()
    changed.put("b", "Milk.")
    with pytest.raises(ModelError, match="both 32 and 64"):
        changed.search("tea")
    assert keys(memory.search("tea")) == ["a", "b"]


def test_a_reader_that_may_not_write_sees_past_what_the_index_has_yet_to_drop(open_memory, postgres_url):
    with open_memory(postgres_url) as memory:
        memory.put_many({f"old/{number}": "Tea pot." for number in range(110)})
        memory.put("kept", "Some tea, among many other things.")
        memory.index()
        for number in range(110):
            memory.delete(f"old/{number}")
    assert keys(open_memory(postgres_url, read_only=True).search("tea pot")) == ["kept"]


def test_the_largest_limit_means_all(open_memory, postgres_url):
    (memory := open_memory(postgres_url)).put("a", "Tea.")
    assert keys(memory.search("tea", sys.maxsize)) == ["a"]


def test_erases_that_go_on_do_not_make_indexing_start_again(open_memory, postgres_url, monkeypatch):
    eraser, memory, commits = open_memory(postgres_url), open_memory(postgres_url), []
    memory.put_many({"a": "Tea.", "b": "The secret.", **{f"spare/{number}": "Milk." for number in range(3)}})
    secret = memory.put("c", "Another secret.", at="2026-01-02")
    memory.put("c", "Harmless.", at="2026-01-01")

    def commit(*arguments, commit=Indexer.commit):
        eraser.erase(f"spare/{len(commits)}")
        if not commits:
            eraser.erase("b")
            eraser.erase("c", seq=secret)
        commits.append(commit(*arguments))
        return commits[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Indexer, "commit", commit)
        assert keys(memory.search("tea"))[0] == "a" and commits == [True]
    assert memory._store.database.rows("SELECT key FROM passages WHERE key IN ('b', 'c')") == []
    assert memory.search("harmless")[0].text == "Harmless."


def test_an_embedder_that_was_replaced_meanwhile_leaves_the_new_index_alone(open_memory, postgres_url):
    class Overtaken(WordEmbedder):
        def embed(self, texts):
            if "Tea." in texts:
                new.index()
            return super().embed(texts)

    old, new = open_memory(postgres_url, Overtaken()), open_memory(postgres_url, WordEmbedder("new", 32))
    old.put("a", "Tea.")
    with pytest.raises(ModelError, match="indexed with the embedder 'new'"):
        old.search("tea")
    assert new.is_indexed()


def test_every_word_of_a_huge_front_matter_finds_its_memory(open_memory, postgres_url):
    memory, words = open_memory(postgres_url), [f"q{number:x}" for number in range(42_000)]
    memory.put_many({f"k{number}": " ".join(["Tea", *WORDS[number : number + 3]]) for number in range(400)})
    memory.put("huge", "A list.", metadata={"words": " ".join(words)})
    for word in words[::7000]:
        assert "huge" in [hit.key for hit in memory.search(word, 40) if hit.why["keywords"]]
