"""Several `agent-memory serve --merge` processes on one PostgreSQL: under faults, and against the clock.

    AGENT_MEMORY_TEST_POSTGRES=BIN uv run python -m bench.nodes [faults|speed|idle] [--faults 60] [--seed 0]

It starts a server of its own from the programs in BIN. The model is a script behind a local HTTP server.

faults  Clients write through all nodes, while nodes are killed or frozen and PostgreSQL is restarted or
        crashed. Then it checks each acknowledged write, each summary, the event feed and the budget.
speed   One node and then three merge a backlog, with default settings and a model that takes two seconds.
        The time runs from the model's first request to the last summary.
idle    Counts the statements of a node that has nothing to do.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx

from agent_memory import AgentMemory
from bench.harness import figure, print_machine, print_table
from tests.support.postgres import Server, sql

FAULTS = ("kill a node", "restart PostgreSQL", "crash PostgreSQL", "freeze a node")

_TOKEN = "a-token-for-this-run"
_TOKENS_PER_CALL = 10
_HASTY = "[background]\nmerge_after_seconds = 0.2\n[compaction]\nlease_seconds = 2.0\n"
_WRITERS, _VERSIONS_PER_KEY = 3, 4


class Model(ThreadingHTTPServer):
    """Answers with the text as it is now. Each node's base URL names it."""

    request_queue_size = 64

    def __init__(self, seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), _Answer)
        self.seconds = seconds
        self.calls: list[tuple[float, str]] = []
        """When, and by which node."""


class _Answer(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        with suppress(OSError, json.JSONDecodeError):  # Its node has been killed.
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.calls.append((time.monotonic(), self.path.split("/")[1]))
            time.sleep(self.server.seconds)
            text = json.loads(request["messages"][-1]["content"])["current"]["text"]
            choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
            usage = {
                "prompt_tokens": _TOKENS_PER_CALL,
                "completion_tokens": 0,
                "total_tokens": _TOKENS_PER_CALL,
            }
            body = json.dumps({"choices": [choice], "usage": usage}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Node:
    def __init__(self, name: str, store: str, model: Model, config: Path) -> None:
        self.name, self.url = name, ""
        self._command = [sys.executable, "-m", "agent_memory", "serve", "--merge", "--json", "--port", "0"]
        self._command += ["--model", "script", "--base-url", f"http://127.0.0.1:{model.server_port}/{name}"]
        self._command += ["--data-dir", store]
        self._environment = os.environ | {"AGENT_MEMORY_TOKEN": _TOKEN, "AGENT_MEMORY_CONFIG": str(config)}
        self._log = config.with_name(f"{name}.log")
        self.start()

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=subprocess.PIPE, stderr=log, env=self._environment
            )

    def wait_until_serving(self) -> None:
        assert self.process.stdout
        line = self.process.stdout.readline()
        assert line, self._log.read_text()
        self.url = json.loads(line)["url"]

    def kill(self) -> None:
        with self.process:
            self.process.kill()


@contextmanager
def cluster(
    store: str, size: int, model_seconds: float, settings: str = ""
) -> Iterator[tuple[list[Node], Model]]:
    with ExitStack() as stack:
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "config.toml")
        config.write_text(settings)
        model = stack.enter_context(Model(model_seconds))
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        stack.callback(model.shutdown)
        nodes = []
        for number in range(size):
            nodes.append(node := Node(f"node{number}", store, model, config))
            stack.callback(node.kill)
        for node in nodes:
            node.wait_until_serving()
        yield nodes, model


class Acknowledged(NamedTuple):
    namespace: str
    key: str
    seq: int
    text: str


class Outcome(NamedTuple):
    acknowledged: int
    summaries: int
    model_calls: Counter[str]
    """By node."""
    lost: list[Acknowledged]
    missing_from_events: list[Acknowledged]
    merged_twice: list[tuple[str, str]]
    uncharged_tokens: int


def under_faults(server: Server, seed: int, faults: int) -> Outcome:
    """Every kind of fault comes once before any comes again. It ends when the nodes have merged every key."""
    store, chance, done = server.new_store(), random.Random(seed), threading.Event()
    acknowledged: list[Acknowledged] = []
    with AgentMemory(store) as creator:
        cursor = creator.events.everywhere().cursor()
    with (
        cluster(store, 3, 0.15, _HASTY) as (nodes, model),
        ThreadPoolExecutor(_WRITERS) as pool,
    ):
        writers = [pool.submit(_write, nodes, seed, number, acknowledged, done) for number in range(_WRITERS)]
        try:
            rounds = (fault for _ in count() for fault in chance.sample(FAULTS, len(FAULTS)))
            for _ in range(faults):
                _cause(next(rounds), server, nodes, _next_caller(nodes, model), chance)
            _next_caller(nodes, model)
        finally:
            done.set()
            for writer in writers:
                writer.result()
        _until(lambda: not _unmerged(store), "the nodes left keys unmerged")
    return _audit(store, acknowledged, cursor, model)


def _write(
    nodes: list[Node], seed: int, writer: int, acknowledged: list[Acknowledged], done: threading.Event
) -> None:
    chance = random.Random(f"{seed}/{writer}")
    with httpx.Client(headers={"Authorization": f"Bearer {_TOKEN}"}, trust_env=False, timeout=1) as client:
        for number in count():
            if done.wait(0.06):
                return
            # The writers share their keys, so that puts race each other as well as merges.
            index = number // _VERSIONS_PER_KEY + chance.randrange(2)
            namespace, key, text = f"tenant{index % 3}", f"k{index}", f"The code is {writer}{number}."
            with suppress(httpx.TransportError):
                url = f"{chance.choice(nodes).url}/api/v1/keys/{key}"
                reply = client.put(url, params={"entity_id": namespace}, json={"text": text})
                assert reply.status_code in (200, 503), reply.text
                if reply.is_success:
                    acknowledged.append(Acknowledged(namespace, key, reply.json()["seq"], text))


def _next_caller(nodes: list[Node], model: Model) -> Node:
    """It is in the middle of a merge."""
    wanted = len(model.calls) + 4
    _until(lambda: len(model.calls) >= wanted, "merging did not resume")
    return next(node for node in nodes if node.name == model.calls[-1][1])


def _cause(fault: str, server: Server, nodes: list[Node], victim: Node, chance: random.Random) -> None:
    time.sleep(chance.uniform(0, 0.2))
    if fault == "kill a node":
        victim.kill()
        victim.start()
        victim.wait_until_serving()
    elif fault == "freeze a node":
        victim.process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)  # Past its leases, so that it wakes with a merge that another node has made.
        victim.process.send_signal(signal.SIGCONT)
    else:
        (server.stop if fault == "restart PostgreSQL" else server.kill)()
        time.sleep(chance.uniform(0, 0.5))
        server.start()


def _audit(store: str, acknowledged: list[Acknowledged], cursor: str, model: Model) -> Outcome:
    with AgentMemory(store) as memory:
        histories = {
            (name, key): memory.namespace(name).history(key)
            for name in memory.namespaces()
            for key in memory.namespace(name).keys()  # noqa: SIM118
        }
        announced = set()
        while (page := memory.events.everywhere().poll(cursor)).cursor != cursor:
            announced |= {(event.namespace, event.key, event.seq) for event in page.events}
            cursor = page.cursor
        charged = memory.spending(everywhere=True).total
    stored = {(*name, each.seq, each.text) for name, history in histories.items() for each in history}
    summaries = Counter(
        (name, each.covers) for name, history in histories.items() for each in history if each.covers
    )
    return Outcome(
        len(acknowledged),
        summaries.total(),
        Counter(node for _, node in model.calls),
        [each for each in acknowledged if each not in stored],
        [each for each in acknowledged if each[:3] not in announced],
        [name for (name, _), times in summaries.items() if times > 1],
        max(len(model.calls) * _TOKENS_PER_CALL - charged, 0),
    )


def _unmerged(store: str) -> int:
    """Keys with several versions whose newest no summary covers."""
    query = """SELECT count(*) FROM (
        SELECT FROM records WHERE NOT is_internal GROUP BY namespace, space, key
        HAVING count(*) > 1
            AND max(seq) FILTER (WHERE kind = 'put') > coalesce(max((summary::json #>> '{0,1}')::bigint), 0)
    ) AS unmerged"""
    return int(sql(store, query)[0][0])


def _until(condition: Callable[[], object], failure: str, seconds: float = 90) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.05)


def merging_seconds(server: Server, size: int, keys: int) -> tuple[float, int]:
    """And the model's calls."""
    with cluster(store := server.new_store(), size, 2.0) as (_, model):
        with AgentMemory(store) as memory:
            memory.put_many((f"k{key}", f"The code is {code}.") for key in range(keys) for code in (1, 2))
        _until(lambda: len(model.calls) >= keys, "merging stalled", 120 + keys)
        _until(lambda: not _unmerged(store), "merging stalled")
        return time.monotonic() - model.calls[0][0], len(model.calls)


def idle_statements_per_second(seconds: float = 20) -> float:
    with Server(log_statement="all") as server, cluster(server.new_store(), 1, 0):
        time.sleep(15)
        before = len((log := server.folder / "log").read_text())
        time.sleep(seconds)
        return float(log.read_text()[before:].count(" LOG: ")) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=["faults", "speed", "idle"])
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keys", type=int, default=240)
    args = parser.parse_args()
    print_machine()
    if args.part in (None, "idle"):
        print(f"An idle node sends {figure(idle_statements_per_second())} statements a second.")
    with Server(fsync="on") as server:
        if args.part in (None, "speed"):
            results = {size: merging_seconds(server, size, args.keys) for size in (1, 3)}
            rows = [
                [str(size), figure(seconds), str(calls), f"{results[1][0] / seconds:.2f}"]
                for size, (seconds, calls) in results.items()
            ]
            print_table(f"Merging {args.keys} keys", ["Nodes", "Seconds", "Model calls", "Speed-up"], rows)
        if args.part in (None, "faults"):
            outcome = under_faults(server, args.seed, args.faults)
            rows = [[name.replace("_", " "), str(value)] for name, value in outcome._asdict().items()]
            print_table(f"After {args.faults} faults, with seed {args.seed}", ["What", "Found"], rows)
            sys.exit(any(outcome[3:]))


if __name__ == "__main__":
    main()
