"""The same random operations, through the `Store` protocol, get the same answers from both stores."""

import random
from contextlib import closing
from datetime import UTC, datetime

import pytest
from helpers import FakeClock

from agent_memory.errors import ConflictError, CursorExpiredError, InvalidInputError
from agent_memory.store import timeline
from agent_memory.store.audiences import Audience, space_of
from agent_memory.store.keys import DERIVED, INTERNAL
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_store
from agent_memory.store.records import History, Selection, Summary, Version, Write

SPACES = ["", "ann", space_of("ann", Audience("private", "scout")), f"{DERIVED}ann"]
KEYS = ["a", "a b", "a/b", "a/é", "a0", "\uffff", "😀", f"{INTERNAL}x/1"]
PREFIXES = ["", "a", "a/", "a/b", f"{INTERNAL}x"]
TEXTS = ["", "one", "two\r\n", "nul \0", "'; --", "世界"]
EVERYTHING = Selection(lambda space, key: True)


def shape(version, history):
    """Each store numbers its records in its own way, so they are named by their places in the history."""
    places = {each.seq: place for place, each in enumerate(history)}
    fields = version.kind, version.at, version.text, version.dated, version.verbatim, version.note
    return places[version.seq], *fields, version.reverted, [places[seq] for seq in version.sources]


class Player:
    """Plays one seed's operations on one store. Each gives what the store answered."""

    def __init__(self, location, seed):
        self.chance, self.clock = random.Random(seed), FakeClock()
        self.store = open_store(str(location), LSMConfig(durability="process"), self.clock)
        self.replayed = self.store.replay(None, EVERYTHING, 1).cursor
        self.revised = self.store.revisions(None).cursor
        self.mirrors = {space: (None, {}) for space in SPACES}

    def play(self):
        self.clock.seconds += self.chance.choice([-120, 0, 120, 3600])
        weights = {self.write: 24, self.summarize: 6, self.restore: 1, self.erase: 2, self.tidy: 1}
        [operation] = self.chance.choices([*weights], [*weights.values()])
        space, key = self.chance.choice(SPACES), self.chance.choice(KEYS[: self.chance.choice([2, 8])])
        try:
            outcome = operation(space, key, self.store.history(space, key))
        except (ConflictError, InvalidInputError) as error:
            outcome = type(error)
        return operation.__name__, space, key, outcome, self.state(space)

    def write(self, space, key, history):
        writes = [self.some_write(each) for each in [key, *self.chance.choices(KEYS, k=self.some(0, 0, 3))]]
        if self.chance.random() < 0.25:
            writes[0].if_seq = self.some(0, *(each.seq for each in history[-3:]))
        seq = self.store.write(space, writes)
        assert writes[-1].kind == "delete" or self.store.history(space, writes[-1].key)[-1].seq == seq
        return writes[0].kind

    def some_write(self, key):
        if key.startswith(INTERNAL):
            kind = self.some("set", "set", "put", "delete")
        else:
            kind = self.some(*["put"] * 5, *["append"] * 4, "delete", "revert")
        if kind in ("delete", "revert"):
            return Write(kind, key)
        at = datetime(self.some(1, 2020, 2021, 9999), 1, 2, tzinfo=UTC)
        at = self.some(None, None, at) if kind != "set" else None
        return Write(kind, key, self.some(*TEXTS), at, self.some(*[None] * 6, True, False))

    def summarize(self, space, key, history):
        seen = history[: len(history) - self.some(0, 0, 1)]
        if timeline.present(seen) and not key.startswith(INTERNAL):
            sources = tuple(each.seq for each in seen if each.is_original)
            return self.store.summarize(space, key, Summary("merged", sources, seen[-1].seq, "why")) is None
        return None

    def restore(self, space, key, history):
        at = datetime(2019, 1, 1, tzinfo=UTC)
        records = [Version(1, "put", at, "old", dated=True), Version(2, "append", at, "more")]
        records.append(Version(3, "summary", at, "both", covers=(1, 2), note="elsewhere"))
        self.store.restore(space, [History(key, records[: self.some(1, 2, 3)])])

    def erase(self, space, key, history):
        match self.some("key", "prefix", "version", "version"):
            case "prefix":
                self.store.erase_prefix(space, self.some(*PREFIXES))
            case "version" if history:
                self.store.erase(space, key, self.some(*history).seq)
            case _:
                self.store.erase_keys(space, [key, self.some(*KEYS)])

    def tidy(self, *_):
        self.feeds()
        self.some(self.store.flush, self.store.compact)()

    def some(self, *choices):
        return self.chance.choice(choices)

    def state(self, space):
        store, prefix, start = self.store, self.some(*PREFIXES), self.some("", "", "a\0", *KEYS)
        state = {"namespaces": (store.namespaces(), store.namespaces(derived=True))}
        state["keys"] = list(store.keys(space, prefix, start))
        state["scan"] = list(store.scan(space, prefix, self.some(True, False), start))
        for (key, records), current in zip(
            store.histories(space, KEYS), store.currents(space, KEYS), strict=True
        ):
            history = timeline.annotated(records)
            places = [each.seq for each in history]
            state[key] = (
                [shape(each, history) for each in history],
                [places.index(each.seq) for each in (*timeline.present(current), *timeline.shown(current))],
                store.get(space, key),
                store.get(space, key, raw=True),
            )
        return state

    def feeds(self):
        for space in SPACES:
            self.follow(space)
        steps, has_more, limit = [], True, self.some(1, 3, 100)
        while has_more:
            new, self.replayed, has_more, _ = self.store.replay(self.replayed, EVERYTHING, limit)
            steps += new
        revised, self.revised = self.store.revisions(self.revised)
        # Either store may tell of more: a key with one record, or the removal of a derived pointer.
        return (
            {(space, key) for space, key in revised if len(self.store.history(space, key)) > 1},
            [
                (space, key, record.kind, record.at, is_first, text, previous)
                for space, key, record, is_first, text, previous, _ in steps
                if record.kind != "delete" or not (space.startswith(DERIVED) and key.startswith(INTERNAL))
            ],
        )

    def follow(self, space):
        """A copy that reads only what the change feed names stays true."""
        cursor, mirror = self.mirrors[space]
        try:
            changes = self.store.changes(space, cursor)
        except CursorExpiredError:
            changes, mirror = self.store.changes(space, None), {}
        mirror |= {key: self.store.get(space, key) for key in changes.keys}
        assert {key: text for key, text in mirror.items() if text is not None} == dict(self.store.scan(space))
        self.mirrors[space] = changes.cursor, mirror


@pytest.mark.parametrize("seed", range(3))
def test_random_operations(folder, postgres_url, seed):
    embedded, remote = Player(folder, seed), Player(postgres_url, seed)
    with closing(embedded.store), closing(remote.store):
        for number in range(200):
            assert remote.play() == embedded.play()
            if number % 5 == 0:
                assert remote.feeds() == embedded.feeds()
