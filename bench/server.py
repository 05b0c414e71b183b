"""Loads `agent-memory serve` and `chroma run` on loopback, one after the other, with 32 clients.

    uv run --group peers python -m bench.server [--memories 10000] [--requests 3000] [--data DATA]

Both run with their defaults, and ours again with a worker for each core. They
get the same texts from the same thin keep-alive client, on this machine.
The embedder is the default one. Our server runs it; Chroma's does not embed, so its clients run it.
Chroma's writes are searchable when acknowledged. Ours are synced to disk, and a later search embeds them
first, so "writes, embedded" also times `/index`. The last column leaves Chroma's embedding out altogether.
Any failed request ends the run. DATA is as for `bench.search`.
"""

import argparse
import asyncio
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import uvloop
from pydantic_core import from_json, to_json

from agent_memory import LocalEmbedder
from bench.harness import figure, percentile, print_machine, print_table
from bench.search import LIMIT, QUERIES, from_conversations, generated

CLIENTS = 32
_BATCH = _WARM_UP = 500
_CHROMA = "/api/v2/tenants/default_tenant/databases/default_database/collections"


class Work(NamedTuple):
    memories: list[str]
    writes: list[str]
    queries: list[str]


class Run(NamedTuple):
    seconds: float
    latencies: list[float]

    def __str__(self) -> str:
        rate, slowest = len(self.latencies) / self.seconds, 1000 * percentile(self.latencies, 0.99)
        return f"{figure(rate)} ({figure(slowest)} ms)"


class Connection(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    token: str

    async def call(self, method: str, path: str, data: object) -> Any:
        body = to_json(data)
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self.writer.write(head.encode() + body)
        reply = (await self.reader.readuntil(b"\r\n\r\n")).lower()
        body = await self.reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
        if not reply.startswith(b"http/1.1 2"):
            raise RuntimeError(f"{method} {path}: {reply!r} {body!r}")
        return from_json(body)


class Target(NamedTuple):
    port: int
    token: str = "none"

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            yield Connection(reader, writer, self.token)
        finally:
            writer.close()

    async def call(self, method: str, path: str, data: object = None) -> Any:
        async with self.connection() as connection:
            return await connection.call(method, path, data)

    async def under_load(self, request: Callable[[Connection, int], Awaitable[None]], count: int) -> Run:
        numbers, latencies = iter(range(count)), []

        async def client() -> None:
            async with self.connection() as connection:
                for number in numbers:
                    sent = perf_counter()
                    await request(connection, number)
                    latencies.append(perf_counter() - sent)

        start = perf_counter()
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        return Run(perf_counter() - start, latencies)


@contextmanager
def running(*command: object, **environment: str) -> Iterator[int]:
    """Adds `--port`, and gives the port once it accepts connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    os.sync()
    with subprocess.Popen(words, env=os.environ | environment, stdout=subprocess.DEVNULL) as process:
        try:
            while not _accepts(port):
                try:
                    raise SystemExit(f"{words[0]} ended with code {process.wait(0.1)}")
                except subprocess.TimeoutExpired:
                    continue
            yield port
        finally:
            process.terminate()


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def expect(found: int, wanted: int, what: str) -> None:
    if found != wanted:
        raise RuntimeError(f"{found} {what} in place of {wanted}")


async def ours(folder: str, work: Work, workers: int) -> list[Run]:
    async def write(connection: Connection, number: int) -> None:
        await connection.call("PUT", f"/api/v1/keys/w/{number}", {"text": work.writes[number]})

    async def search(connection: Connection, number: int) -> None:
        found = await connection.call(
            "POST", "/api/v1/query", {"query": work.queries[number], "limit": LIMIT}
        )
        expect(len(found["hits"]), LIMIT, "hits")
        expect(found["vectors_behind"], 0, "passages with no vector")

    token, program = secrets.token_hex(), Path(sys.executable).with_name("agent-memory")
    with running(
        program, "serve", "--data-dir", folder, "--workers", workers, AGENT_MEMORY_TOKEN=token
    ) as port:
        server = Target(port, token)
        items = [{"key": f"m/{number}", "text": text} for number, text in enumerate(work.memories)]
        for start in range(0, len(items), _BATCH):
            await server.call("POST", "/api/v1/batch", {"items": items[start : start + _BATCH]})
        await server.call("POST", "/api/v1/index")
        await server.under_load(search, _WARM_UP)

        started = perf_counter()
        writes = await server.under_load(write, len(work.writes))
        await server.call("POST", "/api/v1/index")
        embedded = writes._replace(seconds=perf_counter() - started)
        searches = await server.under_load(search, len(work.queries))
        expect(
            (await server.call("GET", "/api/v1/store/stats"))["keys"], len(items) + len(work.writes), "keys"
        )
    return [writes, embedded, searches]


async def chroma(folder: str, work: Work, known: dict[str, list[float]], embeds: bool) -> list[Run]:
    """Unless it `embeds`, its clients look each vector up."""
    embedder, cores = LocalEmbedder(), ThreadPoolExecutor(os.cpu_count())

    async def vectors_of(text: str) -> Any:
        if not embeds:
            return [known[text]]
        return (await asyncio.get_running_loop().run_in_executor(cores, embedder.embed, [text])).tolist()

    async def write(connection: Connection, number: int) -> None:
        text = work.writes[number]
        record = {"ids": [f"w/{number}"], "documents": [text], "embeddings": await vectors_of(text)}
        await connection.call("POST", f"{path}/add", record)

    async def search(connection: Connection, number: int) -> None:
        query = {"query_embeddings": await vectors_of(work.queries[number]), "n_results": LIMIT}
        query["include"] = ["documents", "metadatas", "distances"]
        expect(len((await connection.call("POST", f"{path}/query", query))["ids"][0]), LIMIT, "hits")

    program = Path(sys.executable).with_name("chroma")
    with cores, running(program, "run", "--path", folder, ANONYMIZED_TELEMETRY="False") as port:
        server, settings = Target(port), {"name": "memories", "configuration": {"hnsw": {"space": "cosine"}}}
        path = f"{_CHROMA}/{(await server.call('POST', _CHROMA, settings))['id']}"
        for start in range(0, len(work.memories), _BATCH):
            texts = work.memories[start : start + _BATCH]
            ids, vectors = [f"m/{start + n}" for n in range(len(texts))], [known[text] for text in texts]
            await server.call("POST", f"{path}/add", {"ids": ids, "documents": texts, "embeddings": vectors})
        await server.under_load(search, _WARM_UP)

        writes = await server.under_load(write, len(work.writes))
        searches = await server.under_load(search, len(work.queries))
        expect(await server.call("GET", f"{path}/count"), len(work.memories) + len(work.writes), "records")
    return [writes, writes, searches]


def work_of(memories: int, requests: int, data: Path | None) -> tuple[Work, dict[str, list[float]]]:
    """With each text's vector. Generated texts are cut to about as many tokens as real ones have."""
    count = memories + requests + QUERIES
    if data:
        corpus = from_conversations(data, count)
        texts, vectors = corpus.texts, corpus.vectors
    else:
        words = [text.split() for text in generated(count).texts]
        texts = [" ".join(each[: 8 if number < count - QUERIES else 4]) for number, each in enumerate(words)]
        vectors = LocalEmbedder().embed(texts)
    work = Work(texts[:memories], texts[memories:-QUERIES], list(islice(cycle(texts[-QUERIES:]), requests)))
    return work, dict(zip(texts, vectors.tolist(), strict=True))


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--requests", type=int, default=3000)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args(argv)
    work, known = work_of(args.memories, args.requests, args.data)
    cores = os.cpu_count() or 1
    with tempfile.TemporaryDirectory() as folder:
        columns = {
            "Agent Memory": uvloop.run(ours(f"{folder}/ours", work, 1)),
            f"With {cores} workers": uvloop.run(ours(f"{folder}/workers", work, cores)),
            "Chroma": uvloop.run(chroma(f"{folder}/embedding", work, known, embeds=True)),
            "Chroma, given vectors": uvloop.run(chroma(f"{folder}/given", work, known, embeds=False)),
        }
    print_machine()
    rows = zip(["Writes, acknowledged", "Writes, embedded", "Searches"], *columns.values(), strict=True)
    title = f"Requests a second (99th percentile), {CLIENTS} clients, {args.memories:,} memories"
    print_table(title, ["", *columns], ([*map(str, row)] for row in rows))


if __name__ == "__main__":
    main()
