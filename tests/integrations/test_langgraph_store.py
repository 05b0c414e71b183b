import asyncio
import random
from datetime import UTC, datetime

import pytest
from helpers import config, eventually, files_holding
from langgraph.graph import START, StateGraph
from langgraph.store.base import (
    BaseStore,
    GetOp,
    InvalidNamespaceError,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore
from typing_extensions import TypedDict

from agent_memory import AgentMemory, AsyncAgentMemory, InvalidInputError
from agent_memory.integrations.langgraph import AgentMemoryStore

LABELS = ["a", "a-b", "a-b-c", "a_b", "ab", "A", "a/b", "a b", "a%", "a%25", "!", " ", "\n", "*", "~", "~7E"]
LABELS += ["\x7f", "/", "0", "é", "日本", "fields", "\U0010ffff"]
KEYS = ["k", "k/fields", "", ".", "..", "!k", "a", "a/b", "%2F", "k\0", " ", "ключ"]
SCALARS = [
    None,
    True,
    False,
    0,
    1,
    1.0,
    -1,
    2.5,
    2**70,
    2.0**70,
    -0.0,
    float("inf"),
    "1",
    "x",
    'q"\\\n',
    "é",
    "---\na: b\n---\n",
    "\ud83d",
]
TOPICS = ["piano", "sailing", "pottery", "chess", "cycling", "baking"]
EVERYTHING = 10_000


@pytest.fixture
def store(memory):
    return AgentMemoryStore(memory)


def some_value(dice):
    fields = {name: dice.choice(SCALARS) for name in dice.sample(["x", "y", "type", "x.y"], 2)}
    nested = {"x": dice.choice(SCALARS[:5])}
    return {**fields, "n": dice.choice([0, 1, 2.5, "3", True]), "in": nested, "list": [dice.randrange(2)]}


def some_filter(dice):
    scalar, inner = dice.choice(SCALARS), dice.choice(SCALARS[:5])
    conditions = [
        (dice.choice(["x", "y", "type", "x.y"]), dice.choice([scalar, {"$eq": scalar}, {"$ne": scalar}])),
        ("n", {name: dice.choice([1, 2.5, "2"]) for name in dice.sample(["$gt", "$gte", "$lt", "$lte"], 2)}),
        ("in", dice.choice([{"x": inner}, {"x": {"$ne": inner}}, {"$eq": {"x": inner}}, {}, {"z": None}])),
        ("list", dice.choice([[1], (0,), [{"$gt": 0}], [], 1, {"$eq": [1]}])),
    ]
    return dict(dice.sample(conditions, dice.randrange(3)))


def contents_of(items):
    return [(item.namespace, item.key, repr(item.value)) for item in items]


def paged(search, size):
    found = []
    while page := search(limit=size, offset=len(found)):
        assert len(page) <= size
        found += page
    return found


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_the_reference_store(memory, store, seed):
    dice, reference = random.Random(seed), InMemoryStore()
    labels = LABELS[:3] + dice.sample(LABELS, 3) if seed % 2 else dice.sample(LABELS, 8)

    def path(least=0, most=3, choices=labels):
        return tuple(dice.choices(choices, k=dice.randint(least, most)))

    addresses = [(path(1), dice.choice(KEYS)) for _ in range(50)]
    for turn in range(20):
        ops = [
            dice.choice([GetOp(*at), PutOp(*at, None), *[PutOp(*at, some_value(dice))] * 3])
            for at in dice.choices(addresses, k=8)
        ]
        for ours, theirs in zip(store.batch(ops), reference.batch(ops), strict=True):
            assert contents_of(filter(None, [ours])) == contents_of(filter(None, [theirs]))
        if turn == 10:
            memory.flush()

        prefix, wanted = path(most=2), some_filter(dice)
        found = paged(lambda **page: store.search(prefix, filter=wanted, **page), 4)  # noqa: B023
        expected = reference.search(prefix, filter=wanted, limit=EVERYTHING)
        assert sorted(contents_of(found)) == sorted(contents_of(expected))

        # The reference goes on listing a namespace that is empty, or was only read. A copy of it does not.
        copy = InMemoryStore()
        copy.batch(PutOp(item.namespace, item.key, {}) for item in reference.search((), limit=EVERYTHING))
        kinds = dice.choices(["prefix", "suffix"], k=dice.randrange(3))
        conditions = tuple(MatchCondition(kind, path(1, 2, [*labels, "*", "*"])) for kind in kinds)
        depth, limit, offset = dice.choice([None, 0, 1, 2]), dice.choice([0, 3, 100]), dice.randrange(3)
        listings = [ListNamespacesOp(), ListNamespacesOp(conditions, depth, limit, offset)]
        assert store.batch(listings) == copy.batch(listings)


def test_every_label_keeps_its_order_and_its_items_to_itself(store):
    store.batch(PutOp((label,), key, {"at": [label, key]}) for label in LABELS for key in KEYS)
    assert store.list_namespaces() == [(label,) for label in sorted(LABELS)]
    for label in LABELS:
        found = store.search((label,), limit=100)
        assert sorted([*item.namespace, item.key] for item in found) == [[label, key] for key in sorted(KEYS)]
        assert all(item.value["at"] == [label, item.key] for item in found)


@pytest.mark.parametrize("fields", [["$"], ["text"]])
def test_a_query_agrees_with_the_reference_store(memory, embedder, fields):
    dice, store = random.Random(1), AgentMemoryStore(memory, fields=fields)
    reference = InMemoryStore(index={"dims": 256, "fields": fields, "embed": embedder.embed})
    for number in range(70):
        value = {
            **some_value(dice),
            "text": f"{TOPICS[number % 6]} lesson{number}",
            "aside": f"aside{number}",
        }
        index = {0: False, 1: ["aside"]}.get(number % 7)
        for each in (store, reference):
            each.put((["a", "a-b"][number % 2],), str(number), value, index)

    for _ in range(20):
        prefix, wanted, query = dice.choice([(), ("a",)]), some_filter(dice), dice.choice(TOPICS)
        found = paged(lambda **page: store.search(prefix, query=query, filter=wanted, **page), 25)  # noqa: B023
        expected = reference.search(prefix, query=query, filter=wanted, limit=EVERYTHING)
        assert sorted(contents_of(found)) == sorted(contents_of(expected))
        scores = [item.score for item in found if item.score is not None]
        assert scores == sorted(scores, reverse=True)
        assert {item.key for item in found[len(scores) :]} == {i.key for i in expected if i.score is None}
        on_topic = {i.key for i in expected if query in i.value["text"] and int(i.key) % 7 > 1}
        assert {item.key for item in found[: len(on_topic)]} == on_topic
    assert store.search((), query="aside8")[0].key == reference.search((), query="aside8")[0].key == "8"


def test_a_put_replaces_what_was_indexed_and_a_delete_leaves_no_key(memory, store):
    store.put(("a",), "k", {"text": "piano"}, index=["text"])
    store.put(("a",), "k", {"text": "piano"}, index=False)
    assert [item.score for item in store.search(("a",), query="piano")] == [None]
    store.put(("a",), "k", {"text": "piano"}, index=["text"])
    store.delete(("a",), "k")
    assert list(memory.keys()) == store.list_namespaces() == []


def test_a_value_with_very_many_fields_is_still_filtered_and_ranked(store):
    store.put(("a",), "wide", {f"f{number}": number for number in range(2000)} | {"t": "piano"}, index=["t"])
    assert store.search(("a",), query="piano", filter={"f1999": 1999.0})[0].score


def test_equal_values_match_however_they_are_spelt(store):
    store.batch(PutOp(("a",), f"{number:02}", {"x": value}) for number, value in enumerate(SCALARS))
    for wanted in SCALARS:
        equal = [f"{number:02}" for number, value in enumerate(SCALARS) if value == wanted]
        assert [item.key for item in store.search(("a",), filter={"x": wanted})] == equal
        ranked = store.search(("a",), filter={"x": wanted}, query="x")
        assert sorted(item.key for item in ranked if item.score is not None) == equal


def test_an_ordering_passes_over_what_it_cannot_compare_and_orders_texts(store):
    for key, value in {"none": {}, "word": {"at": "2026-03-01"}, "number": {"at": 7}}.items():
        store.put(("a",), key, value)
    assert [item.key for item in store.search(("a",), filter={"at": {"$gt": 1}})] == ["number"]
    assert [item.key for item in store.search(("a",), filter={"at": {"$gt": "2026-01-01"}})] == ["word"]


def test_an_update_keeps_the_time_of_creation_and_the_old_version(memory, store, clock):
    created = datetime.fromtimestamp(clock.seconds, UTC)
    store.put(("users", "alex"), "theme", {"mode": "light"})
    clock.seconds += 60
    store.put(("users", "alex"), "theme", {"mode": "dark"})
    item = store.get(("users", "alex"), "theme")
    assert (item.created_at, (item.updated_at - created).seconds) == (created, 60)
    assert [version.verbatim for version in memory.history("langgraph/users/alex/!theme")] == [True, True]


@pytest.mark.parametrize(
    ("bad", "error", "cause"),
    [
        (PutOp(("a",), "k", {"at": object()}), InvalidInputError, "must be JSON"),
        (PutOp(("a",), "k", [1]), InvalidInputError, "must be a mapping"),
        (PutOp(("a",), "k" * 2000, {}), InvalidInputError, "1,024 bytes"),
        (PutOp(("a",), "k", {}, index="text"), InvalidInputError, "list of paths"),
        (PutOp(("a",), "k", {}, ttl=-1), InvalidInputError, "minutes"),
        (PutOp(("a.b",), "k", {}), InvalidNamespaceError, "periods"),
        (SearchOp((), {"x": {"$in": [1]}}), InvalidInputError, "unknown operator"),
        (SearchOp((), limit=-1), InvalidInputError, "limit"),
    ],
)
def test_a_bad_operation_is_named_and_its_batch_writes_nothing(memory, store, bad, error, cause):
    with pytest.raises(error, match=cause):
        store.batch([PutOp(("a",), "good", {}), bad])
    assert list(memory.keys()) == []


def test_keys_that_others_put_under_its_prefix_are_passed_over(memory, store, caplog):
    store.put(("a",), "good", {"x": 1})
    memory.put_many({"langgraph/note": "Hello.", "langgraph/b/note": "Hello.", "langgraph/a/!spoilt": "{"})
    assert [item.key for item in store.search(())] == ["good"]
    assert store.list_namespaces() == [("a",)]
    assert "!spoilt" in caplog.text


def test_an_item_expires_unless_it_is_read(memory, clock):
    store = AgentMemoryStore(memory, ttl={"default_ttl": 10})
    for name in ("got", "found", "peeked", "unread"):
        store.put((name,), "k", {"text": "piano"}, index=["text"])
    store.put(("kept",), "k", {}, ttl=None)
    clock.seconds += 9 * 60
    assert store.get(("got",), "k") and store.search(("found",))
    assert store.get(("peeked",), "k", refresh_ttl=False)
    clock.seconds += 60

    assert store.get(("unread",), "k") is None
    assert store.list_namespaces() == [("found",), ("got",), ("kept",)]
    assert len(store.search((), query="piano", refresh_ttl=False)) == 3
    assert len(memory.history("langgraph/got/!k")) == 1
    assert (store.sweep_ttl(), store.sweep_ttl()) == (2, 0)
    clock.seconds += 9 * 60
    AgentMemoryStore(memory, ttl={"sweep_interval_minutes": 5}).put(("kept",), "k", {})
    eventually(lambda: list(memory.keys()) == ["langgraph/kept/!k"])


def test_a_read_only_store_serves_items_that_it_cannot_renew(memory, store, location, clock):
    store.put(("a",), "k", {"x": 1}, ttl=1)
    with AgentMemory(location, config=config(read_only=True), clock=clock) as reader:
        assert AgentMemoryStore(reader).get(("a",), "k").value == {"x": 1}


def test_an_erased_item_is_in_no_file(memory, store, location):
    store.put(("zanzibar",), "k", {"text": "quokka"}, index=["text"], ttl=5)
    assert store.search(("zanzibar",), query="quokka")
    memory.erase(prefix="langgraph/zanzibar")
    assert files_holding(location, "quokka") == files_holding(location, "zanzibar") == []


def test_a_page_reads_no_more_of_a_larger_store(store, reads):
    def cost(size):
        store.batch(
            PutOp(("u", f"{n % (size // 10):03}"), str(n), {"n": n, "t": "piano"}) for n in range(size)
        )
        store.search(("u",), query="piano")
        reads.clear()
        assert len(store.search(("u",), limit=5, offset=2)) == len(store.list_namespaces(limit=5)) == 5
        assert len(store.search(("u",), query="piano", limit=5)) == 5
        assert store.search(("u",), query="piano", filter={"n": size - 1}, limit=1)[0].key == str(size - 1)
        assert store.list_namespaces(max_depth=1) == [("u",)]
        return len(reads)

    assert cost(60) == cost(600)


class State(TypedDict):
    said: str
    recalled: list[str]


def test_a_graph_remembers_between_runs_and_openings(location, embedder):
    def node(state: State, *, store: BaseStore):
        recalled = store.search(("users", "alex"), query=state["said"], limit=1)
        store.put(("users", "alex"), state["said"], {"text": state["said"]})
        return {"recalled": [item.value["text"] for item in recalled]}

    async def async_node(state: State, *, store: BaseStore):
        recalled = await store.asearch(("users",), query=state["said"], limit=1)
        return {"recalled": [item.value["text"] for item in recalled]}

    def graph_on(memory, step):
        graph = StateGraph(State).add_node("step", step).add_edge(START, "step")
        return graph.compile(store=AgentMemoryStore(memory))

    async def later():
        async with AsyncAgentMemory(location, embedder=embedder) as memory:
            return await graph_on(memory, async_node).ainvoke({"said": "Which piano?"})

    with AgentMemory(location, embedder=embedder) as memory:
        assert graph_on(memory, node).invoke({"said": "I play piano."})["recalled"] == []
        assert graph_on(memory, node).invoke({"said": "I go sailing."})["recalled"] == ["I play piano."]
    assert asyncio.run(later())["recalled"] == ["I play piano."]
