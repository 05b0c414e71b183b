"""Makes one hit of those that say the same, or that a dream has consolidated."""

from dataclasses import replace

from agent_memory.cognition import consolidation, dreams
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Shelf
from agent_memory.search.hits import Hit, best_first
from agent_memory.search.request import Request


def folded(shelf: Shelf, hits: list[Hit], request: Request) -> list[Hit]:
    """The newest of a group takes the place of its best. Only what was remembered counts as a duplicate."""
    if request.mode == "historical":
        return hits
    kept = {hit.key: hit for hit in hits}
    newest: dict[str, str] = {}
    readings = filter(None, map(shelf.reading, kept))
    for reading in sorted(readings, key=lambda each: (each.at, each.seq), reverse=True):
        if reading.remembered:
            hit = kept[reading.key]
            first = newest.setdefault(reading.wording, hit.key)
            other = first if first != hit.key else _repeated_by(hit, reading)
            if other and other != hit.key and other in kept:
                kept[other] = _absorbing(kept[other], kept.pop(hit.key))

    for key in list(kept):
        for merge in consolidation.merges_of(shelf, key) if key in kept else ():
            if dreams.is_recalled(shelf, merge):
                others = [other for other in merge.sources if other != key]
                duplicates = (*kept[key].duplicates, *others)
                facts = (
                    *kept[key].facts,
                    *(fact for other in others if other in kept for fact in kept.pop(other).facts),
                )
                kept[key] = replace(kept[key], merged=merge.text, duplicates=duplicates, facts=facts)
    return best_first(kept.values())


def _repeated_by(hit: Hit, reading: Reading) -> str | None:
    """The one newer memory that repeats all that this one says, in whatever words."""
    others = {fact.replaced_by if fact.status == "duplicate" else None for fact in hit.facts}
    return (
        others.pop()
        if reading.is_covered and len(others) == 1 and len(hit.facts) == len(reading.facts)
        else None
    )


def _absorbing(hit: Hit, duplicate: Hit) -> Hit:
    if duplicate.log_odds > hit.log_odds:
        hit = hit.plus("duplicate", duplicate.log_odds - hit.log_odds)
    duplicates = (*hit.duplicates, duplicate.key, *duplicate.duplicates)
    return replace(hit, duplicates=duplicates, also_at=(*hit.also_at, duplicate.updated, *duplicate.also_at))
