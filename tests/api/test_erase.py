"""Erased means in no file: not as text, key, index term or vector."""

import struct
import threading

import numpy as np
import pytest
from helpers import config, contents, files_holding

from agent_memory import AgentMemory, SemanticCompactor
from agent_memory.search import segment_file, terms
from agent_memory.store.lsm.filesystem import OsFilesystem

WORD, KEY, TENANT = "xylograph", "secrets/quagmire", "zeppelin"
VECTOR = np.linspace(1, 2, 16) / np.linalg.norm(np.linspace(1, 2, 16))


class MarkingEmbedder:
    name = "marking"

    def embed(self, texts):
        return [VECTOR if WORD in text else np.eye(16)[0] for text in texts]


def traces(folder):
    data = b"".join(name.encode() + content for name, content in contents(folder).items())
    forms = {"text": WORD.encode(), "key": b"quagmire", "tenant": TENANT.encode()}
    forms["vector"] = VECTOR.astype(np.float16).tobytes()
    # Terms are stored as hashes, so they are listed.
    listed = b"".join(
        segment_file.load(path).postings[0].tobytes() for path in folder.glob("index/*/*.segment")
    )
    hashed = {
        f"term {word}" for word in (WORD, "quagmire") if struct.pack("<Q", terms.of_text(word)[0]) in listed
    }
    return hashed | {name for name, form in forms.items() if form in data}


@pytest.mark.parametrize("place", ["log", "table", "deleted"])
@pytest.mark.parametrize(
    ("erase", "left"),
    [
        (lambda space, seq: space.erase(KEY, seq=seq), {"key", "term quagmire", "tenant"}),
        (lambda space, seq: space.erase(KEY), {"tenant"}),
        (lambda space, seq: space.erase(prefix="secrets"), {"tenant"}),
        (lambda space, seq: space.erase_all(), set()),
    ],
    ids=["version", "key", "prefix", "namespace"],
)
def test_erase_leaves_no_trace(folder, erase, left, place):
    options = {"compactor": SemanticCompactor(provider="local"), "embedder": MarkingEmbedder()}
    with AgentMemory(folder, config=config(), **options) as memory:
        space = memory.namespace(TENANT)
        memory.put("other", "stays")
        space.put("neighbour", "stays")
        seq = space.put(KEY, f"The password is {WORD}.", metadata={"hint": WORD})
        space.index()
        space.put(KEY, "There is no password.")
        if place != "log":
            memory.compact()
            assert WORD in space.get(KEY), "a summary repeats it"
        space.index()
        assert len(traces(folder)) == 6
        if place == "deleted":
            space.delete(KEY)
            left = left & {"tenant"}
        erase(space, seq)
        assert traces(folder) == left
        assert memory.get("other") == "stays"
        assert not any(WORD in hit.text + hit.passage for hit in space.search("password"))
    assert traces(folder) == left


class Watching(OsFilesystem):
    on_new_table = staticmethod(lambda: None)

    def open(self, path, mode):
        if mode == "create" and path.endswith(".md"):
            self.on_new_table()
        return super().open(path, mode)


def test_erasing_one_of_5000_tenants_rewrites_little_and_blocks_nobody(folder):
    filesystem = Watching()
    with AgentMemory(folder, config=config(durability="process"), filesystem=filesystem) as memory:
        for tenant in range(5000):
            memory.namespace(f"t{tenant}").put_many({f"k{n}": f"of <{tenant}> " * 60 for n in range(3)})
        memory.compact()
        before, other, served = memory.inspect()["tables"], memory.namespace("t1"), []

        def serve_another_tenant():
            thread = threading.Thread(target=lambda: served.append((other.put("k", "x"), other.get("k0"))))
            thread.start()
            thread.join(20)
            assert served, "it was blocked while a table was rewritten"

        filesystem.on_new_table = serve_another_tenant
        memory.namespace("t2500").erase_all()
        filesystem.on_new_table = lambda: None
        rewritten = [table for table in before if table not in memory.inspect()["tables"]]
        assert served and len(rewritten) == 1 and len(before) >= 8
        assert not files_holding(folder, "<2500>")
        assert len(memory.namespaces()) == 4999
