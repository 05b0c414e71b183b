"""Several spaces of one namespace, read as one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import itemgetter

from agent_memory.cognition.shelf import Overview, R, Shelf
from agent_memory.store.audiences import joined
from agent_memory.store.records import Version

_FLAGS = ("has_model_facts", "has_insights", "has_rules", "has_disputes")


class JointShelf(Shelf):
    """Entities, paths and whether a fact stands are worked out when read, so they span what a caller sees.

    A key hides its namesakes in farther spaces, and all that was derived from them.
    """

    def __init__(self, own: Shelf, nearest_first: Sequence[Shelf]) -> None:
        super().__init__(own.store, own.namespace, own.now)
        self._own, self._members = own, nearest_first
        self._homes: dict[str, Shelf | None] = {}

    @property
    def own(self) -> Shelf:
        return self._own

    @property
    def spaces(self) -> list[str]:
        return [member.namespace for member in self._members]

    @property
    def overview(self) -> Overview:
        return self._overview

    def prefetch(
        self, ids: Iterable[str] = (), keys: Iterable[str] = (), folders: Iterable[str] = ()
    ) -> None:
        if self.store.is_remote:
            ids, keys, folders = [*ids], [*keys], [*folders]
            for member in self._with_records:
                member.prefetch(ids, folders=folders)
            for member in self._members:
                member.prefetch(keys=keys)
                keys = [key for key in keys if not member.parts(key)]

    def peek(self, kind: type[R], id: str) -> R | None:
        return next(filter(None, (member.load(kind, id) for member in self._with_records)), None)

    def load(self, kind: type[R], id: str) -> R | None:
        if id not in self._records:
            holder = self._holder(kind, id)
            self._records[id] = holder.load(kind, id) if holder else None
        record: R | None = self._records[id]
        return record

    def parts(self, key: str) -> list[Version]:
        return home.parts(key) if (home := self._home(key)) else []

    def space_of(self, key: str) -> str:
        return (self._home(key) or self._own).namespace

    def space_holding(self, kind: type[R], id: str) -> str:
        return (self._holder(kind, id) or self._own).namespace

    def all(self, kind: type[R], folder: str) -> Iterator[R]:
        return filter(None, (self.load(kind, f"{folder}/{name}") for name, _ in self.listing(folder)))

    def _scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, str]]:
        return joined([member._scan(prefix, start) for member in self._with_records], itemgetter(0))

    @cached_property
    def _with_records(self) -> list[Shelf]:
        return [member for member in self._members if member.load(Overview, Overview().id)]

    @cached_property
    def _overview(self) -> Overview:
        """Only what readers ask of it."""
        overviews = [member.overview for member in self._with_records]
        flags = {name: True for name in _FLAGS if any(getattr(each, name) for each in overviews)}
        names_version = sum(each.names_version for each in overviews)
        return replace(Overview(names_version=names_version), **flags)  # type: ignore[arg-type]

    def _home(self, key: str) -> Shelf | None:
        if key not in self._homes:
            self._homes[key] = next((member for member in self._members if member.parts(key)), None)
        return self._homes[key]

    def _holder(self, kind: type[R], id: str) -> Shelf | None:
        for member in self._with_records:
            record = member.load(kind, id)
            if record and all(self._home(key) in (member, None) for key in record.sources):
                return member
        return None
