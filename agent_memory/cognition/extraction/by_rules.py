"""Reads a whole memory with no model."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import timedelta, timezone
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from agent_memory.cognition.extraction import cards, structured, tone, wording
from agent_memory.cognition.extraction.findings import Findings, Origin
from agent_memory.cognition.extraction.notes import NoteReader
from agent_memory.cognition.extraction.prose import ProseReader
from agent_memory.cognition.intake import KEY_PREFIX, REMEMBERED, UTC_OFFSET
from agent_memory.compaction.statements import statements_of
from agent_memory.documents.parser import Parser
from agent_memory.errors import InvalidInputError
from agent_memory.search import front_matter
from agent_memory.store.records import Version

MAX_READ_CHARS, _MAX_PARTS = 100_000, 200
MACHINES = ("assistant", "ai", "model", "system", "developer", "tool", "function")

# What `context` writes, with the lines that it quotes.
_RECALLED = re.compile(
    r"^[ \t]*\[\d+\] .{1,1200} \(\d{4}-\d\d-\d\d.*\)[ \t\r]*\n(?:[ \t]*>.*\n?)+", re.MULTILINE
)
_QUOTED = re.compile(r"^[ \t]*>.*", re.MULTILINE)
_SHORT_NOTE_CHARS = 1000


class Source(NamedTuple):
    key: str
    metadata: Mapping[str, Any]
    parts: list[tuple[Origin, str]]
    """The put and its appends, without front matter or recalled text."""

    @property
    def is_remembered(self) -> bool:
        return self.metadata.get(REMEMBERED) is True

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.parts)

    @property
    def is_small_talk(self) -> bool:
        return len(self.text) < _SHORT_NOTE_CHARS and tone.is_small_talk(wording.expanded(self.text))

    @property
    def declared_type(self) -> str:
        return str(self.metadata.get("type")).lower()

    @property
    def session(self) -> str | None:
        return None if self.metadata.get("session") is None else str(self.metadata["session"])

    @property
    def role(self) -> str:
        return str(self.metadata.get("role") or self.metadata.get("speaker") or "user").lower()


def source_of(key: str, versions: Sequence[Version]) -> Source:
    metadata, body_start = front_matter.read(versions[0].text)
    speaker = " ".join(str(metadata.get("speaker") or "").split())[:60] or None
    minutes = metadata.get(UTC_OFFSET)
    zone = timezone(timedelta(minutes=minutes if type(minutes) is int and abs(minutes) < 1440 else 0))

    def newest_first() -> Iterator[tuple[Origin, str]]:
        room = MAX_READ_CHARS
        for version in reversed(versions[-_MAX_PARTS:]):
            body = version.text[body_start if version is versions[0] else 0 :][:room]
            at = version.at.astimezone(zone) if version.at.year > 1 else version.at
            yield Origin(key, version.seq, at, speaker), _RECALLED.sub("", body)
            if (room := room - len(body)) <= 0:
                return

    return Source(key, metadata, list(newest_first())[::-1])


def findings_in(source: Source, zone: Callable[[], ZoneInfo]) -> Findings:
    """A plain put gives only what the graph needs."""
    findings, is_remembered = Findings(), source.is_remembered
    note = NoteReader(findings, source.parts[0][0], source.metadata, not source.key.startswith(KEY_PREFIX))
    note.read_front_matter()
    format = str(source.metadata.get("format") or "") or None
    # The text of a memory that `relate` wrote only repeats its front matter, without the validity.
    for origin, text in () if source.metadata.keys() >= {"subject", "relation", "object"} else source.parts:
        if is_remembered and structured.read_data(findings, origin, text, format):
            continue
        if is_remembered and (document := Parser().parse(text)).metadata:
            text = document.body
            if format == "markdown":
                structured.read_fields(findings, origin, document.metadata)
        statements = list(statements_of(_QUOTED.sub("", text) if source.session else text))
        # A machine's turns are advice, output or what it was reminded of, and no source of facts.
        is_spoken = source.role not in MACHINES
        if is_remembered and is_spoken:
            structured.read_outline(findings, origin, text, statements)
        is_selective = bool(source.session) or len(text) > _SHORT_NOTE_CHARS
        prose = ProseReader(findings, origin, is_selective, only_relations=not is_remembered)
        for statement in statements:
            if statement.kind != "code":
                note.read_links(statement.text)
            if statement.kind == "prose" and is_spoken:
                prose.read(statement.text)
            else:
                findings.is_covered = False
    _add_card(findings, source, zone)
    return findings


def _add_card(findings: Findings, source: Source, zone: Callable[[], ZoneInfo]) -> None:
    """What the front matter says of a plan takes the place of what its sentences suggest."""
    if not source.metadata:  # A cron line that starts with an unquoted * is no YAML, and would never fire.
        findings.fault = Parser().parse(source.parts[0][1]).fault
    try:
        card = cards.card_of(source.parts[-1][0], source.metadata, source.text[:_SHORT_NOTE_CHARS], zone)
    except InvalidInputError as error:
        card, findings.fault = None, str(error)
    if card or cards.is_over(source.metadata):
        findings.facts = {
            id: fact
            for id, fact in findings.facts.items()
            if fact.type != "plan" and (fact.subject or not card or fact.text != card.text)
        }
    if card:
        findings.add_fact(card)
