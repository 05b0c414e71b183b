"""The keys that may need a merge. Derived from the store, so losing it loses nothing."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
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
    rests_until_step: int = 0
    """While the store is busy, its history is not read again before this step."""

    @property
    def name(self) -> tuple[str, str]:
        return self.namespace, self.key


class MergeQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._candidates = OrderedDict[tuple[str, str], Candidate]()
        self._cursor: str | None = None
        self._keys_since_saved = 0

    def refresh(self) -> None:
        """Takes in the keys that changed since the last call."""
        with self._lock:
            cursor = self._cursor or self._store.get(keys.DEFAULT_NAMESPACE, _CURSOR_KEY)
            changed, self._cursor = self._store.revisions(cursor)
            self._keys_since_saved += len(changed)
            for name in changed:
                # A new object, so that `remove` can tell that the key changed while it was being merged.
                old = self._candidates.get(name)
                self._candidates[name] = Candidate(*name, None, old.rests_until_step if old else 0)

    def candidates(self) -> list[Candidate]:
        with self._lock:
            return list(self._candidates.values())

    def rotation(self) -> Iterator[Candidate]:
        """One round of the queue. Each key goes to the back as it is taken, so none can hold up the rest."""
        for _ in range(len(self._candidates)):
            with self._lock:
                if not self._candidates:
                    return
                name, candidate = next(iter(self._candidates.items()))
                self._candidates.move_to_end(name)
            yield candidate

    def remove(self, candidate: Candidate) -> None:
        with self._lock:
            if self._candidates.get(candidate.name) is candidate:
                del self._candidates[candidate.name]

    def save_cursor(self) -> None:
        """Spares the next process from reading the finished histories again, if there are enough of them."""
        with self._lock:
            if self._candidates or not self._cursor or self._keys_since_saved < _KEYS_WORTH_A_CURSOR:
                return
            self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", _CURSOR_KEY, self._cursor)])
            self._keys_since_saved = 0
