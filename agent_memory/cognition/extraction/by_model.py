"""Asks a model for the facts in a batch of turns, and keeps those that the turns bear out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from agent_memory.cognition.extraction import dates, relations, tone, validity
from agent_memory.cognition.extraction.findings import Findings, Origin, fact_of
from agent_memory.cognition.extraction.grounding import Grounds, is_denied
from agent_memory.cognition.extraction.linking import in_place_of_a_rules_fact, linked
from agent_memory.cognition.extraction.names import MAX_NAME_CHARS, normalised
from agent_memory.cognition.extraction.notes import ENTITY_TYPES
from agent_memory.cognition.extraction.phrases import Triple
from agent_memory.cognition.extraction.proposals import INSTRUCTIONS, Entity, Extraction, Proposal
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.graph.pointers import ALIAS
from agent_memory.compaction.wording import terms_of
from agent_memory.models.chat import Model, estimate_tokens
from agent_memory.models.structured import answer_of

_MAX_TAGS, _MAX_TAG_CHARS = 8, 40


class Turn(NamedTuple):
    origin: Origin
    text: str
    is_assistant: bool = False


class Request(NamedTuple):
    turns: Sequence[Turn]
    earlier: Sequence[Turn]
    known: Sequence[Fact]


def extract(model: Model, request: Request, findings: Mapping[str, Findings]) -> None:
    """Adds to each turn's findings."""
    data = {
        "earlier": [_shown(turn) for turn in request.earlier],
        "known": [
            {"id": f"K{n}", "at": fact.at.date(), "text": fact.text}
            for n, fact in enumerate(request.known, 1)
        ],
        "turns": [{"turn": number, **_shown(turn)} for number, turn in enumerate(request.turns, 1)],
    }
    room = 300 + 120 * len(request.turns) + estimate_tokens(*(turn.text for turn in request.turns))
    answer = answer_of(model.chat, INSTRUCTIONS, data, Extraction, min(room, model.context_tokens // 2))

    by_label = {f"K{number}": fact for number, fact in enumerate(request.known, 1)}
    for proposal in answer.facts:
        if 0 < proposal.turn <= len(request.turns) and (found := _checked(proposal, request, model.name)):
            own = findings[request.turns[proposal.turn - 1].origin.key]
            fact = linked(in_place_of_a_rules_fact(found[0], own), proposal, by_label)
            own.add_fact(fact, found[1])
            by_label.setdefault(proposal.id, fact)
    for turn in request.turns:
        _add_entities(findings[turn.origin.key], turn.text, answer.entities)


def _shown(turn: Turn) -> dict[str, Any]:
    return {"speaker": turn.origin.person, "at": f"{turn.origin.at:%A %Y-%m-%d %H:%M}", "text": turn.text}


def _checked(proposal: Proposal, request: Request, model_name: str) -> tuple[Fact, Triple | None] | None:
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
    text, times = validity.timed(proposal.text, origin, proposal.type == "plan", triple)
    tags = (tag.strip("# ").lower()[:_MAX_TAG_CHARS] for tag in proposal.tags[:_MAX_TAGS])
    fields: dict[str, Any] = {
        "importance": tone.importance_of(text, proposal.type),
        "sentiment": tone.sentiment_of(text),
    }
    fields |= proposal.model_dump(include={"type", "confidence", *fields}, exclude_none=True)
    fields |= times | dict(_times_of(proposal, turn)) | {"tags": tuple(dict.fromkeys(filter(None, tags)))}
    is_inferred = proposal.inferred or turn.is_assistant or not support.is_stated
    fact = fact_of(origin, text, triple, by=model_name, inferred=is_inferred, **fields)
    return replace(fact, sources=tuple(dict.fromkeys([origin.key, *support.sources]))), triple


def _triple_of(proposal: Proposal, origin: Origin) -> Triple | None:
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
    return Triple(
        subject, relation, object, is_denied(proposal.text), rest=f", {' '.join(rest)}" if rest else ""
    )


def _times_of(proposal: Proposal, turn: Turn) -> Iterator[tuple[str, datetime]]:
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


def _add_entities(findings: Findings, text: str, entities: Sequence[Entity]) -> None:
    """Only names that this turn holds, or nothing could withdraw them with it."""
    said = f" {normalised(text)} "
    for entity in entities:
        names = [name for name in (entity.name, *entity.aliases[:10]) if f" {normalised(name)} " in said]
        for name in names:
            kind = entity.type.lower()
            findings.add_entity(name, kind if kind in ENTITY_TYPES else "other", overrules=True)
        for alias in names[1:]:
            findings.add_tie(names[0], ALIAS, alias)
