"""Reading keys, and searching."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from agent_memory import clock as clocks
from agent_memory.checks import check_count
from agent_memory.clock import Time, parse_time
from agent_memory.cognition import state
from agent_memory.compaction.diff import diff_of
from agent_memory.facade.arguments import request_of
from agent_memory.facade.view import View
from agent_memory.models.chat import estimate_tokens
from agent_memory.search.hits import Hits
from agent_memory.search.request import Request
from agent_memory.store import timeline
from agent_memory.store.keys import check_key, check_prefix
from agent_memory.store.records import Version

if TYPE_CHECKING:
    from agent_memory.cognition.answer import Answer

T = TypeVar("T")


class Reading(View):
    def get(self, key: str, *, as_of: Time | None = None, raw: bool = False) -> str | None:
        """What the key says: its summary, if it has a current one, and otherwise what was written.

        With `raw` or `as_of`, only ever what was written. Read with `raw` before you edit and put back.
        """
        check_key(key)
        space = self._namespace if self._is_plain else self._scope.home_of(key)
        if as_of is None:
            return self._store.get(space, key, raw)
        moment = parse_time(as_of, "as_of")
        if moment >= clocks.now(self._clock):
            return self._store.get(space, key, True)
        return timeline.text_of(timeline.present(self._store.history(space, key), moment))

    def history(self, key: str) -> list[Version]:
        """The key's puts, appends and summaries, oldest first."""
        check_key(key)
        records = timeline.in_time_order(self._store.history(self._scope.home_of(key), key))
        return [record for record in records if record.is_original or record.covers]

    def diff(self, key: str, seq: int | None = None) -> str:
        """What a version changed, by default the newest, as a unified diff.

        A summary is compared with the text that it stands in for, and any other with the text before it.
        """
        check_key(key)
        if seq is not None:
            check_count(seq, "seq", least=1)
        return diff_of(key, self._store.history(self._scope.home_of(key), key), seq)

    def scan(self, prefix: str = "", *, raw: bool = False) -> Iterator[tuple[str, str]]:
        """Keys and texts in key order, as they are at this call. A prefix matches whole segments."""
        check_prefix(prefix)
        return _joined(
            [self._store.scan(space, prefix, raw) for space in self._scope.spaces()], itemgetter(0)
        )

    def keys(self, prefix: str = "", *, after: str = "") -> Iterator[str]:
        """As `scan`, without reading the texts. `after` is a key to go on from."""
        check_prefix(prefix)
        if after != "":
            check_key(after, "after")
        start = after and after + "\0"
        return _joined([self._store.keys(space, prefix, start) for space in self._scope.spaces()], str)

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
        time_zone: str | None = None,
    ) -> Hits:
        """The keys that best answer the query. `where` filters on front matter.

        `now` is what "last week" is counted from, in `time_zone`.
        `min_score=0.5` gives most unrelated queries no hit.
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
            time_zone=time_zone,
        )
        spaces = request.namespaces if namespaces is None else {*self._scope.spaces(), *request.namespaces}
        if any(state.has_records(self._store, space) for space in spaces):
            from agent_memory.cognition import recall

            self._runtime.start_background(wakes=False)
            hits = recall.search(self._runtime.cognition.mind, self._scope, request)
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
        return ask(self._runtime.cognition.mind, self._scope, request)

    def _request(self, query: str, limit: int, time_zone: str | None = None, **options: Any) -> Request:
        request = request_of(self._scope, query, limit, **options)
        reranker = self._runtime.reranker_for(self._namespace)
        return request._replace(reranker=reranker, zone=self._runtime.zone(time_zone))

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


def _joined(nearest_first: list[Iterator[T]], key_of: Callable[[T], str]) -> Iterator[T]:
    """In key order, with each key once."""
    if len(nearest_first) == 1:
        return nearest_first[0]
    return (next(namesakes) for _, namesakes in groupby(merge(*nearest_first, key=key_of), key_of))
