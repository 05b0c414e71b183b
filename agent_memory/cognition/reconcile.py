"""Stores new facts, and opens contradictions. Updates and repeats simply follow from their claims."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, pairwise

from agent_memory.cognition import contradiction, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.fact import UPDATES, Fact, in_conflict, is_contested
from agent_memory.cognition.shelf import Edit
from agent_memory.cognition.standing import Entry

_MAX_LOOKED_AT = 8


def add(edit: Edit, fact: Fact) -> None:
    known = edit.load(Fact, fact.id)
    if known and (known.by, known.claims) == (fact.by, fact.claims):
        fact = replace(fact, stances=known.stances)
    elif any(fact.stances):
        stances = zip(fact.claims, fact.stances, strict=True)
        fact = replace(
            fact, stances=tuple(stance and _stance(edit, fact, claim, stance) for claim, stance in stances)
        )
    if fact == known:
        return
    edit.save(fact)
    for dispute in standing.stored_disputes(edit, known) if known else ():
        if fact.id in dispute.facts and dispute.status == "open" and known and known.by != fact.by:
            edit.drop(dispute)  # The rules opened it, and a model now has its say.
    review(edit, fact.claims)


def review(edit: Edit, claims: Iterable[str]) -> None:
    """Gives each value that stands on these topics a contradiction with the one before it."""
    for claim in claims:
        entries = list(islice(standing.on_topic(edit, claim), _MAX_LOOKED_AT))
        if len({entry.value for entry in entries}) > 1 and any(entry.stance for entry in entries):
            for (newer, new), (older, old) in pairwise(_standing_among(edit, entries)):
                if in_conflict(new.value, old.value) and is_contested(new.stance, new.value, old.value):
                    topic = claim.partition("/")[0]
                    sides = (older, f"{topic}/{old.value}"), (newer, f"{topic}/{new.value}")
                    clash = contradiction.between(*sides, edit.now, newer.recommended)
                    earlier = edit.load(Contradiction, clash.id)
                    if not earlier or earlier.rejected_claims:  # What was rejected has been said again.
                        open_contradiction(edit, clash)


def open_contradiction(edit: Edit, clash: Contradiction) -> None:
    edit.save(clash)
    edit.save(replace(edit.overview, has_disputes=True))


def _stance(edit: Edit, fact: Fact, claim: str, stance: str) -> str:
    """Going back to one side of a contradiction settles it."""
    others = [
        entry for entry in islice(standing.on_topic(edit, claim), _MAX_LOOKED_AT) if entry.id != fact.id
    ]
    if (value := claim.partition("/")[2]) not in (entry.value for entry in others[1:]):
        return stance
    return UPDATES if value in [entry.value for _, entry in _standing_among(edit, others)][1:] else stance


def _standing_among(edit: Edit, entries: list[Entry]) -> list[tuple[Fact, Entry]]:
    """The newest for each value."""
    found: dict[str, tuple[Fact, Entry]] = {}
    for entry in entries:
        fact = None if entry.value in found else edit.fresh(Fact, entry.id)
        if fact and standing.verdict_on(edit, fact)[0] == "current":
            found[entry.value] = fact, entry
    return list(found.values())
