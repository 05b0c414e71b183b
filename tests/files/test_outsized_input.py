"""What bench/fuzz.py has found in imports, remembered data, schedules and filters."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

from agent_memory import InvalidInputError, export_folder, import_folder
from agent_memory.cognition.extraction.findings import Findings, Origin
from agent_memory.cognition.extraction.structured import read_data
from agent_memory.cognition.schedules.recurrence import parsed
from agent_memory.files import json_values, ledger

SOUND = '{"key": "k", "text": "kept"}'


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "[" * 100_000, "nested more than 200 levels"),
        ("a.json", '["a\tb"]', "not valid JSON"),
        ("a.json", '["' + "a" * 400_000 + '"]', "more than 50,000 characters"),
        ("a.json", "[[" + "[]," * 2000 + "1]]", "1,000 parts"),
        ("a.jsonl", '"' + "a" * 400_000 + f'"\n{SOUND}', "more than 50,000 characters"),
        ("a.jsonl", "[" + "[]," * 2000 + f"1]\n{SOUND}", "1,000 parts"),
    ],
    ids=["deep", "control", "long", "wide", "long line", "wide line"],
)
def test_json_past_a_limit_is_skipped_with_its_cause(memory, tmp_path, monkeypatch, name, text, cause):
    monkeypatch.setattr(json_values, "_MAX_CHARS", 50_000)
    monkeypatch.setattr(json_values, "_MAX_PARTS", 1000)
    (tmp_path / name).write_text(text)
    [reason] = import_folder(memory, tmp_path / name).skipped.values()
    assert cause in reason
    assert memory.get("k") == ("kept" if SOUND in text else None)


def test_the_limits_are_for_each_item(memory, tmp_path, monkeypatch):
    monkeypatch.setattr(json_values, "_MAX_PARTS", 10)
    (tmp_path / "a.json").write_text(f"[{','.join([SOUND] * 5)}]")
    assert not import_folder(memory, tmp_path / "a.json").skipped


@pytest.mark.parametrize(
    ("method", "name", "cause"),
    [
        (zipfile.ZIP_BZIP2, "é".encode(), "unpack it first"),
        (zipfile.ZIP_LZMA, "é".encode(), "unpack it first"),
        (zipfile.ZIP_DEFLATED, b"\xff\xff", "cannot be read"),
    ],
)
def test_a_zip_that_cannot_be_read_safely_is_skipped(memory, tmp_path, method, name, cause):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", method) as archive:
        archive.writestr("é/conversations.json", "[]")
    path.write_bytes(path.read_bytes().replace("é/".encode(), name + b"/"))
    assert cause in import_folder(memory, path).skipped["a.zip"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [("a." * 200 + "a = 1", "more than 100 parts"), ("a = 0x" + "f" * 5000, None)],
    ids=[0, 1],
)
def test_outsized_toml_does_not_stop_the_reading(text, fault):
    findings = Findings()
    is_data = read_data(findings, Origin("k", 1, datetime(2026, 1, 1, tzinfo=UTC)), text, "toml")
    assert is_data == (fault is None)
    assert fault in findings.fault if fault else len(findings.facts) == 1


@pytest.mark.parametrize("change", [{"folder": {}}, {"decisions": {"records": 1}}])
def test_a_ledger_line_of_the_wrong_shape_costs_only_itself(memory, tmp_path, change):
    memory.put("k", "kept")
    export_folder(memory, tmp_path / "export")
    first, second, *rest = (path := tmp_path / "export" / ledger.NAME).read_text().splitlines()
    path.write_text("\n".join([first, json.dumps(json.loads(second) | change), *rest]))
    assert list(import_folder(memory, tmp_path / "export", force=True).skipped) == [f"{ledger.NAME}:2"]


@pytest.mark.parametrize("field", ['deliveries: "x"', r'when: "\ud800"', 'delivered_at: "2026-01-01"'])
def test_a_decision_with_a_wrong_field_is_not_restored(memory, tmp_path, field):
    memory.schedules.create("Stand up", "0 9 * * *")
    export_folder(memory, tmp_path / "export")
    first, second, *rest = (path := tmp_path / "export" / ledger.NAME).read_text().splitlines()
    timer = (fields := json.loads(second))["decisions"]["records"][0]
    timer["record"] = timer["record"].replace("\n---\n", f"\n{field}\n---\n")
    path.write_text("\n".join([first, json.dumps(fields), *rest]))
    assert "is damaged" in import_folder(memory, tmp_path / "export", force=True).skipped[ledger.NAME]


@pytest.mark.parametrize("when", ["0 9 * * *", "cron:every:2d"])
def test_a_schedule_at_either_end_of_the_calendar(when):
    times, first, last = (
        parsed(when, "America/Adak"),
        datetime.min.replace(tzinfo=UTC),
        datetime.max.replace(tzinfo=UTC),
    )
    assert times.first(first).year == 1
    assert times.first(last) is None


def test_a_deep_operand_in_where_is_refused(memory):
    deep = []
    for _ in range(5000):
        deep = [deep]
    with pytest.raises(InvalidInputError, match="True or False, not list"):
        memory.search("x", where={"a": {"$exists": deep}})
