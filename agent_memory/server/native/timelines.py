"""Keys and versions for people to look at: the newest first, and with long texts cut."""

from datetime import datetime
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from agent_memory import Audience
from agent_memory.search import front_matter
from agent_memory.server.native.routing import Limit, Narrowed, Offset, Routes, View, found, page_of
from agent_memory.server.native.schemas import Page
from agent_memory.store import timeline
from agent_memory.store.records import Kind, Version

router = Routes("keys")

_LINE_CHARS, _SOURCE_CHARS, _TEXT_CHARS = 200, 5_000, 100_000


class Excerpt(NamedTuple):
    seq: int
    kind: Kind
    at: datetime
    text: str
    chars: int
    """Of the whole text."""
    note: str
    reverted: bool
    is_shown: bool
    """Whether it is a part of what the key says now."""


class Timeline(NamedTuple):
    audience: Audience
    namesakes: list[Audience]
    """Every audience of the caller's that has a key of this name."""
    versions: Page[Excerpt]
    chosen: Excerpt
    sources: Page[Excerpt]
    """Of the chosen version, if it is a summary."""
    can_revert: bool


class Preview(NamedTuple):
    key: str
    audience: Audience | None
    text: str


class Previews(NamedTuple):
    items: list[Preview]
    next_after: str | None


@router.get("/previews")
def previews(memory: View, prefix: str = "", after: str = "", limit: Limit = 50) -> Previews:
    """As `/keys`, each with the start of its text, without front matter."""
    keys = list(islice(memory.keys(prefix, after=after), limit + 1))
    items = [
        Preview(key, memory.audience(key), front_matter.body_of(memory.get(key) or "")[:_LINE_CHARS])
        for key in keys[:limit]
    ]
    return Previews(items, keys[limit - 1] if len(keys) > limit else None)


@router.get("/timeline/{key:path}")
def key_timeline(
    memory: View,
    narrowed: Narrowed,
    key: str,
    seq: int | None = None,
    offset: Offset = 0,
    sources_offset: Offset = 0,
    limit: Limit = 50,
) -> Timeline:
    """With one version at length: `seq`, or else the summary that the key shows, or else its newest text."""
    newest_first = found(narrowed.history(key) or None, "the key")[::-1]
    standing = sorted((each for each in newest_first if not each.reverted), key=attrgetter("seq"))
    parts = timeline.shown(standing) or newest_first[:1]
    wanted = seq if seq is not None else parts[0 if parts[0].covers else -1].seq
    chosen = found(next((each for each in newest_first if each.seq == wanted), None), "the version")
    shown, merged = {part.seq for part in parts}, set(chosen.sources)

    def excerpt(each: Version, chars: int) -> Excerpt:
        cut = each.text[:chars], len(each.text)
        return Excerpt(each.seq, each.kind, each.at, *cut, each.note, each.reverted, each.seq in shown)

    def excerpts(versions: list[Version], start: int, chars: int) -> Page[Excerpt]:
        page = page_of(versions, start, limit)
        return Page([excerpt(each, chars) for each in page.items], page.total, page.next_offset)

    return Timeline(
        found(narrowed.audience(key), "the key"),
        [each for each in memory.audiences() if memory.within(each).audience(key)],
        excerpts(newest_first, offset, _LINE_CHARS),
        excerpt(chosen, _TEXT_CHARS),
        excerpts([each for each in newest_first if each.seq in merged], sources_offset, _SOURCE_CHARS),
        any(each.covers for each in standing),
    )
