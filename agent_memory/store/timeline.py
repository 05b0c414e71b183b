"""What a key says, given its records. Pure functions; every store answers through them.

Each takes records in the order they were written, from the key's last delete on.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from operator import itemgetter

from agent_memory.store.records import Version

_DAWN = datetime.min.replace(tzinfo=UTC)
_MAX_LOOK_BACK = 256


def in_time_order(records: Iterable[Version]) -> list[Version]:
    """Oldest first. An undated record follows all that were written before it, whatever the clock said."""
    latest, timed = _DAWN, []
    for record in records:
        latest = max(latest, record.at)
        timed.append((record.at if record.dated else latest, record))
    timed.sort(key=itemgetter(0))
    return [record for _, record in timed]


def present(records: Iterable[Version], as_of: datetime | None = None) -> list[Version]:
    """The originals that make up the raw text: the current put, if any, and the appends that follow it."""
    base: Version | None = None
    appends: list[Version] = []
    for record in records:
        if not record.is_original or (as_of and record.at > as_of):
            continue
        if record.dated and base and record.at < base.at:
            continue
        if record.kind == "append":
            appends.append(record)
        else:
            base = record
            appends = [later for later in appends if later.at > record.at] if record.dated else []
    return ([base] if base else []) + (in_time_order(appends) if appends else [])


def shown(records: Sequence[Version]) -> list[Version]:
    """The parts of what `get` returns: the present, with a summary in place of the part that it covers."""
    parts = present(records)
    summary = _last_word_on_merging(records)
    if not (parts and summary and summary.covers):
        return parts
    last_source = summary.covers[1]
    if parts[0].kind != "append" and parts[0].seq > last_source:
        return parts
    return [summary, *(part for part in parts if part.seq > last_source)]


def summary_and_appends(newest_first: Iterable[Version]) -> list[Version] | None:
    """`shown` of a key that has only been appended to since it was merged, without reading the sources.

    None for any other key, and for one with so many unmerged appends that reading them is the work anyway.
    """
    summary, appends = None, []
    for record in islice(newest_first, _MAX_LOOK_BACK):
        if summary and summary.covers and record.seq <= summary.covers[1]:
            return [summary, *reversed(appends)]
        if record.kind == "append" and not record.dated and record.verbatim is None:
            appends.append(record)
        elif record.kind == "summary" and not summary:
            summary = record
        else:
            return None
    return None


def text_of(parts: Sequence[Version]) -> str | None:
    """The parts as one text, each starting on a new line. None if there are none."""
    if not parts:
        return None
    earlier = (part.text for part in parts[:-1] if part.text)
    return "".join(text if text.endswith("\n") else text + "\n" for text in earlier) + parts[-1].text


def seq_of(parts: Iterable[Version]) -> int:
    """Of the newest, or 0. For the present's parts, it is what `if_seq` is compared with."""
    return max((part.seq for part in parts), default=0)


def is_verbatim(records: Sequence[Version]) -> bool:
    return next((record.verbatim for record in reversed(records) if record.verbatim is not None), False)


def annotated(records: list[Version]) -> list[Version]:
    """Fills in each summary's `sources` and `reverted`, which depend on the rest of the history."""
    originals = tuple(record.seq for record in records if record.is_original)
    reverted = False
    for record in reversed(records):
        reverted = reverted or record.kind == "revert"
        if record.covers:
            record._originals, record.reverted = originals, reverted
    return records


def without_version(history: Sequence[Version], seq: int) -> list[Version]:
    """What erasing one version leaves. The summaries that were made from it go too."""
    is_source = any(record.seq == seq and record.is_original for record in history)
    remaining = []
    for record in history:
        is_derived = is_source and record.covers is not None and record.covers[0] <= seq <= record.covers[1]
        if record.seq != seq and not is_derived:
            remaining.append(record)
        elif record.verbatim is not None:
            remaining.append(Version(record.seq, "mark", record.at, "", verbatim=record.verbatim))
    return remaining if any(record.is_original for record in remaining) else []


def effect_of(
    record: Version, earlier: Iterator[Version], known: list[Version] | None = None
) -> tuple[bool, str | None, str | None, list[Version] | None]:
    """A step's `is_first`, `text` and `previous`, and what to pass as `known` for the key's next record.

    `earlier` has the newest first, and is read no further than it must be.
    """
    if record.kind in ("delete", "set"):
        earlier, known = iter(()), None
    if record.kind == "append":  # The whole text would make a run of appends quadratic.
        return not any(each.is_original for each in earlier), record.text, None, None
    before = list(_until_final(earlier))[::-1] if known is None else known
    after = live([*before, record])
    previous = text_of(shown(before))
    return previous is None, text_of(shown(after)), previous, after


def _until_final(newest_first: Iterator[Version]) -> Iterator[Version]:
    for version in newest_first:
        yield version
        if is_final(version):
            return


def is_final(record: Version) -> bool:
    """Whether the records written before this one have no say in what the key says now."""
    return record.kind in ("delete", "set") or (record.kind == "put" and not record.dated)


def live(records: Sequence[Version]) -> list[Version]:
    """Those of a stretch of history that can still affect the present, whatever lies before or after it.

    A store keeps them apart from the rest, so that a long history does not slow a read.
    """
    start = next((i for i in reversed(range(len(records))) if is_final(records[i])), 0)
    records = records[start:]
    keep = {part.seq for part in present(records)}
    if control := _last_word_on_merging(records):
        keep.add(control.seq)
    # An undated append stays: the put that outdates it here may itself lose to one in an older stretch.
    return [
        record
        for record in records
        if record.seq in keep or is_final(record) or (record.kind == "append" and not record.dated)
    ]


def _last_word_on_merging(records: Sequence[Version]) -> Version | None:
    return next((record for record in reversed(records) if affects_merging(record)), None)


def affects_merging(record: Version) -> bool:
    """Whether this record replaces or withdraws the summary before it."""
    return record.kind in ("summary", "revert") or bool(record.verbatim)
