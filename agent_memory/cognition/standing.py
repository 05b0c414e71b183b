"""Whether a fact still stands. Nothing records that, so withdrawing an update revives the old fact."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from agent_memory.cognition.contradiction import Contradiction, folder_of
from agent_memory.cognition.fact import Fact, Status, in_conflict, is_contested
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id

_MAX_COMPARED = 200

Verdict = tuple[Status, str | None]
"""With the key of the memory that replaces the fact."""


class Entry(NamedTuple):
    """What a topic's pointer says of a fact."""

    value: str
    stance: str
    detail: str
    id: str


def settled(shelf: Shelf, id: str) -> Fact | None:
    """The fact with its status, or None if it has been withdrawn."""
    if (fact := shelf.fresh(Fact, id)) is None:
        return None
    status, replaced_by = verdict_on(shelf, fact)
    disputes = _disputes(shelf, fact) if status == "current" else []
    open_ones = tuple(dispute.id for dispute in disputes if is_open(shelf, dispute))
    vitals = shelf.load(Vitals, vitals_id(id))
    state = vitals.state if vitals else "active"
    if (status, state) == ("current", "active") and not open_ones:
        return fact
    status = "disputed" if open_ones else status
    return replace(fact, status=status, replaced_by=replaced_by, contradictions=open_ones, state=state)


def verdict_on(shelf: Shelf, fact: Fact) -> Verdict:
    if verdict := _set_aside(shelf, fact):
        return verdict
    verdicts = [verdict for claim in fact.claims if (verdict := _overtaken(shelf, fact, claim))]
    return max(verdicts, key=lambda verdict: verdict[0] == "superseded", default=("current", None))


def is_open(shelf: Shelf, dispute: Contradiction) -> bool:
    """Not once a later fact has superseded either side."""
    sides = (shelf.fresh(Fact, id) for id in dispute.facts)
    return dispute.status == "open" and all(
        fact and verdict_on(shelf, fact)[0] in ("current", "duplicate") for fact in sides
    )


def other_sides(shelf: Shelf, fact: Fact) -> list[str]:
    """The keys of the memories that are in an open contradiction with it."""
    disputes = filter(None, (shelf.load(Contradiction, id) for id in fact.contradictions))
    return [each.sources[each.claims[0] in fact.claims] for each in disputes]


def rivals_of(shelf: Shelf, fact: Fact) -> set[str]:
    """The ids of the facts on its topics, and on those that it was ever in a contradiction with."""
    claims = {*fact.claims, *(claim for dispute in _disputes(shelf, fact) for claim in dispute.claims)}
    return {entry.id for claim in claims for entry in on_topic(shelf, claim)}


def folder_of_topic(claim: str) -> str:
    return f"topics/{claim.partition('/')[0]}"


def on_topic(shelf: Shelf, claim: str) -> Iterator[Entry]:
    """The newest first."""
    for text in islice(shelf.targets(folder_of_topic(claim)), _MAX_COMPARED):
        yield Entry(*text.split(" "))


def stored_disputes(shelf: Shelf, fact: Fact) -> list[Contradiction]:
    """Over any of its claims, whether or not their sources have changed."""
    claims = fact.claims if shelf.overview.has_disputes else ()
    ids = dict.fromkeys(id for claim in claims for id in shelf.targets(folder_of(claim)))
    return [dispute for id in ids if (dispute := shelf.load(Contradiction, id))]


def _disputes(shelf: Shelf, fact: Fact) -> list[Contradiction]:
    return [dispute for dispute in stored_disputes(shelf, fact) if shelf.fresh(Contradiction, dispute.id)]


def _set_aside(shelf: Shelf, fact: Fact) -> Verdict | None:
    """By a resolution, or by the clock."""
    for dispute in _disputes(shelf, fact):
        if fact.seq <= dispute.through_seq and set(dispute.rejected_claims) & set(fact.claims):
            return "superseded", dispute.winner
    if fact.valid_until and fact.valid_until < shelf.now:
        return "expired", None
    return ("upcoming", None) if fact.valid_from and fact.valid_from > shelf.now else None


def _overtaken(shelf: Shelf, fact: Fact, claim: str) -> Verdict | None:
    """The newest fact on the topic that repeats this one, or updates it, decides."""
    own_value = claim.partition("/")[2]
    for value, stance, detail, id in on_topic(shelf, claim):
        if id == fact.id:
            break
        is_repeat = value == own_value and fact.detail in ("", detail)
        is_update = in_conflict(value, own_value) and not is_contested(stance, value, own_value)
        newer = shelf.fresh(Fact, id) if is_repeat or is_update else None
        # Two values in one breath are both meant, and a guess overrides nothing that was said.
        outranks = newer and newer.rank < fact.rank and newer.inferred <= fact.inferred
        if newer and outranks and not _set_aside(shelf, newer):
            return "duplicate" if is_repeat else "superseded", newer.source
    return None
