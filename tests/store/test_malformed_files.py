"""A file may be wrong although its checksums hold, as when another program wrote it."""

import json
import struct
from contextlib import suppress
from types import SimpleNamespace

import pytest
from simulated_disk import SimulatedDisk
from workload import PATH, open_engine, put, state_of

from agent_memory import CorruptionError
from agent_memory.store.lsm import examine, manifest, record, sidecar, wal
from agent_memory.store.lsm.folder import Folder
from agent_memory.store.lsm.repair import repair
from agent_memory.store.lsm.stored_keys import hash_key
from agent_memory.store.lsm.windows import windows

SOUND = {"a": ("alpha",), "b": ("beta",)}


@pytest.fixture
def disk():
    engine = open_engine(disk := SimulatedDisk())
    for key, (text,) in SOUND.items():
        put(key, text).run(engine)
    engine.flush()
    return disk.after_kill()


def file_in(disk, suffix):
    return max(item for item in disk.files().items() if item[0].endswith(suffix))


def record_of(body):
    return b"## c\n\n<!-- %016x %d -->\n%b" % (record.checksum(body, hash_key(b"c")), len(body), body)


def assert_named_and_repaired(disk, path):
    with suppress(CorruptionError):
        open_engine(disk.after_kill()).get("", "c")
    with suppress(CorruptionError):
        list(open_engine(disk.after_kill()).scan(""))
    with suppress(CorruptionError):
        # A read believes a sidecar's plausible values. Only a check compares them with the table.
        assert dict(state_of(open_engine(disk.after_kill()))) == SOUND or path.endswith(".idx")
    assert path in " ".join(examine.problems(Folder(disk, PATH)))
    repair(Folder(disk, PATH))
    assert not list(examine.problems(Folder(disk, PATH)))
    assert dict(state_of(open_engine(disk))) == SOUND


RECORDS = [
    b"no record",
    record_of(b"### put 3 yesterday\ntext\n\n"),
    record_of(b"### put 3 2026-01-01T00:00:00\ntext\n\n"),
    record_of(b"### put 3 2026-01-01T00:00:00Z\n\xe1\n\n"),
    record_of(b"### put %b 2026-01-01T00:00:00Z\ntext\n\n" % (b"9" * 30)),
]


@pytest.mark.parametrize("payload", RECORDS, ids=range(len(RECORDS)))
def test_a_malformed_frame(disk, payload):
    path, data = file_in(disk, ".log")
    log = wal.Log(disk.open(path, "update"), path, int(path[-10:-4]), 0)
    log.append(payload, max((frame.end for frame in log.salvage(data, 0)), default=0), zero_ahead=False)
    assert_named_and_repaired(disk, path)


@pytest.mark.parametrize("tail", RECORDS, ids=range(len(RECORDS)))
def test_a_malformed_table(disk, tail):
    path, data = file_in(disk, ".md")
    disk.open(path, "create").write(data := data + tail, 0)
    old = Folder(disk, PATH).read_manifest()
    info = old.tables[0]._replace(size_bytes=len(data), checksum=record.checksum(data))
    new = manifest.encode(old._replace(runs=(manifest.Run(False, (info,)),)))
    disk.open(f"{PATH}/MANIFEST", "create").write(new, 0)
    assert_named_and_repaired(disk, path)


@pytest.mark.parametrize("part", sidecar.PARTS)
@pytest.mark.parametrize("change", [lambda data: data[:-1], lambda data: b"\xff" * len(data)])
def test_a_malformed_sidecar(disk, part, change):
    path, data = file_in(disk, ".idx")
    *places, checksum = struct.unpack_from("<13Q", data)
    parts = [data[places[3 * each] :][: places[3 * each + 1]] for each in sidecar.PARTS]
    parts[part] = change(parts[part])
    disk.open(path, "create").write(sidecar.encode(parts, checksum), 0)
    assert_named_and_repaired(disk, path)


@pytest.mark.parametrize(
    "change",
    [
        {"runs": True},
        {"first_log": "1"},
        {"last_seq": -1},
        {"erasures": []},
        {"erasures": {"\ud800": 1}},
        {"unknown": 1},
    ],
)
def test_a_malformed_manifest(disk, change):
    path, data = file_in(disk, "MANIFEST")
    body = json.dumps(json.loads(data.partition(b"\n")[2]) | change).encode()
    disk.open(path, "create").write(
        b"agent-memory format 1 checksum %016x\n%b" % (record.checksum(body), body), 0
    )
    assert_named_and_repaired(disk, path)


def test_keys_out_of_order_end_a_scan_or_a_merge():
    with pytest.raises(CorruptionError, match="out of order"):
        next(windows([iter([SimpleNamespace(keys=["b", "c", "a"])])]))
