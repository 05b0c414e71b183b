"""Walks two stores side by side. Copying and verifying both do, so resuming needs no notes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import groupby
from operator import itemgetter

import numpy as np

from agent_memory.migration.side import Side
from agent_memory.search import entries
from agent_memory.search.config import SearchConfig
from agent_memory.search.embedding import Embedding
from agent_memory.store.keys import INTERNAL
from agent_memory.store.records import Version

_RECORD_OVERHEAD_CHARS = 512
_BATCH_CHARS = 1024 * 1024


@dataclass(slots=True)
class Pair:
    """One key in both stores."""

    space: str
    key: str
    original: list[Version]
    copy: list[Version]
    needs_replacing: bool
    vectors: int = 0
    """How many of its passages have one in the source."""
    lacks_vectors: bool = False


class Comparison:
    def __init__(self, source: Side, target: Side) -> None:
        self._source, self._target = source, target
        name = Embedding(source.store, SearchConfig(), None).recorded_name() or ""
        self.source_index, self.target_index = source.index(name), target.index(name)

    def pairs(self) -> Iterator[Pair]:
        for space in sorted({*self._source.transfer.every_space(), *self._target.transfer.every_space()}):
            is_indexed = self.source_index.exists(space)
            for batch in batched(self._joined(space), _BATCH_CHARS):
                if is_indexed:
                    self._compare_vectors(space, batch)
                yield from batch

    def _joined(self, space: str) -> Iterator[Pair]:
        originals = ((key, 0, records) for key, records in self._source.histories(space))
        copies = ((key, 1, records) for key, records in self._target.histories(space))
        for key, found in groupby(merge(originals, copies), itemgetter(0)):
            sides = {side: records for _, side, records in found}
            original, copy = sides.get(0, []), sides.get(1, [])
            yield Pair(space, key, original, copy, needs_replacing=original != copy)

    def _compare_vectors(self, space: str, batch: list[Pair]) -> None:
        passages = [
            (pair, piece.digest)
            for pair in batch
            if not (pair.needs_replacing or pair.key.startswith(INTERNAL))
            for piece, _, _ in entries.of_history(pair.key, pair.original).pieces
        ]
        if not passages:
            return
        originals = self.source_index.searcher.vectors_for(space, {digest for _, digest in passages})
        copies = self.target_index.searcher.vectors_for(space, originals)
        for pair, digest in passages:
            if digest in originals:
                pair.vectors += 1
                if digest not in copies:
                    pair.lacks_vectors = True
                elif not np.array_equal(originals[digest], copies[digest]):
                    pair.needs_replacing = True


def batched(pairs: Iterable[Pair], max_chars: int) -> Iterator[list[Pair]]:
    batch, chars = [], 0
    for pair in pairs:
        batch.append(pair)
        chars += sum(len(record.text) + _RECORD_OVERHEAD_CHARS for record in pair.original + pair.copy)
        if chars >= max_chars:
            yield batch
            batch, chars = [], 0
    if batch:
        yield batch
