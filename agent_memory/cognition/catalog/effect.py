"""What one memory added to those that were written before it."""

from collections.abc import Iterator
from typing import NamedTuple

from agent_memory.cognition import standing
from agent_memory.cognition.fact import Fact, in_conflict
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Shelf


class Effect(NamedTuple):
    is_news: bool
    """False for small talk, and for what only repeats facts that stood."""
    supersedes: tuple[str, ...] = ()
    """The keys of the memories with a fact that it replaced."""
    delayed_by: str | None = None
    """Why the model has yet to read it. The rest is then by the rules alone."""


def effect_of(shelf: Shelf, reading: Reading) -> Effect:
    """Later memories are left out, so that writers who race get the answers that they would in turn."""
    before, after = _up_to(shelf, reading.seq - 1), _up_to(shelf, reading.seq)
    repeats, superseded = list[bool](), dict[str, None]()
    for fact in filter(None, (standing.settled(after, id) for id in reading.facts)):
        rivals = filter(None, (standing.settled(after, id) for id in _standing_rivals(before, fact)))
        replaced = [rival for rival in rivals if rival.replaced_by == reading.key]
        superseded |= {rival.source: None for rival in replaced if rival.status == "superseded"}
        repeats.append(
            fact.status == "duplicate"
            or any(rival.status == "duplicate" and rival.detail == fact.detail for rival in replaced)
        )
    is_repeat = reading.is_covered and bool(repeats) and all(repeats) and not superseded
    return Effect(reading.state != "archived" and not is_repeat, tuple(superseded))


def _up_to(shelf: Shelf, seq: int) -> Shelf:
    return Shelf(shelf.store, shelf.namespace, shelf.now, lambda key, _: shelf.seq_of(key) <= seq)


def _standing_rivals(shelf: Shelf, fact: Fact) -> Iterator[str]:
    """For each other value of its topics, and its own, the newest fact, if that stands."""
    for claim in fact.claims:
        own, seen = claim.partition("/")[2], set[tuple[str, str]]()
        for value, _, detail, id in standing.on_topic(shelf, claim):
            is_rival = (value, detail) not in seen and (value == own or in_conflict(value, own))
            if is_rival and (rival := standing.settled(shelf, id)):
                seen.add((value, detail))
                yield from [id] * rival.stands
