"""Searching, and answering."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from agent_memory.checks import check_count
from agent_memory.clock import Time
from agent_memory.cognition import state
from agent_memory.facade.arguments import request_of
from agent_memory.facade.lookup import Lookup
from agent_memory.models.chat import estimate_tokens
from agent_memory.search.hits import Hits
from agent_memory.search.request import Request

if TYPE_CHECKING:
    from agent_memory.cognition.answer import Answer


class Reading(Lookup):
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
        recalls: bool = True,
        time_zone: str | None = None,
    ) -> Hits:
        """The keys that best answer the query. `where` filters on front matter.

        `now` is what "last week" is counted from, in `time_zone`.
        `min_score=0.5` gives most unrelated queries no hit.
        `namespaces` are searched in place of this one, and "" is the default namespace.
        `session` is for rules. `graph=False` follows no relations or links.
        With `recalls=False` the hits do not count as recalled, so their decay goes on.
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
            recalls=recalls,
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

    def ask(self, /, question: str, limit: int = 10, **options: Any) -> "Answer":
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
        /,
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
