"""What the index holds for one key: the passages and front matter of its versions, and when each counts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from zlib import crc32

from xxhash import xxh3_64_intdigest

from agent_memory.documents import passages
from agent_memory.pacing import paced
from agent_memory.search import front_matter, labels
from agent_memory.search.traits import Origin, origin_of
from agent_memory.store import timeline
from agent_memory.store.protocol import Store
from agent_memory.store.records import Version

FOREVER = 2**63 - 1

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MAX_TITLE_CHARS = 160


class Piece(NamedTuple):
    """A passage of one version."""

    digest: int
    """Of `text`. Passages with one digest share a vector."""
    text: str
    """What is embedded: the passage, after its title and headings."""
    keywords: str
    """More words that find it: for a first passage, the key and the front matter's texts."""
    start: int
    end: int
    checksum: int
    """Of the version's text from `start` to `end`."""


class Span(NamedTuple):
    """When something counts: under an `as_of` in [since, until), and without one if it is current."""

    since: int
    until: int
    current: bool


class Entry(NamedTuple):
    key: str
    seq: int
    """Of the key's newest record; 0 for a key that is gone."""
    pieces: list[tuple[Piece, int, Span]]
    """Each with the sequence number of a version that holds it."""
    states: list[tuple[list[str], Span]]
    """The labels of the key's front matter over time."""
    origin: Origin = Origin()


def digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def read(key: str, text: str) -> tuple[list[Piece], dict[str, Any]]:
    """A version's passages and front matter."""
    metadata, body_start = front_matter.read(text)
    title = metadata.get("title")
    context = (title[:_MAX_TITLE_CHARS],) if isinstance(title, str) else ()
    keywords = " ".join([key, *_texts(metadata)]) if metadata else key
    # A memory with no body is found by its front matter, and an empty one by its key.
    found = passages.split(text, body_start) or passages.split(text)
    pieces = []
    for start, end, headings in found or [passages.Passage(0, 0, (key,))]:
        passage = text[start:end]
        whole = "\n".join((*context, *headings, passage))
        pieces.append(Piece(digest(whole), whole, keywords, start, end, crc32(passage.encode())))
        keywords = ""
    return pieces, metadata


def searchable(history: Sequence[Version], shown: Sequence[Version]) -> list[Version]:
    """The versions that can match without `as_of`: those shown, after the sources of a shown summary."""
    if not (shown and shown[0].covers):
        return list(shown)
    first, last = shown[0].covers
    return [*(record for record in history if record.is_original and first <= record.seq <= last), *shown]


def of_keys(store: Store, namespace: str, keys: Iterable[str], max_passages: float) -> list[Entry]:
    """As many of the first keys as it takes to have that many passages."""
    batch, count = [], 0
    for key, history in paced(store.histories(namespace, keys)):
        batch.append(entry := of_history(key, history))
        if (count := count + (len(entry.pieces) or 1)) >= max_passages:
            break
    return batch


def of_history(key: str, history: Sequence[Version]) -> Entry:
    if len(history) == 1 and history[0].is_original:  # By far the commonest case.
        only = history[0]
        found, metadata = read(key, only.text)
        always = Span(microseconds(only.at), FOREVER, True)
        state = labels.of_metadata(metadata), always
        return Entry(
            key,
            only.seq,
            [(piece, only.seq, always) for piece in found],
            [state],
            origin_of(metadata, only.seq),
        )
    shown = timeline.shown(history)
    if not shown:
        return Entry(key, 0, [], [])

    current = {version.seq for version in searchable(history, shown)}
    entry = Entry(
        key, history[-1].seq, [], [], origin_of(front_matter.read(shown[0].text)[0], history[0].seq)
    )
    newest: dict[tuple[int, str], int] = {}
    for number, (version, since, until) in enumerate(_lifetimes(history, shown)):
        found, metadata = read(key, version.text)
        span = Span(since, until, version.seq in current)
        for piece in found:
            # A passage that versions in a row share is held once, as part of the last that is current.
            position = newest.get((piece.digest, piece.keywords))
            if position is not None and (joined := _joined(entry.pieces[position][2], span)):
                kept, seq, earlier = entry.pieces[position]
                is_better = span.current or not earlier.current
                entry.pieces[position] = (piece, version.seq, joined) if is_better else (kept, seq, joined)
            else:
                newest[piece.digest, piece.keywords] = len(entry.pieces)
                entry.pieces.append((piece, version.seq, span))
        if version.kind != "append" or number == 0 or version is shown[0]:
            fields, span = labels.of_metadata(metadata), Span(since, until, version is shown[0])
            if (
                entry.states
                and entry.states[-1][0] == fields
                and (joined := _joined(entry.states[-1][1], span))
            ):
                entry.states[-1] = fields, joined
            else:
                entry.states.append((fields, span))
    return entry


def _lifetimes(history: Sequence[Version], shown: Sequence[Version]) -> list[tuple[Version, int, int]]:
    """Each original lasts until the next put. A summary is never part of the past."""
    lifetimes = [] if shown[0].is_original else [(shown[0], FOREVER, FOREVER)]
    until = FOREVER
    for version in reversed(timeline.in_time_order(record for record in history if record.is_original)):
        since = microseconds(version.at)
        lifetimes.append((version, min(since, until), until))
        if version.kind != "append":
            until = min(since, until)
    return lifetimes[::-1]


def _joined(earlier: Span, later: Span) -> Span | None:
    if later.since > earlier.until:
        return None
    return Span(
        min(earlier.since, later.since), max(earlier.until, later.until), earlier.current or later.current
    )


def _texts(value: Any) -> Iterator[str]:
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict | list):
            yield from _texts(item)
