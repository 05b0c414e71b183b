"""A key's part of a table: its heading, the records that still shape its text, then its history."""

from collections.abc import Iterable
from typing import NamedTuple

from agent_memory.store import timeline
from agent_memory.store.lsm import record
from agent_memory.store.lsm.record import CLEARS, FINAL, SEVERAL
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.records import Version


class Section(NamedTuple):
    data: bytes
    head_size: int
    """The heading and the live records: all that `get` reads, however long the history."""
    shape: int
    seq: int
    """Of the newest record."""


def item_of(key: str, version: Version) -> record.Item:
    encoded = key.encode()
    data, text_start = record.encode(encoded, hash_key(encoded), record.title_of(version), version.text)
    return key, data, record.shape_of(version.kind, version.dated, text_start)


def section_of(key: str, versions: Iterable[Version]) -> Section:
    """From at least one record, in the order written."""
    singles = []
    for version in versions:
        _, data, shape = item_of(key, version)
        singles.append(Section(data, len(data), shape, version.seq))
    return combine(key, reversed(singles))


def combine(key: str, newest_first: Iterable[Section]) -> Section:
    """One section for several. Records are parsed only where no put or delete settles the matter."""
    sections = []
    for section in newest_first:
        sections.append(section)
        if section.shape & CLEARS:
            break
    newest = sections[0]
    if len(sections) == 1:
        return newest

    body_start = newest.data.index(b"\n") + 2
    if newest.shape & FINAL:
        data = b"".join([newest.data, *(older.data[body_start:] for older in sections[1:])])
        return Section(
            data, newest.head_size, newest.shape | SEVERAL | sections[-1].shape & CLEARS, newest.seq
        )

    key_hash = hash_key(key.encode())
    candidates: list[tuple[Version, bytes]] = []
    history: list[bytes] = []
    final = 0
    for data, head_size, shape, _ in sections:
        if not final:
            head = data[:head_size]
            candidates += [
                (version, head[start:end]) for version, start, end in record.decode(head, key_hash)
            ]
        history.append(data[body_start if final else head_size :])
        final |= shape & FINAL

    live = {version.seq for version in timeline.live([version for version, _ in reversed(candidates)])}
    head = newest.data[:body_start] + b"".join(data for version, data in candidates if version.seq in live)
    outdated = [data for version, data in candidates if version.seq not in live]
    shape = final | SEVERAL | sections[-1].shape & CLEARS
    return Section(b"".join([head, *outdated, *history]), len(head), shape, newest.seq)
