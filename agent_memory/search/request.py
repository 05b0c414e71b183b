"""What a caller asks of a search."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from agent_memory.models.rerankers import Reranker


class Request(NamedTuple):
    namespaces: Sequence[str]
    """The store's: each audience of a user's namespace is one."""
    query: str
    limit: int
    prefix: str | None = None
    where: Mapping[str, Any] | None = None
    as_of: datetime | None = None
    now: datetime | None = None
    mode: str | None = None
    min_score: float = 0.0
    reranker: Reranker | None = None
    session: str | None = None
    """For rules."""
    graph: bool = True
    recalls: bool = True
    """Whether the hits and the rules that fire count as used."""
    zone: tzinfo | None = None
    """In which "yesterday" is meant. None is this machine's."""
