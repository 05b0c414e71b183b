"""`memory.dreams`: reasoning over what has changed since the last time."""

import builtins
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import timedelta

from agent_memory.checks import check_choice, check_count
from agent_memory.cognition import consolidation, standing
from agent_memory.cognition.contradiction import Contradiction
from agent_memory.cognition.extraction.by_rules import MACHINES, source_of
from agent_memory.cognition.feature import Feature
from agent_memory.cognition.insight import DREAM_KINDS, DreamKind, Insight
from agent_memory.cognition.mind import Mind
from agent_memory.cognition.record import digest
from agent_memory.cognition.shelf import Shelf
from agent_memory.cognition.vitals import Vitals, vitals_id
from agent_memory.errors import InvalidInputError, InvalidTypeError
from agent_memory.models.budget import UnaffordableError
from agent_memory.models.chat import Model, PromptTooLongError
from agent_memory.progress import Progress
from agent_memory.store.keys import DERIVED, check_key

NEEDS_A_MODEL = "it needs a chat model"

_DEFAULT_LIMIT = 200
_CLUSTER = 8
_QUERY_CHARS = 1000
_SAME_INSIGHT = 0.9
_LEASE_SECONDS = 3600.0
_MAX_HOURS = 1e6


@dataclass(slots=True)
class DreamReport:
    inspected: int = 0
    """The new and changed memories that it looked at."""
    left: int = 0
    """Those that wait for the next run."""
    insights: list[Insight] = field(default_factory=list)
    contradictions: list[Contradiction] = field(default_factory=list)
    rejected_answers: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    """By kind, why it was not run."""

    def add(self, other: "DreamReport") -> None:
        self.inspected += other.inspected
        self.left += other.left
        self.insights += other.insights
        self.contradictions += other.contradictions
        self.rejected_answers += other.rejected_answers
        self.skipped |= other.skipped


class Dreams(Feature):
    def run(
        self,
        kinds: Iterable[DreamKind] | None = None,
        *,
        limit: int = _DEFAULT_LIMIT,
        progress: Progress | None = None,
    ) -> DreamReport:
        """Over up to `limit` memories that each kind has not yet seen. After a `ModelError` it resumes."""
        if isinstance(kinds, str):
            raise InvalidTypeError(f"kinds must be a list, such as [{kinds!r:.40}]")
        chosen = DREAM_KINDS if kinds is None else tuple(kinds)
        for kind in chosen:
            check_choice(kind, DREAM_KINDS, "a kind of dream")
        check_count(limit, "limit")
        report = DreamReport()
        for space in self._scope.spaces():  # Each by itself, so that no insight mixes audiences.
            if space == self._scope.namespace or any(self._mind.store.keys(space)):
                report.add(run(self._mind, space, chosen, limit - report.inspected, progress))
        return report

    def list(self, *, kind: DreamKind | None = None, history: bool = False) -> builtins.list[Insight]:
        """Oldest first. With `history`, also those that were reverted, have expired or have faded."""
        check_choice(kind, DREAM_KINDS, "kind")
        shelf = self._shelf()
        insights = filter(None, (shelf.fresh(Insight, each.id) for each in shelf.all(Insight, "insight")))
        chosen = (
            each for each in insights if kind in (None, each.kind) and (history or is_recalled(shelf, each))
        )
        return sorted(chosen, key=lambda each: each.at)

    def revert(self, id: str) -> bool:
        """Withdraws an insight or a consolidation, for good. False if there is none of that id."""
        check_key(id, "id")
        if not id.startswith("insight/"):
            return False
        with self._editing(Insight, id) as edit:
            if found := edit.load(Insight, id):
                edit.save(replace(found, reverted=True))
        return found is not None

    def schedule(self, every_hours: float | None) -> None:
        """Has any process that holds the store open dream this often. None, the default, turns that off."""
        if every_hours is not None and not (
            type(every_hours) in (int, float) and 0 < every_hours < _MAX_HOURS
        ):
            raise InvalidInputError(f"every_hours must be a positive number or None, not {every_hours!r:.40}")
        for space in self._scope.spaces():
            self._mind.follow(space)
            with self._mind.editing(space) as edit:
                edit.save(replace(edit.overview, dream_hours=every_hours))


def is_recalled(shelf: Shelf, insight: Insight) -> bool:
    """Not once a fact in one of its sources has been superseded since it was made."""
    vitals = shelf.load(Vitals, vitals_id(insight.id))
    is_expired = insight.valid_until is not None and insight.valid_until < shelf.now
    if insight.reverted or is_expired or (vitals and vitals.state not in ("active", "stale")):
        return False
    return not any(_is_outdated(shelf, key) for key in insight.sources)


def is_due(shelf: Shelf) -> bool:
    hours, last = shelf.overview.dream_hours, shelf.overview.last_dream
    return hours is not None and (last is None or abs(shelf.now - last) >= timedelta(hours=hours))


def run(
    mind: Mind,
    namespace: str,
    kinds: Iterable[DreamKind] = DREAM_KINDS,
    limit: int = _DEFAULT_LIMIT,
    progress: Progress | None = None,
) -> DreamReport:
    with mind.store.lease(f"dream-{digest(namespace)}", _LEASE_SECONDS) as is_ours:
        shelf = mind.caught_up(namespace)
        if not is_ours:
            why = "the store is read-only" if mind.store.read_only else "another dream is under way"
            return DreamReport(skipped=dict.fromkeys(kinds, why))
        return _Dream(mind, namespace, kinds, shelf.overview.dreamt).over(shelf, limit, progress)


class _Dream:
    def __init__(
        self, mind: Mind, namespace: str, kinds: Iterable[DreamKind], dreamt: dict[str, int]
    ) -> None:
        self._mind, self._namespace, self._report = mind, namespace, DreamReport()
        self._models: dict[DreamKind, Model | None] = {}
        for kind in kinds:
            if kind == "consolidation" or (model := mind.model(kind, namespace)):
                self._models[kind] = None if kind == "consolidation" else model
            else:
                self._report.skipped[kind] = NEEDS_A_MODEL
        self._dreamt: dict[str, int] = {kind: dreamt.get(kind, 0) for kind in self._models}
        self._shown = set[tuple[str, str]]()
        """Each kind with the keys that this run has already put before it."""

    def over(self, shelf: Shelf, limit: int, progress: Progress | None) -> DreamReport:
        oldest = min(self._dreamt.values(), default=None)
        changed = [] if oldest is None else [*shelf.changed_since(oldest)]
        try:
            for seq, key in changed[:limit]:
                if self._mind.parts.stopped.is_set():
                    break
                self._dream_on(key, seq)
                self._report.inspected += 1
                if progress:
                    progress(self._report.inspected, min(limit, len(changed)))
        finally:
            if not self._mind.parts.stopped.is_set() and (changed or is_due(shelf)):
                with self._mind.editing(self._namespace) as edit:
                    is_whole = self._report.inspected == min(limit, len(changed))
                    last = edit.now if is_whole else edit.overview.last_dream
                    edit.save(
                        replace(edit.overview, dreamt=edit.overview.dreamt | self._dreamt, last_dream=last)
                    )
        self._report.left = len(changed) - self._report.inspected
        return self._report

    def _dream_on(self, key: str, seq: int) -> None:
        shelf, cluster = self._mind.shelf(self._namespace), None
        for kind, model in self._models.items():
            if self._dreamt[kind] < seq and (kind, key) not in self._shown:
                cluster = self._cluster(shelf, key) if cluster is None else cluster
                if model:
                    self._infer(shelf, kind, model, cluster)
                elif cluster and (group := consolidation.group_around(self._mind, shelf, cluster)):
                    self._report.insights += filter(None, [consolidation.merge(self._mind, shelf, group)])
            self._dreamt[kind] = max(self._dreamt[kind], seq)

    def _cluster(self, shelf: Shelf, key: str) -> list[str]:
        """The memory and those nearest to it. Insights are never among them, so no guess rests on a guess."""
        if not _is_material(shelf, key):
            return []
        text = source_of(key, shelf.parts(key)).text[:_QUERY_CHARS]
        keys = dict.fromkeys(
            [key, *(hit.key for hit in self._mind.searcher.search([self._namespace], text, 2 * _CLUSTER))]
        )
        return [each for each in keys if _is_material(shelf, each)][:_CLUSTER]

    def _infer(self, shelf: Shelf, kind: DreamKind, model: Model, cluster: list[str]) -> None:
        from agent_memory.cognition import inference
        from agent_memory.models.structured import UnusableAnswerError

        if len(cluster) < inference.MIN_SOURCES[kind]:
            return
        notes = sorted(
            (source_of(key, shelf.parts(key)) for key in cluster), key=lambda note: shelf.seq_of(note.key)
        )
        try:
            if kind == "contradiction":
                self._report.contradictions += inference.contradictions(self._mind, shelf, model, notes)
            else:
                for insight in inference.insights(shelf, model, kind, notes):
                    if not self._is_known(shelf, insight) and consolidation.keep(self._mind, shelf, insight):
                        self._report.insights.append(insight)
        except (UnusableAnswerError, PromptTooLongError, UnaffordableError):
            self._report.rejected_answers += 1
        self._shown.update((kind, key) for key in cluster)

    def _is_known(self, shelf: Shelf, insight: Insight) -> bool:
        hits = self._mind.searcher.search([DERIVED + self._namespace], insight.text, 3, prefix="insight")
        known = [
            each.text for hit in hits if (each := self._mind.shelf(self._namespace).fresh(Insight, hit.key))
        ]
        vectors = self._mind.searcher.embed([insight.text, *known])
        return bool((vectors[1:] @ vectors[0] >= _SAME_INSIGHT).any())


def _is_material(shelf: Shelf, key: str) -> bool:
    """What a machine said, or what is no longer true, is nothing to reason from."""
    if not shelf.reading(key):
        return False
    source = source_of(key, shelf.parts(key))
    return source.role not in MACHINES and not source.is_small_talk and not _is_outdated(shelf, key)


def _is_outdated(shelf: Shelf, key: str) -> bool:
    facts = (standing.settled(shelf, id) for id in reading.facts) if (reading := shelf.reading(key)) else ()
    return any(fact and fact.status == "superseded" for fact in facts)
