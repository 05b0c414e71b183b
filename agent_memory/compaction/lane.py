"""The semantic lane: finds keys with unmerged versions, has them merged, and commits the summaries."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import xxhash

from agent_memory.clock import Clock, now
from agent_memory.compaction.compactor import Merge, SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.policy import Due, Plan, plan_merge
from agent_memory.compaction.queue import Candidate, MergeQueue
from agent_memory.errors import CorruptionError, ModelError, StoreError
from agent_memory.store import keys
from agent_memory.store.protocol import Store
from agent_memory.store.records import Summary, Version, Write

_MERGER_KEY = keys.INTERNAL + "compaction/merger"
_LOCAL, _MODEL = "local", "model"

_MERGES_PER_STEP = 16
_KEYS_PER_BUSY_STEP = 256
_RECORDS_PER_BUSY_STEP = 200
_FAILURES_IN_AN_OUTAGE = 3
_POLL_SECONDS = 0.02


class _Outcome(Enum):
    MERGED = auto()
    LOST_RACE = auto()
    CLAIMED_BY_ANOTHER = auto()
    NOT_DUE = auto()


class MergeLane:
    """Safe to drive from several threads and processes. No lock that a reader or writer needs is held."""

    def __init__(
        self, store: Store, compactor: SemanticCompactor | None, config: CompactionConfig, clock: Clock
    ) -> None:
        self._store = store
        self._own_compactor = compactor
        self._config = config
        self._clock = clock
        self._queue = MergeQueue(store)
        self._stopped = threading.Event()
        self._step_lock = threading.Lock()  # An idle step that finds nothing must mean that all is done.
        self._commit_lock = threading.Lock()  # Held for every write, so that none follows `stop`.
        self._steps = 0
        self._is_announced = False
        self._may_save_cursor = False
        self._counts = Counter[str]()
        self._last_merge_at: str | None = None
        self._damaged: set[tuple[str, str]] = set()
        self._failures_by_key = Counter[tuple[str, str]]()
        with suppress(StoreError):  # A full disk must not prevent reading. The next step tries again.
            self._compactor()

    def step(self, idle: bool) -> bool:
        """Does some of the merges that are due, and says whether it did any."""
        with self._step_lock:
            compactor = self._compactor()
            if compactor is None:
                return False
            self._steps += 1
            threshold = Due.WHEN_IDLE if idle else Due.NOW

            def attempt(candidate: Candidate) -> _Outcome:
                is_resting = not idle and candidate.rests_until_step > self._steps
                if is_resting or self._look_at(candidate) < threshold:
                    return _Outcome.NOT_DUE
                return self._merge(compactor, candidate, threshold)

            self._queue.refresh()
            turns = islice(self._queue.rotation(), None if idle else _KEYS_PER_BUSY_STEP)
            outcomes = self._each(turns, attempt, _MERGES_PER_STEP)
            # After a lost race the key may still be due, so the caller must not take the lane for finished.
            did_work = outcomes[_Outcome.MERGED] + outcomes[_Outcome.LOST_RACE] > 0
            # Only a process that has just merged saves the cursor, so a merely opened store stays as it is.
            with self._commit_lock:
                if did_work:
                    self._may_save_cursor = True
                elif self._may_save_cursor and idle and not (self._damaged or self._stopped.is_set()):
                    self._may_save_cursor = False
                    self._queue.save_cursor()
            return did_work

    def drain(self, namespace: str | None) -> int:
        """Merges every key that has unmerged versions now, in one namespace or in all. Returns how many."""
        compactor = self._compactor()
        if compactor is None:
            return 0
        names = [name for name in self._store.revisions(None).keys if namespace in (None, name[0])]
        names.sort(
            key=lambda name: self._failures_by_key[name]
        )  # A few bad keys must not pass for an outage.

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

        return self._each((Candidate(*name) for name in names), attempt, len(names))[_Outcome.MERGED]

    def backlog(self) -> int:
        """How many keys wait for an automatic merge, by this process or by one that has the model."""
        if self._stopped.is_set() or not (self._own_compactor or self._recorded_merger()):
            return 0
        self._queue.refresh()
        return sum(self._look_at(candidate) >= Due.WHEN_IDLE for candidate in self._queue.candidates())

    def stats(self) -> dict[str, Any]:
        """`merger` and `backlog` describe the store. The rest is this process's own work."""
        return {
            "merger": self._recorded_merger(),
            "compactor": self._own_compactor.name if self._own_compactor else None,
            "backlog": self.backlog(),
            **{name: self._counts[name] for name in ("merges", "fallbacks", "lost_races", "failures")},
            "damaged_keys": len(self._damaged),
            "last_merge_at": self._last_merge_at,
        }

    def stop(self) -> None:
        """Makes `step` and `drain` return soon. Nothing is written once this returns."""
        with self._commit_lock:
            self._stopped.set()

    def _recorded_merger(self) -> str | None:
        return self._store.get(keys.DEFAULT_NAMESPACE, _MERGER_KEY)

    def _compactor(self) -> SemanticCompactor | None:
        """What this process merges with, if anything. Records its own compactor for the other processes."""
        with self._commit_lock:
            if self._stopped.is_set() or self._store.read_only:
                return None
            recorded = self._recorded_merger()
            if self._own_compactor is None:
                return SemanticCompactor(provider="local") if recorded == _LOCAL else None
            merger = _MODEL if self._own_compactor.uses_model else _LOCAL
            # Once only, or two processes would overwrite each other for ever; and again after `erase_all`.
            if recorded is None or (recorded != merger and not self._is_announced):
                self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", _MERGER_KEY, merger)])
            self._is_announced = True
            return self._own_compactor

    def _each(
        self, candidates: Iterable[Candidate], attempt: Callable[[Candidate], _Outcome], max_merges: int
    ) -> Counter[_Outcome]:
        """A key whose merge fails is passed over, and its error raised after the others' turn."""
        outcomes = Counter[_Outcome]()
        failure: ModelError | None = None
        failures_in_a_row = 0
        for candidate in candidates:
            try:
                outcome = attempt(candidate)
            except ModelError as error:
                self._failures_by_key[candidate.name] += 1
                self._counts["failures"] += 1
                failure, failures_in_a_row = failure or error, failures_in_a_row + 1
            else:
                outcomes[outcome] += 1
                if outcome is _Outcome.MERGED:
                    self._failures_by_key.pop(candidate.name, None)
                    failures_in_a_row = 0
            if self._stopped.is_set():
                return outcomes
            if outcomes[_Outcome.MERGED] == max_merges or failures_in_a_row == _FAILURES_IN_AN_OUTAGE:
                break
        if failure:
            raise failure
        return outcomes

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
            merge = self._run(compactor, candidate.key, plan.sources)
            if merge is None:
                candidate.due = Due.NEVER
                return _Outcome.NOT_DUE
            candidate.due = None
            sources = tuple(source.seq for source in plan.sources)
            if not self._commit(candidate, Summary(merge.text, sources, history[-1].seq, merge.note)):
                return _Outcome.LOST_RACE
            self._counts["fallbacks"] += merge.fell_back
            return _Outcome.MERGED

    def _run(self, compactor: SemanticCompactor, key: str, sources: Sequence[Version]) -> Merge | None:
        """A request cannot be interrupted, so it gets a thread that `stop` and exit can leave behind."""
        if not compactor.uses_model:
            return compactor.merge(key, sources)
        outcomes = SimpleQueue[Merge | BaseException | None]()

        def call() -> None:
            try:
                outcomes.put(compactor.merge(key, sources))
            except BaseException as error:
                outcomes.put(error)

        threading.Thread(target=call, name="agent-memory-merge", daemon=True).start()
        while not self._stopped.is_set():
            try:
                outcome = outcomes.get(timeout=5 * _POLL_SECONDS)
            except Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            return outcome
        return None

    def _commit(self, candidate: Candidate, summary: Summary) -> bool:
        with self._commit_lock:
            if self._stopped.is_set():
                return False
            if self._store.summarize(candidate.namespace, candidate.key, summary) is None:
                self._counts["lost_races"] += 1
                return False
            self._counts["merges"] += 1
            self._last_merge_at = now(self._clock).isoformat()
            return True
