import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import contents, exists, files_holding

from agent_memory import AgentMemory
from agent_memory.cli.commands import MODULES
from agent_memory.cli.parsing import loaded

ROOT = Path(__file__).parents[2]


def test_text_goes_in_and_comes_out_byte_for_byte(run):
    text = "---\r\ntitle: Café\r\n---\r\nno final line break"
    assert run("put k --json", stdin=text.encode()) == {"key": "k", "seq": 1}
    assert run("get k") == text
    assert run("--json get k") == {"key": "k", "text": text}


@pytest.mark.parametrize("text", ["plain", "- a list item", "---\na: 1\n---\nbody", "-5 degrees"])
def test_text_may_start_with_a_dash_and_follow_options(run, text):
    run("put a", text)
    run("put b --at 2020-01-01", text)
    assert run("get a") == run("get b") == text


def test_versions_dates_and_conditions(run):
    run("put city Oslo --at 2020-01-01")
    run("put city Lisbon --if-seq 1 --meta version=1.10 --meta importance=0.8")
    run("append city 'by the river'")
    run("put city Rome --if-seq 1", code=3)
    assert run("get city") == '---\nversion: "1.10"\nimportance: 0.8\n---\nLisbon\nby the river'
    assert run("get city --as-of 2021-01-01") == "Oslo"
    assert [version["kind"] for version in run("history city --json")["versions"]] == ["put", "put", "append"]
    assert "#1 put, 2020-01-01 00:00:00 UTC\n    Oslo" in run("history city")


def test_listing_deleting_and_erasing(run, location):
    for key in ("a/1", "a/2", "b", "c"):
        run(f"put {key} 'text of {key}'")
    run("--namespace ann put k private")
    assert run("ls") == "a/1\na/2\nb\nc\n"
    assert run("ls --namespaces --json") == {"namespaces": ["ann"]}
    run("delete b")
    assert run("erase --prefix a --json") == {"erased": 2}
    assert run("erase --all --namespace ann --json") == {"erased": 1}
    assert run("ls --json") == {"keys": ["c"]}
    assert files_holding(location, "text of a") == files_holding(location, "private") == []


def test_compact_merges_only_once_asked_to(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "merely in the environment")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    run("put k 'Prefers Go.'")
    run("put k 'Prefers Rust.'")
    assert run("compact --json")["merged"] == 0
    assert run("compact --provider local --json")["merged"] == 1
    assert "Prefers Go." in run("get k")
    assert run("get k --raw") == "Prefers Rust."
    run("put k 'Prefers Zig.'")
    assert run("maintain --no-index --json")["merged"] == 1
    run("revert k")
    assert run("get k") == "Prefers Zig."


def test_import_and_search(run):
    assert run("import --json", ROOT / "data/samples")["imported"] == len(
        list(ROOT.glob("data/samples/**/*.md"))
    )
    assert run("maintain --json")["indexed"] > 0
    assert run("search --json when do we ship to production")["hits"][0]["key"] == "project/releases.md"
    assert [hit["key"] for hit in run("search --json anything --where type=incident")["hits"]] == [
        "project/outage.md"
    ]
    assert "project/releases.md  (score" in run("search release")
    assert re.search(rf"^keys +{run('stats --json')['keys']}$", run("stats"), re.MULTILINE)


@pytest.mark.folder_only
def test_inspect_lists_the_tables(run):
    run("put k x")
    run("compact")
    [table] = run("inspect --json")["tables"]
    assert Path(table["path"]).stat().st_size == table["bytes"]
    assert table["path"] in run("inspect")


def test_import_reports_each_file_that_has_a_problem(run, tmp_path, location):
    vault = tmp_path / "vault"
    files = {
        "good.md": b"\xef\xbb\xbf---\r\na: 1\r\n---\r\nbody",
        "notepad.MD": "Caf\xe9".encode("utf-16"),
        "cafe\u0301.md": b"decomposed name",
        "bad-yaml.md": b"---\na: 1\nb: [\n---\nstill stored",
        "latin.md": b"fine\nCaf\xe9",
        ".obsidian/hidden.md": b"left out",
        "picture.png": b"left out",
    }
    for name, data in files.items():
        (vault / name).parent.mkdir(exist_ok=True)
        (vault / name).write_bytes(data)
    report = run("import --json --prefix v", vault, code=1)
    assert report["skipped"] == {"latin.md": "line 2 is not valid UTF-8; save the text as UTF-8"}
    assert list(report["faults"]) == ["bad-yaml.md"]
    assert run("import --json --prefix v/", vault, code=1)["unchanged"] == report["imported"] == 4
    with AgentMemory(location) as memory:
        assert dict(memory.scan()) == {
            "v/bad-yaml.md": files["bad-yaml.md"].decode(),
            "v/caf\xe9.md": "decomposed name",
            "v/good.md": files["good.md"].decode(),
            "v/notepad.MD": "Caf\xe9",
        }


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("put '' x", 2, "key must not be empty"),
        ("put k", 2, "standard input is empty"),
        ("put k x --at yesterday", 2, "ISO 8601"),
        ("put k x --at 2999-01-01", 2, "in the future"),
        ("put k x --meta nonsense", 2, "FIELD=VALUE"),
        ("put k --verbatin", 2, "unrecognized arguments: --verbatin"),
        ("put k two words", 2, "unrecognized arguments: words"),
        ("serach x", 2, "Did you mean `search`?"),
        ("erase", 2, "give one of"),
        ("import nowhere", 2, "not a folder"),
        ("get k", 4, "there is no memory store at"),
    ],
)
def test_bad_input_gets_one_line_and_creates_nothing(run, location, line, code, cause):
    assert run(line, code=code) == ""
    assert cause in run.stderr
    assert run.stderr.count("\n") == 1
    assert cause in run(f"--json {line}", code=code)["error"]["message"]
    assert not exists(location)


def test_a_missing_key_is_exit_code_one(run):
    run("put k x")
    for command in ("get", "history", "delete", "revert"):
        assert run(f"{command} other --json", code=1)["error"]["type"] == "NotFoundError"


def test_the_demo_shows_a_summary_its_sources_and_the_table(run, tmp_path, folder):
    shown = run("demo --json --data-dir", tmp_path / "demo")
    assert shown["summary"]["text"].startswith("Prefers Rust")
    assert shown["summary"]["sources"] == [source["seq"] for source in shown["sources"]]
    assert shown["hits"][0]["key"] == shown["key"]
    assert all(source["text"] in shown["table"]["text"] for source in shown["sources"])
    run("demo --data-dir", tmp_path / "demo", code=2)
    assert not folder.exists()


def test_backup_check_and_repair(run, folder, tmp_path):
    run("put k precious")
    assert run("--json backup", tmp_path / "copy") == {"path": str(tmp_path / "copy")}
    assert run("--json check")["problems"] == []
    [table] = folder.glob("tables/*.md")
    table.write_text(table.read_text().replace("precious", "edited"))
    assert "record 1 of key 'k'" in run("--json check", code=1)["problems"][1]
    assert len(run("--json repair")["kept"]) == 1
    run("check")
    assert run("--json get k --data-dir", tmp_path / "copy")["text"] == "precious"
    run("repair --data-dir", tmp_path / "mistyped", code=4)


def test_every_command_is_documented():
    manual = (ROOT / "docs/cli.md").read_text().partition("## Coming from Karta")[0]
    for name, _, arguments in map(loaded, MODULES):
        [row] = [line for line in manual.splitlines() if re.match(rf"\| `{name}[ `]", line)]
        assert all(flags[0] in row for flags, _ in arguments if flags[0].startswith("--"))


def test_context_and_the_options_of_search(run):
    run("put home --at 2026-01-01", "Alex lives in Oslo.")
    run("--namespace faq put refunds", "Refunds take five days.")
    assert run("context where does Alex live") == "[1] home (2026-01-01)\n> Alex lives in Oslo.\n"
    assert run("--json search refunds --also faq --mode recent")["hits"][0]["namespace"] == "faq"
    assert "keywords +" in run("search Oslo --why")
    assert run("--json search sourdough starter --min-score 0.5")["hits"] == []


def test_a_merge_can_be_previewed_seen_and_undone(run, location):
    run("put k --at 2025-01-10", "Prefers Go.")
    run("put k --at 2026-03-01", "Prefers Rust.")
    before = contents(location)
    preview = run("--json compact --dry-run --provider ollama --model m")
    assert [(merge["key"], merge["versions"]) for merge in preview["merges"]] == [("k", 2)]
    assert 200 < preview["estimated_tokens"] < 1000 and contents(location) == before
    assert run("--json diff k")["diff"].endswith("-Prefers Go.\n+Prefers Rust.\n")
    run("compact --provider local")
    assert "\n Prefers Rust.\n+\n+> **Earlier versions**" in run("--json diff k")["diff"]
    run("diff k --seq 99", code=2)
    run("revert k")
    assert run("--json get k")["text"] == "Prefers Rust."


def test_the_benchmark_scores_each_way_of_keeping_a_history(run, tmp_path):
    versions = {
        "2025-01-10": "We deploy to Heroku on port 80.",
        "2026-03-01": "We deploy to Fly on port 8080.",
    }
    lines = [json.dumps({"date": day, "text": text}) for day, text in versions.items()]
    (tmp_path / "deploys.jsonl").write_text("\r\n".join([*lines, ""]))
    scores = run("--json bench compaction", tmp_path / "deploys.jsonl", "--plot", tmp_path / "plot.svg")[
        "scores"
    ]
    measures = (
        "current_facts_kept",
        "all_facts_kept",
        "facts_invented",
        "outdated_as_current",
        "recall_after",
    )
    assert [[score[name] for name in measures] for score in scores] == [
        [100, 100, 0, 2, 100],
        [100, 50, 0, 0, 50],
        [100, 100, 0, 0, 100],
    ]
    assert "Local merger" in "".join(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    (tmp_path / "deploys.jsonl").write_text(lines[0] + '\n{"text": "undated"}')
    assert "line 2: it has no 'date'" in run("--json bench compaction", tmp_path, code=2)["error"]["message"]
