"""What the extractors gather from one memory, and how a statement becomes a fact."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from agent_memory.cognition.extraction import names, relations, tone, wording
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.extraction.phrases import Triple
from agent_memory.cognition.fact import CONTESTS_DENIALS, CONTESTS_VALUES, UPDATES, Fact, claim_of, fact_id
from agent_memory.cognition.record import digest

MAX_FACTS = MAX_ENTITIES = 200
MAX_FACT_CHARS = 500
USER = "User"
"""The entity for "I", where the speaker has no name."""
UNSURE = "unsure"
"""The type of a capitalised first word. It is a mention only if other memories show it to be a name."""

_CHANGE = re.compile(
    r"\b(?:now|instead|no longer|any ?more|actually|correction|used to|changed|moved|switched|stopped|quit"
    r"|left|finally|turns out)\b",
    re.IGNORECASE,
)
_REMARK = re.compile(r"(?:,|as |with |because |since |instead )")
_CHANGEABLE_TYPES = ("preference", "activity", "plan", "ephemeral")


class Origin(NamedTuple):
    """A version of a memory."""

    key: str
    seq: int
    at: datetime
    """In the speaker's time zone."""
    speaker: str | None = None

    @property
    def person(self) -> str:
        return person_for(self.speaker)


def person_for(speaker: str | None) -> str:
    return USER if not speaker or speaker.lower() in ("user", "human") else speaker


@dataclass(slots=True)
class Findings:
    facts: dict[str, Fact] = field(default_factory=dict)
    entities: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By id, the name and the type."""
    ties: dict[tuple[str, str, str], None] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    titles: list[str] = field(default_factory=list)
    short_names: list[tuple[str, str]] = field(default_factory=list)
    is_covered: bool = True
    """Whether all of it is small talk or in a fact."""
    fault: str | None = None

    def add_fact(self, fact: Fact, triple: Triple | None = None) -> None:
        """Once there are too many, a fact from an append takes the place of the oldest."""
        if len(self.facts) >= MAX_FACTS and fact.id not in self.facts:
            self.is_covered = False
            if (oldest := next(iter(self.facts.values()))).seq == fact.seq:
                return
            del self.facts[oldest.id]
        self.facts[fact.id] = fact
        if triple and triple.has_entity:
            for name, kind in zip((triple.subject, triple.object), triple.relation.ends.split(), strict=True):
                self.add_entity(name, kind)

    def add_entity(self, name: str, kind: str = "other", overrules: bool = False) -> None:
        """The first type that says something stays, unless a later one `overrules` it."""
        known_name, known_kind = self.entities.get(
            id := entity_id(name), (name[: names.MAX_NAME_CHARS], None)
        )
        is_open = known_kind == UNSURE or (
            kind != UNSURE and (known_kind == "other" or (overrules and kind != "other"))
        )
        if (is_open if known_kind else len(self.entities) < MAX_ENTITIES) and name.strip():
            kind = "person" if name == USER else names.type_of(name) if kind == "other" else kind
            self.entities[id] = known_name, kind

    def add_tie(self, subject: str, relation: str, object: str) -> None:
        if len(self.ties) < 2 * MAX_ENTITIES:
            self.ties[subject, relation, object] = None


def fact_of(origin: Origin, text: str, triple: Triple | None = None, **fields: Any) -> Fact:
    """`fields` are the fact's."""
    text = " ".join(text.split())[:MAX_FACT_CHARS]
    words, is_denied = wording.gist_of(text)
    fact = Fact(
        id=fact_id(origin.key, f"{is_denied} {words}"),
        text=text,
        sources=(origin.key,),
        at=origin.at.astimezone(UTC),
        seq=origin.seq,
        speaker=origin.speaker,
        **fields,
    )
    is_update = bool(_CHANGE.search(text)) or (fact.true_at is not None and not is_denied)
    stance = UPDATES if is_update or fact.type in _CHANGEABLE_TYPES else CONTESTS_DENIALS
    # What happened may happen again, so the same words on another day are another fact.
    day = str(origin.at.date()) if tone.tells_of_an_occasion(text) and not is_denied else ""
    if triple is None:
        claims = (claim_of((origin.person, words), is_denied=is_denied),)
        return replace(fact, claims=claims, stances=(stance,), detail=day and digest(day))

    relation, claims_of_triple = triple.relation, _claims_of(triple, is_update)
    if relation.arity != "many":
        stance = (
            CONTESTS_VALUES + CONTESTS_DENIALS if relation.arity == "fixed" and not is_update else UPDATES
        )
    days = wording.dates_in(text) or [day] * (relation.type == "event")
    detail = wording.gist_of(" ".join([triple.role, triple.rest, *days]))[0]
    fact = replace(
        fact,
        claims=claims_of_triple,
        stances=(stance,) * len(claims_of_triple),
        detail=detail and digest(detail),
    )
    if not triple.has_entity:
        return fact
    is_vague = triple.kind and relation.ends == "other other" and relation.arity == "many"
    name = relations.slug(f"{relation.name} {triple.kind}") if is_vague else relation.name
    # A denial is no edge, but it ends one.
    return replace(
        fact, subject=triple.subject, relation=name, object=None if triple.is_denied else triple.object
    )


def _claims_of(triple: Triple, is_update: bool) -> tuple[str, ...]:
    relation, ends = triple.relation, (entity_id(triple.subject), entity_id(triple.object))
    if not triple.has_entity:
        ends = ends[0], triple.object
    is_mutual = relation.name == relation.inverse and relation.name != "is"
    # "In dev" or "on Fridays" makes it a narrower topic, so that it overrides nothing general.
    is_remark = _REMARK.match(triple.rest) or (relation.arity == "many" and not triple.is_denied)
    topic = relation.name, "" if is_remark else wording.gist_of(triple.rest)[0]
    if relation.arity == "many":
        return (claim_of((*topic, *(sorted(ends) if is_mutual else ends)), is_denied=triple.is_denied),)
    # Living in Oslo and living in Norway are both true, but moving to Spain ends both.
    is_region = relation.ends.endswith("location") and names.is_region(triple.object)
    scales = ["region", *["name"] * is_update] if is_region else ["name" if triple.has_entity else "value"]
    return tuple(
        claim_of((*topic, subject, scale), object, triple.is_denied)
        for subject, object in ([ends, ends[::-1]] if is_mutual else [ends])
        for scale in scales
    )
