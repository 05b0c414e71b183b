"""The semantic lane: finds keys with unmerged versions, has them merged, and commits the summaries."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from itertools import islice
from math import inf
from time import monotonic
from typing import Any, NamedTuple

import xxhash

from agent_memory.clock import Clock, now
from agent_memory.compaction import status
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.policy import Due, Plan, plan_merge
from agent_memory.compaction.queue import Candidate, MergeQueue, in_turns
from agent_memory.dispatch import in_threads
from agent_memory.errors import BudgetError, CorruptionError, ModelError, StoreError
from agent_memory.log import warn
from agent_memory.models.budget import Budget, BudgetConfig
from agent_memory.models.config import MERGE
from agent_memory.progress import Progress
from agent_memory.store.audiences import Audience, parted
from agent_memory.store.protocol import Store
from agent_memory.store.records import Summary, Version

_MERGES_PER_STEP = 16
_KEYS_PER_BUSY_STEP = 256
_RECORDS_PER_BUSY_STEP = 200
_FAILURES_IN_AN_OUTAGE = 3
_POLL_SECONDS = 0.02
_OVER_BUDGET_SECONDS = 60.0


class PlannedMerge(NamedTuple):
    namespace: str
    key: str
    versions: int
    chars: int
    """Of those versions together."""
    estimated_tokens: int
    audience: Audience


class _Outcome(Enum):
    MERGED = auto()
    LOST_RACE = auto()
    CLAIMED_BY_ANOTHER = auto()
    NOT_DUE = auto()


class MergeLane:
    """Safe to drive from several threads and processes. No lock that a reader or writer needs is held."""

    def __init__(
        self,
        store: Store,
        compactor: SemanticCompactor | None,
        config: CompactionConfig,
        clock: Clock,
        budget: BudgetConfig | None = None,
        rest_seconds: float = inf,
    ) -> None:
        """A key that nobody has changed for `rest_seconds` is merged as if the whole store were idle."""
        self._store = store
        self._rest_seconds = rest_seconds
        self._own_compactor = compactor
        self._config = config
        self._clock = clock
        self._queue = MergeQueue(store)
        self._merger, self._delay = status.Recorded(store, "merger"), status.Recorded(store, "delay")
        self._stopped = threading.Event()
        self.budget = Budget(store, budget or BudgetConfig(), clock, self._stopped)
        self._step_lock = threading.Lock()  # An idle step that finds nothing must mean that all is done.
        self._commit_lock = threading.Lock()  # Held for every write, so that none follows `stop`.
        self._steps = 0
        self._is_announced = False
        self._may_save_cursor = False
        self._counts = Counter[str]()
        self._last_merge_at: str | None = None
        self._damaged: set[tuple[str, str]] = set()
        self._failures_by_key = Counter[tuple[str, str]]()
        self._over_budget_at: dict[str, float] = {}
        with suppress(StoreError):  # A full disk must not prevent reading. The next step tries again.
            self._compactor()

    def step(self, idle: bool) -> bool:
        """Does some of the merges that are due, and says whether it did any."""
        with self._step_lock:
            compactor = self._compactor()
            if compactor is None:
                return False
            self._steps += 1
            self._queue.refresh()

            # Many tenants never fall quiet together, and one node's merges would keep the others waiting.
            def threshold(candidate: Candidate) -> Due:
                has_rested = idle or monotonic() - candidate.noticed_at >= self._rest_seconds
                return Due.WHEN_IDLE if has_rested else Due.NOW

            def attempt(candidate: Candidate) -> _Outcome:
                return self._merge(compactor, candidate, threshold(candidate))

            due = (
                candidate
                for candidate in islice(self._queue.rotation(), None if idle else _KEYS_PER_BUSY_STEP)
                if (idle or candidate.rests_until_step <= self._steps)
                and self._look_at(candidate) >= threshold(candidate)
            )
            outcomes, failure = self._each(compactor, due, attempt, _MERGES_PER_STEP)
            # A spent budget is no fault, and backing off would hold up the namespaces that have some left.
            if failure and not isinstance(failure, BudgetError):
                raise failure
            # After a lost race the key may still be due, so the caller must not take the lane for finished.
            did_work = outcomes[_Outcome.MERGED] + outcomes[_Outcome.LOST_RACE] > 0
            # Only a process that has just merged saves the cursor, so a merely opened store stays as it is.
            with self._commit_lock:
                if did_work:
                    self._may_save_cursor = True
                elif self._may_save_cursor and not (self._damaged or self._stopped.is_set()):
                    self._may_save_cursor = False
                    self._queue.save_cursor()
            return did_work

    def drain(self, spaces: list[str] | None, progress: Progress | None = None) -> int:
        """Merges every key that has unmerged versions now, in these spaces or in all. Returns how many."""
        compactor = self._compactor()
        if compactor is None:
            return 0
        candidates = self._revised(spaces)
        # A few bad keys must not pass for an outage.
        candidates.sort(key=lambda candidate: self._failures_by_key[candidate.name])

        def attempt(candidate: Candidate) -> _Outcome:
            sources = self._plan(candidate)[0].sources
            # Another thread or process may have the key. Later writes are not waited for: they may never end.
            while sources and not self._stopped.is_set():
                outcome = self._merge(compactor, candidate, Due.ON_REQUEST)
                if outcome in (_Outcome.MERGED, _Outcome.NOT_DUE):
                    return outcome
                self._stopped.wait(_POLL_SECONDS)
                if self._plan(candidate)[0].merged_through >= sources[-1].seq:
                    break
            return _Outcome.NOT_DUE

        self._over_budget_at.clear()
        if progress and candidates:
            progress(0, len(candidates))
        outcomes, failure = self._each(compactor, candidates, attempt, len(candidates), progress)
        if failure:
            raise failure
        return outcomes[_Outcome.MERGED]

    def planned(self, spaces: list[str] | None) -> Iterator[PlannedMerge]:
        """What `drain` would merge. Writes nothing and calls no model."""
        compactor = self._own_compactor
        if compactor or self._merger.get():
            for candidate in self._revised(spaces):
                if sources := self._plan(candidate)[0].sources:
                    tokens = (
                        compactor.estimated_tokens(candidate.key, sources, self._config) if compactor else 0
                    )
                    namespace, audience = parted(candidate.name[0])
                    chars = sum(len(source.text) for source in sources)
                    yield PlannedMerge(namespace, candidate.key, len(sources), chars, tokens, audience)

    def backlog(self) -> int:
        """How many keys wait for an automatic merge, by this process or by one that has the model."""
        if self._stopped.is_set() or not (self._own_compactor or self._merger.get()):
            return 0
        self._queue.refresh()
        return sum(self._look_at(candidate) >= Due.WHEN_IDLE for candidate in self._queue.candidates())

    def stats(self) -> dict[str, Any]:
        """Up to `daily_tokens`, it describes the store. The rest is this process's own work."""
        backlog = self.backlog()
        return {
            "merger": self._merger.get(),
            "backlog": backlog,
            "delayed_by": self._delay.get() if backlog else None,
            "tokens_today": self.budget.spent_today(),
            "daily_tokens": self.budget.config.daily_tokens,
            "compactor": self._own_compactor.name if self._own_compactor else None,
            **{name: self._counts[name] for name in ("merges", "fallbacks", "lost_races", "failures")},
            "damaged_keys": len(self._damaged),
            "last_merge_at": self._last_merge_at,
        }

    def stop(self) -> None:
        """Makes `step` and `drain` return soon. No summary is written once this returns."""
        with self._commit_lock:
            self._stopped.set()

    def _revised(self, spaces: list[str] | None) -> list[Candidate]:
        names = (name for name in self._store.revisions(None).keys if spaces is None or name[0] in spaces)
        return [Candidate(*name) for name in in_turns(names)]

    def _compactor(self) -> SemanticCompactor | None:
        """What this process merges with, if anything. Records its own compactor for the other processes."""
        with self._commit_lock:
            if self._stopped.is_set() or self._store.read_only:
                return None
            recorded = self._merger.get()
            if self._own_compactor is None:
                return SemanticCompactor(provider="local") if recorded == status.LOCAL else None
            # Once only, or two processes would overwrite each other for ever; and again after `erase_all`.
            if recorded is None or not self._is_announced:
                self._merger.set(status.MODEL if self._own_compactor.uses_model else status.LOCAL)
            self._is_announced = True
            return self._own_compactor

    def _each(
        self,
        compactor: SemanticCompactor,
        candidates: Iterable[Candidate],
        attempt: Callable[[Candidate], _Outcome],
        max_merges: int,
        progress: Progress | None = None,
    ) -> tuple[Counter[_Outcome], ModelError | None]:
        """A key whose merge fails is passed over. Its error is returned after the others' turn."""
        outcomes = Counter[_Outcome]()
        failures: list[ModelError] = []
        failures_in_a_row = 0

        def admitted() -> Iterator[Candidate]:
            for candidate in candidates:
                is_enough = (
                    outcomes[_Outcome.MERGED] >= max_merges or failures_in_a_row >= _FAILURES_IN_AN_OUTAGE
                )
                if is_enough or self._stopped.is_set():
                    return
                refused_at = self._over_budget_at.get(candidate.namespace)
                if refused_at is None or abs(self._clock() - refused_at) > _OVER_BUDGET_SECONDS:
                    yield candidate

        def guarded(candidate: Candidate) -> tuple[Candidate, _Outcome | ModelError]:
            try:
                return candidate, attempt(candidate)
            except ModelError as error:
                return candidate, error

        limit = self.budget.config.concurrent_calls
        results = in_threads(guarded, admitted(), limit) if compactor.uses_model else map(guarded, admitted())
        for done, (candidate, outcome) in enumerate(results, 1):
            if isinstance(outcome, BudgetError):
                self._over_budget_at[candidate.namespace] = self._clock()
                failures.append(outcome)
            elif isinstance(outcome, ModelError):
                self._failures_by_key[candidate.name] += 1
                self._counts["failures"] += 1
                failures.insert(0, outcome)
                failures_in_a_row += 1
            else:
                outcomes[outcome] += 1
                if outcome is _Outcome.MERGED:
                    self._failures_by_key.pop(candidate.name, None)
                    self._over_budget_at.pop(candidate.namespace, None)
                    failures_in_a_row = 0
            if progress:
                progress(done, max_merges)

        with self._commit_lock:
            if self._stopped.is_set():
                return outcomes, None
            if failures or (outcomes[_Outcome.MERGED] and not self._over_budget_at):
                self._record_delay(failures[0] if failures else None)
        return outcomes, failures[0] if failures else None

    def _record_delay(self, failure: ModelError | None) -> None:
        cause = status.cause_of(failure) if failure else None
        if isinstance(failure, BudgetError) and cause != self._delay.get():
            warn(f"merges are delayed: {failure}")
        self._delay.set(cause)

    def _plan(self, candidate: Candidate) -> tuple[Plan, list[Version]]:
        try:
            history = self._store.history(*candidate.name)
        except CorruptionError:
            self._damaged.add(candidate.name)
            return Plan(Due.NEVER), []
        self._damaged.discard(candidate.name)
        return plan_merge(history, self._config), history

    def _look_at(self, candidate: Candidate) -> Due:
        """When the key is due. It leaves the queue if it must change before it is merged unasked."""
        due = candidate.due
        if due is None:
            plan, history = self._plan(candidate)
            due = candidate.due = plan.due
            candidate.rests_until_step = self._steps + len(history) // _RECORDS_PER_BUSY_STEP
        if due < Due.WHEN_IDLE:
            self._queue.remove(candidate)
        return due

    def _merge(self, compactor: SemanticCompactor, candidate: Candidate, threshold: Due) -> _Outcome:
        # A digest, so that erasing a key leaves its name nowhere.
        digest = xxhash.xxh3_64_hexdigest("\0".join(candidate.name).encode())
        with self._store.lease(f"merge-{digest}", self._config.lease_seconds) as is_ours:
            if not is_ours:
                return _Outcome.CLAIMED_BY_ANOTHER
            plan, history = self._plan(candidate)  # Again: the lease's last holder may have merged it.
            candidate.due = plan.due
            if plan.due < threshold:
                return _Outcome.NOT_DUE

            metered = partial(self.budget.metered, namespace=candidate.namespace, purpose=MERGE)
            run = partial(compactor.merge, candidate.key, config=self._config, metered=metered)
            # A request cannot be interrupted, so it gets a thread that `stop` can leave behind.
            merge = (
                next(in_threads(run, [plan.sources], 1, self._stopped), None)
                if compactor.uses_model
                else run(plan.sources)
            )
            if merge is None:
                candidate.due = Due.NEVER
                return _Outcome.NOT_DUE
            candidate.due = None
            summary = Summary(
                merge.text, tuple(source.seq for source in plan.sources), history[-1].seq, merge.note
            )
            return (
                _Outcome.MERGED if self._commit(candidate, summary, merge.fell_back) else _Outcome.LOST_RACE
            )

    def _commit(self, candidate: Candidate, summary: Summary, fell_back: bool) -> bool:
        with self._commit_lock:
            if self._stopped.is_set():
                return False
            if self._store.summarize(candidate.namespace, candidate.key, summary) is None:
                self._counts["lost_races"] += 1
                return False
            self._counts.update(merges=1, fallbacks=fell_back)
            self._last_merge_at = now(self._clock).isoformat()
            return True
