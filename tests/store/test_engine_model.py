"""Two engines on one folder, against a model that keeps a list for each key."""

from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from helpers import FakeClock, config
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from simulated_disk import SimulatedDisk

from agent_memory import ConflictError, LSMEngine
from agent_memory.errors import CursorExpiredError
from agent_memory.store.records import Summary, Write

NAMESPACES = ["", "a", "a]"]
KEYS = ["k", "k/1", "k/1/x", "k-1", "é/世界", "## z"]

namespaces, keys = st.sampled_from([*NAMESPACES, "", ""]), st.sampled_from([*KEYS, "k", "k", "k"])
engines = st.integers(0, 1)
texts = st.one_of(
    st.text(max_size=12),
    st.sampled_from(["", "\n\n", "## k\n\n<!-- 0000000000000000 5 -->\n### put 1 x\n", "long " * 60]),
)
seconds_ago = st.none() | st.integers(0, 40)


class Event(NamedTuple):
    seq: int
    kind: str
    text: str
    at: float
    covers: tuple[int, int] | None = None


def originals(events):
    return [event for event in events if event.kind in ("put", "append", "set")]


def present(events):
    ordered = sorted(originals(events), key=lambda event: (event.at, event.seq))
    puts = [index for index, event in enumerate(ordered) if event.kind != "append"]
    return ordered[puts[-1] if puts else 0 :]


def shown(events):
    parts = present(events)
    controls = [event for event in events if event.kind in ("summary", "revert")]
    if not (parts and controls and controls[-1].covers):
        return parts
    newer = [part for part in parts if part.seq > controls[-1].covers[1]]
    return parts if parts[0].kind != "append" and parts[0] in newer else [controls[-1], *newer]


def joined(parts):
    if not parts:
        return None
    text = ""
    for part in parts:
        text += ("\n" if text and not text.endswith("\n") else "") + part.text
    return text


def is_under(key, prefix):
    return not prefix or key == prefix or key.startswith(prefix.removesuffix("/") + "/")


class EngineAgainstModel(RuleBasedStateMachine):
    @initialize(memtable_bytes=st.sampled_from([300, 4000]), table_bytes=st.sampled_from([1, 400, 100_000]))
    def start(self, memtable_bytes, table_bytes):
        self.disk, self.clock = SimulatedDisk(), FakeClock()
        self.config = config(memtable_bytes=memtable_bytes, table_bytes=table_bytes, level0_runs=2).lsm
        self.engines = [self.open(), self.open()]
        self.model = {}
        self.scans = []
        self.cursor, self.followed = None, {}

    def open(self):
        return LSMEngine("/store", self.config, clock=self.clock, filesystem=self.disk)

    def expected(self, namespace, prefix="", choose=shown):
        items = (
            (key, joined(choose(events))) for (space, key), events in self.model.items() if space == namespace
        )
        return sorted((key, text) for key, text in items if text is not None and is_under(key, prefix))

    @rule(
        engine=engines,
        namespace=namespaces,
        batch=st.lists(
            st.tuples(
                st.sampled_from(["put", "put", "append", "append", "delete", "set"]), keys, texts, seconds_ago
            ),
            min_size=1,
            max_size=4,
        ),
    )
    def write(self, engine, namespace, batch):
        self.clock.seconds += 5
        writes = []
        for kind, key, text, ago in batch:
            at = (
                None
                if ago is None or kind in ("delete", "set")
                else datetime.fromtimestamp(self.clock() - ago, UTC)
            )
            writes.append(Write(kind, key, "" if kind == "delete" else text, at))
        last_seq = self.engines[engine].write(namespace, writes)
        for seq, write in enumerate(writes, last_seq - len(writes) + 1):
            if write.kind in ("delete", "set"):
                self.model.pop((namespace, write.key), None)
            if write.kind != "delete":
                event = Event(seq, write.kind, write.text, write.at.timestamp() if write.at else self.clock())
                self.model.setdefault((namespace, write.key), []).append(event)

    @rule(engine=engines, namespace=namespaces, key=keys, is_stale=st.booleans())
    def write_conditionally(self, engine, namespace, key, is_stale):
        self.clock.seconds += 5
        events = self.model.get((namespace, key), [])
        current_seq = max((part.seq for part in present(events)), default=0)
        if is_stale:
            with pytest.raises(ConflictError):
                self.engines[engine].write(
                    namespace, [Write("put", key, "lost", if_seq=abs(current_seq - 1))]
                )
        else:
            seq = self.engines[engine].write(namespace, [Write("put", key, "won", if_seq=current_seq)])
            self.model[namespace, key] = [*events, Event(seq, "put", "won", self.clock())]

    @precondition(lambda self: self.model)
    @rule(engine=engines, data=st.data(), reverts=st.sampled_from([False, False, True]))
    def summarize_or_revert(self, engine, data, reverts):
        namespace, key = name = data.draw(st.sampled_from(sorted(self.model)))
        events = self.model[name]
        if reverts:
            events.append(
                Event(self.engines[engine].write(namespace, [Write("revert", key)]), "revert", "", 0)
            )
        else:
            sources = tuple(event.seq for event in originals(events))
            seen_seq = self.engines[engine].history(namespace, key)[-1].seq
            seq = self.engines[engine].summarize(
                namespace, key, Summary(f"of {sources}", sources, seen_seq, "a note")
            )
            events.append(Event(seq, "summary", f"of {sources}", 0, (sources[0], sources[-1])))

    @precondition(lambda self: self.model)
    @rule(engine=engines, data=st.data())
    def erase_version(self, engine, data):
        name = data.draw(st.sampled_from(sorted(self.model)))
        seq = data.draw(st.sampled_from([event.seq for event in originals(self.model[name])]))
        self.engines[engine].erase(*name, seq)
        kept = [event for event in self.model.pop(name) if event.seq != seq]
        if originals(kept):
            self.model[name] = [e for e in kept if not (e.covers and e.covers[0] <= seq <= e.covers[1])]

    @rule(
        engine=engines,
        namespace=namespaces,
        prefix=st.sampled_from(["", "k", "k/", "k/1"]),
        exact=st.booleans(),
    )
    def erase(self, engine, namespace, prefix, exact):
        if exact and prefix:
            self.engines[engine].erase(namespace, prefix)
            self.model.pop((namespace, prefix), None)
        else:
            self.engines[engine].erase_prefix(namespace, prefix)
            for key, _ in self.expected(namespace, prefix):
                del self.model[namespace, key]

    @rule(engine=engines, work=st.sampled_from(["flush", "flush", "compact", "busy", "idle"]))
    def maintain(self, engine, work):
        if work in ("busy", "idle"):
            while self.engines[engine].maintain(idle=work == "idle"):
                pass
        else:
            getattr(self.engines[engine], work)()

    @rule(engine=engines, closes=st.booleans(), loses_sidecars=st.booleans())
    def reopen(self, engine, closes, loses_sidecars):
        if closes:
            self.engines[engine].close()
        if loses_sidecars:
            for path in self.disk.files():
                if path.endswith(".idx"):
                    self.disk.remove(path)
        self.engines[engine] = self.open()

    @rule(engine=engines, namespace=namespaces, prefix=st.sampled_from(["", "k", "k/", "é"]))
    def begin_scan(self, engine, namespace, prefix):
        self.scans.append((self.engines[engine].scan(namespace, prefix), self.expected(namespace, prefix)))

    @rule(engine=engines)
    def follow_changes(self, engine):
        store = self.engines[engine]
        try:
            changed, self.cursor = store.changes("", self.cursor)
        except CursorExpiredError:
            (changed, self.cursor), self.followed = store.changes("", None), {}
        self.followed |= {key: store.get("", key) for key in changed}
        assert sorted(item for item in self.followed.items() if item[1] is not None) == self.expected("")

    @rule()
    def second_engine_agrees(self):
        """Only now and then, so that it can fall several logs and manifests behind."""
        self.compare(self.engines[1])

    @invariant()
    def first_engine_agrees(self):
        self.compare(self.engines[0])

    def compare(self, store):
        assert store.namespaces() == sorted({namespace for namespace, _ in self.model} - {""})
        assert {name for name, events in self.model.items() if len(events) > 1} <= set(
            store.revisions(None).keys
        )
        for namespace in NAMESPACES:
            assert list(store.scan(namespace)) == self.expected(namespace)
            assert list(store.keys(namespace)) == [key for key, _ in self.expected(namespace)]
            for key in KEYS:
                events = self.model.get((namespace, key), [])
                assert store.get(namespace, key) == joined(shown(events))
                assert store.get(namespace, key, raw=True) == joined(present(events))
                history = [version for version in store.history(namespace, key) if version.kind != "mark"]
                assert [(v.seq, v.kind, v.text) for v in history] == [event[:3] for event in events]

    def teardown(self):
        for scan, expected in getattr(self, "scans", []):
            assert list(scan) == expected


TestEngineAgainstModel = EngineAgainstModel.TestCase
TestEngineAgainstModel.settings = settings(stateful_step_count=40)
