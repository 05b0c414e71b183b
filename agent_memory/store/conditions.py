"""When a conditional write or a summary may be committed. A store asks while it keeps other writers out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from agent_memory.errors import ConflictError
from agent_memory.store import timeline
from agent_memory.store.audiences import describe
from agent_memory.store.records import History, Summary, Version


class Superseded(Exception):
    """A summary no longer fits its key's history."""


def check_seq(
    space: str, key: str, if_seq: int, current: Sequence[Version], newest_seq: Callable[[str], int]
) -> None:
    current_seq = timeline.seq_of(timeline.present(current))
    if current_seq != if_seq and not 0 < current_seq < if_seq <= newest_seq(key):
        found = f"is at sequence number {current_seq}" if current_seq else "does not exist"
        raise ConflictError(f"{describe(space, key)} {found}, but if_seq is {if_seq}", current_seq)


def renumbered(space: str, history: History, stored: Sequence[Version], first_seq: int) -> list[Version]:
    """The records that a restore adds to those that are stored."""
    if [each.seq for each in stored] != list(history.held):
        raise ConflictError(f"{describe(space, history.key)} has changed")
    seqs, new = [0, *history.held], list[Version]()
    for version in history.records[len(history.held) :]:
        seqs.append(first_seq + len(new))
        covers = version.covers and (seqs[version.covers[0]], seqs[version.covers[1]])
        new.append(replace(version, seq=seqs[-1], covers=covers))
    return new


def check_summary(history: Sequence[Version], summary: Summary) -> None:
    first, last = summary.sources[0], summary.sources[-1]
    originals = (version.seq for version in history if version.is_original and first <= version.seq <= last)
    if tuple(originals) != tuple(summary.sources):
        raise Superseded
    check_nothing_intervened(history, summary)


def check_nothing_intervened(records: Sequence[Version], summary: Summary) -> None:
    for version in records:
        if version.seq > summary.seen_seq and (version.kind not in ("put", "append") or version.verbatim):
            raise Superseded
