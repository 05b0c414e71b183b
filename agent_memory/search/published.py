"""Reads and rewrites the segments that a manifest names. Whatever writes needs the folder's lock."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from agent_memory.search import entries, segment_file
from agent_memory.search import segment as segments
from agent_memory.search.arrays import Array
from agent_memory.search.folder import Folder, Manifest, new_token
from agent_memory.search.segment import Segment
from agent_memory.search.vectors import MIN_QUANTISED, DamagedIndexError
from agent_memory.search.view import View, due_for_merge
from agent_memory.store.records import Version


def load(folder: Folder, manifest: Manifest, known: Iterable[Segment] = ()) -> list[Segment]:
    """The manifest's segments, without those that are missing or damaged."""
    by_name = {segment.name: segment for segment in known}
    found = (by_name.get(name) or segment_file.load(folder.path / name) for name in manifest.segments)
    return [segment for segment in found if segment and not segment.vectors.is_damaged]


def write(folder: Folder, segment: Segment) -> str:
    return folder.add_segment(segment_file.encode(segment))


def save(folder: Folder, segment: Segment) -> Segment:
    """The segment as a reader of its new file would have it."""
    name = write(folder, segment)
    is_large = len(segment.row_of_slot) >= MIN_QUANTISED
    return (is_large and segment_file.load(folder.path / name)) or replace(segment, name=name)


def merge(folder: Folder, known: Iterable[Segment], at_least: int, max_rows: int | None) -> bool:
    """Does the merge that is due, if any, and says whether it did."""
    manifest = folder.manifest()
    if manifest is None or len(found := load(folder, manifest, known)) < len(manifest.segments):
        return False
    view = View().plus(found)
    chosen = due_for_merge([part for part in view.parts if not max_rows or part.size <= max_rows], at_least)
    if not chosen:
        return False
    rest, merged = view.merged(chosen)
    names = [segment.name for segment in rest.segments] + ([write(folder, merged)] if merged.keys else [])
    folder.publish(manifest._replace(segments=tuple(names)))
    return True


def purge(folder: Folder, manifest: Manifest, keys: Sequence[str], prefix: str | None) -> dict[int, Array]:
    """Rewrites each segment that knows one of the keys, or a key under the prefix, without it.

    Returns a single key's vectors, for `restore`.
    """
    names: list[str] = []
    vectors: dict[int, Array] = {}
    digests = np.array(list(map(entries.digest, keys)), np.uint64)
    for name in manifest.segments:
        if (segment := segment_file.load(folder.path / name)) is None:
            continue
        erased = np.isin(segment.docs["digest"], digests) if keys else segment.docs_under(prefix or "")
        if erased.any():
            try:
                vectors |= segment.vectors_of(erased) if len(keys) == 1 else {}
                if erased.all():
                    continue
                name = write(folder, segments.merge([(segment, ~erased)]))
            except (OSError, DamagedIndexError):
                continue  # Dropping the segment erases too, and needs no space.
        names.append(name)
    folder.publish(manifest._replace(segments=tuple(names), cursor=None, content=new_token()))
    return vectors


def restore(folder: Folder, key: str, history: Sequence[Version], vectors: dict[int, Array]) -> None:
    """Indexes what an erase left of a key, so that it need not be embedded again."""
    manifest, entry = folder.manifest(), entries.of_history(key, history)
    if manifest and entry.pieces:
        name = write(folder, segments.build([entry], vectors))
        folder.publish(manifest._replace(segments=(*manifest.segments, name), content=new_token()))
