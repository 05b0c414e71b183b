"""The one file that says which tables and logs make up the store."""

import json
import os
import re
from contextlib import suppress
from typing import NamedTuple

from agent_memory.errors import CorruptionError, NewerFormatError
from agent_memory.store.audiences import namespace_of
from agent_memory.store.keys import DERIVED
from agent_memory.store.lsm.record import checksum

FORMAT_VERSION = 1

_DERIVED_MARK = "~"
_FIRST_LINE = re.compile(rb"agent-memory format (\d{1,9})(?: checksum ([0-9a-f]{16})\n)?")


class TableInfo(NamedTuple):
    number: int
    size_bytes: int
    checksum: int
    keys: int
    tombstones: int
    last_seq: int
    first_key: str
    last_key: str


class Run(NamedTuple):
    """Tables in key order, with no key in two of them."""

    is_merged: bool
    """False for what a flush wrote, which is level 0. Each merged run is a level of its own."""
    tables: tuple[TableInfo, ...]

    @property
    def size_bytes(self) -> int:
        return sum(table.size_bytes for table in self.tables)

    @property
    def tombstones(self) -> int:
        return sum(table.tombstones for table in self.tables)


class Origin(NamedTuple):
    """The store that a migration copied, and how it left this one."""

    store_id: str
    generation: int
    last_seq: int
    is_finished: bool


class Manifest(NamedTuple):
    store_id: str
    generation: int
    first_log: int
    """The oldest log that is not yet in a table."""
    last_seq: int
    """Of the last record before that log."""
    next_table: int
    runs: tuple[Run, ...]
    """Newest first."""
    dropped_tombstones: dict[str, int]
    """By namespace bucket: the newest tombstone that compaction dropped. Older feed cursors have expired."""
    erasures: dict[str, int]
    """By namespace bucket: the generation of the last erase. Older feed cursors have expired."""
    origin: Origin | None = None

    @property
    def tables(self) -> list[TableInfo]:
        return [table for run in self.runs for table in run.tables]


def new_store_id() -> str:
    return os.urandom(8).hex()


def bucket_of(namespace: str) -> str:
    """Keeps the manifest small however many namespaces there are, and free of the names of erased ones."""
    return f"{_DERIVED_MARK * namespace.startswith(DERIVED)}{checksum(namespace.encode()) % 256:02x}"


def audiences_bucket_of(namespace: str) -> str:
    """Stands for all of its private and team spaces, also those that are gone."""
    return "+" + bucket_of(namespace)


def buckets_of(space: str) -> list[str]:
    """Where a loss in it is noted."""
    namespace = namespace_of(space)
    is_an_audience = namespace != space and not space.startswith(DERIVED)
    return [bucket_of(space), *[audiences_bucket_of(namespace)] * is_an_audience]


def is_users_bucket(bucket: str) -> bool:
    return not bucket.startswith(_DERIVED_MARK)


def encode(manifest: Manifest) -> bytes:
    runs = [run._asdict() for run in manifest.runs]  # A table stays a list, which is much quicker to read.
    fields = {name: value for name, value in manifest._asdict().items() if value is not None}
    body = json.dumps({**fields, "runs": runs}, ensure_ascii=False).encode() + b"\n"
    return b"agent-memory format %d checksum %016x\n%b" % (FORMAT_VERSION, checksum(body), body)


def decode(data: bytes, path: str) -> Manifest:
    first_line = _FIRST_LINE.match(data)
    if first_line and int(first_line[1]) > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} is in format {int(first_line[1])}, and this release reads up to format {FORMAT_VERSION}."
            " Upgrade agent-memory."
        )
    body = data[first_line.end() :] if first_line else b""
    if first_line and int(first_line[1]) >= 1 and first_line[2] == b"%016x" % checksum(body):
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if _is_well_formed(manifest := _parsed(body)):
                return manifest
    raise CorruptionError(f"{path} is damaged or was edited")


def _is_well_formed(manifest: Manifest) -> bool:
    numbers = [manifest.generation, manifest.first_log, manifest.last_seq, manifest.next_table]
    numbers += [*manifest.dropped_tombstones.values(), *manifest.erasures.values()]
    texts = [manifest.store_id, *manifest.dropped_tombstones, *manifest.erasures]
    flags = [run.is_merged for run in manifest.runs]
    if origin := manifest.origin:
        texts.append(origin.store_id)
        numbers += origin.generation, origin.last_seq
        flags.append(origin.is_finished)
    for table in manifest.tables:
        numbers += table[:6]
        texts += table[6:]
    "".join(texts).encode()  # Raises unless all are text.
    return (
        set(map(type, numbers)) == {int}
        and 0 <= min(numbers) <= max(numbers) < 1 << 64
        and set(map(type, flags)) <= {bool}
        and all(run.tables for run in manifest.runs)
    )


def _parsed(body: bytes) -> Manifest:
    fields = json.loads(body)
    fields["runs"] = tuple(
        Run(run["is_merged"], tuple(map(TableInfo._make, run["tables"]))) for run in fields["runs"]
    )
    if "origin" in fields:
        fields["origin"] = Origin(*fields["origin"])
    return Manifest(**fields)
