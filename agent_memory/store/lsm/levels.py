"""The tables of one manifest, and point lookups across them."""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from agent_memory.errors import CorruptionError
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import Manifest
from agent_memory.store.lsm.record import TEXT_SHIFT, TOMBSTONE
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.table import UNSETTLED, Table

_CACHE_OVERHEAD_BYTES = 180
_CACHE_TURNOVER = 16
_KEYS_PER_MISS = 32
"""A store that fits the cache is read whole once lookups have missed one key in this many."""


class Levels:
    """Immutable but for its cache, which therefore never goes stale."""

    def __init__(
        self, folder: Folder, manifest: Manifest, cache_bytes: int, previous: "Levels | None"
    ) -> None:
        loaded = {table.info: table for run in previous.runs for table in run} if previous else {}
        self.runs: list[list[Table]] = [
            [(loaded and loaded.get(info)) or Table(folder, info) for info in run.tables]
            for run in manifest.runs
        ]
        self.cache: dict[str, str] = {}
        self._cache_bytes = self._cache_room = cache_bytes
        self._bounded_runs = [([table.info.last_key for table in run[:-1]], run) for run in self.runs]
        self._oldest_run = self.runs[-1] if self.runs else None
        fits = sum(run.size_bytes for run in manifest.runs) <= cache_bytes // 2
        self._misses_to_preload = (
            sum(table.keys for table in manifest.tables) // _KEYS_PER_MISS if fits else 0
        )

    def candidates(self, key: str, key_hash: int) -> list[Table]:
        """The tables that may hold the key, newest first."""
        return [
            table
            for bounds, run in self._bounded_runs
            if (table := run[bisect_left(bounds, key)]).may_hold(key, key_hash)
        ]

    def text(self, key: str) -> object:
        """The key's text, None if it has none, or `UNSETTLED`."""
        encoded = key.encode()
        key_hash = hash_key(encoded)
        for bounds, run in self._bounded_runs:
            table = run[bisect_left(bounds, key)]
            # A key that has come this far is usually there, so the last filter would save nothing.
            if ((run is self._oldest_run and table.index) or table.may_hold(key, key_hash)) and (
                found := table.find(encoded, key_hash)
            ):
                head, entry = found
                if text_start := entry[6] >> TEXT_SHIFT:
                    return head[text_start:-2].decode()
                return None if entry[6] & TOMBSTONE else UNSETTLED
        return None

    def remember(self, key: str, text: str) -> None:
        """Fills the cache, keeps it for a while, then starts over. Reads that miss pay almost nothing."""
        room = self._cache_room = self._cache_room - _CACHE_OVERHEAD_BYTES - text.__sizeof__()
        if room > 0:
            self.cache[key] = text
            if len(self.cache) == self._misses_to_preload:
                with suppress(CorruptionError, OSError):  # Trouble elsewhere is not this key's.
                    self._preload()
        elif room < -_CACHE_TURNOVER * self._cache_bytes:
            self.cache, self._cache_room = {}, self._cache_bytes

    def _preload(self) -> None:
        newest: dict[str, object] = {}
        for table in chain.from_iterable(reversed(self.runs)):
            span = range(table.info.keys)
            newest.update(
                zip(table.keys.between(0, len(span)), table.texts(table.entries_in(span)), strict=True)
            )
        texts = {key: text for key, text in newest.items() if type(text) is str}
        room = (
            self._cache_room - _CACHE_OVERHEAD_BYTES * len(texts) - sum(map(str.__sizeof__, texts.values()))
        )
        if room > 0:
            self.cache, self._cache_room = texts, room


def overlapping(run: list[Table], low: str, high: str) -> Iterator[Table]:
    for index in range(bisect_left(run, low, key=lambda table: table.info.last_key), len(run)):
        if run[index].info.first_key >= high:
            return
        yield run[index]
