"""Runs BERT and DeBERTa-v3 encoders from their safetensors weights, in NumPy: PyTorch would add gigabytes."""

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

Array = NDArray[Any]

_WORDS = "embeddings.word_embeddings.weight"


class _Encoder:
    _PROJECTION: str

    def __init__(self, weights: Path, config_file: Path, tokenizer_file: Path) -> None:
        self._config = json.loads(config_file.read_bytes())
        self._layers = [f"encoder.layer.{number}" for number in range(self._config["num_hidden_layers"])]
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self._weights: dict[str, Array] = {}
        with safe_open(weights, "numpy") as file:
            for stored_name in file.keys():  # noqa: SIM118
                name, tensor = re.sub(r"^(?:de)?berta?\.", "", stored_name), file.get_tensor(stored_name)
                self._weights[name] = tensor if name == _WORDS else tensor.astype(np.float32, copy=False)

    def _tokens(self, text: str, limit: int | None = None) -> list[int]:
        """With the opening and the closing token."""
        *tokens, closing = self._tokenizer.encode(text).ids
        return [*tokens[: limit and limit - 1], closing]

    def _encode(self, embeddings: Array, scores_of: Callable[[int, Array, Array], Array]) -> Array:
        states = self._normalised(embeddings.astype(np.float32), "embeddings")
        for number, layer in enumerate(self._layers):
            query, key, value = self._projections(states, layer)
            attended = (_softmax(scores_of(number, query, key)) @ value).swapaxes(0, 1).reshape(states.shape)
            states = self._residual(states, attended, f"{layer}.attention.output")
            inner = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._residual(states, inner, f"{layer}.output")
        return states

    def _projections(self, states: Array, layer: str) -> list[Array]:
        """Queries, keys and values, by head."""
        names = (f"{layer}.attention.self.{name}{self._PROJECTION}" for name in ("query", "key", "value"))
        shape = len(states), self._config["num_attention_heads"], -1
        return [self._linear(states, name).reshape(shape).swapaxes(0, 1) for name in names]

    def _residual(self, states: Array, update: Array, name: str) -> Array:
        return self._normalised(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Array, name: str) -> Array:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalised(self, states: Array, name: str) -> Array:
        centred = states - states.mean(-1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(-1, keepdims=True) + self._config["layer_norm_eps"])
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(centred * scale + shift)


class Bert(_Encoder):
    _PROJECTION = ""

    def embed(self, text: str, max_tokens: int) -> Array:
        return np.asarray(self._states(self._tokens(text, max_tokens), []).mean(axis=0))

    def logit(self, first: str, second: str, max_tokens: int) -> float:
        """Of a cross-encoder. Each text may take half of the tokens."""
        states = self._states(self._tokens(first, max_tokens // 2), self._tokens(second, max_tokens // 2)[1:])
        return float(self._linear(np.tanh(self._linear(states[0], "pooler.dense")), "classifier")[0])

    def _states(self, first: list[int], second: list[int]) -> Array:
        positions, kinds = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("position", "token_type")
        )
        embeddings = self._weights[_WORDS][first + second] + kinds[[0] * len(first) + [1] * len(second)]
        embeddings += positions[: len(embeddings)]
        return self._encode(embeddings, lambda _, query, key: query @ key.mT / math.sqrt(query.shape[-1]))


class Deberta(_Encoder):
    _PROJECTION = "_proj"

    def __init__(self, weights: Path, config_file: Path, tokenizer_file: Path) -> None:
        super().__init__(weights, config_file, tokenizer_file)
        distances = self._normalised(self._weights["encoder.rel_embeddings.weight"], "encoder")
        self._distances = [self._projections(distances, layer)[:2] for layer in self._layers]

    def classify(self, first: str, second: str) -> dict[str, float]:
        """Each label's probability."""
        tokens = self._tokens(first) + self._tokens(second)[1:]
        buckets = self._buckets(len(tokens))
        in_use, places = slice(buckets.min(), buckets.max() + 1), np.arange(len(tokens))
        buckets -= buckets.min()

        def scores_of(layer: int, query: Array, key: Array) -> Array:
            """Content to content, content to distance, and distance to content."""
            distance_query, distance_key = (table[:, in_use] for table in self._distances[layer])
            scores: Array = query @ key.mT
            scores += (query @ distance_key.mT)[:, places[:, None], buckets]
            scores += (key @ distance_query.mT)[:, places, buckets]
            return scores / math.sqrt(3 * query.shape[-1])

        states = self._encode(self._weights[_WORDS][tokens], scores_of)
        shares = _softmax(self._linear(_gelu(self._linear(states[0], "pooler.dense")), "classifier"))
        return {label: float(shares[int(number)]) for number, label in self._config["id2label"].items()}

    def _buckets(self, length: int) -> Array:
        """For each pair of tokens, the row for their distance: exact nearby, logarithmic beyond."""
        span, distance = self._config["position_buckets"], np.arange(length)[:, None] - np.arange(length)
        near = span // 2
        scale = (near - 1) / math.log((self._config["max_position_embeddings"] - 1) / near)
        far = np.sign(distance) * (np.ceil(np.log(np.maximum(abs(distance), near) / near) * scale) + near)
        bucket: Array = np.where(abs(distance) <= near, distance, far).astype(int) + span
        return bucket.clip(0, 2 * span - 1)


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
