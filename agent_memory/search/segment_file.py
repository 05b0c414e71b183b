"""A segment as a file: a checksummed body that is read whole, then float16 vectors that need not be."""

import os
import struct
from pathlib import Path

import msgpack
import numpy as np
from xxhash import xxh3_64_intdigest

from agent_memory.search import vectors
from agent_memory.search.arrays import Array
from agent_memory.search.postings import Postings
from agent_memory.search.segment import COLUMNS, Segment

_HEADER = struct.Struct("<QQ")  # The body's length and checksum.
_OUTLINE_LENGTH = struct.Struct("<Q")


def encode(segment: Segment) -> list[bytes | memoryview]:
    assert isinstance(segment.vectors, vectors.ExactVectors), "only a new segment is written"
    matrix = segment.vectors.matrix
    halves = vectors.to_halves(matrix)
    arrays = {
        f"{table}.{column}": getattr(segment, table)[column] for table in COLUMNS for column in COLUMNS[table]
    }
    arrays |= {f"postings.{name}": array for name, array in segment.postings._asdict().items()}
    if is_quantised := len(matrix) >= vectors.MIN_QUANTISED:
        arrays |= {"codes": vectors.quantise(matrix), "checksums": vectors.checksums_of(halves)}
    else:
        arrays["vectors"] = halves.ravel()
    layout = [(name, array.dtype.str, len(array)) for name, array in arrays.items()]
    outline = msgpack.packb([segment.keys, segment.labels, matrix.shape, layout])
    chunks = [_OUTLINE_LENGTH.pack(len(outline)), outline, *(array.tobytes() for array in arrays.values())]
    body = b"".join(part for chunk in chunks for part in (chunk, bytes(-len(chunk) % 8)))
    header = _HEADER.pack(len(body), xxh3_64_intdigest(body))
    return [header, body, halves.data.cast("B")] if is_quantised else [header, body]


def load(path: Path) -> Segment | None:
    """None if the file is missing or damaged."""
    try:
        with open(path, "rb") as file:
            length, checksum = _HEADER.unpack(file.read(_HEADER.size))
            if (
                length > os.fstat(file.fileno()).st_size
                or xxh3_64_intdigest(body := file.read(length)) != checksum
            ):
                return None
            return _decode(body, file.fileno(), path.name)
    except (FileNotFoundError, IsADirectoryError, PermissionError, struct.error):
        return None


def _decode(body: bytes, descriptor: int, name: str) -> Segment:
    offset = _OUTLINE_LENGTH.size + _OUTLINE_LENGTH.unpack_from(body)[0]
    keys, labels, shape, layout = msgpack.unpackb(memoryview(body)[_OUTLINE_LENGTH.size : offset])
    arrays: dict[str, Array] = {}
    for array_name, dtype, count in layout:
        offset += -offset % 8
        # A copy, so that the body, with the parts that are only needed now, can be freed.
        arrays[array_name] = np.frombuffer(body, dtype, count, offset).copy()
        offset += arrays[array_name].nbytes
    own_vectors: vectors.ExactVectors | vectors.QuantisedVectors
    if "codes" in arrays:
        own_vectors = vectors.QuantisedVectors(
            arrays["codes"], arrays["checksums"], shape[1], os.dup(descriptor), _HEADER.size + len(body)
        )
    else:
        own_vectors = vectors.ExactVectors(arrays["vectors"].astype(np.float32).reshape(shape))
    tables = {table: {column: arrays[f"{table}.{column}"] for column in COLUMNS[table]} for table in COLUMNS}
    postings = Postings(*(arrays[f"postings.{field}"] for field in Postings._fields))
    return Segment(keys, labels, postings=postings, vectors=own_vectors, name=name, **tables)
