"""`AgentMemory`: opening a store, and its housekeeping. The rest of its methods are in `facade/`."""

import os
from typing import Any, Self

from agent_memory.checks import check_count
from agent_memory.clock import Clock, system_clock
from agent_memory.cognition.scope import Scope
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.lane import PlannedMerge
from agent_memory.config import Config
from agent_memory.errors import InvalidTypeError
from agent_memory.facade.features import Features
from agent_memory.facade.reading import Reading
from agent_memory.facade.writing import Writing
from agent_memory.models.chat import Chat, Model
from agent_memory.models.embedder import Embedder
from agent_memory.models.rerankers import Reranker
from agent_memory.models.spending import Spending
from agent_memory.paths import checked_path, data_dir
from agent_memory.progress import Progress
from agent_memory.runtime import MECHANICAL, Owner, Runtime
from agent_memory.store.keys import DEFAULT_NAMESPACE, DERIVED
from agent_memory.store.lsm.filesystem import Filesystem
from agent_memory.store.records import TablePage


class AgentMemory(Writing, Reading, Features):
    """A store of memories in a folder. Any number of threads and processes may share it.

    `path` takes the place of `config.lsm.data_dir`. With a `compactor`, each key's history is merged into a
    summary in the background. `chat` is a model of your own for `remember`, `ask` and dreams.
    Nothing is lost by never calling `close`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        config: Config | None = None,
        compactor: SemanticCompactor | None = None,
        chat: Chat | Model | None = None,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        clock: Clock = system_clock,
        filesystem: Filesystem | None = None,
    ) -> None:
        if not isinstance(config, Config | None):
            raise InvalidTypeError(f"config must be a Config, not {type(config).__name__}")
        if not isinstance(compactor, SemanticCompactor | None):
            raise InvalidTypeError(f"compactor must be a SemanticCompactor, not {type(compactor).__name__}")
        if not (
            embedder is None or (hasattr(embedder, "embed") and isinstance(getattr(embedder, "name", 0), str))
        ):
            raise InvalidTypeError("embedder must have a name and a method embed(texts)")
        if not (chat is None or isinstance(chat, Chat | Model)):
            raise InvalidTypeError("chat must have a method complete(messages, max_tokens)")
        if not (reranker is None or isinstance(reranker, Reranker)):
            raise InvalidTypeError("reranker must have a method rerank(query, passages)")
        config = (config or Config()).checked()
        folder = data_dir(config.lsm.data_dir if path is None else path)
        owner = Owner()
        runtime = Runtime(owner, folder, config, clock, compactor, chat, embedder, reranker, filesystem)
        self._attach(owner, runtime, Scope(runtime.store, DEFAULT_NAMESPACE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        agent = f", agent={self._scope.agent!r}" if self._scope.agent else ""
        view = f".namespace({self._namespace!r}{agent})" if self._namespace or agent else ""
        return f"AgentMemory({self.path!r}){view}"

    @property
    def path(self) -> str:
        return self._store.path

    def flush(self) -> None:
        """Writes the MemTable out as a table. Writes are safe without it."""
        self._store.flush()
        self._runtime.worker.raise_errors(MECHANICAL)

    def compact(self, progress: Progress | None = None) -> int:
        """Merges every key that has unmerged versions, then all tables. Returns how many keys were merged.

        Called on a namespace, it merges only that namespace's keys. `progress` gets the keys done and in all.
        """
        try:
            merged = self._runtime.merges.drain(self._spaces_to_merge(), progress)
        finally:
            self._store.compact()
        self._runtime.worker.raise_errors(MECHANICAL)
        return merged

    def planned_merges(self) -> list[PlannedMerge]:
        """What `compact` would merge, and the tokens that it would probably take. Changes nothing."""
        return list(self._runtime.merges.planned(self._spaces_to_merge()))

    def _spaces_to_merge(self) -> list[str] | None:
        return None if self._is_root else self._scope.spaces()

    def index(self, progress: Progress | None = None, *, with_facts: bool = False) -> int:
        """Brings this namespace's search index up to date. `progress` gets the work done and the total.

        `with_facts` also indexes what was derived from it, which is otherwise left to the first search.
        """
        return sum(self._runtime.searcher.index(space, progress) for space in self._searched(with_facts))

    def is_indexed(self, *, with_facts: bool = False) -> bool:
        """Whether the saved index holds every write, so that a new process would embed only its query."""
        return all(map(self._runtime.searcher.is_saved, self._searched(with_facts)))

    def _searched(self, with_facts: bool) -> list[str]:
        spaces = self._scope.spaces()
        return [*spaces, *(DERIVED + space for space in spaces if with_facts)]

    def wait(self) -> None:
        """Returns when no background work is due. Raises `BackgroundError` if some has failed."""
        try:
            self._runtime.cognition.hurry()
            self._runtime.worker.wait()
        finally:
            self._store.sync()

    def stats(self) -> dict[str, Any]:
        """`keys` and `cognition` are this namespace's. The rest describes the whole store."""
        return {
            "keys": sum(1 for _ in self.keys()),
            "namespaces": len(self.namespaces()),
            "store": self._store.stats(),
            "compaction": self._runtime.merges.stats(),
            "search": self._runtime.searcher.stats(),
            "cognition": self._runtime.cognition.stats(self._scope.spaces()),
            "background_errors": self._runtime.worker.errors(),
        }

    def inspect(self) -> dict[str, Any]:
        """The store's logs and tables, with their levels, key ranges and paths."""
        return self._store.layout()

    def table(self, number: int, page: int = 1) -> TablePage | None:
        """A page of a table's Markdown. None if there is no such table or page, as after a compaction."""
        check_count(number, "number")
        check_count(page, "page", least=1)
        return self._store.table_page(number, page)

    def spending(self, *, everywhere: bool = False) -> Spending:
        """The tokens that chat models used in the last 30 days, for this namespace or for the whole store."""
        return self._runtime.merges.budget.spending(None if everywhere else self._namespace)

    def backup(self, folder: str | os.PathLike[str]) -> str:
        """Copies the whole store, as it is now, into a new or an empty folder. Returns its absolute path."""
        target = os.path.abspath(checked_path(folder, "the backup folder"))
        self._runtime.backup(target)
        return target

    def close(self) -> None:
        """Flushes and stops background work, without waiting for a model. On a namespace it does nothing."""
        if self._is_root:
            self._runtime.close()

    @property
    def _is_root(self) -> bool:
        return self._is_plain and self._namespace == DEFAULT_NAMESPACE
