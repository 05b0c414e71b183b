"""Cuts the power at every I/O call. Then removes each sync in turn, to show that these tests would notice."""

import random
import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from simulated_disk import Sabotage, SimulatedDisk
from workload import EMPTY, ERASE, PATH, SECRET, STEPS, Step, holds, open_engine, put, state_of

from agent_memory import CorruptionError, NotAStoreError
from agent_memory.store import lsm
from agent_memory.store.lsm import examine
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.repair import repair

_READS = ("open", "read", "size", "names")
AFTERWARDS = put("afterwards", "written after recovery")


def power_cuts(disk, rng):
    """With nothing that was unsynced, with only the manifest's new name, and with a random share."""
    yield disk.after_power_cut()
    yield disk.after_power_cut(lambda path: path.endswith("/MANIFEST/"))
    share = rng.random()
    yield disk.after_power_cut(lambda path: rng.random() < share)


@contextmanager
def at_every_call(disk, inspect):
    """A cut before a read leaves the same disk as a cut before the next change."""
    disk.before_call = lambda name, path: name in _READS or inspect()
    yield
    disk.before_call = lambda name, path: None
    inspect()


def live_through(disk, durability, inspect):
    """Calls `inspect(states)` at every I/O call, with the states that a power cut may then leave."""
    states = [EMPTY]
    with at_every_call(disk, lambda: inspect(states)):
        engine = open_engine(disk, durability=durability)
        for step in STEPS:
            states.append(step.applied_to(states[-1]))
            step.run(engine)
            if durability == "disk" or step.action != "write":
                del states[:-1]
                inspect(states)
            if step is ERASE:
                assert not holds(disk.after_power_cut(), SECRET)


def recover(disk, states):
    engine = open_engine(disk)
    state = state_of(engine)
    assert state in states
    assert not list(examine.problems(Folder(disk, PATH)))
    if ERASE.applied_to(state) == state and any(key == "long/6" for key, _ in state):
        assert not holds(disk, SECRET), "recovery finishes an erase"
    AFTERWARDS.run(engine)
    assert state_of(open_engine(disk.after_power_cut())) == AFTERWARDS.applied_to(state)


def cut_while_working(sabotage, durability):
    disk, rng = SimulatedDisk(sabotage=sabotage), random.Random(1)
    live_through(disk, durability, lambda states: [recover(cut, states) for cut in power_cuts(disk, rng)])


def cut_while_syncing_each_write(sabotage):
    cut_while_working(sabotage, "disk")


def cut_while_syncing_later(sabotage):
    cut_while_working(sabotage, "process")


def cut_while_recovering(sabotage):
    """A killed process leaves work unsynced, on which the next one must not build."""
    disk, rng = SimulatedDisk(sabotage=sabotage), random.Random(2)

    def take_over(states):
        crashed = disk.after_kill() if rng.random() < 0.8 else list(power_cuts(disk, rng))[-1]
        allowed = set(states)

        def inspect():
            assert state_of(open_engine(rng.choice(list(power_cuts(crashed, rng))))) in allowed

        with at_every_call(crashed, inspect):
            engine = open_engine(crashed)
            allowed.add(final := AFTERWARDS.applied_to(state_of(engine)))
            AFTERWARDS.run(engine)
        assert state_of(open_engine(crashed.after_power_cut())) == final

    live_through(disk, "process", take_over)


def cut_after_dropping_a_torn_tail(sabotage):
    """A write behind the tear must not come back behind a new one that fits the gap."""
    disk = SimulatedDisk(sabotage=sabotage)
    engine = open_engine(disk, durability="process")
    for step in (put("k", SECRET), put("behind", "the tear")):
        step.run(engine)
    sectors = iter([False])
    disk = disk.after_power_cut(lambda path: next(sectors, True) if path.endswith(".log") else True)
    engine = open_engine(disk, durability="process")
    (refill := put("k", "x" * len(SECRET))).run(engine)
    cut = disk.after_power_cut(lambda path: path.endswith(".log"))
    assert state_of(open_engine(cut)) == refill.applied_to(EMPTY)
    assert holds(disk.after_power_cut(), SECRET), "the dropped bytes are kept"
    ERASE.run(engine)
    assert not holds(disk.after_power_cut(), SECRET)


def used_store(sabotage):
    disk, state = SimulatedDisk(sabotage=sabotage), EMPTY
    engine = open_engine(disk)
    for step in STEPS[:9]:
        step.run(engine)
        state = step.applied_to(state)
    return disk, engine, state


def cut_while_backing_up(sabotage):
    (disk, engine, state), rng = used_store(sabotage), random.Random(3)

    def inspect():
        for cut in power_cuts(disk, rng):
            try:
                assert state_of(open_engine(cut, "/home/copy", create=False)) == state
            except (NotAStoreError, CorruptionError) as error:
                assert "MANIFEST is missing" in str(error) or isinstance(error, NotAStoreError)

    with at_every_call(disk, inspect):
        engine.backup("/home/copy")
    cut = disk.after_power_cut()
    assert state_of(open_engine(cut, "/home/copy")) == state
    assert not list(examine.problems(Folder(cut, "/home/copy")))


def cut_while_repairing(sabotage):
    sound, _, state = used_store(sabotage)
    rng = random.Random(4)
    [table] = [path for path in sound.files() if path.endswith(".md")]
    lost = Step("write", (("delete", "c", ""),)).applied_to(state)
    for path, old, new, expected in [
        (table, b"a batch ", b"MISTAKE!", lost),
        (table.replace(".md", ".idx"), SECRET.encode(), b"?" * len(SECRET), state),
        (f"{PATH}/MANIFEST", b"store_id", b"MISTAKE!", state),
    ]:
        disk = sound.after_kill()
        disk.open(path, "update").write(new, disk.files()[path].index(old))
        disk = disk.after_power_cut(lambda path: True)

        def inspect(disk=disk, expected=expected, new=new):
            for cut in power_cuts(disk, rng):
                repair(Folder(cut, PATH))
                assert state_of(open_engine(cut)) == expected
                assert holds(cut, "MISTAKE!") == (new == b"MISTAKE!")

        with at_every_call(disk, inspect):
            assert repair(Folder(disk, PATH))
        assert not list(examine.problems(Folder(disk.after_power_cut(), PATH)))


SCENARIOS = [
    cut_after_dropping_a_torn_tail,
    cut_while_backing_up,
    cut_while_syncing_each_write,
    cut_while_syncing_later,
    cut_while_repairing,
    cut_while_recovering,
]


@cache
def sync_lines_in(scenario):
    scenario(sabotage := Sabotage())
    return sabotage.sync_lines


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_nothing_acknowledged_is_lost(scenario):
    assert sync_lines_in(scenario)


def lines_that_sync():
    for path in sorted(Path(lsm.__file__).parent.glob("*.py")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.search(r"(\._?sync(_now)?|\.sync_folder| write_file)\(", line) and "def " not in line:
                yield f"{path.name}:{number}"


@pytest.mark.parametrize("line", list(lines_that_sync()))
def test_removing_any_sync_is_noticed(line):
    scenarios = [scenario for scenario in SCENARIOS if line in sync_lines_in(scenario)]
    with pytest.raises((AssertionError, CorruptionError, NotAStoreError)):
        for scenario in scenarios:
            scenario(Sabotage(ignored_line=line))
