"""All that is known of one entity. It is put together when asked for, so it is never out of date."""

from dataclasses import dataclass
from itertools import islice

from agent_memory.cognition import standing
from agent_memory.cognition.extraction.findings import person_for
from agent_memory.cognition.extraction.names import entity_id, normalised
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.graph import edges, entities
from agent_memory.cognition.graph.entities import Entity
from agent_memory.cognition.shelf import Shelf


@dataclass(frozen=True, slots=True)
class Profile:
    entity: Entity
    facts: tuple[Fact, ...]
    """Those that stand, oldest first."""
    history: tuple[Fact, ...]
    """Those that were superseded or have expired, oldest first."""

    @property
    def text(self) -> str:
        lines = [f"# {self.entity.name} ({self.entity.type})", ""]
        lines += [f"Also called {', '.join(self.entity.aliases)}.", ""] if self.entity.aliases else []
        lines += map(_line, self.facts)
        lines += ["", "## No longer so", "", *map(_line, self.history)] if self.history else []
        return "\n".join(lines)


def profile_of(shelf: Shelf, id: str, max_edges: int = 1000) -> Profile | None:
    """From its newest relations, and the newest 100 memories that mention it."""
    if (entity := entities.entity_of(shelf, id)) is None:
        return None
    ids, names = entities.same_as(shelf, id), [normalised(name) for name in (entity.name, *entity.aliases)]
    steps = (step for each in ids for step in edges.steps_from(shelf, each) if step.is_fact)
    related = dict.fromkeys(step.evidence for step in islice(steps, max_edges))
    nearby = [fact for key in entity.keys if (reading := shelf.reading(key)) for fact in reading.facts]

    def is_about(fact: Fact) -> bool:
        said = f" {normalised(fact.text)} "
        is_own = (" i " in said or " my " in said) and entity_id(person_for(fact.speaker)) in ids
        return is_own or any(f" {name} " in said for name in names)

    settled = filter(None, (standing.settled(shelf, each) for each in related | dict.fromkeys(nearby)))
    facts = [
        fact
        for fact in settled
        if (fact.id in related or is_about(fact)) and fact.state in ("active", "stale")
    ]
    facts.sort(key=lambda fact: fact.rank, reverse=True)
    return Profile(
        entity,
        tuple(fact for fact in facts if fact.is_recalled),
        tuple(fact for fact in facts if fact.status in ("superseded", "expired")),
    )


def _line(fact: Fact) -> str:
    remarks = [fact.source, *["inferred"] * fact.inferred, *["disputed"] * bool(fact.contradictions)]
    return f"- {fact.at.date()}: {fact.text} ({', '.join(remarks)})"
