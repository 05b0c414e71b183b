"""Who may read a memory. Each audience of a namespace has a key space of its own in the store.

Nothing is ever derived across spaces, so no summary, index or insight is more visible than its sources.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from heapq import merge
from itertools import groupby
from typing import Literal, NamedTuple, TypeVar, get_args

from agent_memory.errors import InvalidInputError
from agent_memory.store.keys import check_key

T = TypeVar("T")

Visibility = Literal["private", "team", "global"]
VISIBILITIES: tuple[Visibility, ...] = get_args(Visibility)
"""The narrowest first."""

SEPARATOR = ":\t"
"""Between a namespace and its audience. No name holds a tab."""


class Audience(NamedTuple):
    visibility: Visibility
    agent: str | None = None
    """Whose it is, if it is private. None there means whoever oversees the namespace."""
    team: str | None = None
    """The team's id."""

    def __str__(self) -> str:
        return " ".join(filter(None, self))

    def check(self) -> None:
        for name in self[1:]:
            if name is not None:
                check_key(name, "an audience's agent or team")
        if self.visibility not in VISIBILITIES or parted(space_of("", self))[1] != self:
            raise InvalidInputError(f"{self!r:.200} is no audience")

    def is_wider_than(self, other: "Audience") -> bool:
        return VISIBILITIES.index(self.visibility) > VISIBILITIES.index(other.visibility)


GLOBAL = Audience("global")


def space_of(namespace: str, audience: Audience) -> str:
    return namespace if audience == GLOBAL else f"{namespace}{SEPARATOR}{audience}"


@lru_cache(maxsize=4096)
def parted(space: str) -> tuple[str, Audience]:
    namespace, _, audience = space.partition(SEPARATOR)
    if not audience:
        return space, GLOBAL
    visibility, _, name = audience.partition(" ")
    return namespace, Audience("team", team=name) if visibility == "team" else Audience(
        "private", name or None
    )


def namespace_of(space: str) -> str:
    return parted(space)[0]


def describe(space: str, key: str) -> str:
    namespace, audience = parted(space)
    place = f" in namespace {namespace!r}" if namespace else ""
    return f"key {key!r}{place}" + (f" ({audience})" if audience != GLOBAL else "")


def joined(nearest_first: list[Iterator[T]], key_of: Callable[[T], str]) -> Iterator[T]:
    """Several spaces' scans in key order. Of namesakes it keeps the nearest."""
    if len(nearest_first) == 1:
        return nearest_first[0]
    return (next(namesakes) for _, namesakes in groupby(merge(*nearest_first, key=key_of), key_of))
