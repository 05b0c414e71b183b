"""Keeps one namespace's index up with the store: the published segments, and an overlay of later changes."""

import sys
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from time import monotonic, sleep

import numpy as np

from agent_memory.errors import CursorExpiredError, StoreError
from agent_memory.progress import Progress
from agent_memory.search import entries, published
from agent_memory.search import segment as segments
from agent_memory.search.arrays import Array
from agent_memory.search.embedding import Embedding
from agent_memory.search.entries import Entry
from agent_memory.search.folder import Folder, Manifest, new_token
from agent_memory.search.segment import Segment
from agent_memory.search.vectors import DamagedIndexError
from agent_memory.search.view import MAX_SEGMENT_ROWS, View, due_for_merge
from agent_memory.store.protocol import Store

_BATCH_PASSAGES = 2048  # More would outlive the young generations, and keep the garbage collector busy.
_BULK_OVERLAY_ROWS = 8192
_SLICE_PASSAGES = 128
_SLICE_EMBEDDINGS = 16
_MAX_OVERLAY_ROWS = 512
_SAVE_EVERY_SECONDS = 1.0
_BULK_SAVE_EVERY_SECONDS = 20.0
_MAX_QUICK_MERGE_ROWS = 2048
_MAX_SEGMENTS = 16


class Follower:
    """Searches read `view` without a lock. Methods whose names end in `_locked` need `_lock`."""

    def __init__(self, store: Store, namespace: str, folder: Folder, embedding: Embedding) -> None:
        self._store, self._namespace, self._folder, self._embedding = store, namespace, folder, embedding
        self._lock = threading.Lock()
        self._completing = threading.Lock()
        self.view = View()
        self._manifest: Manifest | None = None
        self._cursor: str | None = None
        """The view holds every change up to here, but for the pending keys."""
        self._settled_cursor: str | None = None
        """The view holds every change up to here."""
        self._pending: dict[str, None] = {}
        self._spare_vectors: dict[int, Array] = {}
        """Embedded, but in no segment of the view."""
        self._slice: tuple[list[str], dict[int, str]] = [], {}
        """The keys that the background is embedding, and the passages of theirs that it has yet to do."""
        self._save_after = self._retry_after = 0.0

    @property
    def is_unsaved(self) -> bool:
        if self._store.read_only or not (self.view.parts or self._manifest):
            return False
        saved = (self._manifest.segments, self._manifest.cursor) if self._manifest else None
        return saved != (tuple(segment.name for segment in self.view.segments), self._settled_cursor)

    def catch_up(self, max_embeddings: int, suspect_keys: Iterable[str] = ()) -> View:
        """A view of every write so far. It lacks vectors only if more than `max_embeddings` were missing."""
        with self._lock:
            self._follow_locked()
            self._pending.update(dict.fromkeys(suspect_keys))
            if self._pending:
                self._ingest_locked(max_embeddings - self.view.behind, is_all_or_none=True)
                self._drain_locked()
            if 0 < self.view.behind <= max_embeddings:
                self._pending = dict.fromkeys(self.view.keys_behind())
                self._drain_locked(max_embeddings)
            view = self.view
            if self.is_unsaved:
                self._save_if_due_locked(_MAX_OVERLAY_ROWS)
            return view

    def saved_view(self) -> View:
        with self._lock:
            self._adopt_locked()
            return self.view

    def complete(self, progress: Progress | None) -> int:
        """Indexes and embeds all that is outstanding, and returns how many keys that was."""
        with self._completing:
            return self._complete(progress)

    def _complete(self, progress: Progress | None) -> int:
        with self._lock:
            self._follow_locked()
            keys = list(dict.fromkeys([*self._pending, *self.view.keys_behind()]))
        done, passages, save_after = 0, _SLICE_PASSAGES, monotonic() + _BULK_SAVE_EVERY_SECONDS
        while done < len(keys):
            started = monotonic()
            with self._lock:
                batch = self._read(keys[done : done + passages], passages)
                vectors, missing = self._vectors_locked(batch)
                self._add_locked(batch, vectors | self._embedding.of_passages(missing))
                done += len(batch)
                # Seldom, so that a fast embedder's vectors are quantised and written only once.
                if monotonic() > save_after or self._overlay_rows() > MAX_SEGMENT_ROWS - _BATCH_PASSAGES:
                    self._save_if_due_locked(0, at_least=8)
                    save_after = monotonic() + _BULK_SAVE_EVERY_SECONDS
            if progress:
                progress(done, len(keys))
            # About a second's work at a time, whatever the embedder's speed; then a turn for searches.
            passages = min(int(passages / max(monotonic() - started, 0.125)) + 1, _BATCH_PASSAGES)
            sleep(0)
        if not self._store.read_only and (self.view.parts or self._manifest):
            with suppress(OSError), self._folder.locked(wait=True):
                with self._lock:
                    self._publish_locked()
                while self._merge(2, None):
                    with self._lock:
                        self._adopt_locked()
        self.catch_up(len(keys))  # Whatever another process's save displaced.
        return len(keys)

    def has_work(self) -> bool:
        with self._lock:
            self._follow_locked()
            return bool(self._pending or self.view.behind) or (
                monotonic() >= self._retry_after and (self.is_unsaved or self._is_merge_due())
            )

    def step(self) -> bool:
        """One short slice of work: keywords first, then vectors, then saving and merging."""
        if self._completing.locked():  # It would only get in the way.
            return False
        with self._lock:
            self._follow_locked()
            if self._pending:
                self._ingest_locked(0, max_passages=_SLICE_PASSAGES)
                self._save_if_due_locked(_BULK_OVERLAY_ROWS, is_timed=False)
                return True
            if not self.view.behind and self.is_unsaved:
                return self._save_locked()
            if self.view.behind and not self._slice[0]:
                batch = self._read(self.view.keys_behind(), _SLICE_PASSAGES)
                self._slice = [entry.key for entry in batch], self._vectors_locked(batch)[1]
            keys, missing = self._slice
            turn = {digest: missing.pop(digest) for digest in list(islice(missing, _SLICE_EMBEDDINGS))}
            turn = {digest: turn[digest] for digest in turn.keys() - self.view.vectors_for(turn).keys()}
        if not keys:
            return self._merge_in_background()
        vectors = self._embedding.of_passages(turn)  # Outside the lock, so that searches go on meanwhile.
        with self._lock:
            self._spare_vectors |= vectors
            if not missing:
                self._slice = [], {}
                self._pending.update(dict.fromkeys(keys))
                self._drain_locked()
                self._save_if_due_locked(_MAX_OVERLAY_ROWS if self.view.behind else 0)
        return True

    def save(self) -> None:
        """Publishes the overlay, unless someone else is busy with it."""
        if self.is_unsaved and self._lock.acquire(timeout=1):
            try:
                self._save_locked()
            finally:
                self._lock.release()

    def _follow_locked(self) -> None:
        """Takes up what others have published, and queues the keys that have changed since."""
        self._adopt_locked()
        try:
            changes = self._store.changes(self._namespace, self._cursor)
        except CursorExpiredError:
            # The overlay may hold something erased.
            self._restart_locked([segment for segment in self.view.segments if segment.name], None)
            changes = self._store.changes(self._namespace, None)
        if changes.keys:
            count = len(changes.keys)
            indexed = self.view.seqs_of(np.fromiter(map(entries.digest, changes.keys), np.uint64, count))
            for (key, seq), indexed_seq in zip(changes.keys.items(), indexed.tolist(), strict=True):
                if seq != indexed_seq:
                    self._pending[key] = None
        if self._cursor is None:
            self._pending.update(
                dict.fromkeys(key for key in self.view.live_keys() if key not in changes.keys)
            )
        # A cursor that moved with nothing to show for it is not worth a save.
        if not self._pending and (changes.keys or self._settled_cursor is None):
            self._settled_cursor = changes.cursor
        self._cursor = changes.cursor

    def _adopt_locked(self) -> None:
        known = self.view.segments
        is_damaged = any(segment.vectors.is_damaged for segment in known)
        while (manifest := self._own_manifest()) != self._manifest or is_damaged:
            found = published.load(self._folder, manifest, known) if manifest else []
            is_whole = manifest is not None and len(found) == len(manifest.segments)
            if not is_whole and self._own_manifest() != manifest:
                known += found
                continue  # A merge removed a file just now.
            for segment in found:
                self._embedding.check_dimensions(segment.vectors.dimensions)
            if is_whole and manifest and self._manifest and manifest.content == self._manifest.content:
                self.view = View().plus([*found, *self._overlay()])
            else:
                self._restart_locked(found, manifest.cursor if manifest and is_whole else None)
            self._manifest = manifest
            return

    def _own_manifest(self) -> Manifest | None:
        manifest = self._folder.manifest()
        return manifest if manifest and manifest.embedder == self._embedding.name else None

    def _restart_locked(self, found: Sequence[Segment], cursor: str | None) -> None:
        """Gives up the overlay, but for its vectors."""
        for segment in self._overlay():
            self._spare_vectors |= segment.vectors_of(np.ones(len(segment.keys), np.bool_))
        self.view, self._pending = View().plus(found), {}
        self._cursor = self._settled_cursor = cursor

    def _drain_locked(self, max_embeddings: int = 0) -> None:
        while self._pending:
            self._ingest_locked(max_embeddings)
            if self._pending:
                self._save_if_due_locked(_BULK_OVERLAY_ROWS, at_least=8, is_timed=False)

    def _ingest_locked(
        self, max_embeddings: int, is_all_or_none: bool = False, max_passages: int = _BATCH_PASSAGES
    ) -> None:
        """Adds a batch of the pending keys to the overlay."""
        batch = self._read(
            self._pending, max(max_passages, max_embeddings + 1) if is_all_or_none else max_passages
        )
        vectors, missing = self._vectors_locked(batch)
        if len(missing) <= max_embeddings and not (is_all_or_none and len(batch) < len(self._pending)):
            vectors |= self._embedding.of_passages(missing)
        self._add_locked(batch, vectors)

    def _read(self, keys: Iterable[str], max_passages: int) -> list[Entry]:
        return entries.of_keys(self._store, self._namespace, keys, max_passages)

    def _vectors_locked(self, batch: Sequence[Entry]) -> tuple[dict[int, Array], dict[int, str]]:
        """The vectors that exist for these entries' passages, and the texts that have none."""
        texts = {piece.digest: piece.text for entry in batch for piece, _, _ in entry.pieces}
        vectors = {
            digest: self._spare_vectors[digest] for digest in texts.keys() & self._spare_vectors.keys()
        }
        if len(vectors) < len(texts):
            vectors |= self.view.vectors_for(texts.keys() - vectors.keys())
        return vectors, {digest: text for digest, text in texts.items() if digest not in vectors}

    def _add_locked(self, batch: Sequence[Entry], vectors: dict[int, Array]) -> None:
        if not batch:
            return
        view = self.view.plus([segments.build(batch, vectors)])
        small = [part for part in view.parts if not part.segment.name and part.size < _MAX_QUICK_MERGE_ROWS]
        if chosen := due_for_merge(small, 3):
            rest, merged = view.merged(chosen)
            view = rest.plus([merged])
        self.view = view
        for entry in batch:
            self._pending.pop(entry.key, None)
        if not self._pending:
            self._pending = {}  # An emptied dict stays large, and slow to walk.
            self._settled_cursor = self._cursor
        if not self._pending and not view.behind:
            self._spare_vectors = {}
        for digest in vectors.keys() & self._spare_vectors.keys():
            del self._spare_vectors[digest]

    def _overlay(self) -> list[Segment]:
        return [segment for segment in self.view.segments if not segment.name]

    def _overlay_rows(self) -> int:
        return sum(segment.row_count for segment in self._overlay())

    def _save_if_due_locked(self, max_rows: int, at_least: int = 2, is_timed: bool = True) -> None:
        is_full = self._overlay_rows() >= max_rows
        if monotonic() >= self._retry_after and (is_full or (is_timed and monotonic() >= self._save_after)):
            self._save_locked(at_least)

    def _save_locked(self, at_least: int = 2) -> bool:
        """Says whether it saved. The index works from memory while the folder is busy or its disk is full."""
        if self._store.read_only:
            return False
        with suppress(OSError, StoreError, DamagedIndexError), self._folder.locked(wait=False) as is_held:
            if is_held and self._publish_locked():
                # A large merge is the background's job, unless there has been no background to do it.
                is_crowded = len(self.view.parts) > _MAX_SEGMENTS
                if self._merge(at_least, None if is_crowded else _MAX_QUICK_MERGE_ROWS):
                    self._adopt_locked()
                return True
        self._retry_after = monotonic() + _SAVE_EVERY_SECONDS
        return False

    def _publish_locked(self) -> bool:
        """Needs the folder's lock, which keeps erases out between looking at the feed and writing."""
        self._follow_locked()
        if self._pending and self._spare_vectors:
            self._ingest_locked(0, max_passages=len(self._spare_vectors))
        # What has changed since it was read may since have been erased, too.
        if outdated := [key for segment in self._overlay() for key in segment.keys if key in self._pending]:
            batch = self._read(dict.fromkeys(outdated), sys.maxsize)
            self._add_locked(batch, self._vectors_locked(batch)[0])
        if not self._embedding.is_recorded():
            return False
        if not self.is_unsaved:
            return True
        self._store.sync()
        view = self.view
        if overlay := [part for part in view.parts if not part.segment.name]:
            view, merged = view.merged(overlay)
            view = view.plus([published.save(self._folder, merged)] if merged.keys else [])
        manifest = Manifest(
            self._embedding.name,
            tuple(segment.name for segment in view.segments),
            self._settled_cursor,
            new_token(),
            passages=sum(part.current_size[0] for part in view.parts),
            behind=view.behind,
        )
        self._folder.publish(manifest)
        self.view, self._manifest = view, manifest
        self._save_after = monotonic() + _SAVE_EVERY_SECONDS
        return True

    def _is_merge_due(self) -> bool:
        return not self._store.read_only and bool(due_for_merge(self.view.parts, 2))

    def _merge_in_background(self) -> bool:
        if not self._is_merge_due():
            return False
        with suppress(OSError), self._folder.locked(wait=False) as is_held:
            if is_held and self._merge(2, None):
                return True
        self._retry_after = monotonic() + _SAVE_EVERY_SECONDS
        return False

    def _merge(self, at_least: int, max_rows: int | None) -> bool:
        """Needs the folder's lock but not `_lock`: it changes only files, as another process would."""
        return published.merge(self._folder, self.view.segments, at_least, max_rows)
