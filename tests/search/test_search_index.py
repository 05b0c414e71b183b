"""How the index follows the store: what is embedded and when, and what damage or failure does."""

import errno
import os
import shutil

import numpy as np
import pytest
from search_rig import WordEmbedder, filler

from agent_memory.errors import ModelError
from agent_memory.search import open_indexes
from agent_memory.search.vectors import MIN_QUANTISED

pytestmark = pytest.mark.folder_only


def test_each_distinct_passage_is_embedded_once(open_rig):
    rig = open_rig()
    sections = [f"# Part {number}\n" + f"words of part {number} " * 20 for number in range(4)]
    rig.put_all({"doc": "\n".join(sections), "copy": "\n".join(sections), "fact": "old fact"})
    rig.search("?")
    rig.put_all({"doc": "\n".join([*sections[:3], sections[3] + "edited"]), "fact": "new fact"})
    rig.search("?")
    rig.close()
    reopened = open_rig(embedder=rig.embedder)
    reopened.summarize("fact", "both facts")
    reopened.store.compact()
    reopened.work()
    assert reopened.keys("?", 1, prefix="fact") == ["fact"]
    passages = [text for text in rig.embedder.seen if text != "?"]
    assert len(passages) == len(set(passages)) == 8


def test_a_search_saves_its_work_even_if_the_store_is_never_closed(open_rig):
    first = open_rig()
    first.put_all(filler(30))
    first.search("?")
    second = open_rig()
    assert len(second.search("?", 50)) == 30
    assert second.embedder.seen == ["?"]


def test_a_large_backlog_matches_by_keyword_until_the_background_has_embedded_it(open_rig):
    rig = open_rig(max_wait_passages=50)
    rig.put_all({**filler(400), "needle": "a rare axolotl"})
    hits = rig.search("axolotl")
    assert ([hit.key for hit in hits], hits.vectors_behind, rig.embedder.seen) == (
        ["needle"],
        401,
        ["axolotl"],
    )
    assert rig.searcher.step(idle=False)
    assert 1 < len(rig.embedder.seen) < 50
    rig.close()

    rig = open_rig(max_wait_passages=0)
    rig.work()
    hits = rig.search("axolotl")
    assert (hits[0].key, len(hits), hits.vectors_behind) == ("needle", 10, 0)
    assert len(rig.embedder.seen) == len(set(rig.embedder.seen))
    assert rig.searcher.stats()["passages"] == 401


def test_the_background_leaves_a_store_that_was_never_searched_alone(rig):
    rig.put("note", "text")
    assert not rig.searcher.step(idle=True)
    assert (rig.embedder.seen, rig.index_files()) == ([], [])


def test_index_reports_progress_and_leaves_nothing_to_do(rig):
    rig.put_all(filler(700))
    reports = []
    assert rig.searcher.index("", lambda *report: reports.append(report)) == 700
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert reports[-1] == (700, 700)
    assert rig.searcher.index("") == 0
    assert not rig.searcher.step(idle=True)


def test_many_short_runs_leave_few_files(open_rig):
    for number in range(40):
        rig = open_rig()
        rig.put_all(filler(20 + number, f"run{number}"))
        rig.search("w1")
        rig.close()
    assert len(rig.index_files()) <= 6


def test_more_namespaces_than_stay_open_are_all_searchable_without_descriptors(rig, monkeypatch):
    monkeypatch.setattr(open_indexes, "MAX_OPEN_NAMESPACES", 4)
    names = [f"tenant{number}" for number in range(30)]
    for name in names:
        rig.put("note", name, namespace=name)
    descriptors = len(os.listdir("/dev/fd"))
    for name in names * 2:
        assert [hit.text for hit in rig.search("?", namespaces=[name])] == [name]
    assert len(os.listdir("/dev/fd")) <= descriptors + 2
    assert [text for text in rig.embedder.seen if text != "?"] == names


def test_results_do_not_depend_on_how_the_index_came_about(open_rig):
    rig = open_rig()
    for count in (150, 40, 90):
        rig.put_all(filler(count))
        rig.searcher.index("")
    for key, text in filler(12).items():
        rig.put(key, text)
        rig.search(text)
    query = " ".join(f"w{number}" for number in range(60))
    grown = rig.search(query)
    rig.close()
    shutil.rmtree(rig.path / "index")
    rebuilt = open_rig().search(query)
    assert [hit.key for hit in grown] == [hit.key for hit in rebuilt]
    assert [hit.score for hit in grown] == pytest.approx([hit.score for hit in rebuilt], abs=1e-5)


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("suffix", [".segment", ".json"])
@pytest.mark.parametrize("damage", [flip_a_byte, os.unlink, lambda path: os.truncate(path, 5)])
def test_a_damaged_file_is_rebuilt(open_rig, suffix, damage):
    rig = open_rig()
    rig.put_all(filler(50))
    before = rig.search("w1 w2 w3")
    rig.close()
    damage(next(path for path in rig.index_files() if path.suffix == suffix))
    rig = open_rig()
    assert rig.search("w1 w2 w3") == before
    rig.close()
    rig = open_rig()
    assert (rig.search("w1 w2 w3"), rig.embedder.seen) == (before, ["w1 w2 w3"])


def test_an_old_copy_of_the_index_gives_no_wrong_hits(open_rig, tmp_path):
    rig = open_rig()
    rig.put_all({"changed": "walrus", "deleted": "walrus", "kept": "walrus"})
    rig.search("walrus")
    shutil.copytree(rig.path / "index", tmp_path / "old")
    rig.put_all({"changed": "seal", "added": "walrus"})
    rig.put("deleted", "", kind="delete")
    rig.store.compact()
    rig.close()
    shutil.rmtree(rig.path / "index")
    shutil.copytree(tmp_path / "old", rig.path / "index")
    assert sorted(open_rig().keyword_keys("walrus")) == ["added", "kept"]


def test_another_stores_index_gives_no_wrong_hits(open_rig, tmp_path):
    other = open_rig()
    other.put("animal", "walrus")
    other.search("walrus")
    other.close()
    other.path.rename(tmp_path / "other")
    rig = open_rig()
    rig.put("animal", "badger")
    shutil.copytree(tmp_path / "other" / "index", rig.path / "index")
    assert rig.keyword_keys("walrus") == []
    assert rig.keyword_keys("badger") == ["animal"]


def test_search_and_erase_work_on_a_full_disk(rig, monkeypatch):
    rig.put_all({"first": "walrus", "secret": "xylograph"})
    rig.searcher.index("")
    rig.put("second", "walrus too")
    real_open = os.open

    def open_without_space(path, flags, *arguments, **options):
        if flags & os.O_CREAT and str(path).startswith(str(rig.path / "index")):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real_open(path, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", open_without_space)
    rig.searcher.index("")
    rig.work()
    assert rig.keyword_keys("walrus") == ["first", "second"]
    rig.erase("secret")
    assert rig.traces("xylograph") == set()
    assert rig.keyword_keys("walrus xylograph") == ["first", "second"]


def test_a_read_only_store_is_searched_in_memory(open_rig):
    rig = open_rig()
    rig.put("saved", "walrus")
    rig.searcher.index("")
    rig.put_all({"later": "walrus too"})
    rig.put("note", "walrus", namespace="unindexed")
    rig.close()
    before = {path: path.read_bytes() for path in rig.index_files()}
    rig = open_rig(read_only=True)
    assert len(rig.search("walrus", namespaces=["", "unindexed"])) == 3
    rig.searcher.index("")
    rig.work()
    rig.searcher.close()
    assert {path: path.read_bytes() for path in rig.index_files()} == before


def test_only_the_owner_can_read_the_index(rig):
    rig.put("note", "text")
    rig.search("text")
    paths = [rig.path / "index", *(rig.path / "index").rglob("*")]
    assert [path.stat().st_mode & 0o077 for path in paths] == [0] * 4


def test_a_new_embedder_takes_over_and_the_old_one_is_told(open_rig):
    old = open_rig()
    old.put("note", "walrus")
    old.search("?")
    new = open_rig(embedder=WordEmbedder("wider", 96))
    assert new.search("walrus")[0].why["vectors"] > 0
    assert new.searcher.stats()["embedder"] == "wider"
    with pytest.raises(ModelError, match="indexed with the embedder 'wider'"):
        old.search("walrus")


def test_an_embedder_that_changed_under_its_name_is_refused(open_rig):
    rig = open_rig()
    rig.put("note", "walrus")
    rig.search("?")
    with pytest.raises(ModelError, match="both 64 and 96"):
        open_rig(embedder=WordEmbedder(dimensions=96)).search("walrus")


@pytest.mark.parametrize(
    ("embed", "cause"),
    [
        (lambda texts: [], "shape"),
        (lambda texts: [[np.nan]], "not finite"),
        (lambda texts: 1 / 0, "ZeroDivision"),
    ],
)
def test_a_faulty_embedder_is_named_and_not_recorded(rig, embed, cause):
    rig.embedder.embed = embed
    with pytest.raises(ModelError, match=cause):
        rig.search("walrus")
    assert rig.searcher.stats()["embedder"] is None


def test_a_quantised_segment_finds_the_nearest_filters_and_heals(open_rig):
    rig = open_rig(embedder=WordEmbedder(dimensions=256))
    texts = filler(MIN_QUANTISED + 900, "many") | filler(700, "some") | filler(20, "few")
    rig.put_all(texts)
    rig.searcher.index("")
    matrix = np.array([rig.embedder.vector(text) for text in texts.values()])
    # Words that no memory has, so that only vectors rank, each meaning what some memories mean together.
    meanings = {f"unseen{number}": matrix[number::450].sum(axis=0) for number in range(10)}
    rig.embedder.vector = lambda text, usual=rig.embedder.vector: (
        meanings[text] if text in meanings else usual(text)
    )
    queries = list(meanings)

    def recall(prefix):
        found = 0
        for query in queries:
            ranked = np.array(list(texts))[np.argsort(-matrix @ rig.embedder.vector(query))]
            nearest = [key for key in ranked if key.startswith(prefix)][:10]
            found += len(set(nearest) & set(rig.keys(query, prefix=prefix)))
        return found / (10 * len(queries))

    assert min(recall(""), recall("many/"), recall("some/"), recall("few/")) >= 0.9
    largest = max(rig.index_files(), key=lambda path: path.stat().st_size)
    with open(largest, "r+b") as file:
        file.seek(-MIN_QUANTISED * 512, os.SEEK_END)
        file.write(b"\x3c" * MIN_QUANTISED * 512)
    rig.close()  # It has these vectors in memory by now.
    rig = open_rig(embedder=rig.embedder)
    rig.search(queries[0])
    rig.searcher.index("")
    assert not largest.exists()
    assert recall("") >= 0.9


def test_quantising_copes_with_vectors_whose_first_dimensions_matter_most(rig):
    vectors = (
        np.random.default_rng(0).standard_normal((2 * MIN_QUANTISED + 20, 256)) / np.arange(2, 258) ** 0.75
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rig.embedder.embed = lambda texts: vectors[[int(text[1:]) if text[1:].isdigit() else 0 for text in texts]]
    rig.put_all({f"m{number}": f"m{number}" for number in range(20, len(vectors))})
    rig.searcher.index("")
    found = 0
    for query in range(20):
        nearest = {f"m{20 + number}" for number in np.argsort(-vectors[20:] @ vectors[query])[:10]}
        found += len(nearest & set(rig.keys(f"q{query}")))
    assert found >= 190
