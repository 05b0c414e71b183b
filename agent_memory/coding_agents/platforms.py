"""Where each coding agent keeps its files, and what it calls the moment before a turn."""

from typing import NamedTuple


class HookFile(NamedTuple):
    name: str
    event: str
    timeout_units_per_second: int = 1
    allows_comments: bool = False


class Platform(NamedTuple):
    title: str
    folder: str
    """Under the home folder."""
    folder_variable: str
    next_step: str
    hook_file: HookFile | None = None
    instructions: tuple[str, ...] = ()
    """It reads the first of these that has any text. The last is the usual one."""
    extension: tuple[tuple[str, str], ...] = ()
    """Each file's path and template. The extension brings the instructions, and calls the hook."""
    variable_names_home: bool = False


PLATFORMS = {
    "claude": Platform(
        "Claude Code",
        ".claude",
        "CLAUDE_CONFIG_DIR",
        "Start a new session of Claude Code.",
        HookFile("settings.json", "UserPromptSubmit"),
        ("CLAUDE.md",),
    ),
    "codex": Platform(
        "Codex",
        ".codex",
        "CODEX_HOME",
        "Start Codex, and trust the hook under /hooks. Until then Codex skips it.",
        HookFile("hooks.json", "UserPromptSubmit"),
        ("AGENTS.override.md", "AGENTS.md"),
    ),
    "gemini": Platform(
        "Gemini CLI",
        ".gemini",
        "GEMINI_CLI_HOME",
        "Start a new session of Gemini CLI.",
        HookFile("settings.json", "BeforeAgent", timeout_units_per_second=1000, allows_comments=True),
        ("GEMINI.md",),
        variable_names_home=True,
    ),
    "pi": Platform(
        "pi",
        ".pi/agent",
        "PI_CODING_AGENT_DIR",
        "Start pi, or type /reload.",
        extension=(("extensions/agent-memory.ts", "pi.ts"),),
    ),
    "hermes": Platform(
        "Hermes Agent",
        ".hermes",
        "HERMES_HOME",
        "Run `hermes plugins enable agent-memory`. Until then Hermes skips the plugin.",
        extension=(
            ("plugins/agent-memory/plugin.yaml", "hermes.yaml"),
            ("plugins/agent-memory/__init__.py", "hermes.py.txt"),
        ),
    ),
}
