import asyncio
import inspect
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import get_origin

import pytest
from helpers import exists, shown

import agent_memory
from agent_memory import (
    AgentMemory,
    AsyncAgentMemory,
    ConflictError,
    InvalidInputError,
    NotAStoreError,
    StoreError,
)
from agent_memory.aio.stream import Stream, in_batches
from agent_memory.aio.threads import MAX_THREADS
from agent_memory.aio.twin import Twin


@pytest.fixture
def twin(memory):
    return AsyncAgentMemory.of(memory)


def in_a_loop(test):
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 30))

    run.__signature__ = inspect.signature(test)
    return run


def check_covers(twin, blocking):
    for name in (name for name in dir(blocking) if not name.startswith("_")):
        assert hasattr(twin, name), f"{type(twin).__name__} lacks {name}"
        ours, theirs = getattr(twin, name), getattr(blocking, name)
        if isinstance(ours, Twin):
            assert type(ours.sync) is type(theirs)
            check_covers(ours, theirs)
        elif callable(theirs):
            given, wanted = inspect.signature(ours), inspect.signature(theirs)
            assert [(each.name, each.kind, each.default) for each in given.parameters.values()] == [
                (each.name, each.kind, each.default) for each in wanted.parameters.values()
            ]
            assert getattr(ours, "__wrapped__", theirs.__func__) is theirs.__func__
            is_lazy = get_origin(wanted.return_annotation) is Iterator
            is_view = str(wanted.return_annotation) in ("typing.Self", "~View")
            assert inspect.iscoroutinefunction(ours) != (is_lazy or is_view), name


def test_every_public_method_has_a_twin(memory, twin):
    check_covers(twin, memory)
    assert inspect.signature(AsyncAgentMemory) == inspect.signature(AgentMemory)


def test_a_method_without_a_twin_is_noticed(memory, twin, monkeypatch):
    monkeypatch.setattr(type(memory.graph), "novelty", lambda self: None, raising=False)
    with pytest.raises(AssertionError, match="AsyncGraph lacks novelty"):
        check_covers(twin, memory)


@in_a_loop
async def test_none_of_the_stores_code_runs_on_the_loop(location, embedder):
    package, ran = agent_memory.__path__[0], set()

    def note(frame, event, argument):
        if frame.f_code.co_filename.startswith(package):
            ran.add(frame.f_code.co_filename.removeprefix(package).split("/")[1])

    sys.setprofile(note)
    try:
        async with AsyncAgentMemory(location, embedder=embedder) as memory:
            team = await memory.teams.create("Research")
            await memory.teams.add(team.id, "scout")
            scout = memory.namespace("u", agent="scout", visibility="team")
            events = await scout.events.everywhere().follow()
            [key] = await scout.remember("Alex works at Acme.")
            assert (await anext(events)).key == key
            assert [hit.key for hit in await scout.search("Alex")] == [key]
            assert "Acme" in await scout.graph.explain("Alex", "Acme")
            assert await anext(memory.namespace("u").teams.oversee().keys()) == key
            assert [each async for each in memory.namespace("u").scan()] == []
            async with await scout.heartbeat.watch(print):
                assert await memory.path() == shown(location)
    finally:
        sys.setprofile(None)
    assert ran == {"aio"}
    with pytest.raises(StoreError, match="closed"):
        await memory.put("key", "text")


@in_a_loop
async def test_it_opens_once_at_its_first_calls(location):
    memory = AsyncAgentMemory(location)
    assert not exists(location)
    seqs = await asyncio.gather(*(memory.put(f"k{number}", "text") for number in range(20)))
    assert len(set(seqs)) == 20 and repr(memory) == f"AsyncAgentMemory({shown(location)!r})"
    await memory.close()


@in_a_loop
async def test_errors_are_those_of_the_blocking_api(twin, tmp_path):
    await twin.put("key", "text")
    with pytest.raises(ConflictError):
        await twin.put("key", "text", if_seq=0)
    with pytest.raises(InvalidInputError, match="namespace"):
        await twin.namespace("").get("key")
    with pytest.raises(InvalidInputError, match="prefix"):
        await anext(twin.scan("\n"))
    with pytest.raises(InvalidInputError, match="interval_seconds"):
        await twin.heartbeat.watch(print, interval_seconds=0)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(NotAStoreError):
        await AsyncAgentMemory(tmp_path).get("key")
    with pytest.raises(TypeError, match="compacter"):
        AsyncAgentMemory(tmp_path, compacter=None)


@in_a_loop
async def test_slow_calls_hold_up_no_other_and_see_the_callers_context(twin):
    release, name = threading.Event(), ContextVar("name")

    def items():
        release.wait(20)
        yield name.get(), "text"

    name.set("slow")
    slow = asyncio.gather(*(twin.put_many(items()) for _ in range(12)))
    await asyncio.sleep(0)
    assert await twin.get("slow") is await asyncio.to_thread(lambda: None) is None
    release.set()
    await slow
    assert len(await twin.history("slow")) == 12


@in_a_loop
async def test_a_scan_is_of_one_snapshot(twin):
    await twin.put_many(pairs := [(f"k/{number:04}", "old") for number in range(2000)])
    scan = await twin.scan("k")
    await twin.put("k/1999", "new")
    assert [pair async for pair in scan] == pairs


@in_a_loop
async def test_a_stream_gives_what_precedes_an_error():
    stream = Stream(lambda: in_batches(6 // number for number in (1, 2, 0)))
    assert [await anext(stream), await anext(stream)] == [6, 3]
    with pytest.raises(ZeroDivisionError):
        await anext(stream)


@in_a_loop
async def test_a_cancelled_step_loses_nothing():
    loop, begun, release = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

    def batches():
        loop.call_soon_threadsafe(begun.set)
        release.wait(20)
        yield ["first"]

    step = asyncio.ensure_future(anext(stream := Stream(batches)))
    await begun.wait()
    step.cancel()
    release.set()
    assert [each async for each in stream] == ["first"]


@in_a_loop
async def test_followers_hold_no_thread_and_end_with_the_store(twin):
    streams = [await twin.events.follow() for _ in range(MAX_THREADS + 1)]
    waiting = asyncio.gather(*map(anext, streams))
    await asyncio.sleep(0)
    await twin.put("key", "text")
    assert {event.key for event in await waiting} == {"key"}
    await twin.close()
    assert [event async for event in streams[0]] == []


@in_a_loop
async def test_a_watcher_calls_back_on_the_loop_and_can_stop_itself(twin, clock):
    await twin.schedules.create("Call Dana.", datetime.fromtimestamp(clock.seconds + 60, UTC))
    heard = asyncio.Queue()

    async def callback(decision):
        await watcher.stop()
        heard.put_nowait((decision.firings[0].text, threading.current_thread()))

    watcher = await twin.heartbeat.watch(callback, interval_seconds=0.01)
    clock.seconds += 61
    assert await heard.get() == ("Call Dana.", threading.current_thread())
    await watcher.stop()


def test_a_watcher_ends_with_its_loop(twin):
    before = set(threading.enumerate())
    asyncio.run(twin.heartbeat.watch(print))
    assert "agent-memory-heartbeat" not in {thread.name for thread in set(threading.enumerate()) - before}
