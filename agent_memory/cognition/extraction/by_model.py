"""Asks a model for the facts in a batch of turns, and keeps those that the turns bear out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from agent_memory.cognition.contradiction import Recommendation, recommendation_in
from agent_memory.cognition.extraction import dates, prose, relations, wording
from agent_memory.cognition.extraction.findings import MAX_FACT_CHARS, Finding, Findings, Origin, finding_of
from agent_memory.cognition.extraction.grounding import Grounds, is_denied
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, MAX_NAME_CHARS, normalised
from agent_memory.cognition.extraction.notes import ENTITY_TYPES
from agent_memory.cognition.extraction.phrases import Triple
from agent_memory.cognition.fact import BY_RULES, FACT_TYPES, Fact, FactType, in_conflict
from agent_memory.cognition.graph.pointers import ALIAS
from agent_memory.cognition.record import digest
from agent_memory.compaction.wording import specifics_of, terms_of
from agent_memory.models.chat import Model, estimate_tokens
from agent_memory.models.structured import SoundItems, Text, Texts, answer_of

_INSTRUCTIONS = f"""\
You extract what is worth remembering from "turns". "earlier" turns and "known" facts are only context.
Skip greetings, questions, general knowledge, advice, and whatever an assistant merely repeats.
Answer {{"facts": [...], "entities": [{{"name", "type", "aliases"}}]}}. A fact has:
- "id": "F1", "F2" and so on. "turn": the number of the turn that states it.
- "text": one short statement that stands alone, with names in place of pronouns. Call a nameless user "User".
  Copy names, numbers and words for times, such as "next Friday", exactly.
- "type": one of {", ".join(FACT_TYPES)}.
- "importance" and "confidence" from 0 to 1, "sentiment" from -1 to 1, and a few "tags".
- "inferred": true if the turn implies it rather than says it.
- "deadline", "valid_from", "valid_until": the turn's own words for that time, if it gives one.
- "subject", "relation", "object": if it relates two things, as in "Ann", "works_at", "Acme".
- "same_as", "replaces", "contradicts": ids of known or earlier facts. A fact replaces one that has since
  changed, and contradicts one if only one of them can ever have been true. Being on one topic is neither.
- "resolution", for a contradiction: "keep" the old fact, "replace" it, "merge" the two, or "ask" the user.
An entity's type is one of {", ".join(ENTITY_TYPES)}."""
_MAX_TAGS = 8

Share = Annotated[float, Field(ge=0, le=1)]


class _Proposal(BaseModel):
    id: Text = ""
    turn: int
    text: str = Field(min_length=3, max_length=MAX_FACT_CHARS)
    type: Annotated[
        FactType,
        BeforeValidator(lambda given: kind if (kind := str(given).lower()) in FACT_TYPES else "context"),
    ]
    importance: Share = 0.5
    confidence: Share = 0.8
    sentiment: float = Field(0, ge=-1, le=1)
    tags: Texts = []
    inferred: bool = False
    deadline: Text = ""
    valid_from: Text = ""
    valid_until: Text = ""
    subject: Text = ""
    relation: Text = ""
    object: Text = ""
    same_as: Texts = []
    replaces: Texts = []
    contradicts: Texts = []
    resolution: Annotated[Recommendation, BeforeValidator(recommendation_in)] = "ask"


class _Entity(BaseModel):
    name: str = Field(min_length=1, max_length=MAX_NAME_CHARS)
    type: Text = "other"
    aliases: Texts = []


class _Extraction(BaseModel):
    facts: SoundItems[_Proposal]
    entities: SoundItems[_Entity] = []


class Turn(NamedTuple):
    origin: Origin
    text: str
    is_assistant: bool = False


class Request(NamedTuple):
    turns: Sequence[Turn]
    earlier: Sequence[Turn]
    known: Sequence[Fact]


def extract(model: Model, request: Request, findings: Mapping[str, Findings]) -> set[tuple[str, str]]:
    """Adds to each turn's findings. Returns each updated fact's id with its update's."""
    data = {
        "earlier": [_shown(turn) for turn in request.earlier],
        "known": [
            {"id": f"K{n}", "at": fact.at.date(), "text": fact.text}
            for n, fact in enumerate(request.known, 1)
        ],
        "turns": [{"turn": number, **_shown(turn)} for number, turn in enumerate(request.turns, 1)],
    }
    room = 300 + 120 * len(request.turns) + estimate_tokens(*(turn.text for turn in request.turns))
    answer = answer_of(model.chat, _INSTRUCTIONS, data, _Extraction, min(room, model.context_tokens // 2))

    by_label = {f"K{number}": fact for number, fact in enumerate(request.known, 1)}
    updates = set()
    for proposal in answer.facts:
        if 0 < proposal.turn <= len(request.turns):
            own = findings[request.turns[proposal.turn - 1].origin.key]
            if found := _checked(proposal, request, model.name):
                finding = _in_place_of_a_rules_fact(found[0], own)
                finding = _linked(finding, proposal, by_label)
                own.add_fact(finding, found[1])
                by_label.setdefault(proposal.id, finding.fact)
                updates |= {
                    (by_label[label].id, finding.fact.id) for label in proposal.replaces if label in by_label
                }
    for turn in request.turns:
        _add_entities(findings[turn.origin.key], turn.text, answer.entities)
    return updates


def _shown(turn: Turn) -> dict[str, Any]:
    return {"speaker": turn.origin.person, "at": f"{turn.origin.at:%A %Y-%m-%d %H:%M}", "text": turn.text}


def _checked(proposal: _Proposal, request: Request, model_name: str) -> tuple[Finding, Triple | None] | None:
    turn = request.turns[proposal.turn - 1]
    origin, others = turn.origin, [*request.earlier, *request.turns[: proposal.turn - 1]][::-1]
    context: list[tuple[Sequence[str], str]] = [
        ((other.origin.key,), f"{other.origin.person} {other.text}") for other in others
    ]
    context += [(fact.sources, fact.text) for fact in request.known]
    context += [((later.origin.key,), later.text) for later in request.turns[proposal.turn :]]
    grounds = Grounds(f"{origin.person} {turn.text}", context)
    if (support := grounds.support_for(proposal.text, origin.at)) is None:
        return None
    is_echo = any(terms_of(proposal.text) <= terms_of(fact.text) for fact in request.known)
    if turn.is_assistant and (is_echo or proposal.same_as or proposal.replaces or proposal.contradicts):
        return None  # It may only be repeating what it was reminded of.

    triple = _triple_of(proposal, origin)
    text, times = prose.timed(proposal.text, origin, proposal.type == "plan", triple)
    finding = finding_of(
        origin,
        text,
        triple,
        type=proposal.type,
        by=model_name,
        inferred=proposal.inferred or turn.is_assistant or not support.is_stated,
        importance=proposal.importance,
        confidence=proposal.confidence,
        sentiment=proposal.sentiment,
        tags=tuple(
            dict.fromkeys(
                tag.strip("# ").lower()[:40] for tag in proposal.tags[:_MAX_TAGS] if tag.strip("# ")
            )
        ),
        **times | dict(_times_of(proposal, turn)),
    )
    sources = tuple(dict.fromkeys([origin.key, *support.sources]))
    return finding._replace(fact=replace(finding.fact, sources=sources)), triple


def _triple_of(proposal: _Proposal, origin: Origin) -> Triple | None:
    said = f" {normalised(proposal.text)} "
    ends = [" ".join(end.split())[:MAX_NAME_CHARS] for end in (proposal.subject, proposal.object)]
    if not (
        relations.slug(proposal.relation) and all(end and f" {normalised(end)} " in said for end in ends)
    ):
        return None
    relation, is_inverse = relations.named(proposal.relation)
    subject, object = (
        origin.person if end.lower() in ("i", "user") else end for end in ends[:: 1 - 2 * is_inverse]
    )
    rest = sorted(terms_of(proposal.text) - terms_of(" ".join([*ends, proposal.relation.replace("_", " ")])))
    return Triple(subject, relation, object, is_denied(proposal.text), rest=" ".join(rest))


def _times_of(proposal: _Proposal, turn: Turn) -> Iterator[tuple[str, datetime]]:
    """Code does the calendar. A date of the model's own counts only if we find none in the turn."""
    for name in ("deadline", "valid_from", "valid_until"):
        given, looks_ahead = getattr(proposal, name), name != "valid_from" or proposal.type == "plan"
        said = dates.mentioned_in(turn.text, turn.origin.at, looks_ahead) if given else []
        mentions = dates.mentioned_in(
            given.replace("T", " ") if given[:1].isdigit() else given, turn.origin.at, looks_ahead
        )
        with suppress(IndexError):
            agreeing = [
                each for each in said if each.start - timedelta(days=1) < mentions[0].start <= each.end
            ]
            if agreeing or not said or len(said) == 1:
                mention = (agreeing or said or mentions)[0]
                yield name, mention.start if name == "valid_from" else mention.end


def _in_place_of_a_rules_fact(finding: Finding, own: Findings) -> Finding:
    """It keeps that fact's id and claims. What the model left out stays as the rules found it."""
    fact = finding.fact
    for earlier in own.facts.values():
        old = earlier.fact
        if old.by == BY_RULES and _covers(fact, old, 0.6) and not fact.inferred:
            edge = old if old.subject else fact
            fact = replace(
                fact,
                id=old.id,
                claims=old.claims if old.subject else tuple(dict.fromkeys(old.claims + fact.claims)),
                detail=edge.detail,
                subject=edge.subject,
                relation=edge.relation,
                object=edge.object,
                deadline=fact.deadline or old.deadline,
                true_at=fact.true_at or old.true_at,
            )
            return (earlier if old.subject else finding)._replace(fact=fact)
    return finding


def _linked(finding: Finding, proposal: _Proposal, by_label: Mapping[str, Fact]) -> Finding:
    """Puts the fact on the topics of those that it repeats, updates or contradicts."""
    fact = finding.fact
    values = dict(claim.split("/") for claim in fact.claims)
    disputed = []
    for label in (*proposal.same_as, *proposal.replaces, *proposal.contradicts):
        other = by_label.get(label)
        if not (other and other.claims and other.id != fact.id and _are_akin(fact, other)):
            continue
        topic, value = other.claims[0].split("/")
        if label in proposal.same_as:
            if _covers(fact, other, 0.4):
                values[topic], fact = value, replace(fact, detail=other.detail or fact.detail)
        else:
            rival = "+" + (value[1:] if value[0] == "-" else digest(wording.gist_of(fact.text)[0]))
            if in_conflict(values.setdefault(topic, rival), value) and label in proposal.contradicts:
                disputed.append(f"{topic}/{values[topic]}")
    fact = replace(fact, claims=tuple(map("/".join, values.items())))
    if disputed or proposal.replaces:
        return Finding(fact, disputed_claims=tuple(disputed), recommended=proposal.resolution)
    return finding._replace(fact=fact)


def _covers(fact: Fact, other: Fact, share: float) -> bool:
    """Whether it has the other's names, numbers, object and polarity, and over this share of its words."""
    terms, theirs = terms_of(fact.text), terms_of(other.text)
    essential = specifics_of(other.text).keys() | terms_of(other.object or "")
    has_enough = essential <= terms and len(theirs & terms) > share * len(theirs)
    return has_enough and is_denied(other.text) == is_denied(fact.text)


def _are_akin(fact: Fact, other: Fact) -> bool:
    """Models are known to let unrelated facts retire each other."""
    if fact.subject and other.subject:
        ends = (
            {normalised(end).split()[0] for end in (each.subject, each.object) if end}
            for each in (fact, other)
        )
        return bool(set.intersection(*ends))
    words = (set(wording.gist_of(each.text)[0].split()) for each in (fact, other))
    return bool(set.intersection(*words) - FUNCTION_WORDS - {"user"})


def _add_entities(findings: Findings, text: str, entities: Sequence[_Entity]) -> None:
    """Only names that this turn holds, or nothing could withdraw them with it."""
    said = f" {normalised(text)} "
    for entity in entities:
        names = [name for name in (entity.name, *entity.aliases[:10]) if f" {normalised(name)} " in said]
        for name in names:
            kind = entity.type.lower()
            findings.add_entity(name, kind if kind in ENTITY_TYPES else "other", overrules=True)
        for alias in names[1:]:
            findings.add_tie(names[0], ALIAS, alias)
