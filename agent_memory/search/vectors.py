"""A segment's vectors: scanned exactly when they are few, and through FAISS's quantised codes when many."""

import math
import os
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np

from agent_memory.dispatch import in_threads
from agent_memory.search.arrays import Array, Mask, largest

MIN_QUANTISED = 4096
"""Below this an exact scan is as fast, and spares the import of FAISS."""

_TRAINING_VECTORS, _TRAINING_ROUNDS = 2048, 6
_CHUNK_VECTORS = 8192
_SPARE_CODES, _VECTORS_PER_SPARE_CODE = 64, 500
"""The shortlist's margin. The more vectors there are, the more a code's error can put ahead of a near one."""
_CODES_PER_READ = 200
"""Scanning this many codes through a selector takes as long as reading one vector."""
_SHARE_READ_SINGLY, _MAX_RESIDENT_BYTES = 0.5, 256 * 1024 * 1024
"""Once a segment has served this share of its vectors one by one, it is worth keeping them in memory."""

_resident_bytes = weakref.WeakKeyDictionary["QuantisedVectors", int]()


class DamagedIndexError(Exception):
    """A vector on disk failed its checksum. Its segment is now marked, so trying again rebuilds it."""


class ExactVectors:
    """In memory, at the precision of the file, so that saving them changes no score."""

    is_damaged = False

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.dimensions: int = matrix.shape[1]

    def take(self, slots: Array) -> Array:
        return self.matrix[slots]

    def nearest(self, query: Array, count: int, allowed: Mask | None, share: float) -> tuple[Array, Array]:
        """The slots of the `count` nearest allowed vectors, maybe with more, and their exact cosines.

        `share` is how much of the searched vectors these are.
        """
        if allowed is None:
            return np.arange(len(self.matrix)), np.vecdot(self.matrix, query)
        slots = allowed.nonzero()[0]
        if 3 * len(slots) < len(allowed):
            return slots, np.vecdot(self.matrix[slots], query)
        return slots, np.vecdot(self.matrix, query)[slots]


class QuantisedVectors:
    """One bit per dimension in memory picks a shortlist, which float16 vectors on disk then score."""

    def __init__(self, codes: Array, checksums: Array, dimensions: int, descriptor: int, offset: int) -> None:
        """Takes over `descriptor`, which keeps the file readable after a merge has removed it."""
        import faiss

        weakref.finalize(self, os.close, descriptor)
        self._index = faiss.deserialize_index(codes)
        self._checksums, self._descriptor, self._offset = checksums, descriptor, offset
        self._halves = faiss.ScalarQuantizer(dimensions, faiss.ScalarQuantizer.QT_fp16)
        self.dimensions = dimensions
        self.is_damaged = False
        self._resident: Array | None = None
        self._reads_left: float = len(checksums) * _SHARE_READ_SINGLY

    def take(self, slots: Array) -> Array:
        halves = self._read(slots) if self._resident is None else self._resident[slots]
        self._reads_left -= len(slots) if 4 * len(slots) <= len(self._checksums) else 0  # Not for a merge.
        if self._reads_left < 0:
            self._reads_left = math.inf
            size_bytes = 2 * self.dimensions * len(self._checksums)
            if size_bytes + sum(_resident_bytes.values()) <= _MAX_RESIDENT_BYTES:
                _resident_bytes[self] = size_bytes
                self._resident = self._read(None)
        with _faiss():
            return np.asarray(self._halves.decode(halves.view(np.uint8)))

    def _read(self, slots: Array | None) -> Array:
        """None is all."""
        size, descriptor, pread = 2 * self.dimensions, self._descriptor, os.pread
        wanted = slice(None) if slots is None else slots
        try:
            if is_bulk := slots is None or 4 * len(slots) > len(self._checksums):
                data = pread(descriptor, size * len(self._checksums), self._offset)
            else:
                offsets = (np.asarray(slots, np.int64) * size + self._offset).tolist()
                data = b"".join([pread(descriptor, size, offset) for offset in offsets])
            halves = np.frombuffer(data, np.float16).reshape(-1, self.dimensions)
            halves = halves[wanted] if is_bulk else halves
            if np.array_equal(checksums_of(halves), self._checksums[wanted]):
                return halves
        except (OSError, ValueError, IndexError):
            pass
        self.is_damaged = True
        raise DamagedIndexError

    def nearest(self, query: Array, count: int, allowed: Mask | None, share: float) -> tuple[Array, Array]:
        available = len(self._checksums) if allowed is None else int(np.count_nonzero(allowed))
        # One of many segments holds few of the nearest, and those stand out among its own.
        wanted = max(int((count + _SPARE_CODES + available / _VECTORS_PER_SPARE_CODE) * share**0.5), count)
        if available <= wanted + len(self._checksums) // _CODES_PER_READ:
            slots = np.arange(available) if allowed is None else allowed.nonzero()[0]
        else:
            slots = self._shortlist(query, wanted, allowed, available)
        cosines = np.vecdot(self.take(slots), query)
        best = largest(cosines, count)
        return slots[best], cosines[best]

    def _shortlist(self, query: Array, wanted: int, allowed: Mask | None, available: int) -> Array:
        with _faiss() as faiss:
            # A selector doubles the scan's time, so with few vectors ruled out, first try without.
            if allowed is None or available > 0.8 * len(allowed):
                extra = 0 if allowed is None else wanted // 2
                slots: Array = self._index.search(query[None], wanted + extra)[1][0]
                slots = slots[slots >= 0]
                if allowed is None or len(slots := slots[allowed[slots]]) >= wanted:
                    return slots[:wanted]
            bits = np.packbits(allowed, bitorder="little")
            selector = faiss.IDSelectorBitmap(bits)
            slots = self._index.search(query[None], wanted, params=faiss.SearchParameters(sel=selector))[1][0]
            return slots[slots >= 0]


def rounded(matrix: Array) -> Array:
    return matrix.astype(np.float16).astype(np.float32)


def to_halves(matrix: Array) -> Array:
    if len(matrix) < MIN_QUANTISED:
        return matrix.astype(np.float16)
    with _faiss() as faiss:  # Several times as fast as numpy.
        quantiser = faiss.ScalarQuantizer(matrix.shape[1], faiss.ScalarQuantizer.QT_fp16)
        return np.asarray(quantiser.compute_codes(matrix)).view(np.float16)


def quantise(matrix: Array) -> Array:
    """A serialised FAISS index of the vectors."""
    import faiss

    # Without the rotation, an embedder that packs its meaning into a few dimensions loses half its hits.
    # Distance ranks unit vectors as their cosine does, and is not thrown by a large part that all share.
    padded_dimensions = 1 << (matrix.shape[1] - 1).bit_length()
    index: Any = faiss.index_factory(
        matrix.shape[1], f"HR,PQ{max(padded_dimensions // 4, 1)}x4fs", faiss.METRIC_L2
    )
    cast(Any, faiss.downcast_index(index.index)).pq.cp.niter = _TRAINING_ROUNDS

    def encode(_: None) -> None:
        index.train(matrix[:: len(matrix) // _TRAINING_VECTORS + 1])
        for start in range(0, len(matrix), _CHUNK_VECTORS):
            index.add(matrix[start : start + _CHUNK_VECTORS])

    # OpenMP's pool belongs to the thread that starts it, so this one's end leaves none for a fork to copy.
    list(in_threads(encode, [None], 1))
    return np.asarray(faiss.serialize_index(index))


def checksums_of(halves: Array) -> Array:
    word = np.uint32 if halves.shape[1] % 2 == 0 else np.uint16
    return np.asarray(halves.view(word).sum(axis=1, dtype=np.uint32))


@contextmanager
def _faiss() -> Iterator[Any]:
    """FAISS on this thread alone: an OpenMP pool hangs in a forked child."""
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(threads)
