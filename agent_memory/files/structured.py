"""Turns a JSON file's records and chat turns into puts."""

from collections.abc import Iterator
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, NamedTuple

from agent_memory.clock import Clock
from agent_memory.cognition import intake
from agent_memory.cognition.record import digest
from agent_memory.errors import InvalidInputError
from agent_memory.facade.arguments import write_of
from agent_memory.files import names
from agent_memory.files.json_values import values_in
from agent_memory.files.ledger import MALFORMED
from agent_memory.files.transcripts import Transcript, Turn
from agent_memory.store.records import Write

_CHATS = "chats"
_RECORD_FIELDS = ("key", "text", "metadata", "at", "verbatim")
_MAX_NAMED_FAULTS = 20
_UNKNOWN = 'it is neither a record with "text" nor a chat message or conversation'


class Found(NamedTuple):
    kind: Literal["record", "turn"]
    source: str
    writes: list[Write]
    """To one key."""


def found_in(
    path: Path, name: str, prefix: str, clock: Clock, zone: tzinfo | None, skipped: dict[str, str]
) -> Iterator[Found]:
    """A value that is at fault is named in `skipped`, and does not stop the rest."""
    stem = names.composed(path.stem)
    transcript, faults, is_understood = Transcript(stem), 0, False
    records: dict[str, Found] = {}

    def note(where: str, error: Exception) -> None:
        nonlocal faults
        if (faults := faults + 1) > _MAX_NAMED_FAULTS:
            skipped[name] = f"{faults - _MAX_NAMED_FAULTS:,} more of its values are at fault"
        elif isinstance(error, InvalidInputError):
            skipped[name + where] = str(error)
        else:
            skipped[name + where] = f"it is not laid out as its format is ({error!r:.120})"

    for where, value in values_in(path):
        try:
            if isinstance(value, InvalidInputError):
                raise value
            if (turns := transcript.turns_in(value)) is None:
                write = _record(value, stem, prefix, clock)
                records.setdefault(write.key, Found("record", name + where, [])).writes.append(write)
            for turn in turns or ():
                is_understood = True
                try:
                    write = _remembered(turn, prefix, clock, zone)
                except InvalidInputError as error:
                    note(where, error)
                else:
                    yield Found("turn", name + where, [write])
        except (*MALFORMED, OverflowError) as error:
            note(where, error)
    if not (is_understood or records or faults or transcript.is_recognised):
        skipped[name] = "it holds no record and no chat message"
    yield from records.values()


def _record(value: Any, stem: str, prefix: str, clock: Clock) -> Write:
    if not (isinstance(value, dict) and "text" in value):
        raise InvalidInputError(_UNKNOWN)
    # Ignoring one could lose it, or store a "private" text for all to read.
    if unknown := next((field for field in value if field not in _RECORD_FIELDS), None):
        raise InvalidInputError(f"unknown field {unknown!r:.60}; a record has {', '.join(_RECORD_FIELDS)}")
    key = value.get("key", f"{stem}/{digest(repr(sorted(value.items())))}")
    write = write_of(clock, "put", **value | {"key": key})
    return write_of(clock, "put", names.joined(prefix, key), write.text, None, write.at, write.verbatim)


def _remembered(turn: Turn, prefix: str, clock: Clock, zone: tzinfo | None) -> Write:
    metadata = {"role": turn.role if turn.speaker else None, "conversation": turn.title}
    given = {name: value for name, value in metadata.items() if value}
    fields = intake.fields_of(given, turn.session, turn.speaker or turn.role, None)
    key = names.joined(prefix or _CHATS, turn.name)
    return intake.writes_of(clock, turn.text, key, turn.at, fields, zone)[0]
