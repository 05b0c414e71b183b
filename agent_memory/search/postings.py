"""The inverted index of a segment: for each term, the rows that hold it and how often."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agent_memory.search.arrays import Array, Mask, find_sorted


class Postings(NamedTuple):
    terms: Array
    """Sorted hashes."""
    starts: Array
    """Where each term's stretch of `rows` and `counts` starts, and where the last one ends."""
    rows: Array
    counts: Array

    def matching(self, terms: Array, allowed: Mask | None) -> tuple[Array, Array, Array]:
        """For each allowed row with one of `terms`: the term's position, the row and the count."""
        which, places = find_sorted(self.terms, terms)
        starts, ends = self.starts[places], self.starts[places + 1]
        stretches = [slice(0, 0), *map(slice, starts.tolist(), ends.tolist())]
        rows = np.concatenate([self.rows[stretch] for stretch in stretches], dtype=np.intp)
        counts = np.concatenate([self.counts[stretch] for stretch in stretches])
        which = which.repeat(ends - starts)
        if allowed is None:
            return which, rows, counts
        kept = allowed[rows].nonzero()[0]
        return which[kept], rows[kept], counts[kept]


def build(terms: Array, lengths: Array) -> Postings:
    """From the terms of all rows in a row, and how many each has."""
    # A term's rank and a row fit in one integer, and plain integers sort fastest.
    shift = np.uint64(max(len(lengths), 1).bit_length())
    rows = np.arange(len(lengths), dtype=np.uint64).repeat(lengths)
    order = terms.argsort()
    terms = terms[order]
    starts = _run_starts(terms)
    ranks = np.arange(len(starts) - 1, dtype=np.uint64).repeat(starts[1:] - starts[:-1])
    pairs = ranks << shift | rows[order]
    pairs.sort()
    firsts = _run_starts(pairs)
    counts = np.minimum(firsts[1:] - firsts[:-1], 255).astype(np.uint8)
    rows = (pairs[firsts[:-1]] & ((np.uint64(1) << shift) - np.uint64(1))).astype(np.uint32)
    return Postings(terms[starts[:-1]], firsts.searchsorted(starts), rows, counts)


def merge(parts: Sequence[tuple[Postings, Array]]) -> Postings:
    """Each part comes with its rows' new numbers, -1 for a row to drop. A term with no rows left goes too."""
    terms, rows, counts = [], [], []
    for part, numbers in parts:
        renumbered = numbers.astype(np.int32).take(part.rows)
        kept = slice(None) if numbers.min(initial=0) >= 0 else renumbered >= 0
        terms.append(part.terms.repeat(part.starts[1:] - part.starts[:-1])[kept])
        rows.append(renumbered[kept].view(np.uint32))
        counts.append(part.counts[kept])
    joined = np.concatenate(terms)
    order = joined.argsort(kind="stable")
    joined = joined[order]
    starts = _run_starts(joined)
    return Postings(joined[starts[:-1]], starts, np.concatenate(rows)[order], np.concatenate(counts)[order])


def _run_starts(values: Array) -> Array:
    """Where each run of equal values starts, and where the last one ends."""
    edges = np.ones(len(values) + 1, np.bool_)
    edges[1:-1] = values[1:] != values[:-1]
    return edges.nonzero()[0]
