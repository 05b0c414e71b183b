"""A search, with all that was derived brought to bear on it. Each hit is still one of the user's keys."""

from contextlib import suppress
from typing import Any

from agent_memory.cognition import rules, state
from agent_memory.cognition.folding import folded
from agent_memory.cognition.insight import Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.refinement import Refinement
from agent_memory.cognition.rule import Rule
from agent_memory.cognition.scope import Scope
from agent_memory.errors import StoreError
from agent_memory.search.hits import Hit, Hits, best_first
from agent_memory.search.request import Request
from agent_memory.store.audiences import namespace_of

_SPARE_HITS = 4
"""Read beyond the limit, since hits may fold together or change places."""
_MAX_WIDENINGS = 3
_MAX_READ_FIRST = 64
"""A larger backlog is left to the background."""
_RECALLED_FROM_SCORE = 0.5


def search(mind: Mind, scope: Scope, request: Request) -> Hits:
    """The rules of the caller's own namespace apply."""
    followed = [name for name in request.namespaces if state.is_followed(mind.store, name)]
    for name in followed if not mind.store.read_only else ():
        with suppress(StoreError):  # So that what was just remembered counts.
            if 0 < mind.follower.behind(name) <= _MAX_READ_FIRST:
                mind.follower.catch_up(name, waits=False)
    ruling = [scope.namespace] if scope.oversees and not scope.only else scope.spaces()  # No agent's bind it.
    shelf, vectors = mind.joint(ruling, ruling[0]), dict[str, Any]()
    fired = rules.fired_by(shelf, request.query, request.session, None)
    hits = _search(mind, followed, request, fired, vectors)
    if (
        shelf.overview.has_rules
        and (now_fired := rules.fired_by(shelf, request.query, request.session, hits)) != fired
    ):
        hits = _search(mind, followed, request, fired := now_fired, vectors)
    hits.rules = fired
    for rule in fired if request.recalls and not mind.store.read_only else ():
        mind.tally.add(shelf.space_holding(Rule, rule.id), "rule", [rule.id])
    return hits


def _search(
    mind: Mind, followed: list[str], request: Request, fired: list[Rule], vectors: dict[str, Any]
) -> Hits:
    query = " ".join([*rules.actions(fired, "rewrite_query"), request.query])
    request = request._replace(query=query, limit=min([request.limit, *rules.actions(fired, "limit_top_k")]))
    # What is known now has no place in a view of the past.
    names = set() if request.as_of else {*map(namespace_of, followed)}
    shelves = mind.filtered(request).items()
    refinements = {
        name: Refinement(mind, shelf, request, vectors) for name, shelf in shelves if name in names
    }

    def refiner_of(hit: Hit) -> Refinement | None:
        """None also for a key that a nearer one of its name hides."""
        found = refinements.get(hit.namespace)
        return found if found and found.shelf.space_of(hit.key) == hit.space else None

    wanted = request.limit and request.limit + _SPARE_HITS
    for _ in range(_MAX_WIDENINGS):
        found = mind.searcher.run(request._replace(limit=wanted), vectors)
        for name, refinement in refinements.items():
            refinement.shelf.prefetch(keys=(hit.key for hit in found if hit.namespace == name))
        hits = [hit for hit in found if not refiner_of(hit)]
        for refinement in refinements.values():
            own = [hit for hit in found if refiner_of(hit) is refinement]
            hits += folded(refinement.shelf, refinement.refined(own), request)
        if len(hits := rules.applied(fired, hits)) >= request.limit or len(found) < wanted:
            break
        wanted *= 8

    chosen = [hit for hit in best_first(hits) if hit.score >= request.min_score][: request.limit]
    linked = (each.with_backlinks(hit) if (each := refiner_of(hit)) else hit for hit in chosen)
    result = Hits(linked, found.vectors_behind)
    for refinement in refinements.values():
        insights = refinement.insights_for(own := [hit for hit in chosen if refiner_of(hit) is refinement])
        result.insights += insights
        if request.recalls and not mind.store.read_only:
            _count(mind, refinement, [hit for hit in own if _counts_as_recalled(hit, chosen[0])], insights)
    return result


def _count(mind: Mind, refinement: Refinement, recalled: list[Hit], insights: list[Insight]) -> None:
    shelf = refinement.shelf
    for key in (key for hit in recalled for key in (hit.key, *hit.duplicates)):
        mind.tally.add(shelf.space_of(key), "memory", [key])
    for insight in insights:
        mind.tally.add(shelf.space_holding(Insight, insight.id), "insight", [insight.id])
    mind.tally.has_revival |= any(hit.key in refinement.faded for hit in recalled)


def _counts_as_recalled(hit: Hit, best: Hit) -> bool:
    """A search fills its limit with whatever is nearest, which should not keep it all fresh."""
    return hit.score >= _RECALLED_FROM_SCORE or (hit is best and hit.why.get("keywords", 0) > 0)
