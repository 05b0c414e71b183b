"""A segment as rows of the index's tables, and some of those rows as a segment again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pgvector import HalfVector
from xxhash import xxh3_64_intdigest

from agent_memory.search import postings
from agent_memory.search import segment as segments
from agent_memory.search.arrays import Array, find_sorted
from agent_memory.search.entries import Entry, digest
from agent_memory.search.segment import COLUMNS, Segment
from agent_memory.search.vectors import ExactVectors
from agent_memory.store.postgres.place import Place

_OF_ROW = ("digest", "seq", "start", "end", "checksum", "length", "embedded", "flags", "yous", "since")
_OF_DOC = ("words", "turn", "speaker", "importance")
_TRAITS = np.dtype(
    [
        *((name, COLUMNS["rows"][name]) for name in _OF_ROW),
        *((name, COLUMNS["docs"][name]) for name in _OF_DOC),
    ]
)
_LEXEME_BYTES = 6
_MAX_LEXEMES = 80_000  # A tsvector holds 1 MB, and a first passage has all the words of its front matter.


class Passage(NamedTuple):
    """The columns of `passages` that follow the space."""

    key: str
    id: int
    digest: int
    since: int
    until: int
    current: bool
    length: int
    turn: int | None
    traits: bytes
    lexemes: str
    embedding: HalfVector | None


class Found(NamedTuple):
    key: str
    id: int
    turn: int | None
    traits: bytes
    cosine: float
    is_asked_for: bool


def lexemes_of(place: Place, terms: Array) -> str:
    """With spaces between them. Each space has its own, so a small one never reads a large one's lists."""
    salted = (terms ^ np.uint64(place.space.int >> 64)).astype("<u8").view(np.uint8)
    return salted.reshape(-1, 8)[:, :_LEXEME_BYTES].tobytes().hex(" ", _LEXEME_BYTES)


def salted(place: Place, number: int) -> int:
    """As a bigint."""
    return _signed(number ^ place.space.int >> 64)


def encoded(label: str) -> bytes:
    """It sorts as the text does."""
    return label.encode(errors="surrogatepass")


def label_digest(place: Place, label: str) -> int:
    return salted(place, xxh3_64_intdigest(encoded(label)))


def passages_of(place: Place, entries: Sequence[Entry], vectors: Mapping[int, Array]) -> Iterator[Passage]:
    segment = segments.build(entries, vectors)
    rows, docs, index = segment.rows, segment.docs, segment.postings
    traits = np.zeros(segment.row_count, _TRAITS)
    for name in _OF_ROW:
        traits[name] = rows[name]
    for name in _OF_DOC:
        traits[name] = docs[name][rows["doc"]]
    traits["words"] *= traits["speaker"] > 0  # Unused otherwise, and each append would change every row.

    by_row = index.rows.argsort(kind="stable")
    terms, counts = index.terms.repeat(np.diff(index.starts))[by_row], index.counts[by_row]
    starts = index.rows[by_row].searchsorted(np.arange(segment.row_count + 1)).tolist()
    names = ("doc", "digest", "since", "until", "current", "length")
    columns = zip(*(rows[name].tolist() for name in names), traits["turn"].tolist(), strict=True)
    for row, (doc, text_digest, since, until, current, length, turn) in enumerate(columns):
        own = slice(starts[row], starts[row + 1])
        packed = traits[row].tobytes() + terms[own].repeat(counts[own]).tobytes()
        found_by = np.append(terms[own][:_MAX_LEXEMES], np.uint64(traits["speaker"][row]))
        vector = vectors.get(text_digest)
        yield Passage(
            segment.keys[doc],
            _signed(xxh3_64_intdigest(b"%b %d %d" % (packed, until, current))),
            salted(place, text_digest),
            since,
            until,
            current,
            length,
            _signed(turn) or None,
            packed,
            lexemes_of(place, found_by if found_by[-1] else found_by[:-1]),
            None if vector is None else HalfVector(vector),
        )


def states_of(place: Place, entries: Sequence[Entry]) -> Iterator[tuple[Any, ...]]:
    for entry in entries:
        for number, (labels, span) in enumerate(entry.states):
            digests = [label_digest(place, label) for label in labels]
            yield entry.key, number, *span, [*map(encoded, labels)], digests


def segment_of(found: Iterable[Found], other_turns: Iterable[int], wanted_terms: Array) -> Segment:
    """Its vectors have one number each: their cosine with the query's.

    `other_turns` get docs with no rows, so that ranking can tell which turns are neighbours.
    """
    found, size = sorted(found), _TRAITS.itemsize
    traits = np.frombuffer(b"".join([each.traits[:size] for each in found]), _TRAITS)
    keys = Counter([each.key for each in found])
    owners = np.arange(len(keys), dtype=np.int32).repeat([*keys.values()])
    order = np.lexsort((traits["start"], traits["seq"], owners))  # A doc's last rows are its newest.
    found, traits = [found[number] for number in order.tolist()], traits[order]

    rows = {name: traits[name].copy() for name in _OF_ROW}
    rows |= {"doc": owners, "current": np.ones(len(found), np.bool_)}
    extra = np.array(list({*other_turns} - {each.turn for each in found}), np.int64).view(np.uint64)
    firsts = traits[owners.searchsorted(np.arange(len(keys)))]
    docs = {name: np.append(firsts[name], np.zeros(len(extra), _TRAITS[name])) for name in _OF_DOC}
    docs["turn"][len(keys) :] = extra
    docs["digest"] = np.append(np.fromiter(map(digest, keys), np.uint64), extra)

    terms = np.frombuffer(b"".join([each.traits[size:] for each in found]), np.uint64)
    holders = np.arange(len(found)).repeat([(len(each.traits) - size) // 8 for each in found])
    wanted, _ = find_sorted(np.sort(wanted_terms), terms)
    index = postings.build(terms[wanted], np.bincount(holders[wanted], minlength=len(found)))
    cosines = np.array([each.cosine for each in found], np.float32)[rows["embedded"], None]
    return Segment([*keys, *[""] * len(extra)], [], docs, rows, {}, {}, index, ExactVectors(cosines))


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63
