import pytest
from search_rig import filler

pytestmark = pytest.mark.folder_only

ALL_FORMS = {"text", "term", "vector"}


def test_an_erased_key_leaves_no_trace_and_costs_no_embedding(rig):
    rig.put_all({**filler(300), "xylograph": "---\nowner: xylograph\n---\nxylograph"})
    rig.put("note", "text", namespace="other")
    rig.searcher.index("other")
    untouched = {path: path.stat().st_mtime_ns for path in rig.index_files()}
    rig.searcher.index("")
    rig.put("xylograph", "a later version, which lands in another segment")
    rig.searcher.index("")
    assert rig.traces("xylograph") == ALL_FORMS
    rig.embedder.seen.clear()

    rig.erase("xylograph")
    assert rig.traces("xylograph") == set()
    assert len(rig.search("?", 400)) == 300
    assert rig.embedder.seen == ["?"]
    assert {path: path.stat().st_mtime_ns for path in untouched} == untouched


def test_erasing_one_version_keeps_the_others_vectors(open_rig):
    rig = open_rig()
    secret = rig.put("note", "xylograph", at="2020-01-01")
    rig.put("note", "harmless")
    rig.searcher.index("")
    assert rig.traces("xylograph") == {"term", "vector"}
    rig.close()

    rig = open_rig()
    rig.erase("note", secret)
    assert rig.traces("xylograph") == set()
    assert rig.search("?", as_of="2021-01-01") == []
    assert (rig.keys("?"), rig.embedder.seen) == (["note"], ["?", "?"])


@pytest.mark.parametrize(("prefix", "left"), [("user", ["username"]), ("", [])])
def test_erasing_a_prefix(rig, prefix, left):
    rig.put_all({"user/xylograph": "xylograph", "username": "kept"}, "tenant")
    rig.searcher.index("tenant")
    assert rig.traces("xylograph") == ALL_FORMS
    rig.erase_prefix(prefix, "tenant")
    assert rig.traces("xylograph") == set()
    assert rig.keys("xylograph", namespaces=["tenant"]) == left


@pytest.mark.parametrize("is_last_version", [False, True])
def test_another_searcher_does_not_save_what_it_read_before_the_erase(open_rig, is_last_version):
    eraser, other = open_rig(), open_rig()
    eraser.put("kept", "harmless")
    other.search("?")
    secret = eraser.put("note", "xylograph")
    if not is_last_version:
        eraser.put("note", "harmless too")
    with eraser.searcher.erasing("", keys=["note"]):
        assert len(other.search("?")) == 2
        eraser.store.erase("", "note", secret)
    other.close()
    assert eraser.traces("xylograph") == set()


def test_recovery_drops_what_was_saved_after_an_eraser_died(open_rig):
    rig = open_rig()
    rig.put_all({**filler(300), "xylograph": "xylograph"})
    rig.searcher.index("")
    with pytest.raises(KeyboardInterrupt), rig.searcher.erasing("", prefix="xylograph"):
        raise KeyboardInterrupt
    assert rig.traces("xylograph") == set()
    rig.searcher.index("")
    assert rig.traces("xylograph") == ALL_FORMS
    rig.store.erase_prefix("", "xylograph")  # As the store's own recovery would.
    rig.close()

    rig = open_rig()
    assert rig.traces("xylograph") == set()
    assert (len(rig.search("?", 400)), rig.embedder.seen) == (300, ["?"])
