"""Fails each I/O call in turn."""

import errno
import os
from contextlib import suppress
from itertools import count

import pytest
from simulated_disk import SimulatedDisk
from workload import EMPTY, ERASE, SECRET, STEPS, holds, open_engine, put, state_of

from agent_memory import StoreError

NEEDS_SPACE = ("create", "write", "sync", "replace", "make_folder", "sync_folder")


class Fault:
    def __init__(self, disk, number, at_call, lasts):
        self.number, self.calls_left, self.lasts = number, at_call, lasts
        self.has_struck = False
        disk.before_call = self

    def __call__(self, name, path):
        if self.number == errno.EIO or name in NEEDS_SPACE:
            self.calls_left -= 1
            if self.calls_left == -1 or (self.calls_left < 0 and self.lasts):
                self.has_struck = True
                raise OSError(self.number, os.strerror(self.number), path)

    def end(self):
        self.lasts = False


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize("number", [errno.EIO, errno.ENOSPC], ids=errno.errorcode.get)
def test_any_call_may_fail(number, lasts):
    for at_call in count():
        disk, states, engine = SimulatedDisk(), {EMPTY}, None
        fault = Fault(disk, number, at_call, lasts)
        for step in STEPS:
            try:
                engine = engine or open_engine(disk)
                step.run(engine)
                states = set(map(step.applied_to, states))
                assert step is not ERASE or not holds(disk.after_power_cut(), SECRET)
            except StoreError as error:
                assert os.strerror(number) in str(error)
                states |= set(map(step.applied_to, states))  # A write that raised may still appear.
                if number == errno.ENOSPC and engine and step.action != "close":
                    assert {state_of(engine), state_of(open_engine(disk))} <= states, "reads go on"
                assert state_of(open_engine(disk.after_power_cut())) in states
                fault.end()
                if "Reopen" in refusal(engine):
                    engine = None
        disk.before_call = lambda name, path: None
        assert state_of(open_engine(disk.after_power_cut())) in states
        if not fault.has_struck:
            break
    assert at_call > 100


def refusal(engine):
    try:
        return (engine and engine.flush()) or ""
    except StoreError as error:
        return str(error)


def test_a_failed_sync_is_never_retried():
    disk = SimulatedDisk()
    engine = open_engine(disk)
    put("a", "kept").run(engine)
    syncs = []

    def fail_syncs(name, path):
        if name == "sync":
            syncs.append(path)
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    disk.before_call = fail_syncs
    for step in (put("b", "unknown"), put("c", "refused")):
        with pytest.raises(StoreError):
            step.run(engine)
    with suppress(StoreError):
        engine.close()
    assert len(syncs) == 1

    # The kernel still shows "b", and the next process must not leave a hole where it stands.
    disk.before_call = lambda name, path: None
    put("d", "acknowledged").run(open_engine(disk))
    assert list(open_engine(disk.after_power_cut()).keys("")) == ["a", "b", "d"]


def test_no_process_acknowledges_a_write_behind_one_that_failed_to_sync():
    disk = SimulatedDisk()
    failing, other = open_engine(disk), open_engine(disk)
    for engine in (failing, other):
        put("a", "x").run(engine)
    Fault(disk, errno.ENOSPC, at_call=1, lasts=False)
    with pytest.raises(StoreError):
        put("b", "unknown").run(failing)
    with pytest.raises(StoreError):
        put("c", "unknown too").run(other)
    put("c", "acknowledged").run(open_engine(disk))
    assert open_engine(disk.after_power_cut()).get("", "c") == "acknowledged"
