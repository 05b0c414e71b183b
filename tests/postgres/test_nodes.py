"""Several nodes on one database. Each opening of a store is a node: it shares nothing with the others."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import pytest
from helpers import FakeClock, config, eventually

from agent_memory import AgentMemory, BudgetError, Reply, SemanticCompactor, StoreError, worker
from agent_memory.cognition import lanes
from agent_memory.compaction.queue import MergeQueue
from agent_memory.worker import CompactionWorker, Lane
from bench.nodes import FAULTS, under_faults
from bench.statements import HashedWords, statements

COST = 1000
MIDNIGHT = datetime(2026, 6, 1, tzinfo=UTC).timestamp()


class Chat:
    def __init__(self, during=lambda: None):
        self.during, self.calls = during, []

    def complete(self, messages, max_tokens):
        self.calls.append(messages)
        self.during()
        return Reply("The code is 2.", tokens=COST)


@pytest.fixture
def node(postgres_url):
    with ExitStack() as stack:

        def node(chat=None, settings=None, **options):
            compactor = chat and SemanticCompactor(chat=chat)
            options |= {"config": settings or config(), "compactor": compactor, "embedder": HashedWords()}
            return stack.enter_context(AgentMemory(postgres_url, **options))

        yield node


def hasty():
    settings = config()
    settings.background.flush_after_seconds, settings.background.merge_after_seconds = 0.1, 0.5
    return settings


def change(memory, keys):
    memory.put_many((f"k{key}", f"The code is {code}.") for key in range(keys) for code in (1, 2))


def summaries(memory, keys):
    return [sum(each.kind == "summary" for each in memory.history(f"k{key}")) for key in range(keys)]


@contextmanager
def never_quiet(memory):
    done = threading.Event()

    def write():
        while not done.wait(0.02):
            memory.namespace("other").put(f"at/{time.monotonic()}", "busy")

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            done.set()
        writer.result()


def test_three_servers_lose_no_write_and_commit_no_merge_twice_through_every_fault(own_postgres):
    outcome = under_faults(own_postgres, seed=1, faults=len(FAULTS))
    assert (outcome.lost, outcome.missing_from_events, outcome.merged_twice) == ([], [], [])
    assert outcome.uncharged_tokens == 0
    assert outcome.acknowledged > outcome.summaries > 10 and len(outcome.model_calls) > 1


def test_each_node_adds_its_calls_and_all_merge_in_a_store_that_never_falls_quiet(node):
    together = threading.Barrier(3 * config().budget.concurrent_calls)
    chats = [Chat(lambda: together.wait(20)) for _ in range(3)]
    first, *_ = [node(chat, hasty()) for chat in chats]
    with never_quiet(first):
        change(first, 12)
        eventually(lambda: summaries(first, 12) == [1] * 12)
    assert [len(chat.calls) for chat in chats] == [4, 4, 4]


def test_a_frozen_nodes_merge_is_taken_over_and_its_own_result_refused(node):
    thawed, brief = threading.Event(), config()
    brief.compaction.lease_seconds = 0.2
    frozen, other = node(stuck := Chat(lambda: thawed.wait(20)), brief), node(Chat())
    change(frozen, 1)
    with ThreadPoolExecutor() as pool:
        late = pool.submit(frozen.compact)
        eventually(lambda: stuck.calls)
        assert other.compact() == 1
        thawed.set()
        assert (late.result(), summaries(other, 1)) == (0, [1])


def test_a_namespace_that_another_node_holds_does_not_hold_up_the_others(node):
    frozen, other = node(), node(settings=hasty())
    with frozen._runtime.cognition.mind.editing("held"):
        for name in ("held", "free"):
            other.namespace(name).remember("Alice lives in Rome.")
        eventually(lambda: not frozen.namespace("free").facts.backlog().unread)
        assert frozen.namespace("held").facts.backlog().unread == 1
    eventually(lambda: not frozen.namespace("held").facts.backlog().unread)


def test_a_scheduled_dream_runs_in_a_store_that_never_falls_quiet(node, monkeypatch):
    monkeypatch.setattr(lanes, "_MAX_DELAY_SECONDS", 0.1)
    memory = node(settings=hasty())
    with never_quiet(memory):
        memory.remember("Alice lives in Rome.")
        memory.dreams.schedule(24)
        eventually(lambda: memory._runtime.cognition.stats([""])["last_dream_at"])


def test_racing_nodes_share_one_daily_budget(node):
    settings = config()
    settings.budget.daily_tokens = 5 * COST
    chats = [Chat() for _ in range(3)]
    nodes = [node(chat, settings) for chat in chats]
    change(nodes[0], 30)
    with ThreadPoolExecutor() as pool:
        failures = [each.exception() for each in [pool.submit(each.compact) for each in nodes]]
    assert all(isinstance(failure, BudgetError) for failure in failures)
    calls = sum(len(chat.calls) for chat in chats)
    assert 0 < calls < 30 and [each.spending().total for each in nodes] == [calls * COST] * 3


def test_a_node_that_is_still_before_midnight_does_not_undo_the_new_days_spending(node):
    ahead, behind = (node(Chat(), clock=FakeClock(MIDNIGHT + skew)) for skew in (3, -3))
    for memory in (ahead, behind):
        change(memory, 1)
        memory.compact()
    assert [day.tokens for day in ahead.spending().days[-2:]] == [{"merge": COST}] * 2


def test_the_later_statement_stands_though_its_nodes_clock_is_behind(node):
    ahead, behind = (node(clock=FakeClock(MIDNIGHT + skew)) for skew in (5, -5))
    ahead.remember("Alice lives in Rome.")
    behind.remember("Alice moved to Paris.")
    for memory in (ahead, behind):
        assert [fact.object for fact in memory.facts.list()] == ["Paris"]


def test_a_reminder_is_delivered_once_by_nodes_whose_clocks_differ(node):
    clocks = [FakeClock(MIDNIGHT + 9 * 3600 + skew) for skew in (-5, 0, 5)]
    nodes = [node(clock=clock) for clock in clocks]
    nodes[0].schedules.create("Stand up.", "0 10 * * *", time_zone="UTC")
    firings = []
    for seconds in (3597, 10, 10):
        for clock in clocks:
            clock.seconds += seconds
        with ThreadPoolExecutor() as pool:
            decisions = pool.map(lambda each: each.heartbeat.beat(time_zone="UTC"), nodes)
        firings += [firing.id for decision in decisions for firing in decision.firings]
    assert len(firings) == 1
    assert [each.schedules.acknowledge(firings[0]) for each in nodes] == [True, False, False]


def test_a_node_does_not_read_again_what_another_has_read(node):
    first, second = node(), node()
    first.remember("Alice lives in Rome.")
    second.facts.catch_up()
    first.remember("Bob lives in Oslo.")
    first.facts.catch_up()
    assert second.facts.backlog().unread == 0


def test_the_statements_of_a_call_do_not_grow_with_its_results(node):
    memory = node()
    names = [f"Person{first}{second}" for first in "abcdefghij" for second in "abcdefghij"]
    keys = memory.remember([{"content": f"Alice knows {name}."} for name in names])
    calls = {
        "reading": memory.facts.catch_up,
        "facts": memory.facts.list,
        "catalog": lambda: memory.catalog.get_many(keys),
        "edges": lambda: memory.graph.edges("Alice"),
        "search": lambda: memory.search("Who does Alice know?", 100),
    }
    for name, call in calls.items():
        if name == "search":
            memory.index()
        with statements() as sent:
            found = call()
        assert found is None or len(found) == 100, name
        assert 0 < len(sent) < 60, name


def test_first_pages_are_the_starts_of_raw_scans(memory):
    memory.put_many((f"{folder}/{number}", "old") for folder in ("a", "a0", "b") for number in range(5))
    memory.put("a/0", "new")
    memory.append("a/1", "more")
    memory.delete("a/2")
    pages = memory._runtime.store.first_pages("", ["none/", "a/", "b/"], 3)
    assert pages[:2] == [[], [("a/0", "new"), ("a/1", "old\nmore"), ("a/3", "old")]]
    assert [key for key, _ in pages[2]] == ["b/0", "b/1", "b/2"]


def test_the_saved_cursor_spares_finished_keys_and_skips_none_that_waits(memory):
    queue = MergeQueue(store := memory._runtime.store)
    change(memory, 70)
    queue.refresh()
    for candidate in queue.candidates():
        queue.remove(candidate)
    memory.put_many([("waits", "one"), ("waits", "two")])
    queue.refresh()
    queue.save_cursor()
    (later := MergeQueue(store)).refresh()
    assert [candidate.key for candidate in later.candidates()] == ["waits"]


@contextmanager
def running(step, activity):
    background = CompactionWorker([Lane("lane", step)], activity)
    background.start()
    try:
        yield
    finally:
        background.stop()


def test_work_resumes_when_the_store_returns_however_long_the_back_off(monkeypatch):
    monkeypatch.setattr(worker, "_TICK_SECONDS", 0.005)
    monkeypatch.setattr(worker, "_FIRST_RETRY_SECONDS", 300)
    is_up, refusals, worked = threading.Event(), [], threading.Event()

    def reach():
        if not is_up.is_set():
            refusals.append(1)
            raise StoreError("no connection")
        return 1

    with running(lambda idle: reach() and worked.set(), reach):
        eventually(lambda: len(refusals) > 5)
        is_up.set()
        assert worked.wait(20)


def test_a_quiet_store_is_only_asked_for_its_activity_until_that_changes(monkeypatch):
    for name, seconds in {"_TICK": 0.002, "_DORMANT_AFTER": 0.05, "_DORMANT_TICK": 300}.items():
        monkeypatch.setattr(worker, f"{name}_SECONDS", seconds)
    log, activity = [], [1]
    with running(lambda idle: log.append("step"), lambda: log.append("ask") or activity[0]):
        eventually(lambda: log[-20:] == ["ask"] * 20)
        log.clear()
        activity[0] = 2
        eventually(lambda: "step" in log)
