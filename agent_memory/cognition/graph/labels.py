"""Vectors for the names of relations, of which a store has few."""

import numpy as np

from agent_memory.cognition.extraction import relations
from agent_memory.search.arrays import Array
from agent_memory.search.searcher import Searcher

_MAX_KEPT = 4096


class LabelVectors:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher = searcher
        self._vectors: dict[str, Array] = {}

    def of(self, texts: list[str]) -> Array:
        known = self._vectors if len(self._vectors) < _MAX_KEPT else {}
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(missing, self._searcher.embed(missing), strict=True))
        self._vectors = known
        return np.array([known[text] for text in texts])


def label_of(name: str, is_forward: bool) -> str:
    """With the nouns by which a question might ask for it: "married to, spouse"."""
    relation = relations.named(name)[0]
    roles = (
        relation.roles if is_forward or relation.name == relation.inverse else relation.inverse_roles
    ).split()
    return ", ".join([(relation.name if is_forward else relation.inverse).replace("_", " "), *roles[:2]])
