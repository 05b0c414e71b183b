"""Export, then import into another store, loses nothing."""

import json
import tempfile
import unicodedata
from datetime import UTC, datetime, timedelta
from pathlib import Path, PureWindowsPath

import pytest
from helpers import FakeClock, config, contents
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_memory import AgentMemory, InvalidInputError, SemanticCompactor, export_folder, import_folder
from agent_memory.store.keys import check_key
from agent_memory.store.records import Summary

LEDGER = ".agent-memory-export/ledger.jsonl"
HARD_KEYS = [
    *(".", "..", "../../out", "/etc/passwd", "a/", "/a", "a//b", "/", "a/../b", ".hidden/.x", " a ", "a./b."),
    *("CON", "nul.txt", "com1/aux.md", "LPT\xb9", 'a<>:"\\|?*b', "C:\\x", "x" * 1024, "x" * 1023 + "y"),
    *("\xe9" * 512, "d/" * 511 + "e", "a", "A", "a.md", "a.MD", "a.markdown", "a.md/b", "a/b", "A/B", "A/c"),
    *("caf\xe9", "cafe\u0301", "stra\xdfe", "STRASSE", "\u0131", "I", "a\u200db", "ab", "a (2)", ".md"),
    *("(private to scout)/x", "(namespace n)/x.md", LEDGER, "MANIFEST", "log.jsonl", "\u0378", "a\u2028b"),
    *("conversations.json/x", "conversations.json"),
]


def everything(memory):
    """Each record of each key that anyone can read, without sequence numbers."""
    found = {}
    for namespace in ["", *memory.namespaces()]:
        overseer = (memory.namespace(namespace) if namespace else memory).teams.oversee()
        for audience in overseer.audiences():
            view = overseer.within(audience)
            for key in view.keys():  # noqa: SIM118
                records = memory._store.history(view._scope.own, key)
                place = {record.seq: number for number, record in enumerate(records)}
                history = [
                    (
                        r.kind,
                        r.at,
                        r.text,
                        r.dated,
                        r.verbatim,
                        r.note,
                        r.reverted,
                        [*map(place.get, r.sources)],
                    )
                    for r in records
                ]
                found[namespace, audience, key] = view.get(key), view.get(key, raw=True), history
    return found


def assert_round_trip(memory, vault, other):
    assert not export_folder(memory, vault).skipped
    report = import_folder(other, vault)
    assert not report.skipped
    assert everything(other) == everything(memory)
    assert report.imported == len(everything(memory))
    before = contents(vault)
    for store in (memory, other):
        assert (
            import_folder(store, vault).unchanged == export_folder(store, vault).unchanged == report.imported
        )
    assert sorted(contents(vault)) == sorted(before)


def assert_portable(vault):
    paths = [path.relative_to(vault) for path in vault.rglob("*") if ".agent-memory-export" not in path.parts]
    assert len({unicodedata.normalize("NFD", str(path)).upper().casefold() for path in paths}) == len(paths)
    for path in paths:
        assert not PureWindowsPath(path.name).is_reserved()
        assert not set(path.name) & set('<>:"\\|?*')
        assert path.name[0] != "." and path.name[-1] not in ". "
        assert len(str(path).encode()) < 800


def test_hard_keys_stay_inside_and_apart(memory, tmp_path, other):
    memory.put_many((key, f"text {number}") for number, key in enumerate(HARD_KEYS))
    vault = tmp_path / "deep/er/vault"
    assert_round_trip(memory, vault, other)
    assert_portable(vault)
    assert len(list(vault.rglob("*.[mM][dD]"))) == len(HARD_KEYS)
    assert all(vault in path.parents for path in (tmp_path / "deep").rglob("*") if path.is_file())


def test_a_name_that_is_safe_stays_so_that_links_to_it_resolve(memory, vault):
    keys = ["Notes/Tea, coffee etc..md", "Notes/C# (2024).md", "Notes/\u65e5\u672c.md", "user/language"]
    memory.put_many(dict.fromkeys(keys, ""))
    export_folder(memory, vault)
    assert set(contents(vault)) == {*keys[:3], "user/language.md", LEDGER}


def is_key(text):
    try:
        check_key(text)
    except InvalidInputError:
        return False
    return True


NAMES = (st.sampled_from(HARD_KEYS) | st.text(min_size=1, max_size=6)).filter(is_key)
TEXTS = st.text(max_size=8) | st.sampled_from(["\ufeff---\r\na: [\r\n---\r\n", "a\0b\0", "\0\0\0a", "x\r"])
ACTIONS = [
    "put",
    "put",
    "dated",
    "append",
    "verbatim",
    "summary",
    "summary",
    "revert",
    "delete",
    "erase",
    "export",
]
STEPS = st.tuples(st.sampled_from(ACTIONS), st.integers(0, 3), TEXTS, st.integers(-100, 100))


@settings(max_examples=15)
@given(
    st.lists(st.tuples(NAMES, NAMES, st.integers(0, 3)), min_size=1, max_size=4), st.lists(STEPS, min_size=8)
)
def test_any_store_survives_the_round_trip(places, steps):
    clock = FakeClock()
    with (
        tempfile.TemporaryDirectory() as scratch,
        AgentMemory(f"{scratch}/one", config=config(), clock=clock) as memory,
        AgentMemory(f"{scratch}/two", config=config()) as other,
    ):
        vault, team = Path(scratch, "vault"), memory.teams.create(places[0][1])
        memory.teams.add(team.id, "member")
        for action, place, text, seconds in steps:
            key, name, kind = places[place % len(places)]
            member, loner = memory.namespace(name, agent="member"), memory.namespace("", agent=name)
            view = [memory, memory.namespace(name), member, loner][kind]
            view = view.teams.oversee().within(view.audiences()[0]) if kind < 2 else view
            view = view.within(view.audiences()[1 if kind == 2 else 0]) if kind >= 2 else view
            clock.seconds += seconds  # Backwards, too.
            originals = sorted(version.seq for version in view.history(key) if version.is_original)
            if action in ("put", "verbatim"):
                view.put(key, text, verbatim=seconds > 0 if action == "verbatim" else None)
            elif action == "dated":
                view.put(key, text, at=datetime.fromtimestamp(clock() - abs(seconds), UTC))
            elif action == "append":
                view.append(key, text)
            elif action == "summary" and originals:
                summary = Summary(text, tuple(originals), memory._store.activity(), "by a test")
                memory._store.summarize(view._scope.own, key, summary)
            elif action == "erase" and originals:
                view.erase(key, seq=originals[seconds % len(originals)])
            elif action in ("revert", "delete"):
                getattr(view, action)(key)
            elif action == "export":
                assert not export_folder(memory, vault).skipped
        assert_round_trip(memory, vault, other)
        assert_portable(vault)


def test_a_summary_can_still_be_reverted(tmp_path, vault, other):
    with AgentMemory(tmp_path / "one", compactor=SemanticCompactor(provider="local")) as memory:
        memory.put("user/language", "Prefers Go.", at="2025-01-01")
        memory.put("user/language", "Prefers Rust.")
        memory.compact()
        other.put("shifts the numbers", "x")
        other.erase("shifts the numbers")
        assert_round_trip(memory, vault, other)
    assert (vault / "user/language.md").read_text() == "Prefers Rust."
    assert "Go" in other.get("user/language")
    assert other.get("user/language", as_of="2025-02-01") == "Prefers Go."
    assert other.revert("user/language") and other.get("user/language") == "Prefers Rust."


@pytest.fixture
def shared(memory):
    team = memory.teams.create("Research", "Finds things")
    for agent in ("scout", "scribe"):
        memory.teams.add(team.id, agent)
    scout = memory.namespace("u", agent="scout")
    scout.put("finding", "for the team")
    scout.put("hunch", "for scout alone", visibility="private")
    memory.namespace("u").put("notice", "for all")
    memory.put("top", "in the default namespace")
    return team


def test_teams_and_audiences_come_back(memory, shared, vault, other):
    assert_round_trip(memory, vault, other)
    assert sorted(contents(vault)) == [
        "(namespace u)/(private to scout)/hunch.md",
        "(namespace u)/(team Research)/finding.md",
        "(namespace u)/notice.md",
        LEDGER,
        "top.md",
    ]
    assert other.teams.list() == memory.teams.list()
    assert other.teams.members(shared.id) == memory.teams.members(shared.id)
    assert list(other.namespace("u", agent="scribe").keys()) == ["finding", "notice"]
    other.teams.remove(shared.id, "scribe")
    import_folder(other, vault, force=True)
    assert other.teams.of("scribe") is None


@pytest.mark.parametrize(
    "mishap", ["no ledger", "damaged line", "moved", "copied", "from above", "from inside"]
)
def test_a_private_memory_never_comes_back_more_visible(memory, shared, vault, other, mishap):
    export_folder(memory, vault)
    private, source = vault / "(namespace u)/(private to scout)", vault
    if mishap in ("no ledger", "from inside"):
        (vault / LEDGER).unlink()
        source = private if mishap == "from inside" else vault
    elif mishap == "damaged line":
        (vault / LEDGER).write_text((vault / LEDGER).read_text().replace('["private", "scout"]', "[]"))
    elif mishap == "moved":
        (private / "hunch.md").rename(vault / "hunch.md")
    elif mishap == "copied":
        (private.parent / "hunch.md").write_text("for scout alone")
    else:
        source = vault.parent
    assert import_folder(other, source).skipped
    readers = {place[1].visibility for place, (text, *_) in everything(other).items() if "alone" in text}
    assert readers <= {"private"}


def test_a_view_exports_and_imports_only_what_it_reads(memory, shared, vault, other, tmp_path):
    export_folder(memory.namespace("u", agent="scribe"), vault)
    assert b"alone" not in b"".join(contents(vault).values())
    assert sorted(contents(vault)) == ["(team Research)/finding.md", LEDGER, "notice.md"]
    with pytest.raises(InvalidInputError, match="another namespace or agent"):
        export_folder(memory, vault)
    (vault / "notice.md").write_text("an agent's edit")
    assert (
        "--visibility global"
        in import_folder(memory.namespace("u", agent="scribe"), vault).skipped["notice.md"]
    )
    assert memory.namespace("u").get("notice") == "for all"

    export_folder(memory.namespace("u"), tmp_path / "u")
    assert len(import_folder(other.namespace("u", agent="stranger"), tmp_path / "u").skipped) == 3
    assert not everything(other)
    assert import_folder(other.namespace("v"), tmp_path / "u").imported == 3
    assert list(other.namespace("v", agent="scout").keys()) == ["finding", "hunch", "notice"]
    assert list(other.namespace("v").keys()) == ["notice"]


def test_what_was_decided_is_carried(tmp_path, vault):
    clock = FakeClock()
    with (
        AgentMemory(tmp_path / "one", clock=clock) as memory,
        AgentMemory(tmp_path / "two", clock=clock) as other,
    ):
        memory.remember("Alice was born in Oslo.")
        memory.remember("Alice was born in Rome.")
        [plan] = memory.remember("I need to file the tax return by tomorrow.")
        memory.contradictions.resolve(memory.contradictions.list()[0].id, "keep", reason="her passport")
        memory.heartbeat.resolve(plan)
        memory.rules.add("short", {"always": True}, {"limit_top_k": 1})
        memory.rules.enable("short", False)
        memory.dreams.schedule(48)
        pills = memory.schedules.create("Take the pills", "0 8 * * *", time_zone="Europe/Oslo")
        clock.seconds += 86_400
        memory.schedules.acknowledge(memory.schedules.due()[0].id)
        memory.schedules.snooze(pills.key, timedelta(days=2))

        other.put_many((f"filler/{number}", "") for number in range(50))
        export_folder(memory, vault)
        assert not import_folder(other, vault).skipped

        def state(store):
            return (
                store.rules.list(),
                store.schedules.list(),
                store.schedules.due(),
                [(fact.text, fact.status) for fact in store.facts.list(history=True)],
                [
                    (each.status, each.resolution, each.reason)
                    for each in store.contradictions.list(status=None)
                ],
                [signal.kind for signal in store.heartbeat.check().signals],
                store.stats()["cognition"]["dream_every_hours"],
            )

        assert state(other) == state(memory)
        assert ("Alice was born in Rome.", "superseded") in state(other)[3]


def test_an_insight_and_recalls_are_carried(memory, vault, other):
    keys = [memory.remember(f"Alice was born in {city}.")[0] for city in ("Oslo", "Rome")]
    memory.contradictions.resolve(memory.contradictions.list()[0].id, "merge")
    memory.lifecycle.revive(keys[0])
    export_folder(memory, vault)
    import_folder(other, vault)
    assert other.dreams.list() == memory.dreams.list() != []
    assert other.catalog.get(keys[0]).recalls == 1


def test_a_ledger_cannot_reach_outside_its_folder(memory, vault, tmp_path):
    memory.put_many({"a": "text", "b/c": "text"})
    export_folder(memory, vault)
    (tmp_path / "outside.md").write_text("text")
    lines = [json.loads(line) for line in (vault / LEDGER).read_text().splitlines()]
    lines[2]["path"] = "../outside.md"
    (vault / LEDGER).write_text("\n".join(map(json.dumps, lines)))
    (vault / "b").rename(tmp_path / "elsewhere")
    (vault / "b").symlink_to(tmp_path / "elsewhere")
    memory.put_many({"a": "new", "b/c": "new"})
    assert set(export_folder(memory, vault, force=True).skipped) == {f"{LEDGER}:3", "b/c.md"}
    assert (tmp_path / "outside.md").read_text() == (tmp_path / "elsewhere/c.md").read_text() == "text"
