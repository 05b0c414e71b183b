"""Ties a model's fact to those that it restates, updates or contradicts, as far as their wording allows."""

from collections.abc import Mapping
from dataclasses import replace

from agent_memory.cognition.extraction import wording
from agent_memory.cognition.extraction.findings import Finding, Findings
from agent_memory.cognition.extraction.grounding import is_denied
from agent_memory.cognition.extraction.names import FUNCTION_WORDS, normalised
from agent_memory.cognition.extraction.proposals import Proposal
from agent_memory.cognition.fact import BY_RULES, Fact, in_conflict
from agent_memory.cognition.record import digest
from agent_memory.compaction.wording import specifics_of, terms_of


def in_place_of_a_rules_fact(finding: Finding, own: Findings) -> Finding:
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


def linked(finding: Finding, proposal: Proposal, by_label: Mapping[str, Fact]) -> Finding:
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
