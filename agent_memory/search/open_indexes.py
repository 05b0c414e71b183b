"""The namespaces whose indexes this process holds in memory: those most recently used, within bounds."""

import threading
from collections import OrderedDict
from pathlib import Path
from typing import TYPE_CHECKING

from agent_memory.search.embedding import Embedding
from agent_memory.search.folder import Folder
from agent_memory.store.protocol import Store

if TYPE_CHECKING:
    from agent_memory.search.follower import Follower

MAX_OPEN_NAMESPACES = 256
_MAX_OTHER_ROWS = 300_000


class OpenIndexes:
    def __init__(self, store: Store, directory: Path, embedding: Embedding) -> None:
        self._store, self._directory, self._embedding = store, directory, embedding
        self._lock = threading.Lock()
        self._followers: OrderedDict[str, Follower] = OrderedDict()

    def all(self) -> "dict[str, Follower]":
        with self._lock:
            return dict(self._followers)

    def peek(self, namespace: str) -> "Follower | None":
        return self._followers.get(namespace)

    def get(self, namespace: str) -> "Follower":
        from agent_memory.search.follower import Follower

        evicted = []
        with self._lock:
            if namespace not in self._followers:
                rows = sum([follower.view.row_count for follower in self._followers.values()])
                # The most recent stays whatever its size, so that a search may name two large namespaces.
                while len(self._followers) >= MAX_OPEN_NAMESPACES or (
                    rows > _MAX_OTHER_ROWS and len(self._followers) > 1
                ):
                    evicted.append(self._followers.popitem(last=False)[1])
                    rows -= evicted[-1].view.row_count
                folder = Folder.of(self._directory, namespace)
                self._followers[namespace] = Follower(self._store, namespace, folder, self._embedding)
            self._followers.move_to_end(namespace)
            follower = self._followers[namespace]
        for old in evicted:
            old.save()
        return follower

    def close(self) -> None:
        with self._lock:
            followers, self._followers = self._followers, OrderedDict()
        for follower in followers.values():
            follower.save()
