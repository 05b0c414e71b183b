"""What goes into a store and what comes out of it."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

Kind = Literal[
    "put",  # the state from now on
    "append",  # this too
    "summary",  # a merge of earlier puts and appends
    "revert",  # withdraws the summaries before it
    "mark",  # no text: stands in for an erased version
    "delete",  # hides everything before it
    "set",  # a delete and a put in one, for bookkeeping that keeps no history
]


@dataclass(slots=True)
class Write:
    kind: Kind
    key: str
    text: str = ""
    at: datetime | None = None
    """When the text became true, in UTC. None means now, and after every earlier write."""
    verbatim: bool | None = None
    """Sets or clears the key's exemption from merging. None leaves it as it is."""
    if_seq: int | None = None
    """Write only if the key's text has not changed since this sequence number; 0, only if it has none."""


@dataclass(slots=True)
class Version:
    """One record in a key's history."""

    seq: int
    kind: Kind
    at: datetime
    text: str
    dated: bool = False
    """Whether the writer gave `at`, rather than the clock."""
    verbatim: bool | None = None
    covers: tuple[int, int] | None = None
    """For a summary: the first and last sequence number of its sources."""
    note: str = ""
    """For a summary: one line on what made it."""
    reverted: bool = False
    # Shared by all summaries of a key, so that a long, often merged history stays linear in memory.
    _originals: tuple[int, ...] = field(default=(), repr=False, compare=False)

    @property
    def is_original(self) -> bool:
        """Whether a user wrote it."""
        return self.kind in ("put", "append", "set")

    @property
    def sources(self) -> tuple[int, ...]:
        """The sequence numbers of the versions that this summary merges. Empty for an original."""
        if self.covers is None:
            return ()
        first, last = self.covers
        return self._originals[bisect_left(self._originals, first) : bisect_right(self._originals, last)]


@dataclass(frozen=True, slots=True)
class Summary:
    """A merge that is ready to commit."""

    text: str
    sources: tuple[int, ...]
    """Ascending, and leaving out no original between the first and the last."""
    seen_seq: int
    """The highest sequence number in the history that was merged."""
    note: str


class TablePage(NamedTuple):
    text: str
    page: int
    pages: int


class History(NamedTuple):
    """What a key is to hold, for `Store.restore`."""

    key: str
    records: Sequence[Version]
    """In the order written, numbered from 1. A summary's `covers` are in those numbers."""
    held: Sequence[int] = ()
    """The sequence numbers of the first few, if the key has them already. It must have no others."""


class Changes(NamedTuple):
    keys: dict[str, int]
    """Each key written or deleted since the cursor, with the sequence number of its newest record."""
    cursor: str


class Revisions(NamedTuple):
    keys: list[tuple[str, str]]
    """(namespace, key) pairs."""
    cursor: str


class Selection(NamedTuple):
    """The part of a store that a replay is about."""

    admits: Callable[[str, str], bool]
    """Takes a namespace and a key. It is first called after the records have been fixed."""
    spaces: Collection[str] | None = None
    """The users' namespaces in which a loss is a gap. None is all of them."""
    audiences_of: Collection[str] = ()
    """Namespaces whose other audiences count too."""


class Step(NamedTuple):
    """One record, and what it did to its key."""

    namespace: str
    key: str
    record: Version
    is_first: bool
    """Whether the key had no text before."""
    text: str | None
    """What the key said afterwards. For an append, only what it added."""
    previous: str | None
    """What it said before. None for an append, a delete and a set."""
    cursor: str
    """To go on right after this record."""


class Replay(NamedTuple):
    steps: list[Step]
    cursor: str
    has_more: bool
    gap: str | None
    """If a key may have vanished unreported, a cursor for the same steps that does not say so again."""
