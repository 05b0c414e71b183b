"""`migrate`: copies what differs, until a pass over both stores finds nothing that does."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Literal

from agent_memory.clock import system_clock
from agent_memory.errors import ConflictError, InvalidInputError, InvalidTypeError, StoreError
from agent_memory.migration.comparing import Comparison, Pair, batched
from agent_memory.migration.side import Side
from agent_memory.paths import data_dir, is_url
from agent_memory.store.audiences import describe
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_engine, open_store
from agent_memory.store.transfer import Replacement

Stage = Literal["copying", "indexing", "verifying"]
StageProgress = Callable[[Stage, int, int], None]
"""Gets the stage, the keys done and the keys in all. Indexing counts each namespace anew."""

_MAX_ROUNDS = 3
_BATCH_CHARS = 8 * 1024 * 1024
_KEYS_PER_REPORT = 256
_LEASE_SECONDS = 365 * 86_400.0  # It ends with its process.


@dataclass(frozen=True, slots=True)
class MigrationReport:
    """Of a copy that has been verified."""

    source: str
    target: str
    """Neither shows a password."""
    memories: int
    records: int
    """Every version, summary, derived record and setting."""
    vectors: int
    copied: int
    """The keys that this run wrote, hidden ones included."""
    removed: int
    """The keys that an earlier pass had copied, and that the source no longer has."""


def migrate(
    source: str | os.PathLike[str], target: str | os.PathLike[str], *, progress: StageProgress | None = None
) -> MigrationReport:
    """Copies a store with its history and vectors, and verifies the copy. Each is a folder or a URL.

    Call it again to resume or to catch up. Raises `ConflictError` if the source does not stop changing.
    """
    if source is None or target is None:  # Which elsewhere means the default store.
        raise InvalidTypeError("the source and the target must each be a folder or a postgresql:// URL")
    source, target = data_dir(source), data_dir(target)
    _check_apart(source, target)
    with ExitStack() as stack:
        for_reading = LSMConfig(read_only=True, create=False, cache_bytes=0)
        original = Side(stack.enter_context(closing(open_store(source, for_reading, system_clock))))
        copy = Side(stack.enter_context(closing(open_engine(target, LSMConfig(cache_bytes=0), system_clock))))
        if original.transfer.store_id == copy.transfer.store_id:
            raise InvalidInputError(f"{original.store.path} and {copy.store.path} are the same store")
        if copy.store.read_only:
            raise StoreError(f"{copy.store.path} is read-only")
        if not stack.enter_context(copy.store.lease("migration", _LEASE_SECONDS)):
            raise ConflictError(f"another migration to {copy.store.path} is running")
        return _Migration(original, copy, progress or (lambda *_: None)).run()


def _check_apart(source: str, target: str) -> None:
    if not (is_url(source) or is_url(target)) and Path(source).resolve() in Path(target).resolve().parents:
        raise InvalidInputError(f"{target} is inside the source. Migrate to a folder outside it.")


class _Migration:
    def __init__(self, source: Side, target: Side, progress: StageProgress) -> None:
        self._source, self._target, self._progress = source, target, progress
        self._source_id = source.transfer.store_id
        self._copied = self._removed = 0

    def run(self) -> MigrationReport:
        source, target = self._source.transfer, self._target.transfer
        target.check_takes(self._source_id)
        for rounds_left in reversed(range(_MAX_ROUNDS + 1)):
            state = source.state()
            if rounds_left < _MAX_ROUNDS:  # A copy that needs nothing stays open.
                target.begin(self._source_id, source.highest_seq())
                self._copy()
            if report := self._verified(is_last_try=not rounds_left, state_when_copied=state):
                return report
        raise ConflictError(
            f"{self._source.store.path} keeps changing, so the copy cannot be verified."
            " Stop its writers and migrate again, which copies only what has changed."
        )

    def _verified(self, is_last_try: bool, state_when_copied: object) -> MigrationReport | None:
        source, target = self._source.transfer, self._target.transfer
        state, counts = source.state(), Counter[str]()
        for pair in self._reporting("verifying", Comparison(self._source, self._target)):
            if pair.needs_replacing or pair.lacks_vectors:
                target.check_takes(self._source_id)
                if is_last_try and source.state() == state_when_copied:
                    raise StoreError(
                        f"the copy of {describe(pair.space, pair.key)} differs from the source's."
                        " Is the target's disk full, or is the source still being indexed?"
                    )
                return None
            counts["memories"] += not (pair.space.startswith(DERIVED) or pair.key.startswith(INTERNAL))
            counts["records"] += len(pair.original)
            counts["vectors"] += pair.vectors
        highest_seq, spaces = source.highest_seq(), source.every_space()
        if source.state() != state:  # A key that had been compared may be the one that changed.
            return None
        target.check_takes(self._source_id)
        target.finish(self._source_id, highest_seq, spaces)
        totals = counts["memories"], counts["records"], counts["vectors"], self._copied, self._removed
        return MigrationReport(self._source.store.path, self._target.store.path, *totals)

    def _copy(self) -> None:
        comparison = Comparison(self._source, self._target)
        differing = (pair for pair in self._reporting("copying", comparison) if pair.needs_replacing)
        for batch in batched(differing, _BATCH_CHARS):
            for space, pairs in groupby((pair for pair in batch if pair.copy), attrgetter("space")):
                comparison.target_index.forget(space, [pair.key for pair in pairs])
            self._target.transfer.take(
                [Replacement(pair.space, pair.key, pair.original, is_new=not pair.copy) for pair in batch]
            )
            self._copied += sum(bool(pair.original) for pair in batch)
            self._removed += sum(not pair.original for pair in batch)
        for space in self._target.transfer.every_space():
            if comparison.source_index.exists(space):
                lender = partial(comparison.source_index.searcher.vectors_for, space)
                comparison.target_index.fill(space, lender, partial(self._progress, "indexing"))

    def _reporting(self, stage: Stage, comparison: Comparison) -> Iterator[Pair]:
        done, total = 0, self._source.count_keys()
        for done, pair in enumerate(comparison.pairs(), 1):
            yield pair
            if done % _KEYS_PER_REPORT == 0:
                self._progress(stage, done, max(done, total))
        self._progress(stage, done, done)
