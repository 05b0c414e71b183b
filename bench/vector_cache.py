"""The default embedder, with its vectors kept in a file: embedding the sets takes longer than all else."""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from agent_memory.models.embedder_local import LocalEmbedder


class CachingEmbedder:
    def __init__(self, path: Path | None) -> None:
        self._embedder, self._lock = LocalEmbedder(), threading.Lock()
        self.name = self._embedder.name
        self._db = sqlite3.connect(path or ":memory:", timeout=60, check_same_thread=False)
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        digests = [xxh3_128_digest(f"{self.name} {text}".encode()) for text in texts]
        with self._lock, self._db:
            query = "SELECT digest, vector FROM vectors WHERE digest = ?"
            known = dict(row for digest in digests for row in self._db.execute(query, [digest]))
            missing = {
                digest: text for digest, text in zip(digests, texts, strict=True) if digest not in known
            }
            if missing:
                new = dict(
                    zip(
                        missing,
                        map(np.ndarray.tobytes, self._embedder.embed(list(missing.values()))),
                        strict=True,
                    )
                )
                self._db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
                known |= new
        return np.array([np.frombuffer(known[digest], np.float32) for digest in digests])
