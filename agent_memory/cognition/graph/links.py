"""Links between notes. A link names a title, so it finds a note that is written later, too."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from json import loads
from typing import NamedTuple

from agent_memory.cognition.extraction.findings import USER
from agent_memory.cognition.extraction.names import entity_id
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.shelf import Shelf

_MAX_RELATED = 10
_MAX_MENTIONS = 50


class Link(NamedTuple):
    key: str | None
    """Of the other note. None for a link that leads to none yet."""
    name: str
    context: str
    """The sentence that holds the link."""


class Links(NamedTuple):
    outgoing: list[Link]
    incoming: list[Link]
    related: list[str]
    """The keys of the memories that share the rarest entities with it."""


def outgoing(shelf: Shelf, reading: Reading) -> list[Link]:
    return [Link(note_called(shelf, name), name, context) for name, context in reading.links]


def note_called(shelf: Shelf, name: str) -> str | None:
    """Of several, the one with the shortest key, as in Obsidian."""
    keys = islice(filter(shelf.reading, shelf.targets(f"titles/{entity_id(name)}")), _MAX_MENTIONS)
    return min(keys, key=lambda key: (len(key), key), default=None)


def incoming(shelf: Shelf, reading: Reading) -> Iterator[Link]:
    for title in {entity_id(title): title for title in reading.titles}.values():
        for other in filter(None, map(shelf.reading, shelf.targets(f"backlinks/{entity_id(title)}"))):
            if note_called(shelf, title) != reading.key:
                break
            for name, context in other.links:
                if entity_id(name) == entity_id(title) and other.key != reading.key:
                    yield Link(other.key, name, context)


def related(shelf: Shelf, reading: Reading) -> list[str]:
    weights = Counter[str]()
    for name in reading.names:
        keys = [
            loads(text)[2] for text in islice(shelf.targets(f"mentions/{entity_id(name)}"), _MAX_MENTIONS)
        ]
        weights.update(
            {key: _MAX_MENTIONS // len(keys) for key in keys if key != reading.key and name != USER}
        )
    return list(islice((key for key, _ in weights.most_common() if shelf.reading(key)), _MAX_RELATED))
