"""A segment: the immutable index of some keys, in memory or from a file."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from agent_memory.pacing import paced
from agent_memory.search import postings, terms, traits
from agent_memory.search.arrays import Array, HashLookup, Mask
from agent_memory.search.entries import Entry, digest
from agent_memory.search.lazy import lazy
from agent_memory.search.postings import Postings
from agent_memory.search.vectors import ExactVectors, QuantisedVectors
from agent_memory.store.keys import prefix_ranges

Table = dict[str, Array]

_SPAN = {"since": "<i8", "until": "<i8", "current": "?"}
COLUMNS: dict[str, dict[str, str]] = {
    # One per key. A seq of 0 says that the key is gone.
    "docs": {
        "digest": "<u8",
        "seq": "<i8",
        "words": "<i4",
        "turn": "<u8",
        "speaker": "<u4",
        "importance": "<f2",
    },
    # One per passage.
    "rows": {
        "doc": "<i4",
        "digest": "<u8",
        "seq": "<i8",
        "start": "<u4",
        "end": "<u4",
        "checksum": "<u4",
        "length": "<i4",
        "embedded": "?",
        "flags": "u1",
        "yous": "u1",
        **_SPAN,
    },
    # One per stretch of time in which a key's front matter stayed the same.
    "states": {"doc": "<i4", **_SPAN},
    # One per label of a state.
    "fields": {"state": "<i4", "label": "<i4"},
}


@dataclass(eq=False)
class Segment:
    keys: list[str]
    labels: list[str]
    """Sorted."""
    docs: Table
    rows: Table
    states: Table
    fields: Table
    postings: Postings
    vectors: ExactVectors | QuantisedVectors
    """One slot for each embedded row, in the rows' order."""
    name: str = ""
    """Of its file, if it has one."""

    @property
    def row_count(self) -> int:
        return len(self.rows["doc"])

    @lazy
    def docs_by_digest(self) -> HashLookup:
        return HashLookup(self.docs["digest"])

    @lazy
    def slots_by_digest(self) -> HashLookup:
        return HashLookup(self.rows["digest"][self.row_of_slot])

    @lazy
    def row_of_slot(self) -> Array:
        return self.rows["embedded"].nonzero()[0]

    @lazy
    def _key_order(self) -> Array:
        return np.array(sorted(range(len(self.keys)), key=self.keys.__getitem__), np.int32)

    @lazy
    def docs_by_turn(self) -> Array:
        docs = self.docs["turn"].nonzero()[0]
        return docs[self.docs["turn"][docs].argsort()]

    def states_labelled(self, low: str, high: str) -> Array:
        """Those with a label in this range. With repeats."""
        labels, states = self._states_by_label
        first, last = (np.int32(bisect_left(self.labels, bound)) for bound in (low, high))
        return states[labels.searchsorted(first) : labels.searchsorted(last)]

    @lazy
    def _states_by_label(self) -> tuple[Array, Array]:
        order = self.fields["label"].argsort(kind="stable")
        return self.fields["label"][order], self.fields["state"][order]

    @lazy
    def speakers(self) -> frozenset[int]:
        return frozenset(self.docs["speaker"].tolist()) - {0}

    def rows_of(self, docs: Array, most_each: int) -> Array:
        """The last of each doc's rows, which are the likeliest to be current. With repeats."""
        owners, docs = self.rows["doc"], docs.astype(np.int32)
        rows = (owners.searchsorted(docs, "right")[:, None] - np.arange(1, most_each + 1)).clip(0)
        return np.asarray(rows[owners[rows] == docs[:, None]])

    def docs_under(self, prefix: str) -> Mask:
        mask = np.zeros(len(self.keys), np.bool_)
        for bounds in prefix_ranges(prefix):
            first, last = (bisect_left(self._key_order, bound, key=self.keys.__getitem__) for bound in bounds)
            mask[self._key_order[first:last]] = True
        return mask

    def vectors_of(self, docs: Mask) -> dict[int, Array]:
        slots = docs[self.rows["doc"][self.row_of_slot]].nonzero()[0]
        digests = self.rows["digest"][self.row_of_slot[slots]]
        return dict(zip(digests.tolist(), self.vectors.take(slots), strict=True))


def build(entries: Sequence[Entry], vectors: Mapping[int, Array]) -> Segment:
    """`vectors` has, by digest, those that are known."""
    docs, rows, matrix = [], [], []
    states: list[tuple[int, int, int, bool]] = []
    words: list[int] = []
    fields: list[tuple[int, str]] = []
    for doc, entry in enumerate(paced(entries)):
        length = 0
        for (text_digest, text, keywords, start, end, checksum), seq, span in entry.pieces:
            found = terms.of_text(text)
            passage_traits = traits.of_passage(text, found)
            found += terms.of_text(keywords) + terms.of_identifiers(text)
            length += len(found) * span.current
            words += found
            if is_embedded := text_digest in vectors:
                matrix.append(vectors[text_digest])
            rows.append(
                (doc, text_digest, seq, start, end, checksum, len(found), is_embedded, *passage_traits, *span)
            )
        docs.append((digest(entry.key), entry.seq, length, *entry.origin))
        for own_labels, span in entry.states:
            fields += [(len(states), label) for label in own_labels]
            states.append((doc, *span))
    labels = sorted({label for _, label in fields})
    numbers = {label: number for number, label in enumerate(labels)}
    row_table = _table("rows", rows)
    return Segment(
        keys=[entry.key for entry in entries],
        labels=labels,
        docs=_table("docs", docs),
        rows=row_table,
        states=_table("states", states),
        fields=_table("fields", [(state, numbers[label]) for state, label in fields]),
        postings=postings.build(np.fromiter(words, np.uint64, len(words)), row_table["length"]),
        vectors=ExactVectors(np.array(matrix, np.float32) if matrix else np.empty((0, 0), np.float32)),
    )


def merge(parts: Sequence[tuple[Segment, Mask]]) -> Segment:
    """One segment of the chosen docs, with no trace of the others."""
    keys: list[str] = []
    tables: dict[str, list[Table]] = {name: [] for name in COLUMNS}
    used_labels: list[str] = []
    renumbered, slots = [], []
    row_count = state_count = 0
    for segment, docs in parts:
        rows, states = docs[segment.rows["doc"]], docs[segment.states["doc"]]
        fields = states[segment.fields["state"]]
        doc_numbers, state_numbers = docs.cumsum() + (len(keys) - 1), states.cumsum() + (state_count - 1)
        tables["docs"].append(_select(segment.docs, docs))
        tables["rows"].append(_select(segment.rows, rows, doc=doc_numbers))
        tables["states"].append(_select(segment.states, states, doc=doc_numbers))
        tables["fields"].append(_select(segment.fields, fields, state=state_numbers))
        renumbered.append((segment.postings, np.where(rows, rows.cumsum() + (row_count - 1), -1)))
        slots.append((segment.vectors, rows[segment.row_of_slot].nonzero()[0]))
        used = np.bincount(tables["fields"][-1]["label"], minlength=len(segment.labels))
        used_labels += compress(segment.labels, used.tolist())
        keys += compress(segment.keys, docs.tolist())
        row_count += int(np.count_nonzero(rows))
        state_count += int(np.count_nonzero(states))

    labels = sorted(set(used_labels))
    numbers = {label: number for number, label in enumerate(labels)}
    for (segment, _), table in zip(parts, tables["fields"], strict=True):
        table["label"] = np.array([numbers.get(label, -1) for label in segment.labels], int)[table["label"]]
    joined = {
        name: {
            column: np.concatenate([table[column] for table in tables[name]], dtype=dtype)
            for column, dtype in columns.items()
        }
        for name, columns in COLUMNS.items()
    }
    vectors = ExactVectors(_gather([(source, chosen) for source, chosen in slots if len(chosen)]))
    return Segment(keys, labels, postings=postings.merge(renumbered), vectors=vectors, name="", **joined)


def _gather(slots: Sequence[tuple[ExactVectors | QuantisedVectors, Array]]) -> Array:
    width = slots[0][0].dimensions if slots else 0
    matrix, start = np.empty((sum(len(chosen) for _, chosen in slots), width), np.float32), 0
    for source, chosen in slots:
        matrix[start : start + len(chosen)] = source.take(chosen)
        start += len(chosen)
    return matrix


def _table(name: str, records: Sequence[tuple[Any, ...]]) -> Table:
    columns = zip(*records, strict=True) if records else [()] * len(COLUMNS[name])
    return {
        column: np.array(values, dtype)
        for (column, dtype), values in zip(COLUMNS[name].items(), columns, strict=True)
    }


def _select(table: Table, kept: Mask, **renumbering: Array) -> Table:
    chosen = dict(table) if kept.all() else {column: values[kept] for column, values in table.items()}
    return chosen | {column: numbers[chosen[column]] for column, numbers in renumbering.items()}
