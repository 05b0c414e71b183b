"""With the real model, which the first run downloads."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from agent_memory import AgentMemory, Config, LocalReranker, ModelConfig
from agent_memory.errors import ModelError
from agent_memory.models.embedder_local import SOURCE, LocalEmbedder


def test_memories_are_found_by_meaning(open_rig):
    rig = open_rig(embedder=None)
    rig.put_all(
        {"a": "My puppy chews shoes.", "b": "Quarterly revenue fell.", "c": "The train leaves at noon."}
    )
    for query, key in [("dog", "a"), ("company earnings", "b"), ("railway timetable", "c")]:
        hit = rig.search(query)[0]
        assert (hit.key, hit.why["keywords"]) == (key, 0)


def test_a_texts_vector_does_not_depend_on_its_batch():
    embedder = LocalEmbedder()
    texts = ["", "long " * 5000, *(f"note number {number}" for number in range(40))]
    together = embedder.embed(texts)
    assert np.array_equal(together[7], embedder.embed([texts[7]])[0])
    assert np.allclose(np.linalg.norm(together, axis=1), 1)


def test_the_model_can_come_from_a_folder(tmp_path, monkeypatch):
    expected = LocalEmbedder().embed(["hello"])
    for path in SOURCE.locate(None):
        shutil.copy(path, tmp_path)
    monkeypatch.setenv("AGENT_MEMORY_MODEL_DIR", str(tmp_path))
    assert np.array_equal(LocalEmbedder().embed(["hello"]), expected)
    (tmp_path / "model_quantized.onnx").write_text("not a network")
    with pytest.raises(ModelError, match="could not be loaded"):
        LocalEmbedder().embed(["hello"])


def test_without_the_model_search_says_why_and_the_rest_works(open_rig, tmp_path):
    rig = open_rig(embedder=None, model_dir=tmp_path / "nowhere")
    rig.put("note", "text")
    with pytest.raises(
        ModelError, match=r"nowhere has no onnx/model_quantized\.onnx.*AGENT_MEMORY_MODEL_DIR"
    ):
        rig.search("text")
    assert rig.store.get("", "note") == "text"
    rig.erase("note")
    assert rig.store.get("", "note") is None


def test_a_cached_model_needs_no_hub_and_a_failed_download_is_explained(tmp_path):
    SOURCE.locate(None)
    requests = []

    class Refusing(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            self.send_error(403)

        do_GET = do_HEAD

    def locate(**variables):
        script = "from agent_memory.models.embedder_local import SOURCE; SOURCE.locate(None)"
        environment = {**os.environ, "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", **variables}
        environment |= {
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        }
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)

    with HTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        assert (locate().returncode, requests) == (0, [])
        failure = locate(HF_HUB_CACHE=str(tmp_path), AGENT_MEMORY_MODEL_DIR="", HF_HUB_OFFLINE="0").stderr
        hub.shutdown()
    assert "ModelError: the embedding model could not be downloaded: 403" in failure
    assert "AGENT_MEMORY_MODEL_DIR" in failure


def test_the_multilingual_model_finds_across_languages_and_stays_the_stores_own(folder):
    with AgentMemory(folder, config=Config(models={"embed": ModelConfig(model="multilingual")})) as memory:
        memory.put_many(
            {"dog": "Der Hund schläft im Garten.", "train": "火车晚点了。", "bread": "J'ai acheté du pain."}
        )
        memory.index()
    with AgentMemory(folder) as memory:
        found = [memory.search(query)[0].key for query in ("a sleeping puppy", "rail delays", "パンを買った")]
        assert found == ["dog", "train", "bread"]


def test_the_local_reranker_prefers_the_answer():
    passages = ["Berlin is known for its museums.", "About 3.7 million people live in Berlin.", "Cats purr."]
    topic, answer, unrelated = LocalReranker().rerank("How many people live in Berlin?", passages)
    assert answer > topic > unrelated and answer > 0 > unrelated
