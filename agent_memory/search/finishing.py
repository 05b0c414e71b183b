"""What is done to the best hits once their texts are in hand: reranking, and putting current facts first."""

from dataclasses import replace
from math import isfinite

from agent_memory.errors import ModelError
from agent_memory.log import warn
from agent_memory.models.rerankers import Reranker
from agent_memory.search import currency
from agent_memory.search.hits import Hit, best_first

LEAD = 0.01


def reranked(hits: list[Hit], query: str, reranker: Reranker) -> list[Hit]:
    """A reranker that fails leaves the hits as they are, which is still a good answer."""
    passages = [
        f"{hit.metadata['speaker']}: {hit.passage}" if "speaker" in hit.metadata else hit.passage
        for hit in hits
    ]
    try:
        opinions = list(map(float, reranker.rerank(query, passages))) if hits else []
        if len(opinions) != len(hits) or not all(map(isfinite, opinions)):
            raise ModelError("it did not give a number for each passage")
    except ModelError as error:
        warn(f"the hits were not reranked: {error}")
        return hits
    return best_first([hit.plus("reranker", opinion) for hit, opinion in zip(hits, opinions, strict=True)])


def marked(hits: list[Hit], puts_current_first: bool) -> list[Hit]:
    """The current statement of a fact takes the place of the best that it outdates."""
    newer = currency.outdated(hits)
    if not newer:
        return hits
    result = [
        replace(hit, outdated_by=hits[newer[at]].key) if at in newer else hit for at, hit in enumerate(hits)
    ]
    for old, new in newer.items() if puts_current_first else ():
        if (gap := hits[old].log_odds - result[new].log_odds) >= 0:
            result[new] = result[new].plus("current", gap + LEAD)
    return best_first(result)
