"""Three key-value stores behind one interface, each set up as its own documentation advises.

The peers keep only the newest text of a key, compress nothing, and get eight times Agent Memory's cache.
"""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

from agent_memory import AgentMemory, Config

_PEER_CACHE_BYTES = 256 * 1024 * 1024


class Contender(Protocol):
    def __init__(self, folder: Path, synced: bool) -> None: ...

    def writer(self) -> Callable[[str, str], object]:
        """For the calling thread."""

    def reader(self) -> Callable[[str], str | None]: ...

    def scan(self) -> Iterable[tuple[str, str]]: ...

    def settle(self) -> None:
        """Finishes the flushes and compactions that the writes so far have made due."""

    def compact(self) -> None: ...

    def close(self) -> None: ...


class Ours:
    def __init__(self, folder: Path, synced: bool) -> None:
        config = Config()
        config.lsm.durability = "disk" if synced else "process"
        self._memory = AgentMemory(folder, config=config)

    def writer(self) -> Callable[[str, str], object]:
        return self._memory.put

    def reader(self) -> Callable[[str], str | None]:
        return self._memory.get

    def scan(self) -> Iterable[tuple[str, str]]:
        return self._memory.scan()

    def settle(self) -> None:
        self._memory.wait()

    def compact(self) -> None:
        self._memory.compact()

    def close(self) -> None:
        self._memory.close()


class RocksDB:
    def __init__(self, folder: Path, synced: bool) -> None:
        import rocksdict

        tables = rocksdict.BlockBasedOptions()
        tables.set_bloom_filter(10, False)
        tables.set_block_cache(rocksdict.Cache(_PEER_CACHE_BYTES))
        options = rocksdict.Options()
        options.set_block_based_table_factory(tables)
        options.set_compression_type(rocksdict.DBCompressionType.none())
        self._db = rocksdict.Rdict(str(folder), options)
        writing = rocksdict.WriteOptions()
        writing.sync = synced
        self._db.set_write_options(writing)

    def writer(self) -> Callable[[str, str], object]:
        put: Callable[[str, str], object] = self._db.put
        return put

    def reader(self) -> Callable[[str], str | None]:
        get: Callable[[str], str | None] = self._db.get
        return get

    def scan(self) -> Iterable[tuple[str, str]]:
        items: Iterable[tuple[str, str]] = self._db.items()
        return items

    def settle(self) -> None:
        self._db.flush()
        counts = "rocksdb.compaction-pending", "rocksdb.num-running-compactions"
        while any(map(self._db.property_int_value, counts)):
            time.sleep(0.001)

    def compact(self) -> None:
        self._db.compact_range(None, None)

    def close(self) -> None:
        self._db.close()


class SQLite:
    def __init__(self, folder: Path, synced: bool) -> None:
        folder.mkdir(exist_ok=True)
        self._db = sqlite3.connect(folder / "memories.db", isolation_level=None, check_same_thread=False)
        self._db.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = {"FULL" if synced else "NORMAL"};
            PRAGMA cache_size = -{_PEER_CACHE_BYTES // 1024};
            PRAGMA mmap_size = {2**31};
            CREATE TABLE IF NOT EXISTS memories (key TEXT PRIMARY KEY, text TEXT);
        """)
        self._lock = threading.Lock()  # Faster than a connection for each thread, whose busy handler sleeps.

    def writer(self) -> Callable[[str, str], object]:
        execute, lock = self._db.cursor().execute, self._lock

        def put(key: str, text: str) -> None:
            with lock:
                execute("INSERT OR REPLACE INTO memories VALUES (?, ?)", (key, text))

        return put

    def reader(self) -> Callable[[str], str | None]:
        execute = self._db.cursor().execute

        def get(key: str) -> str | None:
            row = execute("SELECT text FROM memories WHERE key = ?", (key,)).fetchone()
            return row[0] if row else None

        return get

    def scan(self) -> Iterable[tuple[str, str]]:
        return self._db.execute("SELECT key, text FROM memories ORDER BY key")

    def settle(self) -> None:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def compact(self) -> None:
        self._db.execute("VACUUM")
        self.settle()

    def close(self) -> None:
        self._db.close()


CONTENDERS: dict[str, type[Contender]] = {"Agent Memory": Ours, "RocksDB": RocksDB, "SQLite": SQLite}
