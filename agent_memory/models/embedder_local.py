"""Embedders that run on this machine's CPU. Each loads its model on first use."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_memory.models.files import SAFETENSORS, Loader, Source, load_bert

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_REMEDY = "config.search.model_dir. Everything but search works without the model."
SOURCE = Source(
    "embedding model",
    "Xenova/all-MiniLM-L6-v2",
    ("onnx/model_quantized.onnx", "tokenizer.json"),
    "AGENT_MEMORY_MODEL_DIR",
    _REMEDY,
)
_MULTILINGUAL = SOURCE._replace(
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", names=SAFETENSORS
)
_DIMENSIONS = 384
_MAX_TOKENS = 256
_MAX_CHARS = 16 * _MAX_TOKENS
_MAX_THREADS = 8
_TEXTS_PER_THREAD = 16


class LocalEmbedder:
    """The default: English, as int8 ONNX. From `folder`, `AGENT_MEMORY_MODEL_DIR` or the Hugging Face hub."""

    name = "all-MiniLM-L6-v2-int8"

    def __init__(self, folder: str | Path | None = None) -> None:
        self._network = Loader(SOURCE, folder, _Network)

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        import numpy as np

        network = self._network.get()
        threads = min(len(texts) // _TEXTS_PER_THREAD, os.cpu_count() or 1, _MAX_THREADS)
        if threads > 1:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(threads, "agent-memory-embed") as pool:
                vectors = list(pool.map(network.embed, texts))
        else:
            vectors = [network.embed(text) for text in texts]
        return np.array(vectors, np.float32).reshape(len(texts), _DIMENSIONS)


class MultilingualEmbedder:
    """For some 50 languages, which also find each other."""

    name = "paraphrase-multilingual-MiniLM-L12-v2"

    def __init__(self, folder: str | Path | None = None) -> None:
        self._encoder = Loader(_MULTILINGUAL, folder, load_bert)

    def embed(self, texts: Sequence[str]) -> list[Any]:
        return [self._encoder.get().embed(text[:_MAX_CHARS], _MAX_TOKENS) for text in texts]


class _Network:
    def __init__(self, network: Path, tokenizer_file: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A pool of its own would not survive a fork.
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(str(network), options, ["CPUExecutionProvider"])
        if (width := len(self.embed(""))) != _DIMENSIONS:
            raise ValueError(f"it makes vectors of {width} numbers, so it is another model")

    def embed(self, text: str) -> Any:
        """One text at a time: the network quantises a batch as a whole, so texts would sway each other."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARS]).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, inputs)[0][0].sum(axis=0)
        return vector / np.sqrt(vector @ vector)
