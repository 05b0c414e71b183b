"""`memory.facts`: what was extracted from the memories."""

import builtins
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from agent_memory.checks import check_choice, check_count
from agent_memory.cognition import prefetching, standing, state
from agent_memory.cognition.fact import FACT_TYPES, Fact, FactType
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Shelf
from agent_memory.progress import Progress
from agent_memory.store.keys import MAX_QUERY_BYTES, check_key, check_text


class Backlog(NamedTuple):
    is_followed: bool
    """False while some audience has memories that nothing has asked to be read."""
    unread: int
    """Of the followed memories."""


class Facts(Feature):
    def list(
        self, *, source: str | None = None, type: FactType | None = None, history: bool = False
    ) -> list[Fact]:
        """Oldest first. With `history`, also those that are repeated, superseded, expired or archived."""
        check_choice(type, FACT_TYPES, "type")
        shelf = self._shelf()
        if source is None:
            ids = [f"fact/{name}" for name, _ in shelf.listing("fact")]
        else:
            check_key(source, "source")
            ids = [*reading.facts] if (reading := shelf.reading(source)) else []
        chosen = (
            fact
            for fact in _settled(shelf, ids)
            if type in (None, fact.type) and (history or fact.is_recalled)
        )
        return sorted(chosen, key=lambda fact: (fact.at, fact.seq))

    def get(self, id: str) -> Fact | None:
        check_key(id, "id")
        return standing.settled(self._shelf(), id) if id.startswith("fact/") else None

    def search(self, query: str, limit: int = 10) -> builtins.list[Fact]:
        """Those that stand, the best first."""
        check_text(query, "query", MAX_QUERY_BYTES)
        check_count(limit, "limit")
        shelf, wanted = self._shelf(), 2 * limit
        while True:
            hits = self._mind.searcher.search(shelf.derived_spaces, query, wanted, prefix="fact")
            ids = dict.fromkeys(hit.key for hit in hits)
            found = [*islice((fact for fact in _settled(shelf, ids) if fact.is_recalled), limit)]
            if len(found) == limit or len(hits) < wanted:
                return found
            wanted *= 4

    def faults(self, source: str | None = None) -> dict[str, str]:
        """By key, why a memory's data could not be parsed, or a model's answer on it not be used."""
        shelf = self._shelf()
        readings = shelf.all(Reading, "read") if source is None else filter(None, [shelf.reading(source)])
        return {reading.key: reading.fault for reading in readings if reading.fault}

    def backlog(self) -> Backlog:
        """What the other calls would have to read first. This one reads none, and starts nothing."""
        store, spaces = self._mind.store, self._scope.spaces()
        followed = [space for space in spaces if state.is_followed(store, space)]
        others = (space for space in spaces if space not in followed)
        is_followed = store.read_only or not any(any(store.keys(space)) for space in others)
        return Backlog(is_followed, 0 if store.read_only else sum(map(self._mind.follower.behind, followed)))

    def follow(self) -> None:
        """As `catch_up`, but in the background."""
        for space in self._scope.spaces():
            if any(self._mind.store.keys(space)):
                self._mind.parts.read_soon(space)

    def catch_up(self, progress: Progress | None = None) -> None:
        """Reads, with no model, what the background has yet to. The other calls do so by themselves."""
        self._shelf(progress)


def _settled(shelf: Shelf, ids: Iterable[str]) -> Iterator[Fact]:
    ids = prefetching.in_batches(shelf, ids, partial(prefetching.facts, shelf))
    return filter(None, (standing.settled(shelf, id) for id in ids))
