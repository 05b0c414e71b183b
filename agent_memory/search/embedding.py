"""The embedder as search uses it: checked, normalised, and the same one for everybody who opens the store."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from agent_memory.errors import ModelError, StoreError
from agent_memory.models.embedder import Embedder
from agent_memory.models.embedder_local import LocalEmbedder
from agent_memory.models.for_search import LOCAL_EMBEDDERS
from agent_memory.search.config import SearchConfig
from agent_memory.store import keys
from agent_memory.store.protocol import Store
from agent_memory.store.records import Write

if TYPE_CHECKING:
    from agent_memory.search.arrays import Array

_RECORD_KEY = keys.INTERNAL + "search/embedder"


class Embedding:
    def __init__(self, store: Store, config: SearchConfig, embedder: Embedder | None) -> None:
        self._store = store
        self._embedder, self._model_dir = embedder, config.model_dir
        self._may_replace = embedder is not None
        self._dimensions = 0

    @property
    def name(self) -> str:
        return self._chosen().name

    def _chosen(self) -> Embedder:
        """By default the store's own, if it is local: a hosted one needs this process's consent."""
        if self._embedder is None:
            recorded = self.recorded_name()
            kind = next((kind for kind in LOCAL_EMBEDDERS.values() if kind.name == recorded), LocalEmbedder)
            self._embedder = kind(self._model_dir)
        return self._embedder

    def recorded_name(self) -> str | None:
        return self._store.get(keys.DEFAULT_NAMESPACE, _RECORD_KEY)

    def is_recorded(self) -> bool:
        """Whether the store's indexes are meant for this embedder."""
        return self.recorded_name() in (self.name, None)

    def claim(self, probe: Callable[[], object]) -> None:
        """Records this embedder if `probe` shows that it works.

        Only one that was passed in replaces another, and only on its first use.
        """
        recorded = self.recorded_name()
        if recorded not in (self.name, None) and not self._may_replace:
            raise ModelError(
                f"this store is indexed with the embedder {recorded!r}, not {self.name!r}. Open it with that "
                "embedder, or pass another as `embedder` to index it anew (the default is LocalEmbedder())."
            )
        if recorded != self.name:
            probe()
        with suppress(StoreError):  # Read-only or full: search goes on in memory.
            if recorded != self.name:
                self._store.write(keys.DEFAULT_NAMESPACE, [Write("set", _RECORD_KEY, self.name)])
            self._may_replace = False

    def check_dimensions(self, dimensions: int) -> None:
        """That vectors made earlier, here or for the index, are as long as those made now."""
        self._dimensions = self._dimensions or dimensions
        if dimensions not in (0, self._dimensions):
            lengths = sorted([dimensions, self._dimensions])
            raise ModelError(
                f"the embedder {self.name!r} has made vectors of both {lengths[0]} and {lengths[1]} numbers. "
                "Give a changed model a new name, and the store will be indexed anew."
            )

    def of_query(self, query: str) -> "Array":
        vector: Array = self.of_texts([query])[0]
        return vector

    def of_passages(self, texts: Mapping[int, str]) -> "dict[int, Array]":
        """Both by digest."""
        from agent_memory.search.vectors import rounded

        return dict(zip(texts, rounded(self.of_texts(list(texts.values()))), strict=True)) if texts else {}

    def of_texts(self, texts: Sequence[str]) -> "Array":
        import numpy as np

        try:
            matrix = np.asarray(self._chosen().embed(texts), np.float32)
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"the embedder {self.name!r} failed: {error!r:.200}") from error
        if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size:
            raise ModelError(
                f"the embedder {self.name!r} gave the shape {matrix.shape} for {len(texts)} texts"
            )
        self.check_dimensions(matrix.shape[1])
        norms = np.sqrt(np.vecdot(matrix, matrix))
        if not np.isfinite(norms).all():
            raise ModelError(f"the embedder {self.name!r} gave a vector that is not finite")
        return np.asarray(matrix / np.maximum(norms, np.float32(1e-12))[:, None])
