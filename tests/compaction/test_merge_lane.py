"""The lane on a real store."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from merge_support import FAITHFUL, GO, RUST, ScriptedChat

from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.lane import MergeLane
from agent_memory.errors import ModelError
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_store
from agent_memory.store.records import Write

LOCAL = SemanticCompactor(provider="local")


def opened(location):
    return open_store(str(location), LSMConfig(), time.time)


@pytest.fixture
def store(location):
    with closing(opened(location)) as engine:
        yield engine


def lane_on(store, compactor=LOCAL, **config):
    return MergeLane(store, compactor, CompactionConfig(**config), time.time)


def model(*answers):
    return SemanticCompactor(chat=ScriptedChat(*answers))


def put(store, key, *texts, namespace=""):
    return store.write(namespace, [Write("put", key, text) for text in texts])


def settle(lane):
    for _ in range(100):
        if not lane.step(idle=True):
            return
    pytest.fail("the lane never runs out of work")


def summaries(store, key, namespace=""):
    return [record for record in store.history(namespace, key) if record.kind == "summary"]


def test_a_merge_adds_one_summary_and_keeps_its_sources(store):
    sources = put(store, "key", GO), put(store, "key", RUST)
    put(store, "single", GO)
    lane = lane_on(store, model(FAITHFUL))
    assert lane.backlog() == 1
    settle(lane)
    assert (store.get("", "key"), store.get("", "key", raw=True)) == (FAITHFUL, RUST)
    assert [record.text for record in store.history("", "key")] == [GO, RUST, FAITHFUL]
    assert summaries(store, "key")[0].covers == sources
    assert summaries(store, "single") == []
    assert (lane.backlog(), lane.drain(None), lane.stats()["merges"]) == (0, 0, 1)


def test_a_second_merge_works_from_the_originals(store):
    lane = lane_on(store)
    for texts in ([GO, RUST], ["Alex prefers Zig."]):
        put(store, "key", *texts)
        settle(lane)
    text = store.get("", "key")
    assert text.startswith("Alex prefers Zig.")
    assert [text.count(part) for part in (GO, RUST, "Earlier versions")] == [1, 1, 1]


def test_a_busy_store_merges_only_keys_with_many_versions(store):
    put(store, "few", GO, RUST)
    put(store, "many", "a", "b", "c")
    lane = lane_on(store, max_unmerged_versions=3)
    assert [lane.step(idle=False), lane.step(idle=False)] == [True, False]
    assert (len(summaries(store, "few")), len(summaries(store, "many"))) == (0, 1)


def test_a_long_history_waits_for_growth_or_a_request(store):
    lane = lane_on(store)
    put(store, "key", *map(str, range(100)))
    settle(lane)
    put(store, "key", "one more")
    assert (lane.step(idle=True), lane.backlog(), lane.drain(None)) == (False, 0, 1)
    put(store, "key", *map(str, range(26)))
    assert lane.step(idle=True)


def test_drain_keeps_to_its_namespace(store):
    for namespace in ("", "a", "b"):
        put(store, "key", GO, RUST, namespace=namespace)
    lane = lane_on(store)
    assert lane.drain(["a"]) == 1
    assert [len(summaries(store, "key", namespace)) for namespace in ("", "a", "b")] == [0, 1, 0]
    assert lane.drain(None) == 2


def test_a_verbatim_key_is_not_merged_until_it_is_cleared(store):
    store.write("", [Write("put", "key", GO, verbatim=True), Write("put", "key", RUST)])
    lane = lane_on(store)
    assert (lane.step(idle=True), lane.drain(None), store.get("", "key")) == (False, 0, RUST)
    store.write("", [Write("put", "key", RUST, verbatim=False)])
    assert lane.step(idle=True)


def test_reverted_sources_stay_out_of_later_merges(store):
    lane = lane_on(store)
    put(store, "key", GO, RUST)
    settle(lane)
    store.write("", [Write("revert", "key")])
    assert (lane.step(idle=True), lane.drain(None), store.get("", "key")) == (False, 0, RUST)
    put(store, "key", "Alex prefers C.", "Alex prefers Zig.")
    settle(lane)
    assert [text in store.get("", "key") for text in (GO, RUST, "Alex prefers C.")] == [False, False, True]


def test_a_key_is_merged_again_without_an_erased_version(store):
    lane = lane_on(store)
    secret = put(store, "key", "The PIN is 4711.")
    put(store, "key", GO, RUST)
    settle(lane)
    store.erase("", "key", secret)
    settle(lane)
    assert GO in store.get("", "key")
    assert not any("4711" in record.text for record in store.history("", "key"))


@pytest.mark.parametrize(
    ("interrupt", "expected"),
    [
        (lambda store: put(store, "key", "Zig"), "Zig"),
        (lambda store: store.write("", [Write("append", "key", "Zig")]), f"{FAITHFUL}\nZig"),
        (lambda store: store.write("", [Write("delete", "key")]), None),
        (lambda store: store.write("", [Write("delete", "key"), Write("append", "key", "Zig")]), "Zig"),
        (lambda store: store.write("", [Write("revert", "key")]), RUST),
        (lambda store: store.write("", [Write("append", "key", "Zig", verbatim=True)]), f"{RUST}\nZig"),
        (lambda store: store.erase("", "key"), None),
        (lambda store: store.erase("", "key", store.history("", "key")[0].seq), RUST),
        (lambda store: store.erase_prefix("", ""), None),
    ],
    ids=["put", "append", "delete", "recreate", "revert", "verbatim", "erase", "erase one", "erase all"],
)
def test_a_write_during_the_model_call_wins(store, interrupt, expected):
    def answer():
        interrupt(store)
        return FAITHFUL

    put(store, "key", GO, RUST)
    assert lane_on(store, model(answer)).step(idle=True)
    assert store.get("", "key") == expected


@pytest.mark.parametrize("finished_keys", [0, 70], ids=["no cursor", "saved cursor"])
def test_the_queue_survives_a_restart(location, finished_keys):
    with closing(opened(location)) as store:
        for number in range(finished_keys):
            put(store, f"old/{number}", GO, RUST)
        settle(lane_on(store))
        put(store, "logged", GO, RUST)
        put(store, "split", GO)
        store.flush()
        put(store, "split", RUST)
    with closing(opened(location)) as store:
        lane = lane_on(store)
        assert lane.backlog() == 2
        settle(lane)
        assert (lane.stats()["merges"], lane.backlog()) == (2, 0)


@pytest.mark.parametrize(
    ("earlier", "backlog", "merges"),
    [(None, 0, 0), (LOCAL, 1, 1), (model(FAITHFUL), 1, 0)],
    ids=["none", "local", "model"],
)
def test_a_process_with_no_compactor_merges_only_a_locally_merged_store(store, earlier, backlog, merges):
    lane_on(store, earlier).stop()
    put(store, "key", GO, RUST)
    lane = lane_on(store, None)
    assert (lane.backlog(), lane.drain(None)) == (backlog, merges)
    assert [key for key, _ in store.scan("")] == ["key"]


def test_a_provider_failure_reaches_the_caller_and_only_delays_the_merge(store, provider):
    for number in range(10):
        put(store, f"key/{number}", GO, RUST)
    lane = lane_on(store, SemanticCompactor(base_url=provider.url, model="tiny", retries=0))
    working, provider.responses = provider.responses, [(401, {})]
    for attempt in (lambda: lane.step(idle=True), lambda: lane.drain(None)):
        with pytest.raises(ModelError, match="401"):
            attempt()
    assert len(provider.requests) == lane.stats()["failures"] <= 12
    assert ({text for _, text in store.scan("")}, lane.backlog()) == ({RUST}, 10)
    assert lane_on(store, None).stats()["delayed_by"] == "openai/tiny refused the API key (HTTP 401)"
    assert lane.stats()["tokens_today"] == 0
    provider.responses = working
    settle(lane)
    assert {text for _, text in store.scan("")} == {FAITHFUL}


@pytest.mark.parametrize("attempt", [lambda lane: lane.step(idle=True), lambda lane: lane.drain(None)])
def test_keys_that_always_fail_do_not_hold_up_the_others(store, attempt):
    class Picky(ScriptedChat):
        def complete(self, messages, max_tokens):
            if "bad/" in messages[-1].text:
                raise ModelError("blocked")
            return super().complete(messages, max_tokens)

    for key in (*(f"bad/{number}" for number in range(8)), "good"):
        put(store, key, GO, RUST)
    lane = lane_on(store, SemanticCompactor(chat=Picky(FAITHFUL)))
    for _ in range(2):
        with pytest.raises(ModelError, match="blocked"):
            attempt(lane)
    assert store.get("", "good") == FAITHFUL


def test_a_hung_model_holds_up_neither_the_store_nor_stop(store, provider):
    provider.responses = [None]
    put(store, "key", GO, RUST)
    lane = lane_on(store, SemanticCompactor(base_url=provider.url, model="tiny", retries=0))
    with ThreadPoolExecutor() as pool:
        step = pool.submit(lane.step, True)
        assert provider.was_asked.wait(30)
        put(store, "other", GO)
        assert (store.get("", "other"), lane.backlog()) == (GO, 1)
        lane.stop()
        assert step.result(timeout=5) is False
    assert summaries(store, "key") == []


def test_drain_waits_for_a_merge_that_another_lane_has_begun(store):
    was_asked = threading.Event()

    def slow_answer():
        was_asked.set()
        time.sleep(0.2)
        return FAITHFUL

    put(store, "key", GO, RUST)
    with ThreadPoolExecutor() as pool:
        pool.submit(lane_on(store, model(slow_answer)).step, True)
        assert was_asked.wait(30)
        assert lane_on(store).drain(None) == 0
        assert store.get("", "key") == FAITHFUL


DRAIN = """
import sys, time
from agent_memory.compaction.compactor import SemanticCompactor
from agent_memory.compaction.config import CompactionConfig
from agent_memory.compaction.lane import MergeLane
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_store

store = open_store(sys.argv[1], LSMConfig(), time.time)
lane = MergeLane(store, SemanticCompactor(provider="local"), CompactionConfig(), time.time)
print("ready", flush=True)
sys.stdin.read()
print(lane.drain(None))
"""


def test_two_processes_commit_no_merge_twice(location, store):
    keys = [f"key/{number}" for number in range(150)]
    store.write("", [Write("put", key, text) for key in keys for text in (GO, RUST)])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", DRAIN, location]
    with subprocess.Popen(command, **pipes) as first, subprocess.Popen(command, **pipes) as second:
        assert first.stdout.readline() == second.stdout.readline() == "ready\n"
        first.stdin.close()
        second.stdin.close()
        assert int(first.stdout.read()) + int(second.stdout.read()) == len(keys)
    assert {len(summaries(store, key)) for key in keys} == {1}
