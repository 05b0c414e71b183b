import threading

import pytest
from helpers import config, contents

from agent_memory import AgentMemory, InvalidInputError, check_store


class CountingEmbedder:
    name, texts = "counting", 0

    def embed(self, texts):
        self.texts += len(texts)
        return [[1.0, len(text)] for text in texts]


def test_a_backup_of_a_busy_store_is_one_instant_of_it(folder, tmp_path):
    acknowledged, stop = [0], threading.Event()

    def write():
        while not stop.is_set():
            number = acknowledged[0] + 1
            memory.put_many({"last": str(number), f"numbers/{number}": "x" * 500})
            acknowledged[0] = number

    with AgentMemory(folder, config=config(memtable_bytes=10_000, level0_runs=2)) as memory:
        writer = threading.Thread(target=write)
        writer.start()
        try:
            copies = [(acknowledged[0], memory.backup(tmp_path / f"copy-{number}")) for number in range(20)]
        finally:
            stop.set()
            writer.join()
    for at_least, path in copies:
        assert check_store(path).problems == []
        with AgentMemory(path) as copy:
            assert at_least <= int(copy.get("last") or 0) == len(list(copy.keys("numbers")))
            assert len(copy.history("last")) == int(copy.get("last") or 0)
            copy.put("new", "the copy takes writes")


def test_a_backup_has_every_namespace_and_needs_no_embedding(folder, tmp_path):
    with AgentMemory(folder, embedder=CountingEmbedder()) as memory:
        memory.namespace("n").put_many({"k": "one", "l": "two"})
        memory.namespace("n").index()
        memory.backup(tmp_path / "copy")
    with AgentMemory(tmp_path / "copy", embedder=(embedder := CountingEmbedder())) as copy:
        assert copy.namespace("n").search("two")[0].key == "l"
    assert embedder.texts == 1


@pytest.mark.parametrize("target", ["store", "store/inside", "other", "notes", "notes/file.md", ""])
@pytest.mark.folder_only
def test_a_backup_overwrites_nothing(memory, tmp_path, target):
    AgentMemory(tmp_path / "other").close()
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/file.md").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InvalidInputError):
        memory.backup(target and tmp_path / target)
    assert contents(tmp_path) == before
