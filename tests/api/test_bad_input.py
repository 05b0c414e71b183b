import pytest
from helpers import config, contents, exists

from agent_memory import (
    AgentMemory,
    Config,
    InvalidInputError,
    InvalidTypeError,
    NewerFormatError,
    NotAStoreError,
    StoreError,
)

MIB = 1024 * 1024


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda m: m.put("", "x"), InvalidInputError, "key must not be empty"),
        (lambda m: m.put(" ", "x"), InvalidInputError, "key must not be empty"),
        (lambda m: m.put("a\nb", "x"), InvalidInputError, "control character"),
        (lambda m: m.put("é" * 513, "x"), InvalidInputError, "limit of 1,024 bytes"),
        (lambda m: m.put("\ud800", "x"), InvalidInputError, "key holds an unpaired surrogate"),
        (lambda m: m.put(1, "x"), InvalidTypeError, "key must be str, not int"),
        (lambda m: m.put("k", b"x"), InvalidTypeError, "text must be str, not bytes"),
        (lambda m: m.put("k", None), InvalidTypeError, "text must be str, not NoneType"),
        (lambda m: m.put("k", "ok \udfff"), InvalidInputError, "surrogate at character 3"),
        (lambda m: m.put("k", "x" * (16 * MIB + 1)), InvalidInputError, "limit of 16,777,216 bytes"),
        (lambda m: m.put("k", "é" * (8 * MIB + 1)), InvalidInputError, "limit of 16,777,216 bytes"),
        (lambda m: m.put("k", "x" * 16 * MIB, metadata={"a": 1}), InvalidInputError, "with its metadata"),
        (lambda m: m.put("k", "x", metadata=["a"]), InvalidTypeError, "metadata must be a mapping"),
        (lambda m: m.put("k", "x", at="2999-01-01"), InvalidInputError, "at is in the future"),
        (lambda m: m.put("k", "x", at="01/02/2024"), InvalidInputError, "ISO 8601"),
        (lambda m: m.put("k", "x", at=1700000000), InvalidTypeError, "at must be a datetime"),
        (lambda m: m.put("k", "x", verbatim="no"), InvalidTypeError, "verbatim"),
        (lambda m: m.put("k", "x", if_seq=True), InvalidTypeError, "if_seq must be int"),
        (lambda m: m.put("k", "x", if_seq=-1), InvalidInputError, "if_seq must be at least 0"),
        (lambda m: m.append("k", 1), InvalidTypeError, "text must be str"),
        (lambda m: m.put_many([("a", "x"), ("", "y")]), InvalidInputError, "item 1: key must not be empty"),
        (lambda m: m.put_many(["ab"]), InvalidTypeError, "item 0: expected"),
        (lambda m: m.put_many([("a", "x", {"when": 1})]), InvalidInputError, "unknown option 'when'"),
        (lambda m: m.put_many(None), InvalidTypeError, "iterable"),
        (lambda m: m.get(None), InvalidTypeError, "key must be str"),
        (lambda m: m.get("k", as_of="soon"), InvalidInputError, "as_of"),
        (lambda m: m.scan(None), InvalidTypeError, "prefix must be str"),
        (lambda m: m.search(None), InvalidTypeError, "query must be str"),
        (lambda m: m.search("x", -1), InvalidInputError, "limit"),
        (lambda m: m.delete(""), InvalidInputError, "key must not be empty"),
        (lambda m: m.erase(), InvalidInputError, "erase takes"),
        (lambda m: m.erase(prefix=""), InvalidInputError, "erase_all"),
        (lambda m: m.erase("k", prefix="k"), InvalidInputError, "erase takes"),
        (lambda m: m.erase(prefix="k", seq=1), InvalidInputError, "erase takes"),
        (lambda m: m.namespace(""), InvalidInputError, "namespace must not be empty"),
        (lambda m: m.namespace(None), InvalidTypeError, "namespace must be str"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(location, call, error, cause):
    with AgentMemory(location, config=config()) as memory:
        memory.put("k", "kept")
        before = contents(location)
        with pytest.raises(error, match=cause):
            call(memory)
        assert contents(location) == before


def test_the_largest_key_and_text_are_accepted(memory):
    key, text = "\U0010fffe" + "\U0010ffff" * 255, "é" * 8 * MIB
    memory.namespace(key).put(key, text)
    memory.flush()
    assert dict(memory.namespace(key).scan()) == {key: text}
    assert memory.namespaces() == [key]


@pytest.mark.parametrize("name", ["notes.md", "MANIFEST", "tables/sales.csv", "src/main.py"])
def test_a_folder_that_holds_something_else_is_left_alone(folder, name):
    (folder / name).parent.mkdir(parents=True)
    (folder / name).write_text("mine")
    before = sorted(folder.rglob("*"))
    with pytest.raises(NotAStoreError, match="not a memory store"):
        AgentMemory(folder)
    assert sorted(folder.rglob("*")) == before


def test_a_file_is_not_a_store(folder):
    folder.write_text("mine")
    with pytest.raises(NotAStoreError, match="is a file"):
        AgentMemory(folder)


def test_a_folder_that_finder_has_visited_counts_as_empty(folder):
    folder.mkdir()
    (folder / ".DS_Store").write_bytes(b"\0")
    with AgentMemory(folder) as memory:
        assert memory.put("k", "x") == 1


def test_a_newer_format_is_refused_untouched(folder):
    AgentMemory(folder).close()
    (folder / "MANIFEST").write_bytes(b"agent-memory format 2 and whatever follows")
    before = contents(folder)
    with pytest.raises(NewerFormatError, match="format 2"):
        AgentMemory(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("name", "value"),
    [("durability", "fast"), ("memtable_bytes", "1MB"), ("level0_runs", 0), ("read_only", 1)],
)
def test_a_bad_setting_is_named_before_a_store_is_made(location, name, value):
    with pytest.raises(InvalidInputError, match=name):
        AgentMemory(location, config=config(**{name: value}))
    assert not exists(location)


@pytest.mark.parametrize("path", ["", 7, Config(), "mysql://user:secret@db/memory"])
def test_a_bad_path_is_refused(path):
    with pytest.raises(InvalidInputError, match=r"must be a (path|folder)") as error:
        AgentMemory(path)
    assert "secret" not in str(error.value)


def test_a_closed_store_says_so(memory):
    memory.put("k", "x")
    memory.close()
    memory.close()
    for call in (memory.flush, memory.wait, lambda: memory.get("k"), lambda: memory.put("k", "y")):
        with pytest.raises(StoreError, match="is closed"):
            call()
