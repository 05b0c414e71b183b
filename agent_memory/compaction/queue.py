"""The keys that may need a merge. Derived from the store, so losing it loses nothing."""

import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from operator import attrgetter
from time import monotonic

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
    noticed_at: float = 0.0
    """When this process learnt of its last change, by the monotonic clock."""
    cursor: str | None = None
    """From before that change."""

    @property
    def name(self) -> tuple[str, str]:
        return self.namespace, self.key


def in_turns(names: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Each namespace's first key, then each one's second, and so on."""
    turns = defaultdict[str, Iterator[int]](count)
    return sorted(names, key=lambda name: next(turns[name[0]]))


class MergeQueue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._namespaces = OrderedDict[str, OrderedDict[str, Candidate]]()
        self._cursor: str | None = None
        self._keys_since_saved = 0

    def refresh(self) -> None:
        """Takes in the keys that changed since the last call."""
        with self._lock:
            cursor = self._cursor or self._store.get(keys.DEFAULT_NAMESPACE, _CURSOR_KEY)
            changed, self._cursor = self._store.revisions(cursor)
            self._keys_since_saved += len(changed)
            now = monotonic()
            for namespace, key in changed:
                waiting = self._namespaces.setdefault(namespace, OrderedDict())
                # A new object, so that `remove` can tell that the key changed while it was being merged.
                old = waiting.get(key)
                rests_until_step = old.rests_until_step if old else 0
                waiting[key] = Candidate(namespace, key, None, rests_until_step, now, cursor)

    def candidates(self) -> list[Candidate]:
        with self._lock:
            return [candidate for waiting in self._namespaces.values() for candidate in waiting.values()]

    def rotation(self) -> Iterator[Candidate]:
        """One round, with the namespaces in turn. What is taken goes to the back, and so holds up nothing."""
        with self._lock:
            turns = deque((namespace, len(waiting)) for namespace, waiting in self._namespaces.items())
        while turns:
            namespace, keys_left = turns.popleft()
            with self._lock:
                if not (waiting := self._namespaces.get(namespace)):
                    continue
                candidate = next(iter(waiting.values()))
                waiting.move_to_end(candidate.key)
                self._namespaces.move_to_end(namespace)
            if keys_left > 1:
                turns.append((namespace, keys_left - 1))
            yield candidate

    def remove(self, candidate: Candidate) -> None:
        with self._lock:
            if (waiting := self._namespaces.get(candidate.namespace)) and waiting.get(
                candidate.key
            ) is candidate:
                del waiting[candidate.key]
                if not waiting:
                    del self._namespaces[candidate.namespace]

    def save_cursor(self) -> None:
        """Spares the next process from reading the finished histories again, if there are enough of them."""
        with self._lock:
            if self._keys_since_saved < _KEYS_WORTH_A_CURSOR:
                return
            # In a busy store some key always waits.
            waiting = [candidate for each in self._namespaces.values() for candidate in each.values()]
            if cursor := min(waiting, key=attrgetter("noticed_at")).cursor if waiting else self._cursor:
                self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", _CURSOR_KEY, cursor)])
                self._keys_since_saved = len(waiting)
