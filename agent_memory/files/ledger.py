"""The hidden part of an export: all that the visible files cannot say. docs/files.md has its format."""

import fcntl
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_64_hexdigest

from agent_memory.clock import parse_time
from agent_memory.errors import InvalidInputError, NewerFormatError
from agent_memory.files import names
from agent_memory.files.reach import Extent
from agent_memory.store.audiences import Audience, parted, space_of
from agent_memory.store.keys import check_key, check_text
from agent_memory.store.records import Version

FOLDER = ".agent-memory-export"
NAME = f"{FOLDER}/ledger.jsonl"
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape raises."""

_FORMAT = 1
_KINDS = ("put", "append", "summary", "revert", "mark")
_encode = json.JSONEncoder(ensure_ascii=False, default=datetime.isoformat).encode


class Entry(NamedTuple):
    """One memory."""

    space: str
    key: str
    path: str
    checksum: str
    """Of the text that export last wrote to the file."""
    records: Sequence[Version]
    """Numbered from 1. There are none if the memory is gone and its file was kept for an edit."""


@dataclass(slots=True)
class Ledger:
    extent: Extent
    id: str = ""
    """New whenever the ledger changes."""
    teams: list[dict[str, Any]] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)
    """By space."""
    decisions: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By space."""
    entries: list[Entry] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict, compare=False)


def checksum_of(text: str) -> str:
    return xxh3_64_hexdigest(text.encode())


def renumbered(history: Sequence[Version]) -> list[Version]:
    """Sequence numbers mean nothing in another store."""
    numbers = {record.seq: number for number, record in enumerate(history, 1)}
    return [
        Version(
            numbers[each.seq],
            "put" if each.kind == "set" else each.kind,
            each.at,
            each.text,
            each.dated,
            each.verbatim,
            each.covers and (numbers[each.covers[0]], numbers[each.covers[1]]),
            each.note,
        )
        for each in history
    ]


def is_export(folder: Path) -> bool:
    return (folder / NAME).is_file()


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """So that nobody reads or writes an export that another is halfway through."""
    descriptor = os.open(root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read(root: Path) -> Ledger | None:
    """A line that is damaged is named in `faults`, and costs only what it held."""
    if not is_export(root):
        return None
    with (root / NAME).open("rb") as file:
        ledger = _opened_with(file.readline(), root)
        entries: dict[tuple[str, str], Entry] = {}
        for number, line in enumerate(file, 2):
            try:
                fields = json.loads(line)
                if "key" in fields:
                    entry = _entry_of(fields)
                    entries[entry.space, entry.key] = entry
                else:
                    space, folder, decided = _space_of(fields), fields["folder"], dict(fields["decisions"])
                    if not isinstance(decided.get("records", []), list):
                        raise ValueError("its decisions are not a list")
                    ledger.folders[space] = "" if folder == "" else _checked_path(folder)
                    ledger.decisions[space] = decided
            except MALFORMED as error:
                ledger.faults[f"{NAME}:{number}"] = f"this line is damaged: {error}"
    ledger.entries = list(entries.values())
    return ledger


def lines_of(ledger: Ledger) -> Iterable[bytes]:
    def objects() -> Iterator[dict[str, Any]]:
        yield {"format": _FORMAT, "id": ledger.id, "extent": ledger.extent, "teams": ledger.teams}
        for space, folder in ledger.folders.items():
            yield _place_of(space) | {"folder": folder, "decisions": ledger.decisions[space]}
        for space, key, path, checksum, records in ledger.entries:
            history = list(map(_fields_of, records))
            yield _place_of(space) | {"key": key, "path": path, "checksum": checksum, "history": history}

    return (_encode(each).encode() + b"\n" for each in objects())


def _opened_with(line: bytes, root: Path) -> Ledger:
    try:
        header = json.loads(line)
        if header["format"] > _FORMAT:
            raise NewerFormatError(f"{root} was exported by a later release. Upgrade to read it.")
        namespace, agent, audience = header["extent"]
        return Ledger((namespace, agent, audience), str(header["id"]), list(header["teams"]))
    except MALFORMED as error:
        raise InvalidInputError(f"the first line of {root / NAME} is damaged: {error}") from None


def _place_of(space: str) -> dict[str, Any]:
    namespace, audience = parted(space)
    return {"namespace": namespace, "audience": list(filter(None, audience))}


def _space_of(fields: dict[str, Any]) -> str:
    """Nothing has a default here: what is unclear must not become global."""
    if (namespace := fields["namespace"]) != "":
        check_key(namespace, "namespace")
    visibility, *name = fields["audience"]
    audience = Audience("team", None, *name) if visibility == "team" else Audience(visibility, *name)
    audience.check()
    return space_of(namespace, audience)


def _checked_path(path: str) -> str:
    check_text(path, "path")
    if not names.is_inside(path):
        raise ValueError(f"the path {path!r:.80} leads out of the export")
    return path


def _entry_of(fields: dict[str, Any]) -> Entry:
    check_key(fields["key"])
    if not names.is_markdown(path := _checked_path(fields["path"])):
        raise ValueError(f"{path!r:.80} is no Markdown file")
    records: list[Version] = []
    for each in fields["history"]:
        records.append(_record_of(each, records))
    return Entry(_space_of(fields), fields["key"], path, str(fields["checksum"]), records)


def _fields_of(record: Version) -> dict[str, Any]:
    optional = {"dated": record.dated, "covers": record.covers, "note": record.note}
    fields = {"kind": record.kind, "at": record.at, "text": record.text}
    marks = {} if record.verbatim is None else {"verbatim": record.verbatim}
    return {**fields, **marks, **{name: value for name, value in optional.items() if value}}


def _record_of(fields: dict[str, Any], earlier: Sequence[Version]) -> Version:
    check_text(text := fields["text"])
    check_text(note := fields.get("note", ""), "note")
    kind, verbatim = fields["kind"], fields.get("verbatim")
    if kind not in _KINDS or not isinstance(verbatim, bool | None):
        raise ValueError(f"record {len(earlier) + 1} is of no known kind")
    record = Version(
        len(earlier) + 1, kind, parse_time(fields["at"], "at"), text, "dated" in fields, verbatim
    )
    if kind != "summary":
        return record
    first, last = fields["covers"]
    if not (0 < first <= last and earlier[first - 1].is_original and earlier[last - 1].is_original):
        raise ValueError(f"summary {record.seq} covers versions that are not there")
    return replace(record, covers=(int(first), int(last)), note=note)
