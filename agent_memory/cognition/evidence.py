"""Gathers what bears on a question: the hits, the profiles of those it names, the best hit's episode."""

from collections.abc import Iterator
from dataclasses import replace

from agent_memory.cognition import episodes
from agent_memory.cognition.answer import Evidence, Exhibit
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.graph import chains, profiles
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.shelf import Shelf
from agent_memory.search import context, retrieval
from agent_memory.search.hits import Hit, Hits
from agent_memory.search.request import Request

_CHANNELS = ("keywords", "vectors", "exact token", "facts", "graph", "links", "reranker")
_REASONS = {
    "keywords": "it has the question's words",
    "vectors": "it is close in meaning",
    "exact token": "it has the exact token",
    "neighbours": "the turns around it match",
    "speaker": "it is by or about the person asked of",
    "period": "it is from the time asked of",
    "facts": "a fact from it matches",
    "graph": "the graph leads to it",
    "links": "the best hit links to it",
    "current": "it updates another hit",
    "contradiction": "it contradicts another hit",
    "rule": "a rule boosts it",
    "reranker": "the reranker favours it",
}
_MAX_PROFILE_FACTS, _MAX_PROFILE_EDGES = 5, 100
_MAX_REASONS = 3


def gathered(mind: Mind, request: Request, hits: Hits) -> Evidence:
    shelves = mind.filtered(request)
    by_channel = {name: sorted((hit.why.get(name, 0) for hit in hits), reverse=True) for name in _CHANNELS}
    found = {}
    for rank, hit in enumerate(hits, 1):
        ranks = {
            name: shares.index(hit.why[name]) + 1
            for name, shares in by_channel.items()
            if hit.why.get(name, 0) > 0
        }
        found[hit.space, hit.key] = replace(_exhibit(hit, _reasons(hit)), rank=rank, channel_ranks=ranks)

    if hits and not request.as_of:
        shelf = shelves[hits[0].namespace]
        for key, about, why in _background(shelf, request.query, hits):
            space = shelf.space_of(key)
            if (space, key) not in found and (more := retrieval.hit_on(mind.store, space, key, about)):
                found[space, key] = _exhibit(more, why)

    in_time_order = sorted(
        found.values(), key=lambda each: (each.at, shelves[each.namespace].seq_of(each.key))
    )
    ids = {id: hit.namespace for hit in hits for fact in hit.facts for id in fact.contradictions}
    disputes = (shelves[namespace].fresh(Contradiction, id) for id, namespace in ids.items())
    shown = {(each.namespace, each.key) for each in in_time_order}
    return Evidence(
        [replace(each, number=number) for number, each in enumerate(in_time_order, 1)],
        hits.insights,
        [each for each in disputes if each and all((ids[each.id], key) in shown for key in each.sources[:2])],
        hits.rules,
    )


def _background(shelf: Shelf, question: str, hits: Hits) -> Iterator[tuple[str, str, str]]:
    """Keys, what to look for in each, and why."""
    for key in episodes.turns_around(shelf, hits[0].key, 1, 1):
        yield key, question, "it is next to the best hit in its episode"
    readings = filter(None, (shelf.reading(hit.key) for hit in hits if hit.namespace == hits[0].namespace))
    for name in chains.named_in(question, (name for reading in readings for name, _ in reading.entities))[:2]:
        facts = (
            profile.facts
            if (profile := profiles.profile_of(shelf, entity_id(name), _MAX_PROFILE_EDGES))
            else ()
        )
        for fact in sorted(facts, key=lambda fact: (-fact.importance, fact.rank))[:_MAX_PROFILE_FACTS]:
            yield fact.source, fact.text, f"it is in the profile of {name}"


def _exhibit(hit: Hit, why: str) -> Exhibit:
    speaker = str(hit.metadata["speaker"]) if hit.metadata.get("speaker") else None
    remarks = [*context.warnings_on(hit), *context.notes_on(hit)]
    return Exhibit(
        0,
        hit.key,
        hit.namespace,
        hit.updated,
        speaker,
        context.fullest_text(hit),
        why,
        remarks=tuple(remarks),
    )


def _reasons(hit: Hit) -> str:
    is_turn = "session" in hit.metadata
    shares = {
        name: share
        for name, share in hit.why.items()
        if name in _REASONS and (is_turn or name != "neighbours")
    }
    # What brought a hit in from elsewhere holds all of its odds, which may be below 0.
    names = [name for name, share in shares.items() if share > 0 or len(hit.why) == 1]
    best = sorted(names, key=lambda name: -shares[name])[:_MAX_REASONS]
    return "; ".join(map(_REASONS.__getitem__, best)) or "it is among the nearest"
