"""A search, with all that was derived brought to bear on it. Each hit is still one of the user's keys."""

from contextlib import suppress
from typing import Any

from agent_memory.cognition import rules, state
from agent_memory.cognition.folding import folded
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.refinement import Refinement
from agent_memory.cognition.rule import Rule
from agent_memory.errors import StoreError
from agent_memory.search.hits import Hit, Hits, best_first
from agent_memory.search.request import Request

_SPARE_HITS = 4
"""Read beyond the limit, since hits may fold together or change places."""
_MAX_WIDENINGS = 3
_MAX_READ_FIRST = 64
"""A larger backlog is left to the background."""
_RECALLED_FROM_SCORE = 0.5


def search(mind: Mind, namespace: str, request: Request) -> Hits:
    """`namespace` is the caller's own, whose rules apply."""
    followed = [name for name in request.namespaces if state.is_followed(mind.store, name)]
    for name in followed if not mind.store.read_only else ():
        with suppress(StoreError):  # So that what was just remembered counts.
            if mind.follower.behind(name) <= _MAX_READ_FIRST:
                mind.follower.step(name)
    shelf, vectors = mind.shelf(namespace), dict[str, Any]()
    fired = rules.fired_by(shelf, request.query, request.session, None)
    hits = _search(mind, followed, request, fired, vectors)
    if (
        shelf.overview.has_rules
        and (now_fired := rules.fired_by(shelf, request.query, request.session, hits)) != fired
    ):
        hits = _search(mind, followed, request, fired := now_fired, vectors)
    hits.rules = fired
    if not mind.store.read_only:
        mind.tally.add(namespace, "rule", (rule.id for rule in fired))
    return hits


def _search(
    mind: Mind, followed: list[str], request: Request, fired: list[Rule], vectors: dict[str, Any]
) -> Hits:
    query = " ".join([*rules.actions(fired, "rewrite_query"), request.query])
    request = request._replace(query=query, limit=min([request.limit, *rules.actions(fired, "limit_top_k")]))
    # What is known now has no place in a view of the past.
    names = [] if request.as_of else followed
    refinements = {name: Refinement(mind, mind.filtered(name, request), request, vectors) for name in names}
    wanted = request.limit and request.limit + _SPARE_HITS
    for _ in range(_MAX_WIDENINGS):
        found = mind.searcher.run(request._replace(limit=wanted), vectors)
        hits = [hit for hit in found if hit.namespace not in refinements]
        for name, refinement in refinements.items():
            hits += folded(refinement.shelf, refinement.refined(_in(name, found)), request)
        if len(hits := rules.applied(fired, hits)) >= request.limit or len(found) < wanted:
            break
        wanted *= 8

    chosen = [hit for hit in best_first(hits) if hit.score >= request.min_score][: request.limit]
    linked = (
        refinements[hit.namespace].with_backlinks(hit) if hit.namespace in names else hit for hit in chosen
    )
    result = Hits(linked, found.vectors_behind)
    for name, refinement in refinements.items():
        insights = refinement.insights_for(own := _in(name, chosen))
        result.insights += insights
        if not mind.store.read_only:
            recalled = [hit for hit in own if _counts_as_recalled(hit, chosen[0])]
            mind.tally.add(name, "memory", (key for hit in recalled for key in (hit.key, *hit.duplicates)))
            mind.tally.add(name, "insight", (insight.id for insight in insights))
            mind.tally.has_revival |= any(hit.key in refinement.faded for hit in recalled)
    return result


def _in(namespace: str, hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.namespace == namespace]


def _counts_as_recalled(hit: Hit, best: Hit) -> bool:
    """A search fills its limit with whatever is nearest, which should not keep it all fresh."""
    return hit.score >= _RECALLED_FROM_SCORE or (hit is best and hit.why.get("keywords", 0) > 0)
