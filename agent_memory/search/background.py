"""Decides which namespace's index the background works on next. Only those that have an index count."""

import os
import threading
from contextlib import ExitStack
from pathlib import Path
from time import monotonic

from agent_memory.errors import CursorExpiredError, ModelError
from agent_memory.search.embedding import Embedding
from agent_memory.search.folder import Folder, Manifest
from agent_memory.search.open_indexes import OpenIndexes
from agent_memory.store import keys
from agent_memory.store.protocol import Store

_LEASE_SECONDS = 120.0
_RETRY_MODEL_SECONDS = 60.0
_SLOW_SURVEY_SECONDS = 0.01
_REST_PER_SURVEY = 100
"""After a slow look at all namespaces, rest this many times as long, so that thousands cost 1% of a core."""


class Background:
    def __init__(self, store: Store, directory: Path, embedding: Embedding, indexes: OpenIndexes) -> None:
        self._store, self._directory, self._embedding, self._indexes = store, directory, embedding, indexes
        self._lock = threading.Lock()
        self._due: dict[str, None] = {}
        self._survey_after = self._retry_after = 0.0
        # Held from slice to slice, or two processes would take turns at embedding the same passages.
        self._lease = ExitStack()
        self._lease_until = 0.0

    def notice(self, namespace: str) -> None:
        """A search found this namespace's vectors behind, which is worth working on even when not idle."""
        self._due[namespace] = None

    def step(self, idle: bool) -> bool:
        with self._lock:
            did_work = False
            try:
                if monotonic() >= self._retry_after:
                    did_work = self._work() or (idle and self._survey() and self._work())
            except ModelError:
                self._retry_after = monotonic() + _RETRY_MODEL_SECONDS
                raise
            finally:
                if not did_work:
                    self._release()
            return did_work

    def close(self) -> None:
        with self._lock:
            self._retry_after = float("inf")
            self._release()

    def _work(self) -> bool:
        if not (self._due and self._embedding.is_recorded() and self._hold_lease()):
            return False
        from agent_memory.search.vectors import DamagedIndexError

        for namespace in list(self._due):
            try:
                if (self._indexes.peek(namespace) or self._indexes.get(namespace)).step():
                    return True
            except DamagedIndexError:
                return True
            del self._due[namespace]
        return False

    def _survey(self) -> bool:
        """Queues the namespaces whose indexes are behind, and says whether any is queued."""
        started = monotonic()
        if started >= self._survey_after:
            followers = self._indexes.all()
            names = [*followers]
            if os.path.isdir(self._directory) and not self._store.read_only:
                names += [keys.DEFAULT_NAMESPACE, *self._store.namespaces()]
            for name in dict.fromkeys(names):
                if followers[name].has_work() if name in followers else self._is_behind(name):
                    self._due[name] = None
            if (seconds := monotonic() - started) > _SLOW_SURVEY_SECONDS and not self._due:
                self._survey_after = monotonic() + min(_REST_PER_SURVEY, len(names) / 10) * seconds
        return bool(self._due)

    def _is_behind(self, namespace: str) -> bool:
        manifest = Folder.of(self._directory, namespace).manifest()
        if manifest is None or manifest.embedder != self._embedding.name:
            return False
        return self._lags(namespace, manifest)

    def is_saved(self, namespace: str) -> bool:
        manifest = Folder.of(self._directory, namespace).manifest()
        if manifest is None or manifest.embedder != self._embedding.name:
            return not any(self._store.keys(namespace))
        return not self._lags(namespace, manifest)

    def _lags(self, namespace: str, manifest: Manifest) -> bool:
        if manifest.behind or manifest.cursor is None:
            return True
        try:
            return bool(self._store.changes(namespace, manifest.cursor).keys)
        except CursorExpiredError:
            return True

    def _hold_lease(self) -> bool:
        if self._store.read_only or monotonic() < self._lease_until:
            return True
        self._release()
        if self._lease.enter_context(self._store.lease("search-index", _LEASE_SECONDS)):
            self._lease_until = monotonic() + _LEASE_SECONDS / 2
        return self._lease_until > 0

    def _release(self) -> None:
        self._lease_until = 0.0
        self._lease.close()
