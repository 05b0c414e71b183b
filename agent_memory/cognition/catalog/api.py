"""`memory.catalog`: whole memories, newest first. Each is judged among those of its own audience."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from heapq import merge
from time import monotonic
from typing import Any, NamedTuple

from agent_memory.clock import Time, parse_past_time
from agent_memory.cognition import enrichment, intake
from agent_memory.cognition.catalog.effect import Effect, effect_of
from agent_memory.cognition.catalog.entry import (
    EDITED_AT,
    Entry,
    entry_of,
    possibly_inactive,
    prefetch,
    state_of,
)
from agent_memory.cognition.extraction.cards import TIME_ZONE
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.reading import Reading
from agent_memory.cognition.record import digest
from agent_memory.cognition.schedules import recurrence
from agent_memory.cognition.schedules.timer import SCHEDULE, STATUS
from agent_memory.cognition.shelf import Shelf
from agent_memory.documents.parser import with_metadata
from agent_memory.errors import BudgetError, ConflictError, ModelError
from agent_memory.log import warn
from agent_memory.models.config import REMEMBER
from agent_memory.search import front_matter
from agent_memory.store.audiences import Audience, parted
from agent_memory.store.keys import check_key, check_text
from agent_memory.store.records import Write

_POLL_SECONDS = 0.02
_MAX_POSITION_BYTES = 100


class Heading(NamedTuple):
    position: str
    """Sorts newest first, also between namespaces. `newest(after=position)` goes on from here."""
    namespace: str
    audience: Audience
    key: str
    importance: float


class Counts(NamedTuple):
    by_type: Counter[str]
    by_state: Counter[str]


class Catalog(Feature):
    def newest(self, after: str = "") -> Iterator[Heading]:
        """By when their texts were said. It reads no memory, and only as far as you do."""
        check_text(after, "after", _MAX_POSITION_BYTES)
        return merge(*(_headings(self._mind.caught_up(space), after) for space in self._scope.spaces()))

    def get(self, key: str) -> Entry | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Iterable[str]) -> dict[str, Entry]:
        """Those that exist."""
        for key in (keys := [*keys]):
            check_key(key)
        entries = {}
        for space, own_keys in self._scope.by_home(keys).items():
            prefetch(shelf := self._mind.caught_up(space), own_keys)
            for key, history in self._mind.store.histories(space, own_keys):
                if found := self._read(shelf, key):
                    entries[key] = entry_of(*found, history)
        return {key: entries[key] for key in keys if key in entries}

    def counts(self) -> Counts:
        counts = Counts(Counter(), Counter())
        for shelf in map(self._mind.caught_up, self._scope.spaces()):
            prefetch(shelf, doubtful := set(possibly_inactive(shelf)))
            for text in shelf.targets("newest"):
                type, state, _, key = text.split(" ", 3)
                reading = shelf.reading(key) if key in doubtful else None
                counts.by_type[type] += 1
                counts.by_state[state_of(shelf, reading) if reading else state] += 1
        return counts

    def add(self, notes: Iterable[tuple[str, Mapping[str, Any], Time | None]]) -> list[str]:
        """Puts each `(text, metadata, at)` under a new key, all or none. No text is read as front matter."""
        clock = self._mind.parts.clock
        writes = [
            self._write(
                intake.KEY_PREFIX + intake.new_id(clock),
                text,
                {"type": "context", **metadata},
                None if at is None else parse_past_time(clock, at),
            )
            for text, metadata, at in notes
        ]
        if writes:
            self._mind.follow(space := self._scope.destination())
            self._mind.store.write(space, writes)
        return [write.key for write in writes]

    def change(
        self, key: str, *, text: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> Entry | None:
        """Changes a memory's text or fields, and keeps the rest. A field that is None goes.

        New fields alone keep the text's time, so that "tomorrow" stays the same day. But clearing the
        `status`, or setting another `schedule`, says it anew.
        """
        check_key(key)
        changes, space = dict(metadata or {}), self._scope.destination([key])
        while parts := (shelf := self._mind.shelf(space)).parts(key):
            old_fields, old_text = front_matter.read(parts[0].text)[0], shelf.body_of(key)
            fields = {**old_fields, **changes, EDITED_AT: shelf.now}
            is_said_anew = (
                text not in (None, old_text)
                or changes.get(STATUS, "") is None
                or fields.get(SCHEDULE) != old_fields.get(SCHEDULE)
            )
            at = None if is_said_anew else max(part.at for part in parts)
            write = self._write(key, old_text if text is None else text, fields, at, shelf.seq_of(key))
            with suppress(ConflictError):
                self._mind.store.write(space, [write])
                found = self._read(self._mind.caught_up(space), key)
                return found and entry_of(*found, self._mind.store.history(space, key))
        return None

    def effect(self, key: str, *, wait_seconds: float = 20.0) -> Effect | None:
        """What a memory added to the earlier ones, once it has been read: by the model too, if there is one.

        It calls the model itself, for this memory's audience alone, and starts no call after `wait_seconds`.
        """
        check_key(key)
        space = self._scope.home_of(key)
        delayed_by = self._wait_for_model(space, key, monotonic() + wait_seconds)
        found = self._read(self._mind.caught_up(space), key)
        return found and effect_of(*found)._replace(delayed_by=delayed_by)

    def _wait_for_model(self, space: str, key: str, deadline: float) -> str | None:
        parts = self._mind.parts
        while (
            parts.models.is_asked_for(REMEMBER)
            and (found := self._read(self._mind.caught_up(space), key))
            and found[1].waits_for_model
        ):
            from agent_memory.cognition import model_reader

            if monotonic() >= deadline or parts.stopped.is_set():
                return "the model is still reading earlier memories"
            try:
                if not model_reader.read_batch(self._mind, space):
                    parts.stopped.wait(_POLL_SECONDS)  # Another thread or process has the batch.
            except BudgetError:
                return "today's budget is spent"
            except ModelError as error:
                warn(f"a memory waits for the model: {error}")
                return "the model is unavailable"
        return None

    def _read(self, shelf: Shelf, key: str) -> tuple[Shelf, Reading] | None:
        """Also of a memory that has changed since the shelf caught up."""
        while not (reading := shelf.reading(key)):
            if not shelf.parts(key):
                return None
            with self._mind.editing(shelf.namespace) as edit:
                enrichment.refresh(edit, key)
            shelf = self._mind.shelf(shelf.namespace)
        return shelf, reading

    def _write(
        self, key: str, text: str, fields: Mapping[str, Any], at: datetime | None, if_seq: int | None = None
    ) -> Write:
        check_text(text)
        kept = {name: value for name, value in fields.items() if value is not None}
        if is_schedule := kept.get("type") == SCHEDULE:
            kept[TIME_ZONE] = self._mind.time_zone(kept.get(TIME_ZONE)).key
            recurrence.parsed(kept.get(SCHEDULE), kept[TIME_ZONE])
        check_text(text := with_metadata("", kept) + text, "text with its metadata")
        return Write("put", key, text, at, is_schedule or None, if_seq)


def _headings(shelf: Shelf, after: str) -> Iterator[Heading]:
    own = digest(shelf.namespace)  # Two namespaces can have one time and one sequence number.
    for rank, text in shelf.listing("newest", after[: -len(own)]):
        if (position := rank + own) > after:
            _, _, importance, key = text.split(" ", 3)
            yield Heading(position, *parted(shelf.namespace), key, float(importance))
