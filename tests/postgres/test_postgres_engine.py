"""What only a database can get wrong: commits out of order, connections, leases and forks."""

import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from helpers import eventually, files_holding
from postgres import connect, sql

from agent_memory import AgentMemory, ConflictError, StoreError
from agent_memory.store.postgres import writing
from agent_memory.store.records import Selection, Version, Write
from tests.search.search_rig import WordEmbedder

EVERYTHING = Selection(lambda space, key: True)
KEYS = [f"k/{number:04}" for number in range(700)]
FORKS = multiprocessing.get_context("fork")


def put(engine, key, namespace="", text="text"):
    return engine.write(namespace, [Write("put", key, text)])


def replayed(engine, cursor, limit=100):
    keys, has_more = [], True
    while has_more:
        steps, cursor, has_more, gap = engine.replay(cursor, EVERYTHING, limit)
        assert gap is None
        keys += [step.key for step in steps]
    return keys, cursor


@pytest.fixture
def filled(engine):
    engine.write("", [Write("put", key, "old") for key in KEYS])
    return engine


@pytest.mark.parametrize("limit", [1, 100])
def test_the_feeds_skip_nothing_that_commits_late(engine, limit):
    put(engine, "late", "slow")
    put(engine, "early", "fast")
    cursor, revised = engine.replay(None, EVERYTHING, 1).cursor, engine.revisions(None).cursor
    changed = engine.changes("slow", None).cursor
    with engine.database.transaction() as slow:
        writing.append(slow, engine.place("slow"), [("late", Version(0, "put", datetime.now(UTC), "new"))])
        put(engine, "early", "fast")
        put(engine, "other", "fast")
        keys, cursor = replayed(engine, cursor, limit)
        assert keys == ["early", "other"]
        keys, revised = engine.revisions(revised)
        assert keys == [("fast", "early")]
        keys, changed = engine.changes("slow", changed)
        assert keys == {}
        activity = engine.activity()
    assert engine.activity() != activity
    put(engine, "last", "fast")
    keys, cursor = replayed(engine, cursor, limit)
    assert keys == ["late", "last"] and replayed(engine, cursor)[0] == []
    assert engine.revisions(revised).keys == [("slow", "late")]
    assert list(engine.changes("slow", changed).keys) == ["late"]


def test_a_reader_beside_many_writers_gets_each_record_once_and_in_order(engine):
    cursor, seen = engine.replay(None, EVERYTHING, 1).cursor, []
    keys = {name: [f"{name}/{number}" for number in range(60)] for name in "abcdef"}
    with ThreadPoolExecutor(len(keys)) as pool:
        jobs = [
            pool.submit(lambda name: [put(engine, key, str(name < "c")) for key in keys[name]], name)
            for name in keys
        ]
        while not all(job.done() for job in jobs):
            new, cursor = replayed(engine, cursor, 7)
            seen += new
    seen += replayed(engine, cursor)[0]
    assert {name: [key for key in seen if key[0] == name] for name in keys} == keys


def test_a_batch_larger_than_a_page_is_replayed_whole(engine):
    cursor, keys = engine.replay(None, EVERYTHING, 1).cursor, [str(number) for number in range(1100)]
    engine.write("", [Write("put", key, "") for key in keys])
    assert replayed(engine, cursor, 2000)[0] == keys


@pytest.mark.parametrize("tail", ["", ":", ":z", ":" + "f" * 40, ":1-2", ":1:1:1:-1:0", ":1:1:1", ":\0"])
def test_a_cursor_that_is_nonsense_is_a_gap(engine, tail):
    put(engine, "k")
    now = engine.replay(None, EVERYTHING, 1).cursor
    assert engine.replay(now.partition(":")[0] + tail, EVERYTHING, 1) == ([], now, False, now)


def test_a_loss_is_told_at_once_and_only_once_also_in_the_middle_of_a_batch(engine):
    cursor = engine.replay(None, EVERYTHING, 1).cursor
    engine.write("", [Write("put", key, "") for key in "abcd"])
    cursor = engine.replay(cursor, EVERYTHING, 1).cursor
    engine.erase("", "c")
    put(engine, "e")
    _, cursor, _, gap = engine.replay(cursor, EVERYTHING, 1)
    assert (replayed(engine, gap)[0], replayed(engine, cursor)[0]) == ([*"bde"], [*"de"])


def test_of_racing_conditional_writes_one_wins(engine):
    seq = put(engine, "k")

    def wins(_):
        try:
            return bool(engine.write("", [Write("put", "k", "mine", if_seq=seq)]))
        except ConflictError:
            return False

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(wins, range(16))) == 1


def test_a_scan_shows_the_moment_of_its_call(filled):
    scan = filled.scan("")
    filled.write("", [Write("put", KEYS[-1], "new"), Write("delete", KEYS[-2]), Write("put", "z", "new")])
    assert list(scan) == [(key, "old") for key in KEYS]


def test_unfinished_scans_starve_nobody_and_dropped_ones_hold_nothing(open_engine, postgres_url):
    def open_transactions():
        query = "SELECT FROM pg_stat_activity WHERE application_name = 'scanner' AND xact_start IS NOT NULL"
        return len(sql(postgres_url, query))

    engine = open_engine(f"{postgres_url}&application_name=scanner")
    engine.write("", [Write("put", key, "old") for key in KEYS])
    scans = [engine.keys("") for _ in range(20)]
    assert [next(scan) for scan in scans] == [KEYS[0]] * 20 and open_transactions() == 20
    put(engine, "z")
    assert list(scans[-1]) == KEYS[1:]
    scans.clear()
    assert open_transactions() == 0


def test_a_forked_child_has_connections_of_its_own_and_spoils_no_scan(filled):
    scans = [filled.keys(""), filled.keys("")]

    def child():
        with pytest.raises(StoreError, match="forked"):
            list(scans[0])
        scans.clear()
        for number in range(30):
            put(filled, "child", text=str(number))
            assert filled.get("", "child") == str(number)
        with filled.lease("work", 60) as is_ours:
            assert not is_ours
        filled.close()

    with filled.lease("work", 60) as is_ours:
        assert is_ours
        (process := FORKS.Process(target=child)).start()
        while process.is_alive():
            assert filled.get("", KEYS[0]) == "old"
    assert process.exitcode == 0 and filled.get("", "child") == "29"
    assert [list(scan) for scan in scans] == [KEYS, KEYS]


def can_lease(engine, name="work"):
    with engine.lease(name, 60) as is_ours:
        return is_ours


def test_a_lease_excludes_other_nodes_and_threads_until_it_ends(engine, open_engine, postgres_url):
    other = open_engine(postgres_url)
    with engine.lease("work", 60) as is_ours:
        assert is_ours and not can_lease(other) and not can_lease(engine) and can_lease(other, "else")
        assert not can_lease(other), "a claim that failed has released nothing"
    assert can_lease(other)


def test_an_expired_lease_is_taken_over_and_its_end_leaves_the_new_one(engine, open_engine, postgres_url):
    other, expired = open_engine(postgres_url), engine.lease("work", 0)
    assert expired.__enter__()
    with other.lease("work", 60) as is_ours:
        expired.__exit__(None, None, None)
        assert is_ours and not can_lease(engine)


def test_a_lease_ends_with_its_holders_life(engine):
    is_held = FORKS.Event()

    def hold():
        with engine.lease("work", 3600):
            is_held.set()
            threading.Event().wait(60)

    (process := FORKS.Process(target=hold)).start()
    try:
        assert is_held.wait(20) and not can_lease(engine)
    finally:
        process.kill()
        process.join()
    eventually(lambda: can_lease(engine))


def test_a_write_whose_connection_is_cut_fails_whole_and_is_not_repeated(engine, postgres_url):
    put(engine, "k", text="old")
    with connect(postgres_url) as blocker, ThreadPoolExecutor(1) as pool:
        blocker.execute("SELECT pg_advisory_lock(%s)", [engine.place("").write_lock])
        job = pool.submit(put, engine, "k")
        cut = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
            WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"""
        eventually(lambda: blocker.execute(cut).fetchall())
        with pytest.raises(StoreError, match="terminating connection"):
            job.result(20)
    assert [version.text for version in engine.history("", "k")] == ["old"]


def test_the_longest_names_fit_the_indexes(postgres_url):
    name, key, agent = (os.urandom(512).hex() for _ in range(3))
    with AgentMemory(postgres_url, embedder=WordEmbedder()) as memory:
        view = memory.namespace(name, agent=agent[:64], visibility="private")
        view.put(key, f"Alice lives in Oslo. {os.urandom(4000).hex()} [[{name}]]", metadata={name: name * 4})
        view.facts.catch_up()
        assert view.search("Oslo", where={name: name * 4})[0].key == key


@pytest.mark.parametrize("erase", [{"key": "a/quagmire"}, {"prefix": "a"}])
def test_erasing_a_tenants_last_key_leaves_no_row_of_it(postgres_url, erase):
    with AgentMemory(postgres_url, embedder=WordEmbedder()) as memory:
        tenant = memory.namespace("zeppelin")
        tenant.put("a/quagmire", "The password is xylograph.", metadata={"hint": "xylograph"})
        tenant.index()
        counts = (
            "SELECT (SELECT count(*) FROM passages), (SELECT count(*) FROM states), count(*) FROM lexemes"
        )
        assert all(sql(postgres_url, counts)[0]) and files_holding(postgres_url, "zeppelin")
        tenant.erase(**erase)
        memory.wait()
        assert sql(postgres_url, counts) == [(0, 0, 0)]
        assert not any(files_holding(postgres_url, word) for word in ("xylograph", "quagmire", "zeppelin"))
