"""What search asks of an embedding model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Recorded in the store. Embedders with one name must give the same vectors."""

    def embed(self, texts: Sequence[str]) -> "ArrayLike":
        """One vector per text, all of one length. Several threads may call at once."""
