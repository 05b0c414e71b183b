"""Stores new facts, and opens contradictions. Updates and repeats simply follow from their claims."""

from dataclasses import replace
from itertools import islice

from agent_memory.cognition import contradiction, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction.findings import Finding
from agent_memory.cognition.fact import Fact, in_conflict
from agent_memory.cognition.shelf import Edit

_MAX_RIVALS = 8


def add(edit: Edit, finding: Finding) -> None:
    fact = finding.fact
    known = edit.load(Fact, fact.id)
    if known and known.by != fact.by:  # Or what the rules took for an update would already stand replaced.
        edit.drop(known)
    clashes = [
        contradiction.between((rival, rival_claim), (fact, claim), edit.now, finding.recommended)
        for claim in fact.claims
        for rival, rival_claim in _rivals(edit, finding, claim)
    ]
    edit.save(fact)
    for clash in clashes:
        earlier = edit.load(Contradiction, clash.id) if known else None
        if not earlier or earlier.status == "open":  # Reading a memory again reopens nothing.
            open_contradiction(edit, clash)


def open_contradiction(edit: Edit, clash: Contradiction) -> None:
    edit.save(clash)
    edit.save(replace(edit.overview, has_disputes=True))


def _rivals(edit: Edit, finding: Finding, claim: str) -> list[tuple[Fact, str]]:
    """The standing facts that the new one contradicts. Saying one side again settles a contradiction."""
    is_disputed = claim in finding.disputed_claims
    if not (is_disputed or finding.disputes_values or finding.disputes_denials):
        return []
    (topic, _, own_value), rivals = claim.partition("/"), {}
    for value, _, id in islice(standing.on_topic(edit, claim), _MAX_RIVALS):
        is_clash = in_conflict(value, own_value) and (
            is_disputed
            or (finding.disputes_denials if value[1:] == own_value[1:] else finding.disputes_values)
        )
        matters = id != finding.fact.id and (is_clash or value == own_value) and value not in rivals
        if matters and (known := standing.settled(edit, id)) and known.stands:
            if value == own_value:
                return []
            rivals[value] = known, f"{topic}/{value}"
    return list(rivals.values())
