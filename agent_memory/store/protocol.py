"""The contract between the product and wherever its data lives."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from agent_memory.store.records import Changes, History, Replay, Revisions, Selection, Summary, Version, Write


class Store(Protocol):
    """A versioned key space, safe to share between threads and processes.

    Callers validate keys and texts (`store.keys`). Sequence numbers grow, and compare only within a
    namespace. Every read sees every write that was acknowledged before it began, by any process.
    """

    @property
    def read_only(self) -> bool: ...

    @property
    def is_remote(self) -> bool:
        """Whether it is a server that many machines share. Each call then costs a round trip."""

    def write(self, namespace: str, writes: Sequence[Write]) -> int:
        """Applies all of the writes or none, and returns the sequence number of the last.

        Conditions are checked against the state before the batch; a failed one raises `ConflictError`.
        """

    def summarize(self, namespace: str, key: str, summary: Summary) -> int | None:
        """Adds a summary, unless a delete, erase, revert, rival summary or `verbatim` came in between."""

    def restore(self, namespace: str, histories: Sequence[History]) -> int:
        """As `write`, for records from elsewhere. They keep their times, and get new sequence numbers."""

    def get(self, namespace: str, key: str, raw: bool = False) -> str | None:
        """What the key says now. Its cost does not grow with the key's history."""

    def current(self, namespace: str, key: str) -> list[Version]:
        """Enough records for `timeline.present` and `timeline.shown`, as cheaply as `get`."""

    def currents(self, namespace: str, keys: Sequence[str]) -> list[list[Version]]:
        """As `current` for each key, in one go."""

    def history(self, namespace: str, key: str) -> list[Version]:
        """Every record since the key's last delete, reverts and marks included, in the order written."""

    def histories(self, namespace: str, keys: Iterable[str]) -> Iterator[tuple[str, list[Version]]]:
        """As `history` for each key, but faster, and without summaries' `sources`."""

    def scan(
        self, namespace: str, prefix: str = "", raw: bool = False, start: str = ""
    ) -> Iterator[tuple[str, str]]:
        """Keys and texts in key order from `start` on, as they were when `scan` was called."""

    def first_pages(self, namespace: str, folders: Sequence[str], count: int) -> list[list[tuple[str, str]]]:
        """The first `count` of a raw `scan` for each of these prefixes, which end in a slash, in one go."""

    def keys(self, namespace: str, prefix: str = "", start: str = "") -> Iterator[str]:
        """As `scan`, without reading the texts."""

    def namespaces(self, derived: bool = False) -> list[str]:
        """The users' named spaces, or else the derived ones, that hold an ordinary key. In order."""

    def spaces(self, namespace: str) -> list[str]:
        """Those of its audiences, but the global one, of which any record or derived record is left."""

    def changes(self, namespace: str, cursor: str | None) -> Changes:
        """The users' keys that changed since `cursor`; with None, all of them, and maybe some deleted ones.

        Takes microseconds when nothing changed. Raises `CursorExpiredError` once a key may have vanished
        unreported: after an erase, or when compaction has dropped a tombstone newer than the cursor.
        """

    def revisions(self, cursor: str | None) -> Revisions:
        """The users' keys, in all their namespaces, that changed since `cursor` and may hold several records.

        This cursor never expires.
        """

    def replay(self, cursor: str | None, selection: Selection, limit: int) -> Replay:
        """Some of the records written since `cursor`, in order. With None there are none, only a cursor.

        It covers all namespaces and internal keys, but no record that a later delete or set hides. Its cost
        does not grow with the number of namespaces. A cursor of another store is a gap that ends now.
        """

    def activity(self) -> int:
        """Changes whenever anyone writes, so that background work can wait for a quiet moment."""

    def erase(self, namespace: str, key: str, seq: int | None = None) -> None:
        """Removes a key from every file, or one of its versions and the summaries made from it."""

    def erase_keys(self, namespace: str, keys: Iterable[str]) -> None:
        """As `erase` for each of these keys, in one pass."""

    def erase_prefix(self, namespace: str, prefix: str) -> None:
        """Removes keys from every file. The empty prefix is the whole namespace, internal keys included."""

    def lease(self, name: str, seconds: float) -> AbstractContextManager[bool]:
        """Claims a piece of background work without waiting, and says whether the claim succeeded.

        It ends on exit, on its holder's death or after `seconds`, so commit results conditionally.
        """

    def sync(self) -> None:
        """Makes all that this process has read or written durable. Call it before saving a cursor."""

    def maintain(self, idle: bool) -> bool:
        """Does one piece of housekeeping, if any is due and nobody else is at it. Says whether it did."""

    def flush(self) -> None: ...

    def compact(self) -> None: ...

    def stats(self) -> dict[str, Any]: ...

    def interrupt(self) -> None:
        """Makes `maintain` return soon, ahead of a `close`."""

    def close(self) -> None: ...
