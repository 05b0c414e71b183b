"""A real store with a searcher on it, and a fast embedder for tests that need many vectors."""

import re
import struct
from datetime import UTC, datetime
from functools import cache
from zlib import crc32

import numpy as np

from agent_memory.clock import system_clock
from agent_memory.paths import is_url
from agent_memory.search import terms
from agent_memory.search.config import SearchConfig
from agent_memory.search.folder_searcher import FolderSearcher
from agent_memory.search.postgres.searcher import PostgresSearcher
from agent_memory.store.lsm.config import LSMConfig
from agent_memory.store.opening import open_store
from agent_memory.store.records import Summary, Write


@cache
def word_vector(word, dimensions):
    return np.random.default_rng(crc32(word.encode())).standard_normal(dimensions, np.float32)


class WordEmbedder:
    """A text's vector is the sum of a random vector for each of its words. Remembers what it was given."""

    def __init__(self, name="words", dimensions=64):
        self.name, self.dimensions, self.seen = name, dimensions, []

    def vector(self, text):
        vector = sum(word_vector(word, self.dimensions) for word in re.findall(r"\w+", text.lower()) or [""])
        return vector / np.linalg.norm(vector)

    def embed(self, texts):
        self.seen += texts
        return [self.vector(text) for text in texts]


class Rig:
    def __init__(self, path, embedder, read_only=False, **settings):
        self.path, self.embedder = path, embedder
        self.store = open_store(str(path), LSMConfig(read_only=read_only), system_clock)
        parts = SearchConfig(**settings), system_clock, embedder
        if is_url(str(path)):
            self.searcher = PostgresSearcher(self.store, *parts)
        else:
            self.searcher = FolderSearcher(self.store, path / "index", *parts)
            self.searcher.recover()
        self.is_closed = False

    def put(self, key, text, at=None, namespace="", kind="put"):
        return self.store.write(namespace, [Write(kind, key, text, at and day(at))])

    def put_all(self, texts, namespace=""):
        self.store.write(namespace, [Write("put", key, text) for key, text in texts.items()])

    def summarize(self, key, text):
        history = self.store.history("", key)
        sources = tuple(version.seq for version in history if version.is_original)
        return self.store.summarize("", key, Summary(text, sources, history[-1].seq, "test"))

    def erase(self, key, seq=None, namespace=""):
        with self.searcher.erasing(namespace, keys=[key]):
            self.store.erase(namespace, key, seq)

    def erase_prefix(self, prefix, namespace=""):
        with self.searcher.erasing(namespace, prefix=prefix):
            self.store.erase_prefix(namespace, prefix)

    def search(self, query, limit=10, namespaces=("",), as_of=None, **options):
        return self.searcher.search(namespaces, query, limit, as_of=as_of and day(as_of), **options)

    def keys(self, query, limit=10, **options):
        return [hit.key for hit in self.search(query, limit, **options)]

    def keyword_keys(self, query, **options):
        return [hit.key for hit in self.search(query, **options) if hit.why["keywords"]]

    def work(self):
        for _ in range(10_000):
            if not self.searcher.step(idle=True):
                return
        raise AssertionError("the background work does not end")

    def index_files(self):
        return sorted(path for path in (self.path / "index").rglob("*") if path.is_file())

    def traces(self, word):
        """In which forms the index files hold a memory whose whole text is this word."""
        data = b"".join(path.read_bytes() for path in self.index_files())
        forms = {
            "text": word.encode(),
            "term": struct.pack("<Q", terms.of_text(word)[0]),
            "vector": self.embedder.vector(word).astype(np.float16).tobytes(),
        }
        # Any quarter of a vector counts, in case normalising it again rounded one number differently.
        pieces = {name: [form] for name, form in forms.items()}
        pieces["vector"] = [forms["vector"][start : start + 32] for start in range(0, 128, 32)]
        return {name for name in forms if any(piece in data for piece in pieces[name])}

    def close(self):
        if not self.is_closed:
            self.is_closed = True
            self.searcher.close()
            self.store.close()


def day(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def filler(count, prefix="filler"):
    """Distinct texts of eight words."""
    words = np.random.default_rng(count).integers(2000, size=(count, 8)).tolist()
    return {f"{prefix}/{number}": " ".join(f"w{word}" for word in row) for number, row in enumerate(words)}
