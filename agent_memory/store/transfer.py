"""What a migration needs beyond `Store`: every key, and a way to take records in with their own numbers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from agent_memory.errors import InvalidInputError
from agent_memory.store.records import Version


class Replacement(NamedTuple):
    space: str
    key: str
    records: Sequence[Version]
    """All that the key is to hold, in the order written. With none it is erased."""
    is_new: bool
    """Whether it holds nothing so far."""


class Transfer(Protocol):
    """A copy does not open between `begin` and `finish`, however long that is."""

    @property
    def store_id(self) -> str: ...

    def every_space(self) -> list[str]:
        """Hidden ones too, and maybe some that are empty."""

    def some_keys(self, space: str, after: str) -> list[str]:
        """The next few, in order. They include internal keys, and maybe deleted ones."""

    def highest_seq(self) -> int:
        """No namespace has given out a higher one, even to a record that is gone."""

    def state(self) -> object:
        """Changes for good with every write and every erase."""

    def check_takes(self, source_id: str) -> None:
        """Raises unless nothing but that store's migration has ever changed this one."""

    def begin(self, source_id: str, highest_seq: int) -> None: ...

    def take(self, replacements: Sequence[Replacement]) -> None:
        """What they replace is erased. Feed cursors of their spaces expire."""

    def finish(self, source_id: str, highest_seq: int, spaces: Collection[str]) -> None:
        """From now on, writes to these spaces and their twins get numbers above `highest_seq`."""


def check_takes(path: str, source_id: str, copy_of: str | None, is_used: bool) -> None:
    if copy_of == source_id and is_used:
        raise written_to(path)
    if is_used or copy_of not in (None, source_id):
        raise InvalidInputError(f"{path} holds other data. Migrate to a new place.")


def written_to(path: str) -> InvalidInputError:
    return InvalidInputError(
        f"{path} has been written to since it was copied, and catching up would undo that."
        " Migrate to a new place."
    )
