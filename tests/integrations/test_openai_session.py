import asyncio
import random
import threading

import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.memory import Session
from agents.testing.model import ScriptedModel, assistant_message, function_call

from agent_memory import InvalidInputError
from agent_memory.facade.records import Records
from agent_memory.integrations.openai_agents import AgentMemorySession
from agent_memory.integrations.transcript import Transcript

IDS = ["a", "a/b", "a%2Fb", "ab", "a/000000001", "", " ", "\n", "..", "日本"]
TEXTS = ["", "Hello.", "---\ntype: ephemeral\n---\n", "é\r\n\0\u2028", "\ud83d", '"\\']


def turns(*numbers):
    return [{"role": "user", "content": str(number)} for number in numbers]


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_sdks_session(memory, seed):
    dice = random.Random(seed)

    async def compare():
        settings = {"session_settings": {"limit": 3} if seed % 2 else None}
        pairs = [(AgentMemorySession(id, memory, **settings), SQLiteSession(id, **settings)) for id in IDS]
        for turn in range(200):
            items = [
                {"content": dice.choice(TEXTS), "a": [turn, None, 0.1]} for _ in range(dice.randrange(4))
            ]
            calls = [("add_items", items), ("get_items", dice.choice([None, -1, 0, 1, 2, 50]))]
            name, *arguments = dice.choices([*calls, ("pop_item",), ("clear_session",)], [6, 6, 4, 1])[0]
            ours, theirs = [await getattr(each, name)(*arguments) for each in dice.choice(pairs)]
            assert repr(ours) == repr(theirs)
            if turn == 100:
                memory.flush()
        for ours, theirs in pairs:
            assert await ours.get_items(-1) == await theirs.get_items(-1)
            theirs.close()

    asyncio.run(compare())


def test_a_runner_shows_the_model_what_it_does_with_the_sdks_session(memory):
    @function_tool
    async def weather(city: str) -> str:
        return f"Rain in {city}."

    async def converse(session):
        call = function_call("weather", {"city": "Oslo"}, call_id="call-1")
        model = ScriptedModel([[call], [assistant_message("It rains.")], [assistant_message("Oslo.")]])
        agent, quiet = Agent("Guide", model=model, tools=[weather]), RunConfig(tracing_disabled=True)
        for said in ("How is Oslo?", "Which city was that?"):
            await Runner.run(agent, said, session=session, run_config=quiet)
        return model.last_call.input, await session.get_items()

    ours, theirs = AgentMemorySession("trip", memory), SQLiteSession("trip")
    shown, kept = asyncio.run(converse(ours))
    assert isinstance(ours, Session)
    assert (shown, kept) == asyncio.run(converse(theirs))
    assert (len(shown), len(kept)) == (5, 6)
    assert memory.search("Rain")[0].key == "sessions/trip/000000003"
    theirs.close()


def test_it_follows_what_is_erased_or_copied_in_from_outside(memory):
    async def scenario():
        session = AgentMemorySession("s", memory)
        await session.add_items(turns(1, 2, 3, 4, 5))
        for number in (3, 5):
            memory.erase(f"sessions/s/{number:09}")
        assert await session.get_items(2) == turns(2, 4)

        (other := memory.namespace("other")).put_many(memory.scan())
        await (copy := AgentMemorySession("s", other)).add_items(turns(6))
        assert await copy.get_items() == turns(1, 2, 4, 6)
        assert [await copy.pop_item() for _ in range(5)] == [*turns(6, 4, 2, 1), None]

        memory.put("sessions/s/000000004", "Spoilt by an edit.")
        assert await session.get_items() == await session.get_items(2) == turns(1, 2)

        memory.erase(prefix="sessions/s")
        assert (await session.get_items(2), await session.pop_item()) == ([], None)

    asyncio.run(scenario())


@pytest.mark.parametrize("bad", ["text", {"content": b"bytes"}])
def test_a_bad_item_keeps_out_its_whole_batch(memory, bad):
    with pytest.raises(InvalidInputError, match="an item must be"):
        asyncio.run(AgentMemorySession("s", memory).add_items([*turns(1), bad]))
    assert list(memory.keys()) == []


def test_a_cancelled_change_ends_before_its_caller_goes_on(memory, monkeypatch):
    write, may_write = memory._store.write, threading.Event()
    monkeypatch.setattr(memory._store, "write", lambda *arguments: may_write.wait(20) and write(*arguments))

    async def scenario():
        adding = asyncio.create_task(AgentMemorySession("s", memory).add_items(turns(1)))
        await asyncio.sleep(0)
        adding.cancel()
        await asyncio.wait([adding], timeout=0.01)
        assert not adding.done()
        may_write.set()
        await asyncio.wait([adding])
        assert adding.cancelled() and list(memory.keys()) == ["sessions/s/000000001"]

    asyncio.run(scenario())


def test_its_end_costs_no_more_in_a_longer_session(memory, reads):
    async def cost(session, size):
        await session.add_items(turns(*range(size)))
        reads.clear()
        assert await session.pop_item() == turns(size - 1)[0]
        await session.add_items(turns("last"))
        assert await session.get_items(2) == turns(size - 2, "last")
        return len(reads)

    short, long = (asyncio.run(cost(AgentMemorySession(str(size), memory), size)) for size in (5, 2000))
    assert short == long


def test_a_rival_writer_does_not_make_it_count_the_items(memory, reads, monkeypatch):
    transcript, get = Transcript(Records(memory), "s/"), Records.get
    transcript.extend(turns(*range(500)))

    def after_a_rival(records, key):
        monkeypatch.setattr(Records, "get", get)
        transcript.extend(turns("rival"))
        return get(records, key)

    monkeypatch.setattr(Records, "get", after_a_rival)
    reads.clear()
    transcript.extend(turns("own"))
    assert transcript.latest(2) == turns("rival", "own")
    assert len(reads) < 50
