"""Whether a fact still stands. Nothing records that, so withdrawing an update revives the old fact."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.fact import Fact, Status, in_conflict
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id

_MAX_COMPARED = 200

Verdict = tuple[Status, str | None]
"""With the key of the memory that replaces the fact."""


def settled(shelf: Shelf, id: str) -> Fact | None:
    """The fact with its status, or None if it has been withdrawn."""
    if (fact := shelf.fresh(Fact, id)) is None:
        return None
    disputes = _disputes(shelf, fact)
    status, replaced_by = _verdict(shelf, fact, disputes)
    open_ones = tuple(
        dispute.id
        for dispute in disputes
        if status == "current" and set(dispute.claims) & set(fact.claims) and is_open(shelf, dispute)
    )
    vitals = shelf.load(Vitals, vitals_id(id))
    state = vitals.state if vitals else "active"
    if (status, state) == ("current", "active") and not open_ones:
        return fact
    status = "disputed" if open_ones else status
    return replace(fact, status=status, replaced_by=replaced_by, contradictions=open_ones, state=state)


def is_open(shelf: Shelf, dispute: Contradiction) -> bool:
    """Not once a later fact has superseded either side."""
    sides = (shelf.fresh(Fact, id) for id in dispute.facts)
    return dispute.status == "open" and all(
        fact and _verdict(shelf, fact, _disputes(shelf, fact))[0] in ("current", "duplicate")
        for fact in sides
    )


def other_sides(shelf: Shelf, fact: Fact) -> list[str]:
    """The keys of the memories that are in an open contradiction with it."""
    disputes = filter(None, (shelf.load(Contradiction, id) for id in fact.contradictions))
    return [each.sources[each.claims[0] in fact.claims] for each in disputes]


def rivals_of(shelf: Shelf, fact: Fact) -> set[str]:
    """The ids of the facts on its topics, and on those that it was ever in a contradiction with."""
    claims = {*fact.claims, *(claim for dispute in _disputes(shelf, fact) for claim in dispute.claims)}
    return {id for claim in claims for _, _, id in on_topic(shelf, claim)}


def on_topic(shelf: Shelf, claim: str) -> Iterator[tuple[str, str, str]]:
    """The values, details and ids of the newest facts on a claim's topic."""
    for text in islice(shelf.targets(f"topics/{claim.partition('/')[0]}"), _MAX_COMPARED):
        value, detail, id = text.split(" ")
        yield value, detail, id


def dispute_ids(shelf: Shelf, claim: str) -> Iterable[str]:
    return shelf.targets(f"disputes/{claim.partition('/')[0]}") if shelf.overview.has_disputes else ()


def _disputes(shelf: Shelf, fact: Fact) -> list[Contradiction]:
    ids = dict.fromkeys(id for claim in fact.claims for id in dispute_ids(shelf, claim))
    return [dispute for id in ids if (dispute := shelf.fresh(Contradiction, id))]


def _verdict(shelf: Shelf, fact: Fact, disputes: list[Contradiction]) -> Verdict:
    if verdict := _set_aside(shelf, fact, disputes):
        return verdict
    verdicts = [verdict for claim in fact.claims if (verdict := _overtaken(shelf, fact, claim, disputes))]
    return max(verdicts, key=lambda verdict: verdict[0] == "superseded", default=("current", None))


def _set_aside(shelf: Shelf, fact: Fact, disputes: list[Contradiction]) -> Verdict | None:
    """By a resolution, or by the clock."""
    for dispute in disputes:
        if fact.seq <= dispute.through_seq and set(dispute.rejected_claims) & set(fact.claims):
            return "superseded", dispute.winner
    if fact.valid_until and fact.valid_until < shelf.now:
        return "expired", None
    return ("upcoming", None) if fact.valid_from and fact.valid_from > shelf.now else None


def _overtaken(shelf: Shelf, fact: Fact, claim: str, disputes: list[Contradiction]) -> Verdict | None:
    """The newest fact on the topic that repeats this one, or conflicts with it, decides."""
    topic, _, own_value = claim.partition("/")
    for value, detail, id in on_topic(shelf, claim):
        if id == fact.id:
            break
        is_repeat = value == own_value and fact.detail in ("", detail)
        is_rival = in_conflict(value, own_value) and not any(
            dispute.claims == (claim, f"{topic}/{value}") and not dispute.rejected_claims
            for dispute in disputes
        )
        newer = shelf.fresh(Fact, id) if is_repeat or is_rival else None
        # Two values in one breath are both meant, and a guess overrides nothing that was said.
        outranks = newer and newer.rank < fact.rank and newer.inferred <= fact.inferred
        if newer and outranks and not _set_aside(shelf, newer, disputes):
            return "duplicate" if is_repeat else "superseded", newer.source
    return None
