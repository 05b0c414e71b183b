import json
import os
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_memory import Parser
from agent_memory.coding_agents import edits
from agent_memory.coding_agents.json_text import JsonText
from agent_memory.coding_agents.options import HOOK_MODULE
from agent_memory.coding_agents.platforms import PLATFORMS

THEIRS = {"type": "command", "command": "echo // not a comment"}
OURS = {"type": "command", "command": f"python -m {HOOK_MODULE} claude"}
SETTINGS = {"theme": "café", "hooks": {"BeforeAgent": [{"hooks": [THEIRS]}], "AfterTool": []}}
PRETTY = json.dumps(SETTINGS, indent=2, ensure_ascii=False) + "\n"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def saved(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


@pytest.mark.parametrize("platform", PLATFORMS)
def test_installing_is_repeatable_and_leaves_nothing_behind(run, home, project, platform):
    planned = json.loads(run("install", "--platform", platform, "--dry-run", "--json"))["files"]
    assert not any(home.iterdir())
    run("install", "--platform", platform)
    installed = files_in(home)
    assert {file["path"] for file in planned} == {str(home / name) for name in installed}
    skill = (home / PLATFORMS[platform].folder / "skills/agent-memory/SKILL.md").read_text()
    assert Parser().parse(skill).metadata["name"] == "agent-memory"
    assert "already set up" in run("install", "--platform", platform)
    run("uninstall", "--platform", platform, "--dry-run")
    assert files_in(home) == installed
    run("uninstall", "--platform", platform)
    assert files_in(home) == files_in(project) == {}
    assert "nothing to remove" in run("uninstall", "--platform", platform)


@pytest.mark.parametrize(
    "text",
    [
        PRETTY,
        "\ufeff" + PRETTY.replace("\n", "\r\n"),
        json.dumps(SETTINGS, separators=(",", ":")),
        json.dumps(SETTINGS, indent="\t"),
        '// Mine.\n{\n  /* "hooks": {}, */ "n": 1.50e3 // last\n  // really\n}\n',
        '{"hooks": {"BeforeAgent": [\n  // none yet\n]}}',
    ],
)
def test_settings_come_back_byte_for_byte(run, home, text):
    file = saved(home / ".gemini/settings.json", text)
    run("install", "--platform", "gemini")
    run("install", "--platform", "gemini", "--limit", 3)
    edited = file.read_bytes().decode("utf-8-sig")
    *groups, ours = JsonText(edited, True, "\n").value["hooks"]["BeforeAgent"]
    assert groups == [{"hooks": [THEIRS]}] * ("echo" in text)
    assert ours["hooks"][0]["command"].endswith("--limit=3 || true")
    assert ours["hooks"][0]["timeout"] == 10_000
    assert edited.count("\r\n") == edited.count("\n") * ("\r\n" in text)
    run("uninstall", "--platform", "gemini")
    assert file.read_bytes() == text.encode()


@given(
    st.dictionaries(
        st.text(max_size=3),
        st.recursive(st.text('"\\/*,]}a') | st.integers(), lambda inner: st.lists(inner, max_size=2)),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([None, 0, 4]),
)
def test_any_settings_keep_their_meaning(settings, indent):
    text = json.dumps(settings, indent=indent)
    edited = edits.hook(text, "Turn", OURS, allows_comments=True)
    assert json.loads(edited) == settings | {"hooks": {"Turn": [{"hooks": [OURS]}]}}
    assert edits.hook(edited, "Turn", None, allows_comments=True) == text


def test_hooks_that_the_user_put_beside_ours_stay_in_their_places():
    def settings(*groups):
        return {"hooks": {"Turn": [{"hooks": group} for group in groups]}, "after": 1}

    text, newer = json.dumps(settings([OURS, THEIRS], [OURS], [THEIRS])), OURS | {"timeout": 5}
    assert json.loads(edits.hook(text, "Turn", newer, False)) == settings([newer, THEIRS], [THEIRS])
    assert json.loads(edits.hook(text, "Turn", None, False)) == settings([THEIRS], [THEIRS])


@pytest.mark.parametrize("data", [b"# Mine\n", b"no end", b"\xef\xbb\xbfa\r\n\r\n", b"caf\xe9\n", b"\n"])
def test_instructions_come_back_byte_for_byte(run, home, data):
    file = saved(home / ".claude/CLAUDE.md", data)
    run("install", "--platform", "claude", "--agent", "old")
    run("install", "--platform", "claude")
    assert file.read_bytes().startswith(data)
    assert file.read_bytes().count(b"## Long-term memory") == 1
    assert b"--agent" not in file.read_bytes()
    run("uninstall", "--platform", "claude")
    assert file.read_bytes() == data


def test_text_added_after_the_instructions_stays_apart_from_that_before():
    text = edits.instructions("before", "claude", "ours\n") + "\nafter\n"
    assert edits.instructions(text, "claude", None) == "before\nafter\n"


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("settings.json", '{\n"a": 1,\n}', "line 3"),
        ("settings.json", "{} // Claude Code takes no comments", "line 1"),
        ("settings.json", "[]", "JSON object"),
        ("settings.json", '{"hooks": []}', '"hooks" must be an object'),
        ("settings.json", '{"hooks": {"UserPromptSubmit": {}}}', "must be a list"),
        ("settings.json", '{"hooks": {}, "hooks": {}}', "given twice"),
        ("settings.json", "{}".encode("utf-16"), "not UTF-8"),
        pytest.param("settings.json", "[" * 100_000, "recursion", id="deep"),
        ("CLAUDE.md", "<!-- agent-memory:claude:start -->\nMine.\n", "or neither"),
        ("skills/agent-memory/SKILL.md", "Mine.", "not written by agent-memory"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_nothing_is_written(run, home, name, data, cause):
    file = saved(home / ".claude" / name, data)
    before = files_in(home)
    error = run("install", "--platform", "claude", code=2)
    assert str(file) in error and cause in error
    assert files_in(home) == before


def test_a_read_only_file_is_refused(run, home):
    saved(home / ".claude/settings.json", "{}").chmod(0o444)
    assert "read-only" in run("install", "--platform", "claude", code=2)
    assert files_in(home) == {".claude/settings.json": b"{}"}


def test_a_full_disk_changes_no_file(run, home, monkeypatch):
    saved(home / ".claude/settings.json", PRETTY)
    turns = iter(range(2))
    monkeypatch.setattr(os, "fsync", lambda _: next(turns, None) is None and os.close(-1))
    run("install", "--platform", "claude", code=4)
    assert files_in(home) == {".claude/settings.json": PRETTY.encode()}


def test_links_and_permissions_survive(run, home):
    shared, real = saved(home / "dotfiles/AGENTS.md", ""), saved(home / "dotfiles/claude.json", "{}\n")
    real.chmod(0o640)
    links = {".claude/CLAUDE.md": shared, ".codex/AGENTS.md": shared, ".claude/settings.json": real}
    for name, target in links.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).symlink_to(target)
    run("install", "--platform", "claude")
    run("install", "--platform", "codex")
    assert HOOK_MODULE in real.read_text()
    run("uninstall", "--platform", "claude")
    assert "agent-memory:codex" in shared.read_text() and "claude:" not in shared.read_text()
    run("uninstall", "--platform", "codex")
    assert all((home / name).is_symlink() for name in links)
    assert (shared.read_text(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("", "{}\n", 0o640)


def test_a_dry_run_shows_the_new_lines_and_none_of_the_secrets(run, home):
    saved(home / ".claude/settings.json", '{\n  "env": {"KEY": "sk-secret"}\n}\n')
    shown = run("install", "--platform", "claude", "--dry-run")
    assert "+ UserPromptSubmit: " in shown and "sk-secret" not in shown


def test_a_platforms_own_folder_and_override_are_used(run, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "c"))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home / "g"))
    override = saved(home / "c/AGENTS.override.md", "Mine.\n")
    run("install", "--platform", "codex")
    run("install", "--platform", "gemini")
    assert "Long-term memory" in override.read_text()
    assert {"c/hooks.json", "g/.gemini/settings.json"} <= files_in(home).keys()
    assert not (home / "c/AGENTS.md").exists()


def test_no_recall_takes_the_hook_out(run, home):
    run("install", "--platform", "claude")
    run("install", "--platform", "claude", "--no-recall")
    assert files_in(home).keys() == {".claude/CLAUDE.md", ".claude/skills/agent-memory/SKILL.md"}


@pytest.mark.parametrize(
    "option",
    ["--limit=0", "--size=10001", "--seconds=x", "--namespace=a", "--project=.", "--visibility=team"],
)
def test_a_bad_option_is_named(run, home, option):
    assert option.partition("=")[0] in run("install", "--platform", "claude", option, code=2)
    assert not any(home.iterdir())
