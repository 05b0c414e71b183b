"""Wires the parts of one open store together, and ends them on close, on exit or when it is abandoned."""

import atexit
import os
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from agent_memory.clock import Clock, zone_called
from agent_memory.cognition.lanes import Cognition
from agent_memory.cognition.parts import Parts
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.lane import MergeLane
from agent_memory.config import Config
from agent_memory.errors import InvalidInputError
from agent_memory.models.chat import Chat, Model
from agent_memory.models.config import RERANK
from agent_memory.models.embedder import Embedder
from agent_memory.models.for_cognition import ChatModels
from agent_memory.models.for_search import embedder_in, reranker_in
from agent_memory.models.rerankers import ChatReranker, Reranker
from agent_memory.search.config import SearchConfig
from agent_memory.search.folder_searcher import FolderSearcher
from agent_memory.search.searcher import Searcher
from agent_memory.store.lsm.engine import LSMEngine
from agent_memory.store.lsm.filesystem import Filesystem, reporting_io_errors
from agent_memory.store.opening import open_store
from agent_memory.worker import CompactionWorker, Lane

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

SEMANTIC, INDEX, MECHANICAL, SYNC = "semantic", "index", "mechanical", "sync"
READING, THINKING = "reading", "thinking"
INDEX_FOLDER = "index"


class Owner:
    """Held by the user's objects and not by the background threads, so that its end means abandonment."""


class Runtime:
    def __init__(
        self,
        owner: Owner,
        path: str,
        config: Config,
        clock: Clock,
        compactor: SemanticCompactor | None,
        chat: Chat | Model | None,
        embedder: Embedder | None,
        reranker: Reranker | None,
        filesystem: Filesystem | None,
    ) -> None:
        self.clock = clock
        self._zone = zone_called(name) if (name := config.heartbeat.time_zone) else None
        embedder = embedder_in(config.models, config.search.model_dir) if embedder is None else embedder
        self._reranker, self._is_reranker_chosen = reranker, reranker is not None
        self.store = open_store(path, config.lsm, clock, filesystem)
        self.searcher = self._searcher_for(config.search, embedder)
        self._owner = weakref.ref(owner)
        self._config = config
        self._compactor, self._chat = compactor, chat
        self._start_afresh()
        _open.add(self)
        if compactor:
            _ = self.merges  # Records in the store that its keys are merged.
        if compactor or (chat and config.background.uses_models):
            self.start_background()

    def _searcher_for(self, config: SearchConfig, embedder: Embedder | None) -> Searcher:
        if isinstance(store := self.store, LSMEngine):
            searcher = FolderSearcher(store, Path(store.path, INDEX_FOLDER), config, self.clock, embedder)
            searcher.recover()
            return searcher
        from agent_memory.search.postgres.searcher import PostgresSearcher

        return PostgresSearcher(store, config, self.clock, embedder)

    def _start_afresh(self) -> None:
        """Also in a forked child, which inherits held locks and no threads."""
        config, background, compactor = self._config, self._config.background, self._compactor
        self.cognition = Cognition(
            Parts(
                self.store,
                self.searcher,
                self.clock,
                self.zone,
                config.lifecycle,
                config.heartbeat,
                config.compaction,
                compactor,
                ChatModels(config.models, self._chat, compactor.model if compactor else None),
                lambda: self.merges.budget,
                threading.Event(),
                self._read_soon,
            )
        )
        lanes = [
            Lane(READING, self.cognition.read, background.flush_after_seconds, writes=True),
            Lane(SEMANTIC, lambda idle: self.merges.step(idle), background.merge_after_seconds, writes=True),
            Lane(INDEX, self.searcher.step, background.flush_after_seconds),
            Lane(MECHANICAL, self._maintain, background.flush_after_seconds),
        ]
        if background.uses_models:
            quiet = background.flush_after_seconds
            patience = max(quiet, background.merge_after_seconds)
            lanes.insert(1, Lane(THINKING, self.cognition.think, quiet, True, patience))
        if config.lsm.durability == "process":
            lanes.append(Lane(SYNC, self._sync))
        self.worker = CompactionWorker(lanes, self.store.activity)
        self.store.on_work = self.worker.start
        self._merges: MergeLane | None = None
        self._merges_lock = threading.Lock()
        self._close_lock = threading.Lock()

    @property
    def merges(self) -> MergeLane:
        with self._merges_lock:
            config, rest = self._config, self._config.background.merge_after_seconds
            self._merges = self._merges or MergeLane(
                self.store, self._compactor, config.compaction, self.clock, config.budget, rest
            )
            if self not in _open:
                self._merges.stop()
            return self._merges

    def zone(self, name: str | None = None) -> "ZoneInfo | None":
        """The one named, or else that of the settings. None means this machine's."""
        return self._zone if name is None else zone_called(name)

    def reranker_for(self, namespace: str) -> Reranker | None:
        if not self._is_reranker_chosen:  # Not before a search, which alone should fail for want of its key.
            self._reranker, self._is_reranker_chosen = reranker_in(self._config.models), True
        if isinstance(self._reranker, ChatReranker):
            return self._reranker.metered_by(lambda chat: self.merges.budget.metered(chat, namespace, RERANK))
        return self._reranker

    def start_background(self, wakes: bool = True) -> None:
        if not self.store.read_only and (wakes or not self.worker.is_started):
            self.worker.start()

    def backup(self, target: str) -> None:
        from agent_memory.search import upkeep

        if not isinstance(self.store, LSMEngine):
            raise InvalidInputError(
                "back PostgreSQL up with its own tools, or `migrate` the store to a folder"
            )
        if Path(target).resolve().is_relative_to(Path(self.store.path).resolve()):
            raise InvalidInputError(f"{target} is inside the store. Back up to a folder outside it.")
        self.store.backup(target)
        with reporting_io_errors(target):
            upkeep.copy(Path(self.store.path, INDEX_FOLDER), Path(target, INDEX_FOLDER))

    def _read_soon(self, space: str) -> None:
        self.cognition.follow(space)
        self.start_background()

    def _maintain(self, idle: bool) -> bool:
        if self._owner() is None:
            threading.Thread(target=self.close, name="agent-memory-close").start()
            return False
        return self.store.maintain(idle)

    def _sync(self, idle: bool) -> bool:
        self.store.sync()
        return False

    def close(self) -> None:
        with self._close_lock:
            if self not in _open:
                return
            _open.discard(self)
            with self._merges_lock:
                if self._merges:
                    self._merges.stop()
            self.cognition.stop()
            self.store.interrupt()
            self.worker.stop()
            try:
                self.searcher.close()
            finally:
                self.store.close()


def _close_all() -> None:
    errors = []
    for runtime in list(_open):
        try:
            runtime.close()
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _after_fork() -> None:
    for runtime in _open:
        runtime._start_afresh()


_open = weakref.WeakSet[Runtime]()
atexit.register(_close_all)
os.register_at_fork(after_in_child=_after_fork)
