"""Fetches in a few round trips what is about to be read piece by piece. It never changes an answer.

An embedded store reads one record as cheaply as many, so there these functions do nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import TypeVar

from agent_memory.cognition import standing
from agent_memory.cognition.contradiction import Contradiction, folder_of
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.fact import Fact
from agent_memory.cognition.reading import Reading, reading_id
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import vitals_id, vitals_id_of_memory

T = TypeVar("T")

_FIRST_BATCH = 16
_MAX_FACTS_PER_MEMORY = 32
_MAX_RIVALS = 3


def in_batches(
    shelf: Shelf, items: Iterable[T], prefetch: Callable[[list[T]], object], largest: int = 1024
) -> Iterable[T]:
    """The same items. The batches grow, so a reader that stops early wastes little."""

    def batched(remaining: Iterator[T]) -> Iterator[T]:
        size = _FIRST_BATCH
        while batch := list(islice(remaining, size)):
            prefetch(batch)
            yield from batch
            size = min(2 * size, largest)

    return batched(iter(items)) if shelf.store.is_remote else items


def readings(shelf: Shelf, keys: Iterable[str]) -> None:
    """For `shelf.reading`."""
    if shelf.store.is_remote:
        shelf.prefetch(map(reading_id, keys := [*keys]), keys)


def memories(shelf: Shelf, keys: Iterable[str], also: Callable[[str], Iterable[str]] = lambda _: ()) -> None:
    """With their decay, facts and backlinks. `also` gives more ids for each key, and for each fact's id."""
    if shelf.store.is_remote:
        keys = [*keys]
        shelf.prefetch(
            (id for key in keys for id in (reading_id(key), vitals_id_of_memory(key), *also(key))), keys
        )
        found = [*filter(None, (shelf.peek(Reading, reading_id(key)) for key in keys))]
        folders = [f"backlinks/{entity_id(title)}" for reading in found for title in reading.titles]
        folders += [f"uses/{digest(key)}" for key in keys if shelf.overview.has_insights]
        facts(shelf, (id for each in found for id in each.facts[:_MAX_FACTS_PER_MEMORY]), also, folders)


def facts(
    shelf: Shelf,
    ids: Iterable[str],
    also: Callable[[str], Iterable[str]] = lambda _: (),
    folders: Iterable[str] = (),
) -> None:
    """For `standing.settled`. `also` gives more ids for each fact's id, and for its source's key."""
    if not shelf.store.is_remote:
        return
    found = _with_topics(shelf, [*ids], also, folders)
    rivals = [id for fact in found for claim in fact.claims for id in _newer_than(shelf, fact, claim)]
    ids = [id for folder in _disputes_folders(shelf, found) for id in shelf.targets(folder)]
    shelf.prefetch([*rivals, *ids])
    disputes = filter(None, (shelf.peek(Contradiction, id) for id in ids))
    _with_topics(shelf, [*rivals, *(id for dispute in disputes for id in dispute.facts)], also, ())


def folders_on(shelf: Shelf, found: list[Fact]) -> list[str]:
    """Those that tell whether these facts stand."""
    return [
        *(standing.folder_of_topic(claim) for fact in found for claim in fact.claims),
        *_disputes_folders(shelf, found),
    ]


def _with_topics(
    shelf: Shelf, ids: list[str], also: Callable[[str], Iterable[str]], folders: Iterable[str]
) -> list[Fact]:
    shelf.prefetch(each for id in ids for each in (id, vitals_id(id), *also(id)))
    found = [*filter(None, (shelf.peek(Fact, id) for id in ids))]
    keys = [key for fact in found for key in fact.sources]
    more = (id for key in keys for id in (reading_id(key), *also(key)))
    shelf.prefetch(more, keys, [*folders, *folders_on(shelf, found)])
    return found


def _disputes_folders(shelf: Shelf, found: list[Fact]) -> set[str]:
    return {folder_of(claim) for fact in found for claim in fact.claims if shelf.overview.has_disputes}


def _newer_than(shelf: Shelf, fact: Fact, claim: str) -> Iterator[str]:
    newest = (entry.id for entry in islice(standing.on_topic(shelf, claim), _MAX_RIVALS))
    return takewhile(lambda id: id != fact.id, newest)
