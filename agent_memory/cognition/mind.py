"""What the features of cognition share in one open store."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from itertools import groupby
from math import inf
from zoneinfo import ZoneInfo

from agent_memory.clock import now, zone_called
from agent_memory.cognition import state
from agent_memory.cognition.follower import Follower
from agent_memory.cognition.graph.entities import AliasedIds
from agent_memory.cognition.graph.labels import LabelVectors
from agent_memory.cognition.joint_shelf import JointShelf
from agent_memory.cognition.parts import Parts
from agent_memory.cognition.shelf import Admits, Edit, Shelf, editing
from agent_memory.cognition.tally import Tally
from agent_memory.errors import InvalidInputError, StoreError
from agent_memory.models.chat import Model
from agent_memory.progress import Progress
from agent_memory.search import front_matter, labels, where
from agent_memory.search.request import Request
from agent_memory.store.audiences import namespace_of
from agent_memory.store.keys import is_under


class Mind:
    def __init__(self, parts: Parts) -> None:
        self.parts, self.store, self.searcher = parts, parts.store, parts.searcher
        self.follower = Follower(parts.store, parts.clock, self.time_zone)
        self.tally = Tally()
        self.aliased = AliasedIds()
        self.labels = LabelVectors(parts.searcher)

    def shelf(self, namespace: str) -> Shelf:
        return Shelf(self.store, namespace, now(self.parts.clock))

    def joint(self, spaces: Sequence[str], own: str, admits: Admits | None = None) -> Shelf:
        """The spaces as one. The nearest comes first."""
        moment = now(self.parts.clock)
        shelves = {space: Shelf(self.store, space, moment, admits) for space in (own, *spaces)}
        return (
            shelves[own]
            if len(shelves) == 1
            else JointShelf(shelves[own], [*map(shelves.__getitem__, spaces)])
        )

    def filtered(self, request: Request) -> dict[str, Shelf]:
        """By namespace, as a search with this request may see it."""
        conditions = where.parse(request.where)

        def admits(key: str, text: str) -> bool:
            found = labels.of_metadata(front_matter.read(text)[0]) if conditions else []
            return is_under(key, request.prefix or "") and all(each.holds_for(found) for each in conditions)

        grouped = {name: [*spaces] for name, spaces in groupby(request.namespaces, namespace_of)}
        chosen = admits if request.prefix or conditions else None
        return {name: self.joint(spaces, spaces[0], chosen) for name, spaces in grouped.items()}

    def caught_up(self, namespace: str, progress: Progress | None = None) -> Shelf:
        """With every write read, if not yet by a model. Starts following the namespace."""
        if not self.store.read_only:
            if not state.is_followed(self.store, namespace):
                if not next(self.store.keys(namespace), None):
                    return self.shelf(namespace)
                self.follow(namespace)
            self.follower.catch_up(namespace, progress)
        return self.shelf(namespace)

    def follow(self, namespace: str) -> None:
        state.follow(self.store, namespace)

    def editing(self, namespace: str, patience_seconds: float = inf) -> AbstractContextManager[Edit]:
        return editing(self.store, namespace, now(self.parts.clock), self.time_zone, patience_seconds)

    def model(self, operation: str, namespace: str) -> Model | None:
        """Its calls count against the budget."""
        model = self.parts.models[operation]
        return model and model._replace(chat=self.parts.budget().metered(model.chat, namespace, operation))

    def time_zone(self, name: str | None = None) -> ZoneInfo:
        """The one named, or else that of the settings, or else this machine's."""
        if zone := self.parts.zone(name or None):
            return zone
        import tzlocal

        try:
            return zone_called(tzlocal.get_localzone_name() or "UTC")
        except LookupError as error:
            raise InvalidInputError(
                f"set config.heartbeat.time_zone: this machine's is unclear ({error})"
            ) from None

    def write_tally(self, patience_seconds: float = inf) -> None:
        self.tally.has_revival = False
        for namespace in self.tally.namespaces():
            with (
                suppress(StoreError),
                self.editing(namespace, patience_seconds) as edit,
            ):  # Counts are not worth an error.
                self.tally.write(edit)
