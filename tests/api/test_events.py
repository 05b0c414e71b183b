import threading
from datetime import UTC, datetime

import pytest
from helpers import FakeClock, config, files_holding
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_memory import AgentMemory, Audience, InvalidInputError, Reply, SemanticCompactor
from agent_memory.cognition.heartbeat import announcements
from agent_memory.store.lsm import record
from tests.search.search_rig import WordEmbedder

HOUR = 3600


@pytest.fixture
def clock():
    return FakeClock(datetime(2026, 3, 4, 10, tzinfo=UTC).timestamp())


@pytest.fixture
def open_memory(location, clock):
    opened = []

    def open_(**options):
        options |= {"config": config(durability="process"), "clock": clock, "embedder": WordEmbedder()}
        opened.append(AgentMemory(location, **options))
        return opened[-1]

    yield open_
    for memory in opened:
        memory.close()


@pytest.fixture
def memory(open_memory):
    return open_memory()


class Listener:
    """Each call returns the events since the last."""

    def __init__(self, events, limit=100):
        self.events, self.cursor, self.limit = events, events.cursor(), limit

    def __call__(self, *fields):
        found, has_more = [], True
        while has_more:
            events, self.cursor, has_more = self.events.poll(self.cursor, self.limit)
            found += events
        return [tuple(getattr(each, name) for name in fields) for each in found] if fields else found

    def types(self):
        return [event.type for event in self()]

    def messages(self):
        return [event.decision.message for event in self() if event.decision]


def test_a_keys_life_as_another_process_sees_it(memory, open_memory):
    writer, heard = open_memory(compactor=SemanticCompactor(provider="local")), Listener(memory.events)
    writer.put("k", "Likes tea.")
    writer.put("k", "Likes jazz.")
    writer.append("k", "Owns a cat.")
    writer.compact()
    summary = writer.get("k")
    writer.revert("k")
    assert heard("type", "reason", "previous", "text") == [
        ("memory.created", "put", None, "Likes tea."),
        ("memory.updated", "put", "Likes tea.", "Likes jazz."),
        ("memory.updated", "append", None, "Owns a cat."),
        ("memory.merged", "summary", "Likes jazz.\nOwns a cat.", summary),
        ("memory.updated", "revert", summary, "Likes jazz.\nOwns a cat."),
    ]
    writer.put("k", "Never shown.")
    writer.delete("k")
    seq = writer.put("k", "Again.")
    assert heard("type", "seq", "text") == [
        ("memory.deleted", seq - 1, None),
        ("memory.created", seq, "Again."),
    ]


_WRITES = ["put", "put", "dated put", "append", "append", "delete"]
_ACTIONS = st.tuples(st.sampled_from([*_WRITES, "flush", "compact", "poll"]), st.sampled_from("ab"))


@settings(max_examples=settings().max_examples // 8)
@given(actions=st.lists(_ACTIONS, min_size=10, max_size=30), limit=st.integers(1, 4))
def test_events_are_the_same_wherever_the_records_lie_and_however_they_are_paged(
    tmp_path_factory, actions, limit
):
    with AgentMemory(tmp_path_factory.mktemp("store"), config=config(durability="process")) as memory:
        heard, expected = Listener(memory.events.everywhere(), limit), []
        for number, (action, name) in enumerate([*actions, ("poll", "a")]):
            view, text = memory.namespace(name), str(number)
            before = view.get("k")
            kind = "memory.created" if before is None else "memory.updated"
            if action == "append":
                view.append("k", text)
                expected.append((kind, name, text, None))
            elif action == "delete":
                view.delete("k")
                expected = [
                    *(each for each in expected if each[1] != name),
                    ("memory.deleted", name, None, None),
                ]
            elif action in _WRITES:
                view.put("k", text, at=None if action == "put" else f"2020-01-{number * 7 % 28 + 1:02d}")
                expected.append((kind, name, view.get("k"), before))
            elif action == "poll":
                found = heard("type", "namespace", "text", "previous")
                if found and found[0][0] == "cursor.expired":  # It stands for deletes alone.
                    expected = [found[0], *(each for each in expected if each[2] or each in found)]
                assert found == expected
                expected = []
            else:
                getattr(memory, action)()


def test_a_long_history_is_parsed_once_and_not_for_each_page(memory, monkeypatch):
    heard, parsed, parse = Listener(memory.events, 10), [], record.version_at
    memory.put_many(("k", str(number)) for number in range(500))
    memory.flush()
    monkeypatch.setattr(record, "version_at", lambda *arguments: parsed.append(1) or parse(*arguments))
    assert heard("text") == [(str(number),) for number in range(500)] and len(parsed) < 3 * 500


def test_each_events_cursor_resumes_after_it_also_in_a_long_backlog_and_after_a_restart(memory, open_memory):
    start = memory.events.cursor()
    memory.namespace("busy").put_many((f"k{n}", "Noise.") for n in range(9000))
    memory.put_many((key, "Text.") for key in "cab")
    memory.close()
    events = open_memory().events
    page = events.poll(start)
    assert [event.key for event in page.events] == ["c", "a", "b"]
    assert events.poll(page.events[0].cursor).events == page.events[1:]


def test_a_page_is_bounded_by_its_size_too(memory):
    start = memory.events.cursor()
    memory.put_many((f"k{n}", "x" * 600_000) for n in range(5))
    page = memory.events.poll(start)
    assert (len(page.events), page.has_more) == (2, True)


@pytest.mark.parametrize("how", ["erase", "compact"])
def test_a_loss_is_announced_once_to_those_who_could_read_it_and_hides_nothing_else(memory, how):
    ann, bob = (memory.namespace("team", agent=name) for name in ("ann", "bob"))
    ann.put("gone", "Xylophone.")
    views = [ann, ann.namespace("elsewhere"), bob, memory.namespace("team").teams.oversee()]
    listeners = [*(Listener(view.events, 1) for view in views), Listener(memory.events.everywhere())]
    for key in "ab":
        ann.put(key, "Stays.")
    ann.erase("gone") if how == "erase" else (ann.delete("gone"), memory.compact())
    told = ["cursor.expired", "memory.created", "memory.created"]
    assert [heard.types() for heard in listeners] == [told, [], [], told, ["cursor.expired"]]


def test_housekeeping_expires_no_cursor(memory):
    memory.remember("I live in Oslo.", key="k")
    memory.wait()
    heard = Listener(memory.events.everywhere())
    memory.remember("I like tea.", key="k")
    memory.wait()
    memory.compact()
    assert heard.types() == ["memory.updated"]


@pytest.mark.parametrize(
    "cursor", ["", "nonsense", "0123456789abcdef:0:0", "{store}:0:99", "{store}:0:" + "9" * 900]
)
def test_an_unknown_cursor_has_expired_and_goes_on_from_now(memory, cursor):
    memory.put("old", "Text.")
    page = memory.events.poll(cursor.format(store=memory.events.cursor().partition(":")[0]))
    memory.put("new", "Text.")
    assert [event.type for event in page.events] == ["cursor.expired"]
    assert [event.key for event in memory.events.poll(page.cursor).events] == ["new"]


def test_bad_arguments_are_refused_at_the_call(memory):
    for call in (lambda: memory.events.follow(7), lambda: memory.events.poll(memory.events.cursor(), 0)):
        with pytest.raises(InvalidInputError):
            call()


def test_following_begins_at_the_call_and_ends_with_the_store(memory):
    events = memory.events.follow()
    memory.put("a", "Text.")
    assert next(events).key == "a"
    threading.Timer(0.01, memory.put, ["b", "Text."]).start()
    assert next(events).key == "b"
    threading.Timer(0.01, memory.close).start()
    assert list(events) == []


def test_conflicts_and_consolidations(memory):
    heard = Listener(memory.events)
    keys = [memory.remember(f"Bob was born in {town}.")[0] for town in ("Lyon", "Nice")]
    [clash] = memory.contradictions.list()
    assert heard("type", "contradiction")[2:] == [("conflict.detected", clash)]
    lagging = memory.events.cursor()
    memory.contradictions.resolve(clash.id, "merge")
    resolved, merged = heard()
    assert (resolved.type, resolved.contradiction.resolution) == ("conflict.resolved", "merge")
    assert (merged.type, merged.sources, "Nice" in merged.text) == ("memory.merged", tuple(keys), True)
    memory.delete(keys[0])
    assert [event.type for event in memory.events.poll(lagging).events] == ["memory.deleted"]


def test_a_decision_arrives_from_any_process_though_its_firing_is_acknowledged_at_once(
    memory, open_memory, clock
):
    watcher = open_memory()
    watcher.schedules.create("Stretch.", "cron:hourly")
    heard = Listener(memory.events)
    assert not watcher.heartbeat.beat().should_act
    clock.seconds += HOUR
    assert watcher.heartbeat.check().should_act and heard() == []
    decision = watcher.heartbeat.beat()
    watcher.schedules.acknowledge(decision.firings[0].id)
    assert heard("type", "decision") == [("heartbeat.signal", decision)]


def test_decisions_that_were_overwritten_are_a_gap(memory, clock, monkeypatch):
    monkeypatch.setattr(announcements, "KEPT", 3)
    memory.schedules.create("Stretch.", "cron:hourly")
    prompt, late = Listener(memory.events), Listener(memory.events)
    for _ in range(5):
        clock.seconds += HOUR
        memory.heartbeat.beat()
        assert prompt.types() == ["heartbeat.signal"]
    assert late.types() == ["cursor.expired", *["heartbeat.signal"] * 3]


def test_a_caller_hears_only_of_what_it_can_read_now(memory, clock):
    team = memory.teams.create("crew").id
    for name in ("ann", "bob"):
        memory.teams.add(team, name)
    ann, bob, eve = (memory.namespace("shop", agent=name) for name in ("ann", "bob", "eve"))
    views = {"ann": ann, "bob": bob, "eve": eve, "nobody": (shop := memory.namespace("shop"))}
    views |= {"overseer": shop.teams.oversee(), "tenant": memory.namespace("other").teams.oversee()}
    views |= {"narrow": ann.within(Audience("team", team=team))}
    listeners = {name: Listener(view.events) for name, view in views.items()}
    roaming, leaver = Listener(eve.namespace("other").events.everywhere()), Listener(bob.events)
    for visibility in ("private", "team", "global"):
        view = memory.namespace("shop", agent="ann", visibility=visibility)
        for town in ("Lyon", "Nice"):
            view.remember(f"{visibility.title()}son was born in {town}.")
    assert ann.heartbeat.beat(in_conversation=False).should_act

    def heard_by(listener):
        return {(event.type, event.audience.visibility) for event in listener()}

    def of(*visibilities):
        return {(kind, each) for kind in ("memory.created", "conflict.detected") for each in visibilities}

    everything = of("private", "team", "global") | {("heartbeat.signal", "private")}
    assert {name: heard_by(listener) for name, listener in listeners.items()} == {
        "ann": everything,
        "overseer": everything,
        "bob": of("team", "global"),
        "eve": of("global"),
        "nobody": of("global"),
        "narrow": of("team"),
        "tenant": set(),
    }
    memory.teams.remove(team, "bob")
    assert heard_by(leaver) == heard_by(roaming) == of("global")


def test_a_decision_is_no_more_visible_than_the_memories_that_it_quotes(memory, clock):
    memory.teams.add(team := memory.teams.create("crew").id, "ann")
    ann = memory.namespace("shop", agent="ann")
    overseer = memory.namespace("shop").teams.oversee()
    ann.schedules.create("The team's secret.", "cron:hourly")
    heard, overheard = Listener(ann.events), Listener(overseer.events)
    for view in (ann, overseer):
        clock.seconds += HOUR
        view.heartbeat.beat()
    memory.teams.remove(team, "ann")
    assert (heard.messages(), len(overheard.messages())) == ([], 2)


@pytest.mark.parametrize("visibility", ["private", "team", "global"])
@pytest.mark.parametrize("how", ["key", "prefix", "all"])
def test_erasing_reaches_every_decision_that_quoted_it(memory, clock, location, visibility, how):
    memory.teams.add(memory.teams.create("crew").id, "ann")
    ann, overseer = memory.namespace("shop", agent="ann"), memory.namespace("shop").teams.oversee()
    writer = memory.namespace("shop", agent="ann", visibility=visibility)
    heard = Listener(overseer.events)
    writer.schedules.create("Tune the xylophone.", "cron:hourly", key="xylo/k")
    for view in (ann, overseer):
        clock.seconds += HOUR
        assert view.heartbeat.beat().should_act
    {
        "key": lambda: ann.erase("xylo/k"),
        "prefix": lambda: ann.erase(prefix="xylo"),
        "all": overseer.erase_all,
    }[how]()
    assert files_holding(location, "xylo") == [] and heard.types() == ["cursor.expired"]


def test_what_is_deleted_or_erased_while_a_model_words_a_decision_is_left_out(open_memory, clock, location):
    class Chat:
        def complete(self, messages, max_tokens):
            memory.erase("xylo")
            return Reply('{"is_worth_saying": true, "message": "See to the xylophone, fence and gate."}')

    memory = open_memory(chat=Chat())
    for key, text in {
        "xylo": "Tune the xylophone.",
        "fence": "Paint the fence.",
        "gate": "Oil the gate.",
    }.items():
        memory.put(key, text, metadata={"type": "task"})
    clock.seconds += 2 * HOUR
    heard = Listener(memory.events)
    assert "xylophone, fence" in memory.heartbeat.beat().message
    memory.delete("gate")
    assert heard.messages() == ["Still to do: Paint the fence."] and files_holding(location, "xylo") == []
