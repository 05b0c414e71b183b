"""Builds BERT and DeBERTa-v3 encoders as ONNX graphs, from their makers' own safetensors weights."""

import json
import math
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, cast

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from agent_memory.models.onnx_graph import Array, Graph


class _Weights:
    """Read one at a time, so that a large model is never in memory twice."""

    def __init__(self, path: Path) -> None:
        self._file: Any = cast(Any, safe_open(path, "numpy"))
        stored = self._file.keys()
        self._names = {re.sub(r"^(?:de)?berta?\.", "", name): name for name in stored}

    def __contains__(self, name: str) -> bool:
        return f"{name}.weight" in self._names

    def table(self, name: str) -> Array:
        return np.asarray(self._file.get_tensor(self._names[f"{name}.weight"]))

    def with_bias(self, name: str) -> tuple[Array, Array]:
        bias = self._file.get_tensor(self._names[f"{name}.bias"])
        return self.table(name).astype(np.float32), bias.astype(np.float32)


class _Network(ABC):
    """Its input is a text's embeddings. Looking those up is left to NumPy: their table is most of a model."""

    projection = ""

    def __init__(self, weights: _Weights, config: dict[str, int]) -> None:
        self.graph, self._weights, self._config = Graph(), weights, config
        self._heads = config["num_attention_heads"]
        self._head_width = config["hidden_size"] // self._heads

    def states(self) -> str:
        graph, width = self.graph, self._config["hidden_size"]
        states = self._normalised(graph.input("embeddings", np.float32, "tokens", width), "embeddings")
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            names = (f"{layer}.attention.self.{name}{self.projection}" for name in ("query", "key", "value"))
            query, key, value = (self._by_head(self._linear(states, name)) for name in names)
            attended = graph("MatMul", graph("Softmax", self._scores(layer, query, key)), value)
            attended = graph("Reshape", graph("Transpose", attended, perm=[1, 0, 2]), np.array([-1, width]))
            states = self._residual(states, attended, f"{layer}.attention.output")
            inner = graph("Gelu", self._linear(states, f"{layer}.intermediate.dense"))
            states = self._residual(states, inner, f"{layer}.output")
        return states

    def logits(self, activation: str) -> str:
        graph = self.graph
        first = graph("Gather", self.states(), np.array([0]))
        return self._exact_linear(graph(activation, self._exact_linear(first, "pooler.dense")), "classifier")

    @abstractmethod
    def _scores(self, layer: str, query: str, key: str) -> str: ...

    def _products(self, left: str, right: str) -> str:
        return self.graph("MatMul", left, self.graph("Transpose", right, perm=[0, 2, 1]))

    def _by_head(self, projected: str) -> str:
        split = self.graph("Reshape", projected, np.array([-1, self._heads, self._head_width]))
        return self.graph("Transpose", split, perm=[1, 0, 2])

    def _residual(self, states: str, update: str, name: str) -> str:
        return self._normalised(self.graph("Add", states, self._linear(update, f"{name}.dense")), name)

    def _linear(self, states: str, name: str) -> str:
        return self.graph.linear(states, *self._weights.with_bias(name))

    def _exact_linear(self, states: str, name: str) -> str:
        return self.graph("Gemm", states, *self._weights.with_bias(name), transB=1)

    def _normalised(self, states: str | Array, name: str) -> str:
        scale, shift = self._weights.with_bias(f"{name}.LayerNorm")
        return self.graph("LayerNormalization", states, scale, shift, epsilon=self._config["layer_norm_eps"])


class _BertNetwork(_Network):
    def _scores(self, layer: str, query: str, key: str) -> str:
        return self.graph("Div", self._products(query, key), np.array(self._head_width**0.5, np.float32))


class _DebertaNetwork(_Network):
    projection = "_proj"

    def __init__(self, weights: _Weights, config: dict[str, int]) -> None:
        super().__init__(weights, config)
        self._distances = self._normalised(
            weights.table("encoder.rel_embeddings").astype(np.float32), "encoder"
        )
        self._in_use = self.graph.input("in_use", np.int64, "distances")
        self._buckets = self.graph.input("buckets", np.int64, self._heads, "tokens", "tokens")
        self._reversed = self.graph("Transpose", self._buckets, perm=[0, 2, 1])

    def _scores(self, layer: str, query: str, key: str) -> str:
        """Content to content, content to distance, and distance to content."""
        graph = self.graph
        # Exact, since ONNX Runtime then works these out once, on loading.
        tables = (
            self._exact_linear(self._distances, f"{layer}.attention.self.{n}_proj") for n in ("query", "key")
        )
        distance_query, distance_key = (
            graph("Gather", self._by_head(t), self._in_use, axis=1) for t in tables
        )
        to_distance = graph("GatherElements", self._products(query, distance_key), self._buckets, axis=2)
        from_distance = graph("GatherElements", self._products(key, distance_query), self._reversed, axis=2)
        scores = graph(
            "Sum", self._products(query, key), to_distance, graph("Transpose", from_distance, perm=[0, 2, 1])
        )
        return graph("Div", scores, np.array((3 * self._head_width) ** 0.5, np.float32))


class _Encoder:
    def __init__(self, weights: _Weights, config_file: Path, tokenizer_file: Path) -> None:
        self._config = json.loads(config_file.read_bytes())
        self._words = weights.table("embeddings.word_embeddings")
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()

    def _tokens(self, text: str, limit: int | None = None) -> list[int]:
        """With the opening and the closing token."""
        *tokens, closing = self._tokenizer.encode(text).ids
        return [*tokens[: limit and limit - 1], closing]


class Bert(_Encoder):
    """An embedder or, if its weights have a classifier, a cross-encoder."""

    def __init__(self, weights_file: Path, config_file: Path, tokenizer_file: Path) -> None:
        super().__init__(weights := _Weights(weights_file), config_file, tokenizer_file)
        self._positions = weights.table("embeddings.position_embeddings")
        self._kinds = weights.table("embeddings.token_type_embeddings")
        network = _BertNetwork(weights, self._config)
        output = network.logits("Tanh") if "classifier" in weights else network.states()
        self._session = network.graph.session(output)

    def embed(self, text: str, max_tokens: int) -> Array:
        return np.asarray(self._run(self._tokens(text, max_tokens), []).mean(axis=0))

    def logit(self, first: str, second: str, max_tokens: int) -> float:
        """Each text may take half of the tokens."""
        return float(
            self._run(self._tokens(first, max_tokens // 2), self._tokens(second, max_tokens // 2)[1:])[0, 0]
        )

    def _run(self, first: list[int], second: list[int]) -> Array:
        embeddings = self._words[first + second] + self._kinds[[0] * len(first) + [1] * len(second)]
        return self._session.run(
            embeddings=(embeddings + self._positions[: len(embeddings)]).astype(np.float32)
        )


class Deberta(_Encoder):
    def __init__(self, weights_file: Path, config_file: Path, tokenizer_file: Path) -> None:
        super().__init__(weights := _Weights(weights_file), config_file, tokenizer_file)
        network = _DebertaNetwork(weights, self._config)
        self._session = network.graph.session(network.graph("Softmax", network.logits("Gelu")))

    def classify(self, first: str, second: str) -> dict[str, float]:
        """Each label's probability."""
        tokens = self._tokens(first) + self._tokens(second)[1:]
        buckets = self._buckets(len(tokens))
        [shares] = self._session.run(
            embeddings=self._words[tokens].astype(np.float32),
            in_use=np.arange(buckets.min(), buckets.max() + 1),
            buckets=np.tile(buckets - buckets.min(), (self._config["num_attention_heads"], 1, 1)),
        )
        return {label: float(shares[int(number)]) for number, label in self._config["id2label"].items()}

    def _buckets(self, length: int) -> Array:
        """For each pair of tokens, the row for their distance: exact nearby, logarithmic beyond."""
        span, distance = self._config["position_buckets"], np.arange(length)[:, None] - np.arange(length)
        near = span // 2
        scale = (near - 1) / math.log((self._config["max_position_embeddings"] - 1) / near)
        far = np.sign(distance) * (np.ceil(np.log(np.maximum(abs(distance), near) / near) * scale) + near)
        bucket: Array = np.where(abs(distance) <= near, distance, far).astype(int) + span
        return bucket.clip(0, 2 * span - 1)
