"""A short life of a store that passes through every kind of I/O, and what it must hold at each step."""

from typing import NamedTuple

from helpers import FakeClock, config

from agent_memory import LSMEngine
from agent_memory.store.records import Write

PATH = "/home/store"
SECRET = "xylograph"


class Step(NamedTuple):
    action: str
    writes: tuple = ()
    """(kind, key, text) triples. For an erase, what it amounts to."""

    def run(self, engine):
        if self.action == "write":
            engine.write("", [Write(*write) for write in self.writes])
        elif self.action == "erase":
            engine.erase("", self.writes[0][1])
        elif self.action == "idle":
            while engine.maintain(idle=True):
                pass
        else:
            getattr(engine, self.action)()

    def applied_to(self, state):
        histories = dict(state)
        for kind, key, text in self.writes:
            earlier = histories.pop(key, ())
            if kind != "delete":
                histories[key] = (*earlier, text)
        return frozenset(histories.items())


def write(*writes):
    return Step("write", writes)


def put(key, text):
    return write(("put", key, text))


EMPTY = frozenset()
ERASE = Step("erase", (("delete", SECRET, ""),))
STEPS = [
    put("a", "first"),
    write(("put", "b", "one of"), ("put", "c", "a batch " * 30), ("put", SECRET, SECRET)),
    Step("sync"),
    write(("append", "a", "more")),
    Step("flush"),
    write(("delete", "b", ""), ("put", "a", "second")),
    *(put(f"long/{number}", "fills the log " * 25) for number in range(7)),
    Step("idle"),
    put(SECRET, f"{SECRET} again"),
    ERASE,
    write(("delete", "c", ""), ("put", "b", "is back")),
    Step("compact"),
    put("d", "last"),
    Step("close"),
]


def open_engine(disk, path=PATH, **settings):
    settings = config(memtable_bytes=700, table_bytes=1500, level0_runs=2, **settings).lsm
    return LSMEngine(path, settings, clock=FakeClock(), filesystem=disk)


def state_of(engine):
    histories = {key: tuple(version.text for version in engine.history("", key)) for key in engine.keys("")}
    assert all(engine.get("", key).endswith(texts[-1]) for key, texts in histories.items())
    return frozenset(histories.items())


def holds(disk, text):
    return any(text.encode() in data for data in disk.files().values())
