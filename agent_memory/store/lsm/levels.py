"""The tables of one manifest, and point lookups across them."""

from bisect import bisect_left
from collections.abc import Iterator

from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.manifest import Manifest
from agent_memory.store.lsm.record import TEXT_SHIFT, TOMBSTONE
from agent_memory.store.lsm.sidecar import BLOOM_MASKS, BLOOM_SHIFT
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.table import UNSETTLED, Table

_CACHE_OVERHEAD_BYTES = 180
_CACHE_TURNOVER = 16


class Levels:
    """Immutable but for its cache, which therefore never goes stale."""

    def __init__(
        self, folder: Folder, manifest: Manifest, cache_bytes: int, previous: "Levels | None"
    ) -> None:
        loaded = {table.info: table for run in previous.runs for table in run} if previous else {}
        self.runs: list[list[Table]] = [
            [loaded.get(info) or Table(folder, info) for info in run.tables] for run in manifest.runs
        ]
        self.cache: dict[str, str] = {}
        self._cache_bytes = self._cache_room = cache_bytes
        self._bounded_runs = [([table.info.last_key for table in run[:-1]], run) for run in self.runs]

    def candidates(self, key: str, key_hash: int) -> list[Table]:
        """The tables that may hold the key, newest first."""
        mask = BLOOM_MASKS[key_hash >> BLOOM_SHIFT]
        found = []
        for bounds, run in self._bounded_runs:
            table = run[bisect_left(bounds, key)]
            if not (words := table.bloom):
                if not table.info.first_key <= key <= table.info.last_key:
                    continue
                words = table.load_bloom()
            if words[key_hash % len(words)] & mask == mask:
                found.append(table)
        return found

    def text(self, key: str) -> object:
        """The key's text, None if it has none, or `UNSETTLED`."""
        encoded = key.encode()
        key_hash = hash_key(encoded)
        for table in self.candidates(key, key_hash):
            if found := table.find(encoded, key_hash):
                head, entry = found
                if text_start := entry[6] >> TEXT_SHIFT:
                    return head[text_start:-2].decode()
                return None if entry[6] & TOMBSTONE else UNSETTLED
        return None

    def remember(self, key: str, text: str) -> None:
        """Fills the cache, keeps it for a while, then starts over. Reads that miss pay almost nothing."""
        self._cache_room -= (len(text) if text.isascii() else 4 * len(text)) + _CACHE_OVERHEAD_BYTES
        if self._cache_room > 0:
            self.cache[key] = text
        elif self._cache_room < -_CACHE_TURNOVER * self._cache_bytes:
            self.cache, self._cache_room = {}, self._cache_bytes


def overlapping(run: list[Table], low: str, high: str) -> Iterator[Table]:
    for index in range(bisect_left(run, low, key=lambda table: table.info.last_key), len(run)):
        if run[index].info.first_key >= high:
            return
        yield run[index]
