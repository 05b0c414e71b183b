"""A folder and a store that both go on changing."""

import os
import queue
import shutil
import threading
import time

import pytest
from helpers import contents, files_holding

from agent_memory import InvalidInputError, export_folder, import_folder, watch_folder


def texts(memory, key):
    return [version.text for version in memory.history(key)]


@pytest.fixture(params=["export", "plain"])
def note(request, memory, vault):
    """The file of the key `note.md`, in step with the store."""
    if request.param == "export":
        memory.put("note.md", "one")
        export_folder(memory, vault)
    else:
        vault.mkdir()
        (vault / "note.md").write_text("one")
        import_folder(memory, vault)
    return vault / "note.md"


def test_each_edit_is_a_version_even_an_undo(memory, vault, note):
    for text in ("two", "one"):
        note.write_text(text)
        assert import_folder(memory, vault).imported == 1
    assert import_folder(memory, vault).unchanged == 1
    assert texts(memory, "note.md") == ["one", "two", "one"]


def test_a_stale_file_does_not_overwrite_a_newer_memory(memory, vault, note):
    memory.put("note.md", "newer")
    note.touch()
    assert import_folder(memory, vault).stale == ["note.md"]
    assert import_folder(memory, shutil.copytree(vault, vault.with_name("copy"))).stale == ["note.md"]
    note.write_text("edited")
    assert "has changed too" in import_folder(memory, vault).skipped["note.md"]
    assert memory.get("note.md") == "newer"
    import_folder(memory, vault, force=True)
    assert texts(memory, "note.md") == ["one", "newer", "edited"]


def test_an_old_file_does_not_overwrite_a_memory_that_it_never_met(memory, vault):
    memory.put("note.md", "newer")
    vault.mkdir()
    (vault / "note.md").write_text("older")
    os.utime(vault / "note.md", (1e9, 1e9))
    assert list(import_folder(memory, vault).skipped) == ["note.md"]


def test_what_was_erased_stays_so(memory, vault, note):
    memory.erase("note.md")
    assert import_folder(memory, vault).stale == ["note.md"]
    assert memory.get("note.md") is None
    import_folder(memory, vault, force=True)
    assert texts(memory, "note.md") == ["one"]


def test_a_renamed_file_takes_its_history_along(memory, vault, note):
    note.write_text("two")
    import_folder(memory, vault)
    note.rename(vault / "renamed.md")
    assert import_folder(memory, vault).moved == {"note.md": "renamed.md"}
    assert list(memory.keys()) == ["renamed.md"] and texts(memory, "renamed.md") == ["one", "two"]
    assert export_folder(memory, vault).unchanged == 1
    assert [path.name for path in vault.glob("*.md")] == ["renamed.md"]


def test_a_removed_file_deletes_nothing(memory, vault, note):
    note.unlink()
    (vault / "new.md").write_text("something else")
    import_folder(memory, vault)
    assert list(memory.keys()) == ["new.md", "note.md"]


def test_a_second_export_touches_only_what_changed(memory, vault):
    memory.put_many({"same": "x", "changes": "x", "edited": "x"})
    export_folder(memory, vault)
    before = {path: path.stat().st_ino for path in vault.rglob("*")}
    assert export_folder(memory, vault).unchanged == 3
    assert {path: path.stat().st_ino for path in vault.rglob("*")} == before

    memory.put_many({"changes": "y", "mine.md": "the store's", "also mine": "the store's"})
    for name in ("edited.md", "mine.md", "also mine.md"):
        (vault / name).write_text("the user's")
    for _ in range(2):
        assert set(export_folder(memory, vault).skipped) == {"edited.md", "mine.md"}
    assert len(files_holding(vault, "the user's")) == 3
    assert (vault / "changes.md").read_text() == "y"
    assert (vault / "also mine (2).md").read_text() == "the store's"
    import_folder(memory, vault)
    assert texts(memory, "edited") == ["x", "the user's"]
    assert list(export_folder(memory, vault).skipped) == ["mine.md"]  # Both sides have a text of their own.


@pytest.mark.parametrize("story", ["key", "version", "imported edit", "renamed", "namespace"])
def test_an_erased_text_leaves_the_export(memory, vault, story):
    view = memory.namespace("secret space") if story == "namespace" else memory
    key = "k" if story == "version" else "secret/k"
    seq = view.put(key, "secret")
    view.rules.add("rule", {"always": True}, {"limit_top_k": 1}, description="secret", source=key)
    view.put(key, "harmless" if story == "version" else "secret too")
    export_folder(memory, vault)
    if story == "imported edit":
        (vault / "secret/k.md").write_text("secret, edited")
        import_folder(memory, vault)
    elif story == "renamed":
        (vault / "secret/k.md").rename(vault / "secret/other.md")
    view.erase(key, seq=seq if story == "version" else None)
    assert not export_folder(memory, vault).skipped
    assert not files_holding(vault, "secret") and not list(vault.glob("*secret*"))


def test_an_edit_to_an_erased_memory_is_named_and_not_stored(memory, vault):
    memory.put("k", "secret")
    export_folder(memory, vault)
    (vault / "k.md").write_text("secret, and my edit")
    memory.erase("k")
    assert "--force" in export_folder(memory, vault).skipped["k.md"]
    assert files_holding(vault, "secret") == ["k.md"]
    assert import_folder(memory, vault).skipped and memory.get("k") is None
    assert export_folder(memory, vault, force=True).removed == 1


def test_two_stores_take_turns_with_one_folder(memory, other, vault):
    memory.put("k", "one")
    export_folder(memory, vault)
    before = contents(vault)
    with pytest.raises(InvalidInputError, match="another store"):
        export_folder(other, vault)
    assert contents(vault) == before
    import_folder(other, vault)
    other.put("k", "two")
    other.append("k", "three")
    export_folder(other, vault)
    assert import_folder(memory, vault).imported == 1
    assert [(each.at, each.text) for each in memory.history("k")] == [
        (each.at, each.text) for each in other.history("k")
    ]


def test_a_new_note_gets_the_audience_of_its_folder(memory, vault):
    scout = memory.namespace("u", agent="scout")
    scout.put("old", "x")
    export_folder(memory, vault)
    (vault / "(namespace u)/(private to scout)/Why?.md").write_text("new")
    import_folder(memory, vault)
    assert scout.audience("Why?.md").visibility == "private"
    assert export_folder(memory, vault).unchanged == 2


def test_watching_follows_an_editor(memory, vault):
    vault.mkdir()
    note, reports, stop = vault / "note.md", queue.Queue(), threading.Event()
    note.write_text("one")

    def watch():
        for report in watch_folder(memory, vault, settle_seconds=0.3, stop=stop):
            if report.imported or report.moved:
                reports.put(report)

    (thread := threading.Thread(target=watch)).start()
    try:
        reports.get(timeout=20)
        note.rename(vault / "note.md~")  # As Vim saves.
        with note.open("w") as file:
            file.write("half")
            file.flush()
            time.sleep(0.02)
            file.write(" and half")
        reports.get(timeout=20)
        (vault / ".tmp").mkdir()
        note.rename(vault / ".tmp/moved.md")
        (vault / ".tmp").rename(vault / "folder")
        assert reports.get(timeout=20).moved == {"note.md": "folder/moved.md"}
    finally:
        stop.set()
        thread.join()
    assert texts(memory, "folder/moved.md") == ["one", "half and half"]
