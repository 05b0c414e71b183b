"""`migrate`, between every two kinds of store."""

import json
import signal
import subprocess
import sys
from zlib import crc32

import numpy as np
import pytest
from helpers import FakeClock, config, contents, files_holding
from postgres import PASSWORD, sql

from agent_memory import (
    AgentMemory,
    ConflictError,
    InvalidInputError,
    NotAStoreError,
    Reply,
    SemanticCompactor,
    StoreError,
    export_folder,
    import_folder,
    migrate,
)
from agent_memory.cli.main import main
from agent_memory.migration import migrating
from agent_memory.server.tokens import Tokens, digest_of
from agent_memory.store.lsm import transfer as folder_transfer


def kinds(*names):
    marks = {True: [pytest.mark.postgres], False: []}
    given = [pytest.param(name, marks=marks["database" in name]) for name in names]
    return pytest.mark.parametrize("route", given, indirect=True)


every_route = kinds("folder-folder", "folder-database", "database-folder", "database-database")
each_target = kinds("folder-folder", "folder-database")
each_kind = kinds("folder-folder", "database-database")


@pytest.fixture
def route(request, tmp_path):
    return [
        tmp_path / name if kind == "folder" else request.getfixturevalue("postgres").new_store()
        for name, kind in zip(("source", "target"), request.param.split("-"), strict=True)
    ]


class Embedder:
    """Nothing but an instance can make its vectors."""

    name = "bag of words"

    def __init__(self):
        self.texts = []

    def embed(self, texts):
        self.texts += texts
        vectors = np.full((len(texts), 32), 0.01)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.lower().split():
                vector[crc32(word.encode()) % 32] += 1
        return vectors


class Model:
    calls = 0

    def complete(self, messages, max_tokens):
        self.calls += 1
        facts = [{"id": "F1", "turn": 1, "type": "context", "text": "Norris takes the filing."}]
        insight = {
            "reasoning": "Alike.",
            "text": "Dana avoids meetings.",
            "sources": [1, 2, 3],
            "confidence": 0.8,
        }
        prompt = messages[-1].text
        answer = {"facts": facts * ("Norris" in prompt), "insights": [insight] * ("Dana" in prompt)}
        return Reply(json.dumps(answer))


def opened(location, read_only=False, **options):
    settings = config(durability="process", read_only=read_only)
    return AgentMemory(location, config=settings, **{"embedder": Embedder(), "clock": FakeClock(), **options})


def fill(location, count=3):
    with opened(location) as memory:
        memory.put_many({f"note/{n}": f"Shelf {n} holds ledgers." for n in range(count)})
        memory.index()


def texts(location):
    with opened(location, read_only=True) as memory:
        return dict(memory.scan())


def said(memory):
    """All that users can ask of the store that the next test fills."""
    ann = memory.namespace("ann")
    views = memory, memory.namespace("dana"), memory.namespace("ann", agent="scout")
    return {
        "histories": [{key: view.history(key) for key in view.keys()} for view in views],  # noqa: SIM118
        "texts": [dict(view.scan()) for view in views],
        "facts": ann.facts.list(history=True),
        "contradictions": ann.contradictions.list(status=None),
        "insights": memory.namespace("dana").dreams.list(history=True),
        "retention": [ann.lifecycle.of(fact.id) for fact in ann.facts.list()],
        "schedules": ann.schedules.list(),
        "rules": memory.namespace("empty").rules.list(),
        "teams": [(team, memory.teams.members(team.id)) for team in memory.teams.list()],
        "spending": memory.spending(everywhere=True).total,
        "embedder": memory.stats()["search"]["embedder"],
    }


@every_route
def test_everything_arrives_and_keeps_working(route, tmp_path):
    source, target = route
    clock = FakeClock()
    with opened(source, chat=Model(), clock=clock, compactor=SemanticCompactor(provider="local")) as memory:
        for key in ("merged", "reverted", "verbatim"):
            memory.put(key, "Likes tea.", verbatim=key == "verbatim" or None)
            memory.append(key, "Likes tea. Has a cat.")
        memory.compact()
        assert memory.revert("reverted") and memory.history("merged")[-1].kind == "summary"
        held = memory.put("odd/\U0001f600", "NUL \0 and\r\n## a heading")
        memory.put("odd/\U0001f600", "Older.", at="2020-01-01")
        memory.put("deleted", "Gone.")
        memory.delete("deleted")
        memory.teams.add(memory.teams.create("Research").id, "scout")
        memory.namespace("ann", agent="scout").put("finding", "The vendor ships in May.")
        memory.namespace("ann", agent="scout").put("hunch", "It will be late.", visibility="private")
        memory.namespace("empty").rules.add("few", when={"query_contains": ["x"]}, then={"limit_top_k": 3})
        ann = memory.namespace("ann")
        for text in ("The filing goes to Norris.", "Ada was born in Oslo.", "Ada was born in Lima."):
            ann.remember(text)
        ann.schedules.create("Stand up.", "45 8 * * *")
        memory.wait()
        for meeting in ("standup", "review", "planning"):
            memory.namespace("dana").remember(f"Dana skipped the {meeting} meeting.")
        memory.wait()
        assert memory.namespace("dana").dreams.run(["induction"]).insights
        ann.contradictions.resolve(ann.contradictions.list(status=None)[0].id, "keep")
        clock.seconds += 86_400
        assert ann.schedules.acknowledge(ann.schedules.due()[0].id)
        token, grant = Tokens(memory).create("ann")
        export_folder(memory, tmp_path / "vault")
        for view in (memory, ann):
            view.index(with_facts=True)
        memory.wait()
        last = ann.put("last", "Its number must not be given out again.")
        ann.delete("last")
        cursor, before = memory.events.cursor(), said(memory)
        assert before["spending"] and {fact.by for fact in before["facts"]} >= {"Model"}

    report = migrate(source, target)
    assert (report.memories, report.removed) == (sum(map(len, before["texts"])), 0)
    assert migrate(source, target).copied == 0

    embedder, model = Embedder(), Model()
    with opened(target, embedder=embedder, chat=model, clock=clock) as memory:
        ann = memory.namespace("ann")
        memory.wait()
        assert said(memory) == before and memory.namespace("dana").dreams.run(["induction"]).inspected == 0
        assert memory.search("cat")[0].key in ("merged", "reverted", "verbatim")
        assert "Norris" in ann.facts.search("filing")[0].text
        assert (set(embedder.texts), model.calls) == ({"cat", "filing"}, 0)
        assert Tokens(memory).find(digest_of(token)) == grant and not ann.schedules.due()
        assert [event.type for event in memory.events.poll(cursor).events] == ["cursor.expired"]

        cursor = memory.events.cursor()
        assert ann.put("new", "I live in Bergen.") > last + 1
        assert [event.key for event in ann.events.poll(cursor).events] == ["new"]
        assert ann.search("Bergen")[0].key == "new"
        memory.put("odd/\U0001f600", "Newer.", if_seq=held)
        with pytest.raises(ConflictError):
            memory.put("odd/\U0001f600", "Too late.", if_seq=held)
        (tmp_path / "vault/verbatim.md").write_text("Edited.")
        assert import_folder(memory, tmp_path / "vault").imported == 1


@every_route
def test_a_second_run_catches_up_and_erases(route):
    source, target = route
    fill(source, 5)
    with opened(source) as memory:
        secret = memory.put("note/0", "The code is xylophone.")
        memory.put("note/0", "No code.")
        memory.put("erased-key", "Also xylophone.")
        memory.namespace("leaver").put("note", "More xylophone.")
        for view in (memory, memory.namespace("leaver")):
            view.index()
    migrate(source, target)
    assert files_holding(target, "xylophone") and files_holding(target, "leaver")

    with opened(source) as memory:
        memory.erase("note/0", seq=secret)
        memory.erase("erased-key")
        memory.namespace("leaver").erase_all()
        memory.delete("note/1")
        memory.append("note/2", "And maps.")
        memory.put("added", "Globes too.")
        memory.index()
    report = migrate(source, target)
    assert (report.memories, report.copied, report.removed) == (5, 3, 3)
    assert not any(files_holding(target, word) for word in ("xylophone", "erased-key", "leaver"))
    assert texts(target) == texts(source)
    with opened(target, embedder=(embedder := Embedder())) as memory:
        assert [memory.search(word)[0].key for word in ("maps.", "globes")] == ["note/2", "added"]
        assert set(embedder.texts) == {"maps.", "globes"}


@each_kind
def test_a_source_that_keeps_changing_is_never_called_verified(route):
    source, target = route
    fill(source)
    with opened(source) as memory:

        def change_what_has_been_compared(stage, done, total):
            if stage == "verifying":
                memory.append("note/0", "More.")

        with pytest.raises(ConflictError, match="keeps changing"):
            migrate(source, target, progress=change_what_has_been_compared)
        with pytest.raises(StoreError, match="unfinished copy"):
            opened(target)

        erasures = ["note/1"]

        def erase_once(stage, done, total):
            if stage == "verifying" and erasures:
                memory.erase(erasures.pop())

        assert migrate(source, target, progress=erase_once).removed == 1
    assert texts(target) == texts(source) and len(texts(target)) == 2


@each_target
def test_a_run_that_is_cut_short_anywhere_is_resumed(route, monkeypatch):
    source, target = route
    fill(source, 9)
    monkeypatch.setattr(migrating, "_BATCH_CHARS", 2000)
    monkeypatch.setattr(migrating, "_KEYS_PER_REPORT", 3)
    monkeypatch.setattr(folder_transfer, "_PAGE_KEYS", 2)
    stages = []

    def cut_once_at_each_step(*step):
        if step not in stages:
            stages.append(step)
            raise KeyboardInterrupt

    while True:
        try:
            report = migrate(source, target, progress=cut_once_at_each_step)
            break
        except KeyboardInterrupt:
            with pytest.raises(StoreError, match="unfinished copy"):
                opened(target)
    assert {stage for stage, _, _ in stages} == {"copying", "indexing", "verifying"}
    assert (report.memories, report.vectors, report.copied) == (9, 9, 0) and texts(target) == texts(source)


@each_target
def test_a_killed_run_is_resumed(route):
    source, target = route
    fill(source)
    script = """from agent_memory import migrate; import os, sys
migrate(*sys.argv[1:], progress=lambda stage, *_: stage == "indexing" and os.kill(os.getpid(), 9))"""
    assert subprocess.run([sys.executable, "-c", script, source, target]).returncode == -signal.SIGKILL
    report = migrate(source, target)
    assert (report.vectors, report.copied) == (3, 0)


@every_route
def test_vectors_that_the_source_lacks_are_left_to_a_later_run_or_the_embedder(route):
    source, target = route
    fill(source)
    with opened(source) as memory:
        memory.put("late", "Not embedded yet.")
    assert migrate(source, target).vectors == 3
    with opened(source) as memory:
        memory.put("later", "Nor is this.")
        memory.index()
        memory.put("latest", "Never embedded there.")
    assert migrate(source, target).vectors == 5
    with opened(target, embedder=(embedder := Embedder())) as memory:
        memory.index()
    assert embedder.texts == ["Never embedded there."]


@kinds("folder-database")
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE records SET text = 'Wrong.' WHERE key = 'note/1'",
        "UPDATE records SET at = at + '1 microsecond' WHERE key = 'note/1'",
        "UPDATE passages SET embedding = embedding + embedding WHERE key = 'note/1'",
    ],
)
def test_a_copy_that_differs_is_put_right(route, damage):
    source, target = route
    fill(source)
    migrate(source, target)
    sql(target, damage)
    assert [migrate(source, target).copied for _ in range(2)] == [1, 0]


@each_target
@pytest.mark.parametrize(
    "use", [lambda memory: memory.put("own", "Mine."), lambda memory: memory.erase("note/1")]
)
def test_a_target_in_use_is_left_alone(route, use):
    source, target = route
    fill(source)
    migrate(source, target)
    with opened(target) as memory:
        use(memory)
    before = contents(target)
    with pytest.raises(InvalidInputError, match="written to since it was copied"):
        migrate(source, target)
    assert contents(target) == before


@kinds("folder-database")
def test_a_write_to_the_target_during_the_copy_is_not_overwritten(route):
    source, target = route
    fill(source)
    with opened(target) as memory:
        with pytest.raises(InvalidInputError, match="written to"):
            migrate(source, target, progress=lambda *_: memory.put("note/1", "Mine."))
        assert memory.get("note/1") == "Mine."


@each_kind
def test_the_target_must_be_new_and_the_source_must_exist(route, tmp_path):
    source, target = route
    with pytest.raises(NotAStoreError, match="no memory store"):
        migrate(source, target)
    fill(source)
    with pytest.raises(InvalidInputError, match="the same store"):
        migrate(source, source)
    fill(target, 1)
    with pytest.raises(InvalidInputError, match="holds other data"):
        migrate(source, target)
    migrate(target, tmp_path / "third")
    with pytest.raises(InvalidInputError, match="holds other data"):
        migrate(source, tmp_path / "third")
    with pytest.raises(InvalidInputError, match="inside the source"):
        migrate(tmp_path / "third", tmp_path / "third/copy")
    assert len(texts(target)) == 1


@each_target
def test_two_migrations_do_not_share_a_target(route):
    source, target = route
    fill(source)

    def rival(*_):
        with pytest.raises(ConflictError, match="another migration"):
            migrate(source, target)

    assert migrate(source, target, progress=rival).memories == 3


@kinds("folder-folder")
def test_a_folder_that_is_open_is_not_changed(route):
    source, target = route
    fill(source)
    with opened(target) as memory:
        with pytest.raises(StoreError, match="open elsewhere"):
            migrate(source, target)
        assert memory.put("own", "Mine.") == 1


@kinds("folder-database")
def test_the_command_shows_no_password(route, tmp_path, capsys):
    source, url = route
    fill(source)
    wrong = url.replace(PASSWORD, f"{PASSWORD}x")
    runs = [
        (source, url),
        (url, tmp_path / "back", "--json"),
        (url, url),
        (source, url, url),
        (source, wrong),
    ]
    assert [main(["migrate", *map(str, run)]) for run in runs] == [0, 0, 2, 2, 4]
    assert main(["migrate", str(source), url, "--namespace", "ann"]) == 2
    printed = "".join(capsys.readouterr())
    assert "Memories: 3. Records: 4. Vectors: 3." in printed and PASSWORD not in printed
    assert main(["check", "--data-dir", str(tmp_path / "back")]) == 0
