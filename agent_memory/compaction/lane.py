"""The semantic lane: finds keys with unmerged versions, has them merged, and commits the summaries."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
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
            queued = [
                candidate
                for candidate in self._queue.refresh()
                if (candidate.due is None or candidate.due >= threshold)
                and (idle or candidate.rests_until_step <= self._steps)
            ]
            queued.sort(key=attrgetter("failures"))

            def attempt(candidate: Candidate) -> bool:
                return self._look_at(candidate) >= threshold and self._merge(compactor, candidate, threshold)

            merged = self._each(queued if idle else queued[:_KEYS_PER_BUSY_STEP], attempt, _MERGES_PER_STEP)
            # Only a process that has just written saves the cursor: an idle or merely opened store stays as is.
            with self._commit_lock:
                if merged:
                    self._may_save_cursor = True
                elif self._may_save_cursor and idle and not (self._damaged or self._stopped.is_set()):
                    self._may_save_cursor = False
                    self._queue.save_cursor()
            return merged > 0

    def drain(self, namespace: str | None) -> int:
        """Merges every key that has unmerged versions now, in one namespace or in all. Returns how many."""
        compactor = self._compactor()
        if compactor is None:
            return 0
        queued = {(candidate.namespace, candidate.key): candidate for candidate in self._queue.refresh()}
        candidates = [
            queued.get(name) or Candidate(*name)
            for name in self._store.revisions(None).keys
            if namespace in (None, name[0])
        ]
        candidates.sort(key=attrgetter("failures"))

        def attempt(candidate: Candidate) -> bool:
            # Another thread or process may have the key. Later writes are not waited for: they may never end.
            sources = self._plan(candidate)[0].sources
            wanted_seq = sources[-1].seq if sources else 0
            while sources and not self._stopped.is_set():
                if self._merge(compactor, candidate, Due.ON_REQUEST) or candidate.due is Due.NEVER:
                    return candidate.due is not Due.NEVER
                self._stopped.wait(_POLL_SECONDS)
                plan, history = self._plan(candidate)
                if (
                    any(record.covers and record.covers[1] >= wanted_seq for record in history)
                    or not plan.due
                ):
                    return False
            return False

        return self._each(candidates, attempt, len(candidates))

    def backlog(self) -> int:
        """How many keys wait for an automatic merge, by this process or by one that has the model."""
        if self._stopped.is_set() or not (self._own_compactor or self._recorded_merger()):
            return 0
        return sum(self._look_at(candidate) >= Due.WHEN_IDLE for candidate in self._queue.refresh())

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

    def _each(self, candidates: Iterable[Candidate], attempt: Callable[[Candidate], bool], limit: int) -> int:
        """Counts the merges. A key that fails is passed over, and its error raised after the others' turn."""
        merged = failures_in_a_row = 0
        failure: ModelError | None = None
        for candidate in candidates:
            if self._stopped.is_set() or merged == limit or failures_in_a_row == _FAILURES_IN_AN_OUTAGE:
                break
            try:
                if attempt(candidate):
                    merged, failures_in_a_row = merged + 1, 0
            except Exception as error:
                self._queue.count_failure(candidate)
                if not isinstance(error, ModelError):
                    raise
                self._counts["failures"] += 1
                failure, failures_in_a_row = failure or error, failures_in_a_row + 1
        if failure and not self._stopped.is_set():
            raise failure
        return merged

    def _plan(self, candidate: Candidate) -> tuple[Plan, list[Version]]:
        name = candidate.namespace, candidate.key
        try:
            history = self._store.history(*name)
        except CorruptionError:
            self._damaged.add(name)
            return Plan(Due.NEVER), []
        self._damaged.discard(name)
        return plan_merge(history, self._config), history

    def _look_at(self, candidate: Candidate) -> Due:
        """When the key is due. It leaves the queue if it must change before that."""
        if candidate.due is None:
            plan, history = self._plan(candidate)
            candidate.due = plan.due
            candidate.rests_until_step = self._steps + len(history) // _RECORDS_PER_BUSY_STEP
        if candidate.due is Due.NEVER:
            self._queue.remove(candidate)
        return candidate.due

    def _merge(self, compactor: SemanticCompactor, candidate: Candidate, threshold: Due) -> bool:
        """False if someone else has the key, or if it turns out to need no merge."""
        # A digest, so that erasing a key leaves its name nowhere.
        digest = xxhash.xxh3_64_hexdigest(f"{candidate.namespace}\0{candidate.key}".encode())
        with self._store.lease(f"merge-{digest}", self._config.lease_seconds) as is_ours:
            while is_ours and not self._stopped.is_set():
                plan, history = self._plan(candidate)
                candidate.due = plan.due
                if plan.due < threshold:
                    break
                merge = self._run(compactor, candidate.key, plan.sources)
                if merge is None:
                    candidate.due = Due.NEVER
                    break
                sources = tuple(source.seq for source in plan.sources)
                if self._commit(candidate, Summary(merge.text, sources, history[-1].seq, merge.note)):
                    self._counts["fallbacks"] += merge.fell_back
                    return True
        return False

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
