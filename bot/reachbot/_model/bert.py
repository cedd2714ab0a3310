"""A BERT encoder run with NumPy, for embeddings that are published as safetensors and not as ONNX."""

import json
from math import pi, sqrt
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

_Floats: TypeAlias = NDArray[np.float32]
_WORDS = "embeddings.word_embeddings.weight"


class BertEncoder:
    """Turns token ids into one state for each token."""

    def __init__(self, weights: Path) -> None:
        config = json.loads(weights.with_name("config.json").read_text("utf-8"))
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("from safetensors only a BERT model can be run. Use its ONNX export")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        file: Any = safe_open(weights, "np")
        # The table of words is most of a multilingual model, so its rows stay on disk until they are needed.
        self._words = file.get_slice(_WORDS)
        names = set(file.keys()) - {_WORDS}
        self._weights: dict[str, _Floats] = {name: file.get_tensor(name).astype(np.float32).T for name in names}

    def __call__(self, ids: NDArray[np.int64], mask: NDArray[np.int64]) -> _Floats:
        words = np.array([[self._words[id_ : id_ + 1][0] for id_ in row] for row in ids.tolist()], np.float32)
        places = self._weights["embeddings.position_embeddings.weight"].T[: ids.shape[1]]
        kind = self._weights["embeddings.token_type_embeddings.weight"].T[0]
        states = self._normal("embeddings", words + places + kind)
        padding = np.where(mask, 0, -1e9).astype(np.float32)[:, None, None, :]
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._dense(f"{layer}.attention.output.dense", self._attend(layer, states, padding))
            states = self._normal(f"{layer}.attention.output", states + attended)
            widened = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._normal(f"{layer}.output", states + self._dense(f"{layer}.output.dense", widened))
        return states

    def _attend(self, layer: str, states: _Floats, padding: _Floats) -> _Floats:
        by_head = (*states.shape[:2], self._heads, -1)
        query, key, value = (
            self._dense(f"{layer}.attention.self.{part}", states).reshape(by_head).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / sqrt(query.shape[-1]) + padding
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed: _Floats = shares / shares.sum(-1, keepdims=True) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _dense(self, name: str, states: _Floats) -> _Floats:
        rows = states.reshape(-1, states.shape[-1]) @ self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]
        return rows.reshape(*states.shape[:2], -1)

    def _normal(self, name: str, states: _Floats) -> _Floats:
        scaled: _Floats = (states - states.mean(-1, keepdims=True)) / np.sqrt(
            states.var(-1, keepdims=True) + self._epsilon
        )
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: _Floats) -> _Floats:
    """The usual approximation, since NumPy has no error function."""
    curve: _Floats = np.tanh(sqrt(2 / pi) * values * (1 + 0.044715 * values * values))
    return np.asarray(values / 2 * (1 + curve), np.float32)
