"""Embedders that run on this machine's CPU. Each loads its model on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_memory.dispatch import on_all_cores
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
_TEXTS_PER_THREAD = 16


class LocalEmbedder:
    """The default: English, as int8 ONNX. From `folder`, `AGENT_MEMORY_MODEL_DIR` or the Hugging Face hub."""

    name = "all-MiniLM-L6-v2-int8"

    def __init__(self, folder: str | Path | None = None) -> None:
        self._network = Loader(SOURCE, folder, _Network)

    def embed(self, texts: Sequence[str]) -> "NDArray[np.float32]":
        import numpy as np

        vectors = on_all_cores(self._network.get().embed, texts, _TEXTS_PER_THREAD)
        return np.array(vectors, np.float32).reshape(len(texts), _DIMENSIONS)


class MultilingualEmbedder:
    """For some 50 languages, which also find each other."""

    name = "paraphrase-multilingual-MiniLM-L12-v2-int8"

    def __init__(self, folder: str | Path | None = None) -> None:
        self._encoder = Loader(_MULTILINGUAL, folder, load_bert)

    def embed(self, texts: Sequence[str]) -> list[Any]:
        encoder = self._encoder.get()
        return on_all_cores(
            lambda text: encoder.embed(text[:_MAX_CHARS], _MAX_TOKENS), texts, _TEXTS_PER_THREAD
        )


class _Network:
    def __init__(self, network: Path, tokenizer_file: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        from agent_memory.models.onnx_graph import Session

        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self._session = Session(str(network))
        if (width := len(self.embed(""))) != _DIMENSIONS:
            raise ValueError(f"it makes vectors of {width} numbers, so it is another model")

    def embed(self, text: str) -> Any:
        """One text at a time: the network quantises a batch as a whole, so texts would sway each other."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARS]).ids], np.int64)
        states = self._session.run(
            input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids)
        )
        vector = states[0].sum(axis=0)
        return vector / np.sqrt(vector @ vector)
