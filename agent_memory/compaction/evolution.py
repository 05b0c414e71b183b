"""What a key says now, and what it said before and when. Both mergers start from this."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from agent_memory.compaction.statements import Identity, Statement, statements_of
from agent_memory.documents.parser import Document, Parser
from agent_memory.store import timeline
from agent_memory.store.records import Version

# Lines of an earlier summary, in a text that someone read with `get` and put back.
_ECHOED_RECORD = re.compile(r"^> (?:\*\*Earlier versions\*\*|- Until \d{4}-).*", re.MULTILINE)

Period = tuple[date, date]


@dataclass(slots=True)
class Superseded:
    statement: Statement
    periods: list[Period]
    """From when until when the key said it, oldest first."""


@dataclass(frozen=True, slots=True)
class Evolution:
    text: str
    """The raw present text, front matter included."""
    document: Document
    updated: date
    current: list[Statement]
    superseded: list[Superseded]
    """Each once, the most recently withdrawn first."""
    dates: frozenset[date]
    said_on: dict[str, date]
    """When each current statement was written, if there are appends."""
    appended: frozenset[str]

    @property
    def sources(self) -> str:
        return "\n".join([self.text, *(entry.statement.text for entry in self.superseded)])

    @property
    def has_appends(self) -> bool:
        return any(statement.text in self.appended for statement in self.current)


def evolution_of(originals: Sequence[Version]) -> Evolution:
    """Takes puts and appends in the order written, and reads each of them once."""
    parts = timeline.present(originals)
    text = timeline.text_of(parts) or ""
    document = Parser().parse(text)
    current = list(_statements(document))
    still_said = {statement.identity for statement in current}
    present_seqs = {part.seq for part in parts}
    earlier = timeline.in_time_order(version for version in originals if version.seq not in present_seqs)

    superseded: dict[Identity, Superseded] = {}
    said: dict[Identity, tuple[Statement, date]] = {}

    def withdraw(identities: list[Identity], until: date) -> None:
        # Backwards, since the whole is reversed in the end and each version should read in its own order.
        for identity in reversed(identities):
            statement, since = said.pop(identity)
            periods = superseded.pop(identity).periods if identity in superseded else []
            period = since, max(since, until)
            if periods[-1:] != [period]:
                periods.append(period)
            superseded[identity] = Superseded(statement, periods)

    for version in earlier:
        says = {statement.identity: statement for statement in _statements(Parser().parse(version.text))}
        if version.kind != "append":
            withdraw([identity for identity in said if identity not in says], version.at.date())
        for identity, statement in says.items():
            if identity not in still_said:
                said.setdefault(identity, (statement, version.at.date()))
    withdraw(list(said), parts[0].at.date())

    by_part = [(part, statements_of(part.text)) for part in parts] if len(parts) > 1 else []
    said_in = {statement.text: part for part, statements in by_part for statement in statements}
    return Evolution(
        text=text,
        document=document,
        updated=max(part.at for part in parts).date(),
        current=[statement for statement in current if statement.kind != "field"],
        superseded=list(reversed(superseded.values())),
        dates=frozenset(version.at.date() for version in originals),
        said_on={text: part.at.date() for text, part in said_in.items()},
        appended=frozenset(text for text, part in said_in.items() if part is not parts[0]),
    )


def _statements(document: Document) -> Iterator[Statement]:
    for name, value in document.metadata.items():
        if value not in (None, "", []):
            written = (
                json.dumps(value, ensure_ascii=False, default=str)
                if isinstance(value, list | dict)
                else value
            )
            yield Statement("field", " ".join(f"{name}: {written}".split()), "front matter")
    yield from statements_of(_ECHOED_RECORD.sub("", document.body))
