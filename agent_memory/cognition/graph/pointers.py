"""How the graph is laid out: under each entity, a pointer for each edge, so that a step is one short scan."""

from typing import NamedTuple

from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.record import digest

ALIAS, LINKS_TO, MENTIONED_WITH = "is also called", "links_to", "mentioned_with"
"""These three come from a memory as a whole, and every other relation from a fact."""

_FROM_MEMORIES = (ALIAS, LINKS_TO, MENTIONED_WITH)


class Step(NamedTuple):
    """One piece of evidence for an edge, as seen from one of its ends."""

    other: str
    """The id of the entity at the other end."""
    relation: str
    is_forward: bool
    rank: str
    """Sorts the newest first."""
    evidence: str
    """A fact's id, or a memory's key. Empty between a short name and the only one that it can mean."""

    @property
    def is_fact(self) -> bool:
        return self.relation not in _FROM_MEMORIES


def folder_of(entity: str, relation: str | None = None) -> str:
    """Names and mere mentions lie apart, so that following relations need not read them."""
    kind = "names" if relation == ALIAS else "beside" if relation == MENTIONED_WITH else "edges"
    return f"{kind}/{entity}"


def of_edge(subject: str, relation: str, object: str, evidence: str, rank: str) -> dict[str, str]:
    start, end = entity_id(subject), entity_id(object)
    name = f"{rank}-{digest(evidence, relation, start)[:8]}"
    if start == end:
        return {}
    return {
        f"{folder_of(start, relation)}/{name}-{end}": f">\t{relation}\t{evidence}",
        f"{folder_of(end, relation)}/{name}-{start}": f"<\t{relation}\t{evidence}",
    }


def step_of(name: str, text: str) -> Step:
    direction, relation, evidence = text.split("\t")
    rank, _, other = name.split("-")
    return Step(other, relation, direction == ">", rank, evidence)
