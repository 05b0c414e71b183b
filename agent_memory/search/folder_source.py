"""The segments of the spaces of one search, as ranking wants them."""

from collections.abc import Mapping, Sequence

from agent_memory.search.candidates import Pool
from agent_memory.search.follower import Follower
from agent_memory.search.intent import Intent
from agent_memory.search.retrieval import Query
from agent_memory.search.view import Scope


class FolderSource:
    def __init__(
        self,
        followers: Mapping[str, Follower],
        query: Query,
        max_embeddings: int,
        suspects: Mapping[str, Sequence[str]],
    ) -> None:
        views = {
            name: each.catch_up(max_embeddings, suspects.get(name, ())) for name, each in followers.items()
        }
        filters = query.request.prefix, query.where, query.as_of
        self._scopes = [
            Scope(name, part, part.segment, part.rows_for(*filters))
            for name, view in views.items()
            for part in view.parts
        ]
        self.behind = sum(view.behind for view in views.values())
        self.speakers = frozenset[int]().union(*(scope.segment.speakers for scope in self._scopes))

    def pool(self, intent: Intent, depth: int) -> Pool:
        return Pool(self._scopes, intent)
