"""`AgentMemory`: the whole public API of one store."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from agent_memory import clock as clocks
from agent_memory.arguments import Item, request_of, write_of, writes_of
from agent_memory.checks import check_count
from agent_memory.clock import Clock, Time, parse_time, system_clock
from agent_memory.cognition import intake, state
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.diff import diff_of
from agent_memory.compaction.lane import PlannedMerge
from agent_memory.config import Config, checked_path, data_dir
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.features import Features
from agent_memory.models.chat import Chat, Model, estimate_tokens
from agent_memory.models.embedder import Embedder
from agent_memory.models.rerankers import Reranker
from agent_memory.progress import Progress
from agent_memory.runtime import MECHANICAL, Owner, Runtime
from agent_memory.search.hits import Hits
from agent_memory.search.request import Request
from agent_memory.store import timeline
from agent_memory.store.keys import DEFAULT_NAMESPACE, check_key, check_prefix
from agent_memory.store.lsm.filesystem import Filesystem
from agent_memory.store.records import Version, Write

if TYPE_CHECKING:
    from agent_memory.cognition.answer import Answer


class AgentMemory(Features):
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
        self._attach(
            owner,
            Runtime(owner, folder, config, clock, compactor, chat, embedder, reranker, filesystem),
            DEFAULT_NAMESPACE,
        )

    def _attach(self, owner: Owner, runtime: Runtime, namespace: str) -> None:
        self._owner, self._runtime, self._namespace = owner, runtime, namespace
        self._store, self._clock = runtime.store, runtime.clock

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"AgentMemory({self.path!r})" + (f".namespace({self._namespace!r})" if self._namespace else "")

    @property
    def path(self) -> str:
        return self._store.path

    # Writing

    def put(
        self,
        key: str,
        text: str,
        *,
        metadata: Mapping[str, Any] | None = None,
        at: Time | None = None,
        verbatim: bool | None = None,
        if_seq: int | None = None,
    ) -> int:
        """Says "this is the state now", and returns the new version's sequence number.

        `metadata` becomes front matter. `at` is when the text became true; a put dated before the current
        version only joins the history. `verbatim=True` exempts the key from merging until it is cleared.
        With `if_seq`, raises `ConflictError` if the key has changed since that version (0: if it exists).
        """
        write = write_of(self._clock, "put", key, text, metadata, at, verbatim, if_seq)
        return self._store.write(self._namespace, (write,))

    def append(self, key: str, text: str, *, at: Time | None = None) -> int:
        """Says "this too": `get` shows the text on a new line, after what the key already says."""
        return self._store.write(self._namespace, (write_of(self._clock, "append", key, text, at=at),))

    def put_many(self, items: Iterable[Item] | Mapping[str, str]) -> list[int]:
        """Puts all of the items or none, and returns their sequence numbers.

        An item is `(key, text)`, `(key, text, options)`, or a mapping with "key", "text" and `put`'s options.
        """
        writes = writes_of(self._clock, items)
        last_seq = self._store.write(self._namespace, writes)
        return list(range(last_seq - len(writes) + 1, last_seq + 1))

    def remember(
        self,
        content: intake.Content,
        *,
        key: str | None = None,
        at: Time | None = None,
        session: str | None = None,
        speaker: str | None = None,
        format: intake.Format | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> list[str]:
        """Stores a text, or each of a list of chat messages, and returns their keys. Facts follow later.

        A message has "role" and "content", and may have "name" and "at". `format` names a document's.
        """
        fields = intake.fields_of(metadata, session, speaker, format)
        if writes := intake.writes_of(self._clock, content, key, at, fields, self._runtime.time_zone):
            self._runtime.cognition.follow(self._namespace)
            self._store.write(self._namespace, writes)
        return [write.key for write in writes]

    def delete(self, key: str) -> None:
        """Hides the key and its whole history at once. The bytes go later; `erase` removes them now."""
        check_key(key)
        self._store.write(self._namespace, (Write("delete", key),))

    def revert(self, key: str) -> bool:
        """Withdraws the key's summaries and keeps their sources out of later merges. False if none."""
        if not any(version.covers and not version.reverted for version in self.history(key)):
            return False
        self._store.write(self._namespace, (Write("revert", key),))
        return True

    def erase(self, key: str | None = None, *, seq: int | None = None, prefix: str | None = None) -> None:
        """Removes a key, one of its versions, or all keys under a prefix from every file, before it returns.

        All that was derived from it goes with it. Backups are out of its reach.
        """
        if prefix is not None and key is None and seq is None:
            if prefix == "":
                raise InvalidInputError("prefix must not be empty. To erase everything, call erase_all().")
            check_prefix(prefix)
            self._erase_prefix(prefix)
        elif key is not None and prefix is None:
            check_key(key)
            if seq is not None:
                check_count(seq, "seq", least=1)
            with self._runtime.searcher.erasing(self._namespace, keys=[key]):
                self._store.erase(self._namespace, key, seq)
            self._runtime.cognition.erased(self._namespace, key=key)
        else:
            raise InvalidInputError("erase takes a key, a key and a seq, or a prefix")

    def erase_all(self) -> None:
        """Erases this namespace, and no other."""
        self._erase_prefix("")

    def _erase_prefix(self, prefix: str) -> None:
        with self._runtime.searcher.erasing(self._namespace, prefix=prefix):
            self._store.erase_prefix(self._namespace, prefix)
        self._runtime.cognition.erased(self._namespace, prefix=prefix)

    # Reading

    def get(self, key: str, *, as_of: Time | None = None, raw: bool = False) -> str | None:
        """What the key says: its summary, if it has a current one, and otherwise what was written.

        With `raw` or `as_of`, only ever what was written. Read with `raw` before you edit and put back.
        """
        check_key(key)
        if as_of is None:
            return self._store.get(self._namespace, key, raw)
        moment = parse_time(as_of, "as_of")
        if moment >= clocks.now(self._clock):
            return self._store.get(self._namespace, key, True)
        return timeline.text_of(timeline.present(self._store.history(self._namespace, key), moment))

    def history(self, key: str) -> list[Version]:
        """The key's puts, appends and summaries, oldest first."""
        check_key(key)
        records = timeline.in_time_order(self._store.history(self._namespace, key))
        return [record for record in records if record.is_original or record.covers]

    def diff(self, key: str, seq: int | None = None) -> str:
        """What a version changed, by default the newest, as a unified diff.

        A summary is compared with the text that it stands in for, and any other with the text before it.
        """
        check_key(key)
        if seq is not None:
            check_count(seq, "seq", least=1)
        return diff_of(key, self._store.history(self._namespace, key), seq)

    def scan(self, prefix: str = "", *, raw: bool = False) -> Iterator[tuple[str, str]]:
        """Keys and texts in key order, as they are at this call. A prefix matches whole segments."""
        check_prefix(prefix)
        return self._store.scan(self._namespace, prefix, raw)

    def keys(self, prefix: str = "") -> Iterator[str]:
        """As `scan`, without reading the texts."""
        check_prefix(prefix)
        return self._store.keys(self._namespace, prefix)

    def search(
        self,
        query: str,
        limit: int = 10,
        *,
        prefix: str | None = None,
        where: Mapping[str, Any] | None = None,
        as_of: Time | None = None,
        now: Time | None = None,
        mode: Literal["recent", "important", "historical"] | None = None,
        min_score: float = 0.0,
        namespaces: Iterable[str] | None = None,
        session: str | None = None,
        graph: bool = True,
    ) -> Hits:
        """The keys that best answer the query. `where` filters on front matter.

        `now` is what "last week" is counted from. `min_score=0.5` gives most unrelated queries no hit.
        `namespaces` are searched in place of this one, and "" is the default namespace.
        `session` is for rules. `graph=False` follows no relations or links.
        """
        request = self._request(
            query,
            limit,
            prefix=prefix,
            where=where,
            as_of=as_of,
            now=now,
            mode=mode,
            min_score=min_score,
            namespaces=namespaces,
            session=session,
            graph=graph,
        )
        if any(state.has_records(self._store, name) for name in {self._namespace, *request.namespaces}):
            from agent_memory.cognition import recall

            self._runtime.start_background(wakes=False)
            hits = recall.search(self._runtime.cognition.mind, self._namespace, request)
        else:
            hits = self._runtime.searcher.run(request, {})
        if hits.vectors_behind:
            self._runtime.start_background()
        return hits

    def ask(self, question: str, limit: int = 10, **options: Any) -> "Answer":
        """A cited answer from the memories, with its evidence. Takes the options of `search`.

        It abstains if they do not say enough. With no chat model it returns only the evidence.
        """
        from agent_memory.cognition.ask import ask

        request = self._request(question, limit, **options)
        self._runtime.start_background(wakes=False)
        return ask(self._runtime.cognition.mind, self._namespace, request)

    def _request(self, query: str, limit: int, **options: Any) -> Request:
        request = request_of(self._namespace, query, limit, **options)
        reranker = self._runtime.reranker_for(self._namespace)
        return request._replace(reranker=reranker) if reranker else request

    def context(
        self,
        query: str,
        max_tokens: int = 1000,
        *,
        count_tokens: Callable[[str], int] | None = None,
        **options: Any,
    ) -> str:
        """The best hits as dated, cited text for a prompt. Takes the options of `search`.

        Without your model's own `count_tokens`, tokens are estimated, on the high side.
        """
        from agent_memory.search import context

        check_count(max_tokens, "max_tokens")
        hits = self.search(query, **{"limit": context.hits_for(max_tokens), **options})
        return context.packed(hits, max_tokens, count_tokens or estimate_tokens, "namespaces" in options)

    # Namespaces

    def namespace(self, name: str) -> Self:
        """The same API on a key space of its own. Namespaces do not nest, and need no creating or closing."""
        check_key(name, "namespace")
        view = object.__new__(type(self))
        view._attach(self._owner, self._runtime, name)
        return view

    def namespaces(self) -> list[str]:
        """Those that hold a key, in order."""
        return self._store.namespaces()

    # Housekeeping

    def flush(self) -> None:
        """Writes the MemTable out as a table. Writes are safe without it."""
        self._store.flush()
        self._runtime.worker.raise_errors(MECHANICAL)

    def compact(self, progress: Progress | None = None) -> int:
        """Merges every key that has unmerged versions, then all tables. Returns how many keys were merged.

        Called on a namespace, it merges only that namespace's keys. `progress` gets the keys done and in all.
        """
        try:
            merged = self._runtime.merges.drain(self._namespace or None, progress)
        finally:
            self._store.compact()
        self._runtime.worker.raise_errors(MECHANICAL)
        return merged

    def planned_merges(self) -> list[PlannedMerge]:
        """What `compact` would merge, and the tokens that it would probably take. Changes nothing."""
        return list(self._runtime.merges.planned(self._namespace or None))

    def index(self, progress: Progress | None = None) -> int:
        """Brings this namespace's search index up to date. `progress` gets the work done and the total."""
        return self._runtime.searcher.index(self._namespace, progress)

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
            "cognition": self._runtime.cognition.stats(self._namespace),
            "background_errors": self._runtime.worker.errors(),
        }

    def inspect(self) -> dict[str, Any]:
        """The store's logs and tables, with their levels, key ranges and paths."""
        return self._store.layout()

    def backup(self, folder: str | os.PathLike[str]) -> str:
        """Copies the whole store, as it is now, into a new or an empty folder. Returns its absolute path."""
        target = os.path.abspath(checked_path(folder, "the backup folder"))
        self._runtime.backup(target)
        return target

    def close(self) -> None:
        """Flushes and stops background work, without waiting for a model. On a namespace it does nothing."""
        if self._namespace == DEFAULT_NAMESPACE:
            self._runtime.close()
