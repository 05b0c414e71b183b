"""What installing does to one file's text. Each edit is undone by giving it None for what it adds.

An empty text stands for no file. An edit raises `ValueError` for a text that it cannot safely change.
"""

import re
from typing import Any

from agent_memory.coding_agents.json_text import JsonText, Route
from agent_memory.coding_agents.options import HOOK_MODULE

SIGNATURE = "Written by `agent-memory install`, which replaces this file."


def own_file(text: str, content: str | None) -> str:
    if not text or SIGNATURE in text:
        return content or ""
    if content:
        raise ValueError("it was not written by agent-memory")
    return text


def instructions(text: str, platform: str, block: str | None) -> str:
    """The marks name the platform, since people link several platforms' instructions to one file."""
    start, end = (f"<!-- agent-memory:{platform}:{edge} -->" for edge in ("start", "end"))
    newline = _newline_of(text)
    marked = f"{start}\n{block}{end}".replace("\n", newline) if block else ""
    if start not in text and end not in text:
        if not (marked and text):
            return text or (marked and marked + newline)
        return text + newline + marked + newline if text.endswith("\n") else text + 2 * newline + marked
    before, _, rest = text.partition(start)
    if text.count(start) != 1 or text.count(end) != 1 or end not in rest:
        raise ValueError(f"it must have one {start} and then one {end}, or neither")
    after = rest.partition(end)[2]
    if marked:
        return before + marked + after
    if not after:
        return before.removesuffix(newline).removesuffix(newline)
    after = re.sub(r"\A\r?\n", "", after)
    return re.sub(r"(?<=\n)\r?\n\Z", "", before) + after if before else after.removeprefix(newline)


def hook(text: str, event: str, handler: dict[str, Any] | None, allows_comments: bool) -> str:
    """A new hook goes last and an old one keeps its place, since Codex trusts hooks by position."""
    newline = _newline_of(text)
    settings = JsonText(text if text.strip() else "{}" + newline, allows_comments, newline)
    if not (ours := _routes_to_ours(settings.value, event)):
        return _with_hook(settings, event, handler).text if handler else text
    for route in reversed(ours[1:] if handler else ours):
        settings = _without_hook(settings, route)
    if handler:
        _, _, group, _, position = ours[0]
        is_same = settings.value["hooks"][event][group]["hooks"][position] == handler
        return (settings if is_same else settings.replacing(ours[0], handler)).text
    return "" if "".join(settings.text.split()) == "{}" else settings.text


def _routes_to_ours(settings: object, event: str) -> list[Route]:
    if not isinstance(settings, dict):
        raise ValueError("it must hold a JSON object")
    if not isinstance(events := settings.get("hooks", {}), dict):
        raise ValueError('"hooks" must be an object')
    if not isinstance(groups := events.get(event, []), list):
        raise ValueError(f'"{event}" must be a list')
    return [
        ("hooks", event, number, "hooks", position)
        for number, group in enumerate(groups)
        if isinstance(group, dict) and isinstance(group.get("hooks"), list)
        for position, handler in enumerate(group["hooks"])
        if isinstance(handler, dict) and f" -m {HOOK_MODULE} " in str(handler.get("command"))
    ]


def _with_hook(settings: JsonText, event: str, handler: dict[str, Any]) -> JsonText:
    group = {"hooks": [handler]}
    if "hooks" not in settings.value:
        return settings.adding([], {event: [group]}, "hooks")
    if event not in settings.value["hooks"]:
        return settings.adding(["hooks"], [group], event)
    return settings.adding(["hooks", event], group)


def _without_hook(settings: JsonText, route: Route) -> JsonText:
    """With whatever held nothing else."""
    settings = settings.removing(route)
    for emptied, removed in ((route[:4], route[:3]), (route[:2], route[:2]), (route[:1], route[:1])):
        if not settings.is_blank(emptied):
            break
        settings = settings.removing(removed)
    return settings


def _newline_of(text: str) -> str:
    return "\r\n" if text.partition("\n")[0].endswith("\r") else "\n"
