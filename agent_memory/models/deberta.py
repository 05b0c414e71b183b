"""Runs a DeBERTa-v3 classifier from its published weights, in NumPy: PyTorch would add gigabytes."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

Array = NDArray[Any]

_WORDS = "deberta.embeddings.word_embeddings.weight"


class Classifier:
    def __init__(self, weights: Path, config_file: Path, tokenizer_file: Path) -> None:
        config = json.loads(config_file.read_bytes())
        self._labels = [label for _, label in sorted(config["id2label"].items())]
        self._heads, self._epsilon = config["num_attention_heads"], config["layer_norm_eps"]
        self._span, self._max_distance = config["position_buckets"], config["max_position_embeddings"]
        self._layers = [f"encoder.layer.{number}" for number in range(config["num_hidden_layers"])]
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        tokenizer.padding, tokenizer.truncation = None, None
        self._tokenizer = tokenizer.compile()
        with safe_open(weights, "numpy") as file:
            self._words: Array = file.get_tensor(_WORDS)
            self._weights: dict[str, Array] = {
                name.removeprefix("deberta."): file.get_tensor(name).astype(np.float32)
                for name in file.keys()  # noqa: SIM118
                if name != _WORDS
            }
        distances = self._normalised(self._weights["encoder.rel_embeddings.weight"], "encoder")
        self._distances = [self._projections(distances, layer)[:2] for layer in self._layers]

    def classify(self, first: str, second: str) -> dict[str, float]:
        """Each label's probability."""
        tokens = [
            *self._tokenizer.encode(first).ids,
            *self._tokenizer.encode(second).ids[1:],
        ]  # With one [CLS].
        buckets = self._buckets(len(tokens))
        states = self._normalised(self._words[tokens].astype(np.float32), "embeddings")
        for layer, distances in zip(self._layers, self._distances, strict=True):
            attended = _attend(self._projections(states, layer), distances, buckets)
            states = self._residual(states, attended, f"{layer}.attention.output")
            inner = _gelu(self._linear(states, f"{layer}.intermediate.dense"))
            states = self._residual(states, inner, f"{layer}.output")
        logits = self._linear(_gelu(self._linear(states[0], "pooler.dense")), "classifier")
        return dict(zip(self._labels, _softmax(logits).tolist(), strict=True))

    def _buckets(self, length: int) -> Array:
        """For each pair of tokens, the row for their distance: exact nearby, logarithmic beyond."""
        distance, near = np.arange(length)[:, None] - np.arange(length), self._span // 2
        scale = (near - 1) / math.log((self._max_distance - 1) / near)
        far = np.sign(distance) * (np.ceil(np.log(np.maximum(abs(distance), near) / near) * scale) + near)
        bucket: Array = np.where(abs(distance) <= near, distance, far).astype(int) + self._span
        return bucket.clip(0, 2 * self._span - 1)

    def _projections(self, states: Array, layer: str) -> list[Array]:
        """Queries, keys and values, by head."""
        names = (f"{layer}.attention.self.{name}_proj" for name in ("query", "key", "value"))
        return [
            self._linear(states, name).reshape(len(states), self._heads, -1).swapaxes(0, 1) for name in names
        ]

    def _residual(self, states: Array, update: Array, name: str) -> Array:
        return self._normalised(states + self._linear(update, f"{name}.dense"), name)

    def _linear(self, states: Array, name: str) -> Array:
        return np.asarray(states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _normalised(self, states: Array, name: str) -> Array:
        centred = states - states.mean(-1, keepdims=True)
        centred /= np.sqrt((centred * centred).mean(-1, keepdims=True) + self._epsilon)
        return np.asarray(
            centred * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
        )


def _attend(projections: list[Array], distances: list[Array], buckets: Array) -> Array:
    """Content to content, content to distance, and distance to content."""
    query, key, value = projections
    distance_query, distance_key = (table[:, buckets.min() : buckets.max() + 1] for table in distances)
    tokens, buckets = np.arange(len(buckets)), buckets - buckets.min()
    scores = query @ key.mT
    scores += (query @ distance_key.mT)[:, tokens[:, None], buckets]
    scores += (key @ distance_query.mT)[:, tokens, buckets]
    mixed: Array = _softmax(scores / math.sqrt(3 * query.shape[-1])) @ value
    return mixed.swapaxes(0, 1).reshape(len(tokens), -1)


def _softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def _gelu(x: Array) -> Array:
    return np.asarray(0.5 * x * (1 + np.tanh(0.7978845608 * x * (1 + 0.044715 * x * x))))
