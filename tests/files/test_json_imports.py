"""JSON Lines records, and the transcripts of chat products and coding agents."""

import json
import zipfile
from datetime import UTC, datetime

import pytest

from agent_memory import Parser, import_folder

NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)
ASKED, ANSWERED = "I live in Oslo.", "Noted."


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def turns(memory):
    documents = (Parser().parse(text) for _, text in memory.scan())
    return [(each.metadata["speaker"], each.body) for each in documents]


def node(parent, role, content, seconds=None, **more):
    message = {"author": {"role": role}, "create_time": seconds and NOON.timestamp() + seconds - 1}
    content = content if isinstance(content, dict) else {"content_type": "text", "parts": [content]}
    return {"parent": parent, "message": message | {"content": content, **more}}


def claude_code(role, id, content, second=0, **more):
    fields = {"type": role, "uuid": id, "sessionId": "s", "cwd": "/home/ann/shop"}
    return fields | {"timestamp": f"2025-03-01T12:00:0{second}.000Z", "message": {"content": content}, **more}


def codex(kind, second=0, **payload):
    return {"timestamp": f"2025-03-01T12:00:0{second}.000Z", "type": kind, "payload": payload}


def text(words):
    return {"type": "text", "text": words}


PICTURE = {"content_type": "multimodal_text", "parts": [{"content_type": "image_asset_pointer"}, ASKED]}
CHATGPT = {
    "title": "Home: 2025",
    "conversation_id": "c",
    "current_node": "answer",
    "mapping": {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "user", "settings", metadata={"is_visually_hidden_from_conversation": True}),
        "question": node("hidden", "user", PICTURE, 1),
        "thought": node("question", "assistant", {"content_type": "thoughts", "thoughts": []}, 2),
        "call": node("thought", "assistant", "search()", 2, recipient="web"),
        "result": node("call", "tool", "a page", 2),
        "answer": node("result", "assistant", ANSWERED + "\ue200cite\ue202turn0search1\ue201", 3),
        "retried": node("question", "assistant", "an abandoned answer", 2),
    },
}
CLAUDE = {
    "uuid": "c",
    "name": "",
    "chat_messages": [
        {"uuid": "1", "sender": "human", "text": ASKED, "content": [], "created_at": "2025-03-01T12:00:00Z"},
        {
            "uuid": "2",
            "sender": "assistant",
            "text": "Hm. Noted.",
            "content": [{"type": "thinking", "thinking": "Hm."}, text(ANSWERED)],
            "created_at": "2025-03-01T12:00:01Z",
        },
    ],
}
OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": ASKED},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "42"},
    {"role": "assistant", "content": ANSWERED},
]
ANTHROPIC = [
    {"role": "user", "content": [{"type": "image"}, text(ASKED)]},
    {"role": "assistant", "content": [{"type": "tool_use", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "content": [text("42")]}]},
    {"role": "assistant", "content": [text(ANSWERED)]},
]
CLAUDE_CODE = [
    {"type": "summary", "summary": "Home", "leafUuid": "5"},
    claude_code("user", "0", "Caveat", isMeta=True),
    claude_code("user", "1", "<command-name>/clear</command-name>"),
    claude_code("user", "2", [text("<system-reminder>Obey</system-reminder>"), text(ASKED)]),
    claude_code("user", "3", "a task for a subagent", isSidechain=True),
    claude_code("user", "4", [{"type": "tool_result", "content": "42"}]),
    claude_code("assistant", "5", [text(ANSWERED)], 1),
]
CODEX = [
    codex("session_meta", id="s"),
    codex("response_item", type="message", role="user", content=[{"type": "input_text", "text": ASKED}]),
    codex("event_msg", type="user_message", message=ASKED),
    codex("event_msg", 1, type="agent_message", message=ANSWERED),
]
DATED = {
    "chatgpt.json": json.dumps([CHATGPT]),
    "claude.json": json.dumps([CLAUDE], indent=1),
    "claude-code.jsonl": lines(*CLAUDE_CODE),
    "codex.jsonl": lines(*CODEX),
}
TRANSCRIPTS = DATED | {
    "openai.json": json.dumps(OPENAI),
    "openai.jsonl": lines(*OPENAI),
    "tuning.jsonl": lines({"messages": OPENAI}),
    "anthropic.json": json.dumps({"system": "Be brief.", "messages": ANTHROPIC}),
}


@pytest.mark.parametrize("name", TRANSCRIPTS)
def test_a_transcript_gives_its_turns_once(memory, tmp_path, name):
    for encoding, imported in (("utf-8", 2), ("utf-8-sig", 0), ("utf-16", 0)):
        (tmp_path / name).write_text(TRANSCRIPTS[name], encoding, newline="\r\n")
        report = import_folder(memory, tmp_path / name)
        assert (report.imported, report.skipped) == (imported, {})
    assert turns(memory) == [("user", ASKED), ("assistant", ANSWERED)]
    assert (memory.history(next(memory.keys()))[0].at == NOON) == (name in DATED)
    assert [fact.object for fact in memory.facts.list()] == ["Oslo"]


def test_a_session_that_grows_or_is_resumed_adds_only_its_new_turns(memory, vault):
    vault.mkdir()
    (vault / "a.jsonl").write_text(lines(*CLAUDE_CODE) + '{"type": "user", "mess')
    assert list(import_folder(memory, vault).skipped) == ["a.jsonl:8"]
    memory.erase(next(memory.keys()))
    resumed = [line | {"sessionId": "later"} for line in CLAUDE_CODE]
    (vault / "b.jsonl").write_text(lines(*resumed, claude_code("user", "6", "cut \ud83d", 2)))
    assert import_folder(memory, vault).imported == 1
    assert turns(memory) == [("assistant", ANSWERED), ("user", "cut \ufffd")]


def test_chatgpts_markup_keeps_its_names_and_odd_json_is_read(memory, tmp_path):
    said = (
        '\ue200entity\ue202["city","Oslo"]\ue201, see \ue200url\ue202this\ue202https://a.example\ue201 \ud83d'
    )
    conversation = {"id": "c", "big": 10**30, "mapping": {"only": node(None, "assistant", said)}}
    (tmp_path / "conversations-000.json").write_text(json.dumps([conversation]))
    assert not import_folder(memory, tmp_path).skipped
    assert turns(memory) == [("assistant", "Oslo, see [this](https://a.example) \ufffd")]


def test_a_zip_is_read_and_a_bad_conversation_is_named(memory, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([{"chat_messages": [1]}, CHATGPT]))
    report = import_folder(memory, tmp_path / "export.zip", prefix="mine")
    assert (report.imported, list(report.skipped)) == (2, ["export.zip:conversations.json#1"])
    assert len(list(memory.keys("mine/chatgpt/c"))) == 2


def test_records_are_versions_and_are_stored_once(memory, tmp_path):
    path = tmp_path / "notes.jsonl"
    records = [
        {"key": "city", "text": "Rome", "at": "2025-02-01"},
        {"key": "city", "text": "Oslo", "at": "2025-01-01"},
        *({"key": "mood", "text": mood} for mood in ("glad", "sad", "glad")),
        {"text": "No key.", "metadata": {"tags": ["a"]}},
    ]
    for added in (
        [],
        [],
        [{"key": "mood", "text": "sad"}, {"key": "city", "text": "Bonn", "at": "2024-01-01"}],
    ):
        path.write_text(lines(*records, *added))
        assert not import_folder(memory, path).skipped
    assert [version.text for version in memory.history("city")] == ["Bonn", "Oslo", "Rome"]
    assert [version.text for version in memory.history("mood")] == ["glad", "sad", "glad", "sad"]
    assert [Parser().parse(each).metadata for _, each in memory.scan("notes")] == [{"tags": ["a"]}]
    memory.put("mood", "newer")
    assert import_folder(memory, path).stale == ["mood"]


def test_a_bad_line_is_named_and_the_rest_are_stored(memory, tmp_path):
    bad = [{"key": "a", "text": 1}, {"text": "x", "visibility": "private"}, 7, {"key": "", "text": "x"}]
    data = (
        lines(*bad).encode() + b'{oops\n{"text": "\xe9"}\n\n' + lines({"key": "good", "text": "x"}).encode()
    )
    (tmp_path / "a.jsonl").write_bytes(data)
    report = import_folder(memory, tmp_path / "a.jsonl", prefix="p")
    assert list(report.skipped) == [f"a.jsonl:{number}" for number in range(1, 7)]
    assert list(memory.keys()) == ["p/good"]
