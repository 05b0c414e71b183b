"""Feeds the readers damaged files and outsized input, each case in a process with little memory and time.

    uv run python -m bench.fuzz [--cases 300] [--seed N] [TARGET ...]

A case passes if it gets an answer or one of the package's own errors. A "resealed" file has had its checksums
made valid again, so that the parser behind them is reached. `--cases 1 --seed N TARGET` repeats one case.
"""

import argparse
import importlib
import json
import multiprocessing
import re
import resource
import shutil
import struct
import sys
import tempfile
import time
import traceback
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from typing import Any

from agent_memory import AgentMemory, check_store, export_folder, import_folder, repair_store
from agent_memory.errors import AgentMemoryError, BackgroundError
from agent_memory.files import ledger
from agent_memory.store.lsm import manifest, record, sidecar, wal
from agent_memory.store.lsm.filesystem import OsFilesystem
from agent_memory.store.lsm.stored_keys import hash_key

_MEMORY_BYTES, _SECONDS = 1024**3, 15
_CONTEXT = multiprocessing.get_context("fork")
_PIECES = [b"\n", b"\0", b"\xff", b"## ", b"-", b"0", b"9" * 30, b"9" * 5000, b" dated", b" covers=9-1", b"["]
_VALUES: list[Any] = [None, True, -1, 0, 7, 2**70, 1e999, "", "x", "\ud800", "\0", [], [[]], {}, {"a": 1}]
_VALUES += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59+00:00", "2026-01-01T00:00:00", "x" * 5000]
_TIMES = ["0 9 * * 1-5", "*/5 1-3 L * 5#2", "0 0 31 2 *", "cron:every:1h30m", "cron:weekly:mon:09:00:UTC"]
_TIMES += ["cron:monthly:31:23:59", "@daily", "9999-12-31T23:59:59", "cron:once:0001-01-01T00:00:01Z"]
_CHATS = [
    {"key": "k", "text": "Lives in Oslo.", "at": "2025-01-01", "metadata": {"tags": ["a"]}, "verbatim": True},
    {"messages": [{"role": "user", "name": "Al", "content": [{"text": "Hi"}], "timestamp": 1700000000}]},
    {"uuid": "c", "name": "t", "chat_messages": [{"uuid": "m", "sender": "human", "text": "Hi"}]},
    {"mapping": {"a": {"message": {"author": {"role": "user"}, "content": {"parts": ["Hi"]}}}}, "id": "c"},
    {"type": "user", "uuid": "u", "cwd": "/p", "sessionId": "s", "message": {"content": "Hi"}},
]

_OUTSIZED: dict[str, Callable[[], str]] = {
    "aliases": lambda: "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30)),
    "merges": lambda: "a: &0 {x: 1}\n" + "".join(f"a{n}: &{n + 1} {{<<: [*{n}, *{n}]}}\n" for n in range(40)),
    "brackets": lambda: "[" * 50_000,
    "nested lists": lambda: "[" * 900 + "1" + "]" * 900,
    "nested objects": lambda: '{"a":' * 10_000 + "1" + "}" * 10_000,
    "nested value": lambda: "a = " + "[" * 50_000,
    "dotted name": lambda: "a." * 25_000 + "a = 1",
    "dotted table": lambda: "[" + "a." * 25_000 + "a]\nb = 1",
    "long name": lambda: json.dumps({"a" * 30_000: dict.fromkeys(map(str, range(5000)), 1)}),
    "long number": lambda: '{"a": ' + "9" * 10_000 + "}",
    "long hex": lambda: "a = 0x" + "f" * 10_000,
    "many fields": lambda: "".join(f"k{n}: {n}\n" for n in range(15_000)),
    "many packages": lambda: json.dumps({"name": "p", "dependencies": {f"d{n}": "1" for n in range(50_000)}}),
    "oversized": lambda: "a" * 17 * 1024**2,
}


class _QuickEmbedder:
    name = "fuzz"

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return [[zlib.crc32(text.encode(), axis) % 99 + 1 for axis in range(8)] for text in texts]


def _open(folder: Path) -> AgentMemory:
    return AgentMemory(folder / "store", embedder=_QuickEmbedder())


@contextmanager
def _may_refuse() -> Iterator[None]:
    try:
        yield
    except BackgroundError as error:
        if not isinstance(error.__cause__, AgentMemoryError):
            raise (error.__cause__ or error) from None
    except AgentMemoryError:
        pass


def _mutated(data: bytes, rng: Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, other = rng.randrange(len(data) + 1), rng.randrange(len(data) + 1)
        new = rng.choice([rng.randbytes(1), rng.choice(_PIECES), data[other : other + 40], b""])
        data = data[:at] + new + data[at + rng.choice([0, 1, len(new), len(new), 30]) :]
    return data


def _reshaped(value: Any, rng: Random) -> Any:
    """With one part of it replaced or left out."""
    if isinstance(value, str) and value.startswith("{"):
        return json.dumps(_reshaped(json.loads(value), rng))
    if isinstance(value, str) and (fields := list(re.finditer(r"(?m)^\w+: (.+)$", value))):
        start, end = rng.choice(fields).span(1)
        return value[:start] + json.dumps(rng.choice(_VALUES)) + value[end:]
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.08:
        return rng.choice(_VALUES)
    copy: Any = value.copy()
    place = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[place] = _reshaped(copy[place], rng)
    if rng.random() < 0.05:
        del copy[place]
    return copy


def _make_samples(folder: Path) -> None:
    with _open(folder / "exported") as memory:
        memory.teams.create("Research")
        memory.remember("Alex lives in Oslo. Alex likes tea.", key="alex")
        memory.append("alex", "Alex moved to Rome.")
        memory.schedules.create("Stand up", "0 9 * * *", key="daily")
        memory.wait()
        memory.search("Alex")
        export_folder(memory, folder / "export")
    with _open(folder / "open") as memory:
        for key in "abc":
            memory.put(key, f"first of {key}")
            memory.append(key, "more", at="2025-01-01")
            memory.put("b", "again")
            memory.delete("c")
            if key == "b":
                memory.flush()
        shutil.copytree(folder / "open/store", folder / "store", ignore=shutil.ignore_patterns("index"))


def _resealed_records(data: bytes, rng: Random) -> bytes:
    """With one record changed under a valid checksum."""
    if not (framings := list(record.FRAMING.finditer(data))):
        return _mutated(data, rng)
    framing = rng.choice(framings)
    key = re.findall(rb"(?m)^## (.+)$", data[: framing.start()])[-1]
    end = framing.end() + int(framing[2])
    body = _mutated(data[framing.end() : end], rng)
    comment = b"<!-- %016x %d -->\n" % (record.checksum(body, hash_key(key)), len(body))
    return data[: framing.start()] + comment + body + data[end:]


def _reseal_log(store: Path, rng: Random) -> None:
    path = max(store.glob("wal/*.log"))
    log = wal.Log(OsFilesystem().open(str(path), "update"), str(path), int(path.stem), 0)
    payloads = [frame.payload for frame in log.salvage(path.read_bytes(), 0)]
    at = rng.randrange(len(payloads))
    payloads[at] = rng.choice([_mutated, _resealed_records])(payloads[at], rng)
    log.drop_tail()
    end = 0
    for payload in payloads:
        end = log.append(payload, end, zero_ahead=False)


def _reseal_manifest(store: Path, rng: Random) -> None:
    body = (store / "MANIFEST").read_bytes().partition(b"\n")[2]
    body = _mutated(body, rng) if rng.random() < 0.2 else _reshaped(body.decode(), rng).encode()
    first_line = b"agent-memory format 1 checksum %016x\n" % record.checksum(body)
    (store / "MANIFEST").write_bytes(first_line + body)


def _reseal_sidecar(store: Path, rng: Random) -> None:
    path = min(store.glob("tables/*.idx"))
    *places, checksum = struct.unpack_from("<13Q", data := path.read_bytes())
    parts = [data[places[3 * part] :][: places[3 * part + 1]] for part in sidecar.PARTS]
    at = rng.choice(sidecar.PARTS)
    parts[at] = _mutated(parts[at], rng)
    path.write_bytes(sidecar.encode(parts, checksum))


def _reseal_table(store: Path, rng: Random) -> None:
    path = min(store.glob("tables/*.md"))
    path.write_bytes(data := rng.choice([_mutated, _resealed_records])(path.read_bytes(), rng))
    if rng.random() < 0.7:
        old = manifest.decode((store / "MANIFEST").read_bytes(), "")
        info = old.tables[0]._replace(size_bytes=len(data), checksum=record.checksum(data))
        (store / "MANIFEST").write_bytes(manifest.encode(old._replace(runs=(manifest.Run(False, (info,)),))))


def _damage(pattern: str, store: Path, rng: Random) -> None:
    path = max(store.glob(pattern))
    path.write_bytes(_mutated(path.read_bytes().rstrip(b"\0"), rng))


def _use_store(folder: Path) -> None:
    with _open(folder) as memory:
        for key in "abcd":
            with _may_refuse():
                memory.get(key)
                memory.history(key)
        with _may_refuse():
            list(memory.scan())
        memory.put("b", "new")
        memory.compact()


def _store(damage: Callable[[Path, Random], None], samples: Path, folder: Path, rng: Random) -> None:
    damage(store := shutil.copytree(samples / "store", folder / "store"), rng)
    shutil.copytree(store, folder / "used/store")
    with _may_refuse():
        _use_store(folder / "used")
    check_store(store)
    repair_store(store)
    if problems := check_store(store).problems:
        raise AssertionError(f"repair left a problem: {problems[0]}")
    _use_store(folder)


def _use_memories(memory: AgentMemory) -> None:
    memory.wait()
    memory.search("Alex", where={"a": {"$ne": 1}})
    memory.search("Alex")
    memory.schedules.list()
    for firing in memory.schedules.due():
        memory.schedules.acknowledge(firing.id)


def _schedule(samples: Path, folder: Path, rng: Random) -> None:
    with _open(folder) as memory:
        for number in range(20):
            when = rng.choice(_TIMES)
            when = _mutated(when.encode(), rng).decode(errors="ignore") if number % 4 else when
            zone = rng.choice(["UTC", "Pacific/Kiritimati", "America/Adak", "Europe", rng.choice(_VALUES)])
            with _may_refuse():
                memory.schedules.snooze(memory.schedules.create("Call", when, time_zone=zone).key)
            with _may_refuse():
                fields = {"type": "schedule", "schedule": when, "time_zone": zone}
                at = rng.choice([None, "2020-01-01", "0001-01-01"])
                memory.put(f"note/{number}", "Call", metadata=fields, at=at)
        _use_memories(memory)


def _where(samples: Path, folder: Path, rng: Random) -> None:
    deep: Any = 1
    for _ in range(100_000):
        deep = [deep]
    with _open(folder) as memory:
        memory.put("a", "Alex", metadata={"a": 1})
        for value in [*rng.sample(_VALUES, 8), deep, 10**5000, float("nan"), list(range(20_000))]:
            for operator in ("$eq", "$in", "$all", "$exists", "$gt", rng.choice([1, None, "$x"])):
                with _may_refuse():
                    memory.search("Alex", where={rng.choice(["a", "a", "", "\ud800"]): {operator: value}})


def _import(folder: Path, source: Path) -> None:
    with _open(folder) as memory:
        with _may_refuse():
            import_folder(memory, source)
        _use_memories(memory)
        export_folder(memory, folder / "again")


def _chats(samples: Path, folder: Path, rng: Random) -> None:
    lines = [json.dumps(_reshaped(rng.choice(_CHATS), rng)).encode() for _ in range(30)]
    (source := folder / "in").mkdir()
    (source / "a.jsonl").write_bytes(_mutated(b"\n".join(lines), rng))
    (source / "conversations.json").write_bytes(_mutated(b"[%b]" % b",".join(lines), rng))
    (source / "a.md").write_bytes(_mutated(b"---\ntags: [a]\nat: 2025-01-01\n---\n# Alex\n[[b]]", rng))
    _import(folder, source)


def _zip(samples: Path, folder: Path, rng: Random) -> None:
    with _open(folder) as memory:
        for method in [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA] * 10:
            with zipfile.ZipFile(path := folder / "a.zip", "w") as archive:
                archive.writestr(zipfile.ZipInfo("é/conversations.json"), json.dumps(_CHATS[:2]), method)
            path.write_bytes(_mutated(path.read_bytes(), rng))
            import_folder(memory, path)


def _ledger(samples: Path, folder: Path, rng: Random) -> None:
    path = shutil.copytree(samples / "export", folder / "export") / ledger.NAME
    lines = path.read_text().splitlines()
    at = rng.choice([1, rng.randrange(len(lines))])
    if rng.random() < 0.5:
        records = (fields := json.loads(lines[1]))["decisions"]["records"]
        decision = rng.choice(records)
        decision["record"] = _reshaped(decision["record"], rng)
        lines[1] = json.dumps(fields)
    else:
        lines[at] = _reshaped(lines[at], rng)
    path.write_text("\n".join(lines))
    _import(folder, folder / "export")


def _outsized(way: str, text: Callable[[], str], samples: Path, folder: Path, rng: Random) -> None:
    if "." in way:
        (folder / way).write_text(f"---\n{text()}\n---\nAlex" if way.endswith(".md") else text())
        _import(folder, folder / way)
        return
    with _open(folder) as memory:
        with _may_refuse():
            if way == "put":
                memory.put("a", f"---\n{text()}\n---\nAlex")
            else:
                memory.remember(text(), format=way)  # type: ignore[arg-type]
        _use_memories(memory)


def _zip_bomb(start: bytes, unit: bytes, samples: Path, folder: Path, rng: Random) -> None:
    with (
        zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("conversations.json", "w") as member,
    ):
        member.writelines([start, *[unit * (1024**2 // len(unit))] * 300])
    _import(folder, folder / "a.zip")


_Target = Callable[[Path, Path, Random], None]
_FILES = {"log": "wal/*.log", "table": "tables/*.md", "sidecar": "tables/*.idx", "manifest": "MANIFEST"}
_RESEALERS = (_reseal_log, _reseal_table, _reseal_sidecar, _reseal_manifest)
_RANDOM: dict[str, _Target] = {
    **{name: partial(_store, partial(_damage, pattern)) for name, pattern in _FILES.items()},
    **{f"resealed {name}": partial(_store, each) for name, each in zip(_FILES, _RESEALERS, strict=True)},
    "schedule": _schedule,
    "where": _where,
    "chats": _chats,
    "zip": _zip,
    "ledger": _ledger,
}
_FIXED: dict[str, _Target] = {
    **{
        f"outsized {way}: {name}": partial(_outsized, way, text)
        for way in ("put", "json", "yaml", "toml", "a.md", "a.json", "a.jsonl")
        for name, text in _OUTSIZED.items()
    },
    "outsized zip: text": partial(_zip_bomb, b'["', b"a"),
    "outsized zip: lists": partial(_zip_bomb, b"[[", b"[],"),
    "outsized zip: spaces": partial(_zip_bomb, b"[", b" "),
}


def _run_capped(work: Callable[[], None], answer: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        work()
        answer.send(None)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((each for each in reversed(frames) if "/agent_memory/" in each.filename), frames[-1])
        answer.send(f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}: {error!s:.150}")


def _fault_in(work: Callable[[], None]) -> str | None:
    receiver, sender = _CONTEXT.Pipe(duplex=False)
    (process := _CONTEXT.Process(target=_run_capped, args=(work, sender))).start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(_SECONDS) else f"no answer in {_SECONDS} s"
    except EOFError:
        return "the process died"
    finally:
        process.kill()
        process.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=[""], help="how their names start")
    parser.add_argument("--cases", type=int, default=300, help="for each random target")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    options, faults = parser.parse_args(), Counter[str]()
    for name in ("search.upkeep", "store.lsm.repair", "cognition.lanes", "search.retrieval"):
        importlib.import_module(f"agent_memory.{name}")  # Once, and not in each case.
    with tempfile.TemporaryDirectory() as samples:
        if fault := _fault_in(partial(_make_samples, Path(samples))):
            sys.exit(f"the samples could not be made: {fault}")
        for name, target in (_RANDOM | _FIXED).items():
            if not name.startswith(tuple(options.targets)):
                continue
            started, cases = time.perf_counter(), options.cases if name in _RANDOM else 1
            for seed in range(options.seed, options.seed + cases):
                with tempfile.TemporaryDirectory() as folder:
                    if fault := _fault_in(partial(target, Path(samples), Path(folder), Random(seed))):
                        faults[name] += 1
                        print(f"FAULT {name}, seed {seed}: {fault}", flush=True)
            print(
                f"{name}: {faults[name]} of {cases} failed, {time.perf_counter() - started:.1f} s", flush=True
            )
    sys.exit(bool(faults.total()))


if __name__ == "__main__":
    main()
