"""A fact: one statement taken from a memory. One with a subject and an object is an edge of the graph."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from agent_memory.cognition.graph import pointers as graph
from agent_memory.cognition.heartbeat import traces
from agent_memory.cognition.record import Record, digest, newest_first

FactType = Literal[
    "identity", "preference", "relationship", "event", "activity", "plan", "context", "ephemeral"
]
FACT_TYPES: tuple[FactType, ...] = get_args(FactType)

Status = Literal["current", "disputed", "duplicate", "superseded", "expired", "upcoming"]
State = Literal["active", "stale", "archived", "deleted"]

Recommendation = Literal["keep", "replace", "merge", "ask"]

BY_RULES = "rules"
UPDATES, CONTESTS_VALUES, CONTESTS_DENIALS = "", "v", "d"
"""A stance, of which the last two combine: what a fact does to an older one that it conflicts with."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fact(Record):
    """The first of its `sources` states it. Any others supplied a name, as for a pronoun."""

    type: FactType = "context"
    at: datetime
    """When it was said."""
    speaker: str | None = None
    inferred: bool = False
    by: str = BY_RULES
    """What extracted it: "rules", or a model's name."""
    importance: float = 0.5
    confidence: float = 1.0
    sentiment: float = 0.0
    """From -1 to 1."""
    tags: tuple[str, ...] = ()
    deadline: datetime | None = None
    progress: float | None = None
    """From 0 to 1, for a plan whose front matter gives it."""
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    subject: str | None = None
    relation: str | None = None
    object: str | None = None

    seq: int = field(default=0, repr=False)
    """Of the version that states it."""
    true_at: datetime | None = None
    """When it was last known to hold, if that is before it was said: "I moved to Rome in 2010"."""
    claims: tuple[str, ...] = field(default=(), repr=False)
    """Each is `topic/value`, as digests. Facts on one topic repeat, update or contradict each other."""
    stances: tuple[str, ...] = field(default=(), repr=False)
    """One for each claim."""
    recommended: Recommendation | None = field(default=None, repr=False)
    """A model's advice on the contradiction that it is in."""
    detail: str = field(default="", repr=False)
    """A digest of what it says beyond its claims."""

    # Worked out when it is read, from the other facts on its topics.
    status: Status = "current"
    replaced_by: str | None = None
    """The key of the memory that repeats or supersedes it."""
    contradictions: tuple[str, ...] = ()
    """The ids of the open ones."""
    state: State = "active"

    @property
    def source(self) -> str:
        return self.sources[0]

    @property
    def stands(self) -> bool:
        return self.status in ("current", "disputed")

    @property
    def is_recalled(self) -> bool:
        return (self.stands or self.status == "upcoming") and self.state in ("active", "stale")

    @property
    def rank(self) -> str:
        """Sorts the facts of a topic, newest first."""
        return newest_first(self.true_at or self.at, self.seq)

    def pointers(self) -> dict[str, str]:
        name = f"{self.rank}-{digest(self.id)[:8]}"
        found = {f"uses/{digest(key)}/{digest(self.id)}": self.id for key in self.sources[1:]}
        for claim, stance in zip(self.claims, self.stances, strict=True):
            topic, _, value = claim.partition("/")
            found[f"topics/{topic}/{name}"] = f"{value} {stance} {self.detail} {self.id}"
        if self.subject and self.relation and self.object:
            found |= graph.of_edge(self.subject, self.relation, self.object, self.id, self.rank)
        return found | traces.of_fact(self)


def fact_id(source: str, wording: str) -> str:
    """The same whenever a memory is read again, so that what users decided about the fact stays."""
    return f"fact/{digest(source, wording)}"


def claim_of(topic: tuple[str, ...], value: str = "", is_denied: bool = False) -> str:
    return f"{digest(*topic)}/{'-' if is_denied else '+'}{digest(value)}"


def in_conflict(value: str, other: str) -> bool:
    """A topic has one value at a time. Denying one value says nothing of another."""
    return value != other and (value[1:] == other[1:] or value[0] == other[0] == "+")


def is_contested(stance: str, value: str, older_value: str) -> bool:
    """Of two values in conflict: whether the newer contradicts the older, rather than updates it."""
    return (CONTESTS_DENIALS if value[1:] == older_value[1:] else CONTESTS_VALUES) in stance
