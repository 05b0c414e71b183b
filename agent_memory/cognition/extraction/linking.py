"""Ties a model's fact to those that it restates, updates or contradicts, as far as their wording allows."""

from collections.abc import Mapping
from dataclasses import replace

from agent_memory.cognition.extraction import wording
from agent_memory.cognition.extraction.findings import Findings
from agent_memory.cognition.extraction.grounding import is_denied
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, normalised
from agent_memory.cognition.extraction.proposals import Proposal
from agent_memory.cognition.fact import (
    BY_RULES,
    CONTESTS_DENIALS,
    CONTESTS_VALUES,
    UPDATES,
    Fact,
)
from agent_memory.cognition.record import digest
from agent_memory.compaction.wording import specifics_of, terms_of


def in_place_of_a_rules_fact(fact: Fact, own: Findings) -> Fact:
    """It keeps that fact's id and claims. What the model left out stays as the rules found it."""
    for old in own.facts.values():
        if old.by == BY_RULES and _covers(fact, old, 0.6) and not fact.inferred:
            edge, stances = old if old.subject else fact, _stances_of(old)
            stances = stances if old.subject else _stances_of(fact) | stances
            return replace(
                fact,
                id=old.id,
                claims=tuple(stances),
                stances=tuple(stances.values()),
                detail=edge.detail,
                subject=edge.subject,
                relation=edge.relation,
                object=edge.object,
                deadline=fact.deadline or old.deadline,
                true_at=fact.true_at or old.true_at,
            )
    return fact


def linked(fact: Fact, proposal: Proposal, by_label: Mapping[str, Fact]) -> Fact:
    """Puts the fact on the topics of those that it repeats, updates or contradicts."""
    stances = _stances_of(fact)
    for label in (*proposal.same_as, *proposal.replaces, *proposal.contradicts):
        other = by_label.get(label)
        if not (other and other.claims and other.id != fact.id and _are_akin(fact, other)):
            continue
        topic, value = other.claims[0].split("/")
        own = next((claim for claim in stances if claim.startswith(topic)), None)
        if label not in proposal.same_as:
            rival = value[1:] if value[0] == "-" else digest(wording.gist_of(fact.text)[0])
            contests = CONTESTS_VALUES + CONTESTS_DENIALS
            stances[own or f"{topic}/+{rival}"] = contests if label in proposal.contradicts else UPDATES
        elif own in (None, other.claims[0]) and _covers(fact, other, 0.4):
            stances[other.claims[0]] = other.stances[0]
            fact = replace(fact, detail=other.detail or fact.detail)
    recommended = proposal.resolution if proposal.contradicts else None
    return replace(fact, claims=tuple(stances), stances=tuple(stances.values()), recommended=recommended)


def _stances_of(fact: Fact) -> dict[str, str]:
    return dict(zip(fact.claims, fact.stances, strict=True))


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
    words = (set(normalised(each.text).split()) for each in (fact, other))
    return bool(set.intersection(*words) - FUNCTION_WORDS - {"user"})
