from datetime import UTC, datetime, timedelta

import pytest
from helpers import FakeClock, config, contents
from hypothesis import given
from hypothesis import strategies as st
from simulated_disk import SimulatedDisk

from agent_memory import AgentMemory, ConflictError, LSMEngine
from agent_memory.store.records import Write


@pytest.fixture(params=["in the log", "flushed", "compacted"])
def settle(request, memory):
    """Every answer must be the same wherever the records lie."""
    return {"in the log": lambda: None, "flushed": memory.flush, "compacted": memory.compact}[request.param]


def test_each_put_adds_a_version(memory, settle):
    seqs = [memory.put("user/language", "Go"), memory.put("user/language", "Rust")]
    settle()
    assert memory.get("user/language") == "Rust"
    assert [(v.seq, v.text, v.sources) for v in memory.history("user/language")] == [
        (seqs[0], "Go", ()),
        (seqs[1], "Rust", ()),
    ]
    assert memory.get("user") is None
    assert memory.history("user") == []


def test_an_append_shows_on_a_new_line_until_the_next_put(memory, settle):
    memory.append("notes", "first")
    settle()
    memory.append("notes", "second\n")
    memory.append("notes", "third")
    settle()
    assert memory.get("notes") == "first\nsecond\nthird"
    memory.put("notes", "fresh")
    assert memory.get("notes") == "fresh"


def test_an_earlier_date_joins_the_history_without_becoming_current(memory, settle):
    memory.put("city", "Lisbon", at="2026-03-01")
    settle()
    memory.put("city", "Oslo", at=datetime(2020, 1, 1))  # noqa: DTZ001
    settle()
    assert memory.get("city") == "Lisbon"
    assert [v.text for v in memory.history("city")] == ["Oslo", "Lisbon"]
    assert memory.get("city", as_of="2019-12-31") is None
    assert memory.get("city", as_of="2026-03-01T00:30:00+01:00") == "Oslo"
    assert memory.get("city", as_of="2026-03-01") == "Lisbon"


def test_an_undated_put_becomes_current_even_if_the_clock_went_back(location):
    clock = FakeClock()
    with AgentMemory(location, clock=clock) as memory:
        memory.put("k", "before")
        clock.seconds -= 86_400
        memory.put("k", "after")
        assert memory.get("k") == memory.get("k", as_of=datetime.fromtimestamp(clock(), UTC)) == "after"
        assert [v.text for v in memory.history("k")] == ["before", "after"]


def test_as_of_tells_apart_two_puts_a_moment_apart(memory):
    memory.put("k", "one")
    between = datetime.now(UTC)
    memory.put("k", "two")
    assert memory.get("k", as_of=between) == "one"
    assert memory.get("k", as_of=datetime.now(UTC)) == "two"
    assert memory.get("k", as_of=between + timedelta(days=1)) == "two"


def test_delete_hides_the_whole_history_and_compaction_frees_it(memory, settle, folder):
    memory.put("k", "secret one")
    settle()
    memory.delete("k")
    settle()
    assert (memory.get("k"), memory.history("k"), list(memory.scan())) == (None, [], [])
    memory.append("k", "new")
    memory.compact()
    assert [v.text for v in memory.history("k")] == ["new"]
    assert not any(b"secret one" in data for data in contents(folder).values())


def test_if_seq_lets_only_one_of_two_editors_win(memory, settle):
    seq = memory.put("plan", "draft", if_seq=0)
    settle()
    winner = memory.put("plan", "mine", if_seq=seq)
    for stale in (0, seq, winner + 1):
        with pytest.raises(ConflictError) as conflict:
            memory.put("plan", "theirs", if_seq=stale)
        assert conflict.value.current_seq == winner
    assert memory.get("plan") == "mine"


def test_put_many_takes_pairs_and_options(memory):
    seqs = memory.put_many(
        [("a", "1"), ["b", "2", {"at": "2020-01-01"}], {"key": "c", "text": "3", "metadata": {"tags": ["x"]}}]
    )
    assert seqs == [memory.history(key)[0].seq for key in "abc"]
    assert dict(memory.scan()) == {"a": "1", "b": "2", "c": "---\ntags: [x]\n---\n3"}
    assert memory.history("b")[0].at == datetime(2020, 1, 1, tzinfo=UTC)
    assert memory.put_many([]) == []
    assert len(memory.put_many({"ab": "cd"})) == 1
    assert memory.get("ab") == "cd"


def test_put_many_is_all_or_nothing(memory):
    memory.put("taken", "x")
    with pytest.raises(ConflictError):
        memory.put_many([("new", "1"), ("taken", "2", {"if_seq": 0})])
    assert dict(memory.scan()) == {"taken": "x"}


def test_a_prefix_matches_whole_segments(memory, settle):
    memory.put_many((key, key) for key in ["user", "user/a", "user/a/b", "user-x", "users/a", "user0"])
    settle()
    assert list(memory.keys("user")) == ["user", "user/a", "user/a/b"]
    assert list(memory.scan("user/")) == [("user/a", "user/a"), ("user/a/b", "user/a/b")]
    assert list(memory.keys("use")) == []


def test_a_scan_keeps_its_snapshot_through_writes_and_compaction(memory):
    before = {f"k{number:04d}": "old" for number in range(3000)}
    memory.put_many(before)
    memory.flush()
    memory.put("k0001", "old")
    scan = memory.scan()
    memory.put_many(dict.fromkeys([*before, "new"], "changed"))
    memory.delete("k0002")
    memory.compact()
    assert dict(scan) == before


def test_namespaces_do_not_see_each_other(memory, settle):
    for name in ("ann", "ann/x", "bo"):
        memory.namespace(name).put("k", name)
    memory.put("k", "shared")
    memory.namespace("bo").delete("k")
    settle()
    assert memory.namespaces() == ["ann", "ann/x"]
    assert dict(memory.scan()) == {"k": "shared"}
    with memory.namespace("ann") as ann:
        assert dict(ann.scan()) == {"k": "ann"}
        ann.erase_all()
    assert (memory.namespaces(), memory.get("k")) == (["ann/x"], "shared")


def test_a_table_is_markdown_with_each_text_unchanged(memory, folder):
    memory.put("user/profile", "---\nname: Alex\n---\nAn architect.")
    memory.flush()
    [table] = folder.glob("tables/*.md")
    assert "\n## user/profile\n" in table.read_text()
    assert "\n---\nname: Alex\n---\nAn architect.\n" in table.read_text()


def test_a_whole_table_and_a_whole_log_can_be_stored_as_text(memory, folder):
    memory.put("victim", "true")
    log = next(folder.glob("wal/*")).read_bytes().decode("latin-1")
    memory.flush()
    table = next(folder.glob("tables/*.md")).read_text().replace("true", "fake")
    memory.put_many({"a": table, "b": log})
    with AgentMemory(folder) as from_log:
        assert dict(from_log.scan()) == {"a": table, "b": log, "victim": "true"}
    memory.compact()
    next(folder.glob("tables/*.idx")).unlink()
    with AgentMemory(folder) as from_table:
        assert dict(from_table.scan()) == {"a": table, "b": log, "victim": "true"}


fragments = st.sampled_from(
    ["\n", "\r\n", "\0", "## k\n\n", "<!-- 0123456789abcdef 9 -->\n", "### put 1 ", "\x85"]
)
any_text = st.lists(fragments | st.text()).map("".join)
any_key = st.text(st.characters(min_codepoint=32, exclude_characters="\x7f", codec="utf-8"), min_size=1)


@given(st.dictionaries(any_key.filter(str.strip), any_text, max_size=6))
def test_any_key_and_text_round_trip(items):
    disk = SimulatedDisk()
    writer = LSMEngine("/store", config().lsm, filesystem=disk)
    writer.write("", [Write("put", key, text) for key, text in items.items()])
    for settle in (writer.sync, writer.flush, writer.compact):
        settle()
        reader = LSMEngine("/store", config().lsm, filesystem=disk)
        assert list(reader.scan("")) == sorted(items.items())
        assert {key: reader.get("", key) for key in items} == items
        assert {key: reader.history("", key)[0].text for key in items} == items


def test_many_keys_survive_many_levels(folder):
    expected = {}
    with AgentMemory(folder, config=config(memtable_bytes=300_000, table_bytes=40_000)) as memory:
        for batch in range(60):
            items = {f"k/{(batch * 131 + step * 37) % 9000}": f"{batch} {step}" for step in range(300)}
            memory.put_many(items)
            expected |= items
        assert dict(memory.scan()) == expected
        assert memory.stats()["store"]["deeper_levels"] > 0
    with AgentMemory(folder) as memory:
        assert {key: memory.get(key) for key in expected} == expected
        assert sum(len(memory.history(key)) for key in expected) == 60 * 300


def test_a_small_store_that_is_read_from_memory_gives_the_newest_of_each_key(folder):
    expected = {f"k{number}": "old" for number in range(200)}
    with AgentMemory(folder, config=config()) as memory:
        memory.put_many(expected)
        memory.flush()
        memory.put("k150", "new")
        memory.append("k151", "more")
        memory.delete("k152")
        memory.flush()
        expected |= {"k150": "new", "k151": "old\nmore", "k152": None}
        assert {key: memory.get(key) for key in expected} == expected
