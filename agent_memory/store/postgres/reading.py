"""Reads records and texts. Each function is one statement, and so sees one moment."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, repeat
from operator import itemgetter
from typing import Any

from agent_memory.store import timeline
from agent_memory.store.keys import INTERNAL, prefix_ranges
from agent_memory.store.postgres.database import Connection, Database, rows
from agent_memory.store.postgres.place import HERE, Place, bound
from agent_memory.store.records import Version

VERSION = "seq, kind, at, text, dated, verbatim, summary"
HAS_TEXT = "live AND kind IN ('put', 'append', 'set')"

_LOOK_BACK = 256
_FIRST_PAGE, _LARGEST_PAGE = 64, 2048

Row = tuple[Any, ...]


def version_of(row: Sequence[Any]) -> Version:
    seq, kind, at, text, dated, verbatim, summary = row
    covers, note = json.loads(summary) if summary else (None, "")
    return Version(seq, kind, at, text.decode(), dated, verbatim, covers and tuple(covers), note)


def text(connection: Connection, place: Place, key: str, raw: bool) -> str | None:
    query = f"SELECT {VERSION} FROM records WHERE {HERE} AND key = %(key)s AND live ORDER BY seq DESC"
    newest_first = [*map(version_of, rows(connection, f"{query} LIMIT {_LOOK_BACK}", place.with_(key=key)))]
    if len(newest_first) < _LOOK_BACK:
        return _text_of(newest_first[::-1], raw)
    if not raw and (parts := timeline.summary_and_appends(newest_first)):
        return timeline.text_of(parts)
    return _text_of(currents(connection, place, [key])[0], raw)


def currents(connection: Connection, place: Place, keys: Sequence[str]) -> list[list[Version]]:
    return _records(connection, place, keys, "live")


def histories(connection: Connection, place: Place, keys: Sequence[str]) -> list[list[Version]]:
    return _records(connection, place, keys, "kind <> 'delete'")


def back_from(database: Database, place: Place, key: str, seq: int) -> Iterator[Version]:
    """That record, and then the earlier ones."""
    query = f"""SELECT {VERSION} FROM records WHERE {HERE} AND key = %(key)s AND seq <= %(seq)s
        ORDER BY seq DESC LIMIT %(count)s"""
    count = 2
    while found := database.rows(query, place.with_(key=key, seq=seq, count=count)):
        yield from map(version_of, found)
        if len(found) < count:
            return
        seq, count = found[-1][0] - 1, min(8 * count, _LARGEST_PAGE)


def scan(database: Database, place: Place, prefix: str, raw: bool, start: str) -> Iterator[tuple[str, str]]:
    by_key = groupby(_live_rows(database, place, VERSION, "live", prefix, start), itemgetter(0))
    texts = ((key, _text_of([version_of(row[1:]) for row in own], raw)) for key, own in by_key)
    return ((key, text) for key, text in texts if text is not None)


def first_pages(
    database: Database, place: Place, folders: Sequence[str], count: int
) -> list[list[tuple[str, str]]]:
    query = f"""SELECT number, key, {VERSION}
        FROM unnest(%(lows)b::text[], %(highs)b::text[]) WITH ORDINALITY AS folders (low, high, number),
        LATERAL (
            SELECT key, {VERSION}, dense_rank() OVER (ORDER BY key) AS position FROM records
            WHERE {HERE} AND {HAS_TEXT} AND key >= low AND key < high
        ) AS found WHERE position <= %(count)s::bigint"""
    ranges = [prefix_ranges(folder)[0] for folder in folders]
    lows, highs = ([bound(each[end]) for each in ranges] for end in (0, 1))
    found = database.rows(query, place.with_(lows=lows, highs=highs, count=count))
    pages: list[list[tuple[str, str]]] = [[] for _ in folders]
    for (number, key), own in groupby(sorted(found, key=itemgetter(0, 1, 2)), itemgetter(0, 1)):
        pages[number - 1].append((key, _text_of([version_of(row[2:]) for row in own], raw=True) or ""))
    return pages


def keys(database: Database, place: Place, prefix: str, start: str) -> Iterator[str]:
    found = _live_rows(database, place, "seq", HAS_TEXT, prefix, start)
    return (key for key, _ in groupby(found, itemgetter(0)))


def _text_of(records: list[Version], raw: bool) -> str | None:
    return timeline.text_of(timeline.present(records) if raw else timeline.shown(records))


def _records(connection: Connection, place: Place, keys: Sequence[str], which: str) -> list[list[Version]]:
    query = f"SELECT key, {VERSION} FROM records WHERE {HERE} AND key = ANY (%(keys)b) AND {which}"
    found: dict[str, list[Version]] = {key: [] for key in keys}
    for row in sorted(rows(connection, query, place.with_(keys=[*found])), key=itemgetter(1)) if keys else ():
        found[row[0]].append(version_of(row[1:]))
    return [found[key] for key in keys]


def _live_rows(
    database: Database, place: Place, columns: str, which: str, prefix: str, start: str
) -> Iterable[Row]:
    """Each starts with a key and a sequence number, and they are in that order."""
    ranges = [(bound(max(low, start)), bound(high)) for low, high in prefix_ranges(prefix)]
    # The key itself and what is under it are two ranges, with its longer namesakes between them.
    query = f"""SELECT key, {columns} FROM records
        WHERE {HERE} AND {which} AND (key, seq) > (%(key)s, %(seq)s) AND key < %(high)s
            AND (key < %(gap)s OR key >= %(low)s)
        ORDER BY key, seq"""
    given = place.with_(key=ranges[0][0], seq=0, gap=ranges[0][1], low=ranges[-1][0], high=ranges[-1][1])
    first = database.rows(f"{query} LIMIT {_FIRST_PAGE}", given)
    if len(first) < _FIRST_PAGE:
        return first
    if prefix.startswith(INTERNAL):  # Their readers mostly stop early, and check what they find.
        return chain(first, _later_pages(database, query, given, first[-1]))
    pages = database.pages(query, given, _page_sizes())
    return chain(next(pages), chain.from_iterable(pages))


def _later_pages(database: Database, query: str, given: dict[str, Any], last: Row) -> Iterator[Row]:
    for count in _page_sizes():
        yield from (page := database.rows(f"{query} LIMIT {count}", given | {"key": last[0], "seq": last[1]}))
        if len(page) < count:
            return
        last = page[-1]


def _page_sizes() -> Iterator[int]:
    return chain([4 * _FIRST_PAGE, 16 * _FIRST_PAGE], repeat(_LARGEST_PAGE))
