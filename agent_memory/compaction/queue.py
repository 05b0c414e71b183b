"""The keys that may need a merge. Derived from the store, so losing it loses nothing."""

import threading
from dataclasses import dataclass

from agent_memory.compaction.policy import Due
from agent_memory.store import keys
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

_CURSOR_KEY = keys.INTERNAL + "compaction/cursor"
_KEYS_WORTH_A_CURSOR = 64


@dataclass(slots=True)
class Candidate:
    namespace: str
    key: str
    due: Due | None = None
    """None until its history has been read since it last changed."""
    failures: int = 0
    rests_until_step: int = 0
    """While the store is busy, its history is not read again before this step."""


class MergeQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._candidates: dict[tuple[str, str], Candidate] = {}
        self._cursor: str | None = None
        self._keys_since_saved = 0

    def refresh(self) -> list[Candidate]:
        """The queue, with the keys that changed since the last call."""
        with self._lock:
            cursor = self._cursor or self._store.get(keys.DEFAULT_NAMESPACE, _CURSOR_KEY)
            changed, self._cursor = self._store.revisions(cursor)
            self._keys_since_saved += len(changed)
            for name in changed:
                # A new object, so that `remove` can tell that the key changed while it was being merged.
                old = self._candidates.get(name) or Candidate(*name)
                self._candidates[name] = Candidate(*name, None, old.failures, old.rests_until_step)
            return list(self._candidates.values())

    def remove(self, candidate: Candidate) -> None:
        name = candidate.namespace, candidate.key
        with self._lock:
            if self._candidates.get(name) is candidate:
                del self._candidates[name]

    def count_failure(self, candidate: Candidate) -> None:
        with self._lock:
            self._candidates.setdefault((candidate.namespace, candidate.key), candidate).failures += 1

    def save_cursor(self) -> bool:
        """Spares the next process from reading the finished histories again, if there are enough of them."""
        with self._lock:
            if self._candidates or not self._cursor or self._keys_since_saved < _KEYS_WORTH_A_CURSOR:
                return False
            self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", _CURSOR_KEY, self._cursor)])
            self._keys_since_saved = 0
            return True
