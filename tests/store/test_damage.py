"""Damage is reported and never read, and a repair keeps all that is sound."""

import re
import shutil
from contextlib import suppress

import pytest
from helpers import config, contents, files_holding, run_python
from simulated_disk import SimulatedDisk
from workload import PATH, STEPS, open_engine, state_of

from agent_memory import AgentMemory, CorruptionError, StoreError, check_store, repair_store
from agent_memory.store.lsm import examine
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.repair import repair

TEXTS = {"a": "alpha\n\n## Notes\n\nmore", "b": "beta", "c": "gamma  \n", "d": "delta"}


@pytest.fixture
def table(folder):
    with AgentMemory(folder) as memory:
        memory.put("b", "an older text")
        memory.put_many(TEXTS)
    [path] = folder.glob("tables/*.md")
    return path


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def texts_in(folder):
    with AgentMemory(folder) as memory:
        return dict(memory.scan())


def leave_in_the_log(folder, *keys):
    script = """
        import os, sys, agent_memory
        memory = agent_memory.AgentMemory(sys.argv[1])
        for key in sys.argv[2:]:
            memory.put(key, f"logged {key}")
        os._exit(0)
    """
    run_python(script, folder, *keys)
    return max(folder.glob("wal/*.log"))


def flipped(data):
    return (data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in range(len(data)))


def cut_short(data):
    return (data[:at] for at in range(len(data)))


@pytest.mark.parametrize("damage", [flipped, cut_short])
@pytest.mark.parametrize("suffix", [".md", ".idx", "MANIFEST"])
def test_any_damaged_byte_gives_the_right_answer_or_an_error(suffix, damage):
    sound = SimulatedDisk()
    engine = open_engine(sound)
    for step in STEPS[:7]:
        step.run(engine)
    state = dict(state_of(engine))
    [(path, data)] = [item for item in sound.files().items() if item[0].endswith(suffix)]
    for damaged in damage(data):
        disk = sound.after_kill()
        disk.open(path, "create").write(damaged, 0)
        unreadable = set()
        for key, texts in state.items():
            try:
                engine = open_engine(disk)
                assert engine.get("", key) == texts[-1]
                assert tuple(version.text for version in engine.history("", key)) == texts
            except StoreError as error:
                assert path in str(error)
                unreadable.add(key)
        engine = None
        assert not (unreadable and suffix == ".idx")
        assert len(unreadable) <= 1 or suffix == "MANIFEST" or damage is cut_short
        if damaged.startswith(b"agent-memory format ") and damaged[20:21] in b"3579":
            continue  # A newer format, which nothing may touch.

        assert any(path in problem for problem in examine.problems(Folder(disk, PATH)))
        report = " ".join(repair(Folder(disk, PATH)))
        assert not list(examine.problems(Folder(disk, PATH)))
        repaired = dict(state_of(open_engine(disk)))
        assert repaired.keys() <= state.keys()
        for key, texts in state.items():
            if repaired.get(key) != texts:
                assert key in unreadable and repr(key) in report and set(repaired.get(key, ())) < set(texts)


def test_any_damaged_byte_of_a_synced_log_is_reported():
    sound = SimulatedDisk()
    engine = open_engine(sound)
    for step in STEPS[:2]:
        step.run(engine)
    [(path, data)] = [item for item in sound.files().items() if item[0].endswith(".log")]
    second_frame = data.rindex(b"\xffAM\n")
    for at, damaged in enumerate(flipped(data.rstrip(b"\0"))):
        disk = sound.after_kill()
        disk.open(path, "create").write(damaged, 0)
        if at < second_frame:
            with pytest.raises(CorruptionError, match=f"{path} is damaged at byte 0"):
                open_engine(disk)
            repair(Folder(disk, PATH))
            assert list(open_engine(disk).keys("")) in (["b", "c", "xylograph"], ["a", "b", "c", "xylograph"])
        else:  # The last write looks unfinished.
            STEPS[0].run(engine := open_engine(disk))
            assert (list(engine.keys("")), engine.stats()["dropped_log_bytes"] > 0) == (["a"], True)
        assert any("/damaged/" in name for name in disk.files()) or len(state_of(open_engine(disk))) == 4


@pytest.mark.parametrize("edited", ["bets", "a much longer text", ""])
def test_a_hand_edit_is_named_and_spares_the_other_keys(folder, table, edited):
    edit(table, "beta", edited)
    with AgentMemory(folder) as memory:
        with pytest.raises(CorruptionError, match=rf"{table}: record 3 of key 'b'.*agent-memory repair"):
            memory.get("b")
        assert [memory.get(key) for key in "acd"] == [TEXTS[key] for key in "acd"]
        memory.put("e", "still writable")
        before = contents(folder)
        assert f"{table}: record 3 of key 'b' is unreadable" in check_store(folder).problems[1]
        assert contents(folder) == before

        [kept] = repair_store(folder).kept  # While the store is open.
        assert dict(memory.scan()) == TEXTS | {"b": "an older text", "e": "still writable"}
        with open(kept) as file:
            assert re.search(rf"### put 3 \S+\n{edited}\n", file.read())
        memory.compact()
    assert check_store(folder).problems == []


@pytest.mark.parametrize(
    "save",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: "\ufeff".encode() + data,
        lambda data: data.rstrip(b"\n") + b"\n",
        lambda data: data + b"\n\nA note of my own.\n",
    ],
    ids=["crlf", "bom", "trimmed", "appended"],
)
@pytest.mark.parametrize("has_sidecar", [True, False])
def test_merely_saving_a_table_in_an_editor_loses_nothing(folder, table, save, has_sidecar):
    table.write_bytes(save(table.read_bytes()))
    if not has_sidecar:
        table.with_suffix(".idx").unlink()
    assert repair_store(folder).problems
    assert texts_in(folder) == TEXTS


def test_a_damaged_text_that_holds_a_table_forges_nothing(folder, table):
    with AgentMemory(folder) as memory:
        memory.put("a copy", f"Look:\n{table.read_text()}")
        memory.delete("c")
        memory.compact()
    [table] = folder.glob("tables/*.md")
    edit(table, "Look:", "Look here:")
    repair_store(folder)
    assert list(texts_in(folder)) == ["a", "b", "d"]


@pytest.mark.parametrize("is_missing", [False, True])
def test_a_lost_delete_does_not_bring_its_key_back(folder, table, is_missing):
    with AgentMemory(folder, config=config()) as memory:
        memory.delete("a")
    newer = max(folder.glob("tables/*.md"))
    newer.unlink() if is_missing else edit(newer, "delete", "oops")
    repair_store(folder)
    assert list(texts_in(folder)) == ["b", "c", "d"]


def test_a_damaged_table_does_not_stop_writers(folder, table):
    edit(table, "beta", "bets")
    for number in range(30):
        with AgentMemory(folder) as memory:
            memory.put(f"new/{number}", "x")
    assert len(list(folder.glob("tables/*.md"))) < 8
    repair_store(folder)
    assert len(texts_in(folder)) == 34


@pytest.mark.parametrize("fate", ["deleted", "an old copy", "deleted with the sidecars"])
def test_a_lost_manifest_is_an_error_and_is_rebuilt(folder, table, tmp_path, fate):
    shutil.copytree(folder, tmp_path / "old")
    with AgentMemory(folder) as memory:
        memory.append("b", "appended")
        memory.delete("d")
    shutil.copy(table, folder / "tables/000099.md")  # As a crash in a compaction leaves records twice.
    leave_in_the_log(folder, "e")
    (folder / "MANIFEST").unlink()
    if fate == "an old copy":
        shutil.copy(tmp_path / "old/MANIFEST", folder)
    for path in folder.glob("tables/*.idx") if "sidecars" in fate else ():
        path.unlink()
    with pytest.raises(CorruptionError, match="missing"):
        AgentMemory(folder)
    assert check_store(folder).problems and not repair_store(folder).kept
    with AgentMemory(folder) as memory:
        assert list(memory.keys()) == ["a", "b", "c", "e"]
        assert [version.text for version in memory.history("b")] == ["an older text", "beta", "appended"]
        assert memory.put("f", "x") > memory.history("e")[0].seq


def test_an_old_manifest_does_not_get_newer_tables_removed(folder, table):
    old = (folder / "MANIFEST").read_bytes()
    with AgentMemory(folder) as memory:
        memory.erase("d")
    (folder / "MANIFEST").write_bytes(old)
    with pytest.raises(CorruptionError, match="old copy"):
        AgentMemory(folder)
    repair_store(folder)
    assert list(texts_in(folder)) == ["a", "b", "c"]


def test_tables_alone_can_be_repaired_and_their_losses_are_named(folder, table):
    edit(table, "delta", "edited")
    (folder / "MANIFEST").unlink()
    shutil.rmtree(folder / "wal")
    assert "of key 'd' is unreadable" in " ".join(repair_store(folder).problems)
    assert list(texts_in(folder)) == ["a", "b", "c"]


def test_sections_that_were_moved_are_all_kept(folder, table):
    text = table.read_text()
    first, second = text.index("## a\n"), text.index("## b\n")
    table.write_text(text[:first] + text[second:] + text[first:second])
    assert not repair_store(folder).kept
    assert texts_in(folder) == TEXTS


def test_an_edit_that_shifts_the_log_is_damage_and_not_its_end(folder, table):
    edit(leave_in_the_log(folder, "x", "y", "z"), "logged x", "logged at greater length")
    assert "damaged at byte" in check_store(folder).problems[0]
    repair_store(folder)
    assert list(texts_in(folder)) == [*TEXTS, "y", "z"]


def test_a_log_is_replaced_only_when_nobody_follows_it(folder, table):
    log = leave_in_the_log(folder, "x", "y", "z")
    with AgentMemory(folder, config=config(read_only=True)):
        edit(log, "logged y", "logged Y")
        with pytest.raises(StoreError, match="open elsewhere"):
            repair_store(folder)
    try:
        AgentMemory(folder)
    except CorruptionError:
        repair_store(folder)
    assert texts_in(folder) == TEXTS | {"x": "logged x", "z": "logged z"}
    assert files_holding(folder / "damaged", "logged Y")


def test_erase_reaches_the_bytes_that_a_repair_kept(folder, table):
    edit(table, "beta", "secret of b")
    edit(table, "delta", "secret of d")
    with AgentMemory(folder) as memory:
        with pytest.raises(CorruptionError):
            memory.erase("b")
        repair_store(folder)
        memory.erase("b")
    assert not files_holding(folder, "secret of b")
    assert files_holding(folder, "secret of d")


def test_the_search_index_is_checked_and_repaired(folder, table):
    with AgentMemory(folder) as memory:
        memory.index()
    [segment] = folder.glob("index/*/*.segment")
    segment.write_bytes(segment.read_bytes()[:-1])
    assert str(segment) in check_store(folder).problems[0]
    repair_store(folder)
    assert check_store(folder).problems == []
    with AgentMemory(folder) as memory:
        assert memory.search("gamma")[0].key == "c"


def test_check_lists_invalid_front_matter_but_calls_the_store_sound(folder, memory):
    memory.namespace("n").put("k", "---\ntitle: a: b\n---\ntext")
    report = check_store(folder)
    assert report.problems == []
    assert re.match(r"key 'k' in namespace 'n': .*line 2", report.front_matter_faults[0])


def test_a_failed_backup_leaves_no_store_behind(folder, table, tmp_path):
    edit(table, "beta", "bets")
    with AgentMemory(folder) as memory, suppress(CorruptionError):
        memory.backup(tmp_path / "copy")
        pytest.fail("a damaged table was copied")
    assert contents(tmp_path / "copy") == {}
