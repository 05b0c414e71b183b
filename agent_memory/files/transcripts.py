"""What people and assistants said, in the formats that chat products and agents save it in.

Each turn gets a name that depends only on the turn, so that importing it again finds it stored.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agent_memory.clock import parse_time
from agent_memory.cognition.record import digest
from agent_memory.errors import InvalidInputError

_ROLES = {"user": "user", "human": "user", "assistant": "assistant"}
_TEXT_PARTS = ("text", "input_text", "output_text", "audio_transcription")
_TIME_FIELDS = ("at", "timestamp", "created_at", "create_time")
_LAST_TIME_IN_SECONDS = 1e11
# Claude Code files what its own machinery says under the user's role.
_MACHINERY = re.compile(
    r"\s*(?:<(?:command-|local-command-|bash-|system-reminder>|task-notification>|agent-message |ide_)"
    r"|\[Request interrupted)"
)
_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201")


class Turn(NamedTuple):
    name: str
    role: str
    text: str
    at: datetime | str | None
    session: str
    speaker: str | None = None
    title: str | None = None


class Transcript:
    """Reads one file's values, in order."""

    def __init__(self, stem: str) -> None:
        self._stem = self._codex_session = stem
        self._loose = _MessageList(stem, 0)
        self._lists = 0
        self.is_recognised = False
        """Whether it is an agent's log, in which there need be no turn."""

    def turns_in(self, value: Any) -> Iterable[Turn] | None:
        """None if the value is in no format known here. Only the text of users and assistants is a turn."""
        match value:
            case {"mapping": dict()}:
                return _chatgpt(value)
            case {"chat_messages": list()}:
                return _claude(value)
            case {"messages": list(messages)} | list(messages):
                self._lists += 1
                return _MessageList(self._stem, self._lists).turns_in(messages)
            case {"type": "user" | "assistant", "message": dict(), "uuid": str()}:
                self.is_recognised = True
                return _claude_code(value)
            case {"type": "session_meta", "payload": {"id": str(session)}}:
                self._codex_session = session
                return ()
            case {"type": "event_msg", "payload": {"type": "user_message" | "agent_message"}}:
                return _codex(value, self._codex_session)
            case {"role": str()} if value.keys() & {"content", "tool_calls", "function_call"}:
                return self._loose.turns_in([value])
            case {"type": str()} if not value.keys() & {"key", "text"}:
                self.is_recognised |= bool(value.keys() & {"sessionId", "leafUuid", "messageId", "payload"})
                return ()  # An agent's bookkeeping, of which each release adds new kinds.
        return None


class _MessageList:
    """OpenAI's and Anthropic's messages have no lasting ids, so a turn is known by all that led up to it."""

    def __init__(self, stem: str, number: int) -> None:
        self._stem, self._number = stem, number
        self._count, self._opening, self._so_far = 0, "", ""

    def turns_in(self, messages: Iterable[Mapping[str, Any]]) -> Iterator[Turn]:
        for message in messages:
            if not isinstance(message, Mapping) or not message.keys() & {"role", "type"}:
                raise InvalidInputError('a message must have "role" and "content"')
            role, text = _ROLES.get(str(message.get("role")).lower()), _text_of(message.get("content"))
            if role and text.strip():
                at, speaker = _time_in(message), message.get("name")
                self._so_far = digest(self._so_far, role, text, str(speaker), str(at))
                self._opening, self._count = self._opening or self._so_far[:8], self._count + 1
                name = f"{self._stem}/{self._opening}/{self._count:04d}-{self._so_far[:12]}"
                yield Turn(name, role, text, at, f"{self._stem}-{self._number}-{self._opening}", speaker)


def _chatgpt(conversation: dict[str, Any]) -> Iterator[Turn]:
    """Its messages are a tree, in which an edit or a retry forks. The branch that was last shown counts."""
    nodes, branch = dict(conversation["mapping"]), []
    session = conversation.get("conversation_id") or conversation.get("id") or next(iter(nodes), "")
    id = conversation.get("current_node") or next(reversed(nodes), None)
    while node := nodes.pop(id, None):
        branch.append((id, node.get("message")))
        id = node.get("parent")
    at = _time_in(conversation)
    for id, message in reversed(branch):
        if not message or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation"):
            continue
        at = _time_in(message) or at
        if (message.get("recipient") or "all") == "all":  # Otherwise it is said to a tool.
            text = _MARKER.sub(_shown_for, _text_of((message.get("content") or {}).get("parts")))
            role, title = message["author"]["role"], conversation.get("title")
            yield from _turn(f"chatgpt/{session}", id, role, text, at, session, title)


def _shown_for(marker: re.Match[str]) -> str:
    """ChatGPT marks up names and links, which are part of the sentence, as it does citations and widgets."""
    match marker[1].split("\ue202"):
        case ["entity", entity, *_]:
            with suppress(ValueError, LookupError, TypeError):
                return str(json.loads(entity)[1])
            return entity
        case ["url", label, address] if "://" in address:
            return f"[{label}]({address})"
        case ["url" | "link_title", label, *_]:
            return label
    return ""


def _claude(conversation: dict[str, Any]) -> Iterator[Turn]:
    session, title = conversation["uuid"], conversation.get("name")
    for message in conversation["chat_messages"]:
        # Only the blocks tell what was said from what was thought.
        text, at = _text_of(message.get("content") or message.get("text")), _time_in(message)
        yield from _turn(f"claude/{session}", message["uuid"], message["sender"], text, at, session, title)


def _claude_code(line: dict[str, Any]) -> Iterator[Turn]:
    """Named without its session, since a resumed one repeats the turns of the last."""
    asides = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
    if not any(map(line.get, asides)) and line["message"].get("model") != "<synthetic>":
        content = line["message"].get("content")
        texts = (_text_of([part]) for part in (content if isinstance(content, list) else [content]))
        text = "\n".join(text for text in texts if text and not _MACHINERY.match(text))
        project = re.split(r"[/\\]", line.get("cwd") or "")[-1] or "_"
        session = line.get("sessionId") or project
        yield from _turn(f"claude-code/{project}", line["uuid"], line["type"], text, _time_in(line), session)


def _codex(line: dict[str, Any], session: str) -> Iterator[Turn]:
    """Its events hold what was typed. Its response items repeat that, among injected instructions."""
    text, role = _text_of(line["payload"]["message"]), line["payload"]["type"].removesuffix("_message")
    id = digest(str(line.get("timestamp")), role, text)
    yield from _turn(
        f"codex/{session}", id, role.replace("agent", "assistant"), text, _time_in(line), session
    )


def _turn(
    folder: str,
    id: str,
    role: str,
    text: str,
    at: datetime | str | None,
    session: str,
    title: str | None = None,
) -> Iterator[Turn]:
    if role in _ROLES and text.strip():
        when = f"{parse_time(at, 'its time'):%Y%m%d-%H%M%S}-" if at else ""
        yield Turn(f"{folder}/{when}{digest(id)[:12]}", _ROLES[role], text, at, session, title=title)


def _text_of(content: Any) -> str:
    """Without images, thinking, and tools' calls and results."""
    texts = (
        part.get("text")
        if isinstance(part, dict) and part.get("type", part.get("content_type", "text")) in _TEXT_PARTS
        else part
        for part in (content if isinstance(content, list) else [content])
    )
    text = "\n".join(text for text in texts if isinstance(text, str) and text)
    # JavaScript cuts a long text anywhere, even in the middle of an emoji.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _time_in(fields: Mapping[str, Any]) -> datetime | str | None:
    """A text stays one, since its offset says where it was said."""
    value = next(filter(None, map(fields.get, _TIME_FIELDS)), None)
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value if value < _LAST_TIME_IN_SECONDS else value / 1000, UTC)
    return None if value is None else str(value)
