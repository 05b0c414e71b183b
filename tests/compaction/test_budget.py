"""Tokens in a day and calls at a time, across processes and namespaces."""

import threading
from collections import Counter

import pytest
from helpers import FakeClock, config, files_holding
from merge_support import FAITHFUL, GO, RUST

from agent_memory import AgentMemory, BudgetError, Reply, SemanticCompactor

COST = 1000


class Costly:
    def __init__(self, during=lambda: None):
        self.during, self.calls = during, 0

    def complete(self, messages, max_tokens):
        self.calls += 1
        self.during()
        return Reply(FAITHFUL, tokens=COST)


def opened(location, chat, clock=None, **budget):
    settings = config()
    for name, value in budget.items():
        setattr(settings.budget, name, value)
    return AgentMemory(
        location, config=settings, compactor=SemanticCompactor(chat=chat), clock=clock or FakeClock()
    )


def change(memory, keys):
    memory.put_many((f"k{number}", text) for number in range(keys) for text in (GO, RUST))


def merged(memory):
    return sum(text == FAITHFUL for _, text in memory.scan())


def test_the_budget_is_shared_by_all_openings_and_starts_over_each_day(location, caplog):
    clock, limits = FakeClock(), {"daily_tokens": 3 * COST + 500, "concurrent_calls": 1}
    with (
        opened(location, Costly(), clock, **limits) as first,
        opened(location, other := Costly(), clock, **limits) as second,
    ):
        change(first, 5)
        first.wait()
        with pytest.raises(BudgetError, match=r"3,500 tokens.*config\.budget\.daily_tokens"):
            second.compact()
        stats = second.stats()["compaction"]
        assert (merged(first), other.calls, stats["tokens_today"], stats["backlog"]) == (3, 0, 3 * COST, 2)
        assert "budget" in stats["delayed_by"] and caplog.text.count("merges are delayed") == 1

        clock.seconds += 24 * 3600
        first.wait()
        assert (merged(first), first.stats()["compaction"]["delayed_by"]) == (5, None)


def test_a_busy_namespace_leaves_tokens_for_one_that_comes_later(location):
    with opened(location, Costly(), daily_tokens=20 * COST, concurrent_calls=1) as memory:
        busy, quiet = memory.namespace("zeppelin"), memory.namespace("quiet")
        quiet.put("only", "one version")
        change(busy, 30)
        memory.wait()
        change(quiet, 3)
        memory.wait()
        assert (merged(busy), merged(quiet)) == (10, 3)
        busy.erase_all()
        assert not files_holding(location, "zeppelin")


@pytest.mark.parametrize("work", [AgentMemory.wait, AgentMemory.compact])
def test_namespaces_take_turns(location, work):
    with opened(location, chat := Costly(), concurrent_calls=1) as memory:
        spaces, when = [memory.namespace(name) for name in "ab"], []
        chat.during = lambda: when.append(tuple(map(merged, spaces)))
        change(spaces[0], 6)
        change(spaces[1], 2)
        work(memory)
    assert when[4] == (2, 2)


def test_a_call_that_no_day_could_pay_for_is_left_to_the_local_merger(location):
    with opened(location, chat := Costly(), daily_tokens=10) as memory:
        change(memory, 1)
        assert (memory.compact(), chat.calls) == (1, 0)
        assert "budget never allows" in memory.history("k0")[-1].note


@pytest.mark.folder_only
def test_calls_run_together_up_to_a_limit_for_the_whole_store(location):
    together, lock, in_flight = threading.Barrier(3), threading.Lock(), Counter()

    def during():
        with lock:
            in_flight["now"] += 1
            in_flight["most"] = max(in_flight["most"], in_flight["now"])
        if not in_flight["have met"]:
            together.wait(20)
            in_flight["have met"] = 1
        threading.Event().wait(0.03)
        with lock:
            in_flight["now"] -= 1

    with (
        opened(location, Costly(during), concurrent_calls=3) as first,
        opened(location, Costly(during), concurrent_calls=3) as second,
    ):
        change(first.namespace("a"), 9)
        change(first.namespace("b"), 9)
        other = threading.Thread(target=second.namespace("b").compact)
        other.start()
        first.namespace("a").compact(lambda *done: in_flight.update([done]))
        other.join()
        assert (in_flight["most"], in_flight[9, 9]) == (3, 1)
        assert first.stats()["compaction"]["tokens_today"] == 18 * COST
