"""Sentence embeddings from an ONNX or safetensors model, for the stronger matcher."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

_Encoder: TypeAlias = Callable[[NDArray[np.int64], NDArray[np.int64]], NDArray[np.float32]]
_LAYOUTS = (
    ("tokenizer.json", "onnx/model.onnx"),
    ("tokenizer.json", "model.onnx"),
    ("tokenizer.json", "config.json", "model.safetensors"),
)
_NEEDED = "tokenizer.json, and model.onnx, onnx/model.onnx, or model.safetensors with config.json"
_MAX_TOKENS = 128
_BATCH = 32
_MAX_CACHED = 20_000


class Embedder:
    """Blocks, both to load and to embed. Any thread may use it.

    Args:
        name_or_folder: A model on the Hugging Face hub, or a folder with its tokenizer and weights.
        folder: The config's folder. A model's folder is relative to it, and vectors are cached under it.
    """

    def __init__(self, name_or_folder: str, *, folder: Path) -> None:
        try:
            from tokenizers import Tokenizer

            local = folder / Path(name_or_folder).expanduser()
            tokenizer, model = _from_folder(local) if local.is_dir() else _from_hub(name_or_folder)
            load = _loader(model)
        except ImportError as error:
            raise ValueError(
                "An embedding needs the `embedding` extra. In Agent-Reach's folder, run: pip install '.[embedding]'"
            ) from error
        try:
            self._encode = load(model)
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # none of the libraries has a narrower base class
            raise ValueError(f"The embedding {name_or_folder} cannot be loaded: {error}") from error
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        self._tokenizer.enable_padding()
        self._identity = f"{model.resolve()} {model.stat().st_mtime_ns}"
        self._cache = folder / ".reach" / "vectors.db"

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One row of length 1 for each text. Batches are cached on disk; a single text, such as a message, never is."""
        if len(texts) < 2:
            return self._compute(texts or [""])[: len(texts)]
        keys = {text: hashlib.sha256(f"{self._identity} {text}".encode()).digest() for text in texts}
        self._cache.parent.mkdir(exist_ok=True)
        with closing(sqlite3.connect(self._cache, timeout=60)) as cache, cache:
            cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            vectors = {
                text: np.frombuffer(row[0], np.float32)
                for text, key in keys.items()
                for row in cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
            }
            missing = sorted(keys.keys() - vectors.keys(), key=lambda text: (len(text), text))
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                vectors.update(zip(batch, self._compute(batch), strict=True))
            cache.executemany("REPLACE INTO vectors VALUES (?, ?)", [(keys[t], vectors[t].tobytes()) for t in missing])
            cache.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", (_MAX_CACHED,))
        return np.stack([vectors[text] for text in texts])

    def _compute(self, texts: Sequence[str]) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode_batch(list(texts))
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        states = self._encode(np.array([each.ids for each in encoded], np.int64), mask)
        pooled = (states * mask[:, :, None]).sum(axis=1) if states.ndim == 3 else states
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


def _loader(model: Path) -> Callable[[Path], _Encoder]:
    if model.suffix == ".safetensors":
        from reachbot._model.bert import BertEncoder

        return BertEncoder
    import onnxruntime

    def load(path: Path) -> _Encoder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])

        def encode(ids: NDArray[np.int64], mask: NDArray[np.int64]) -> NDArray[np.float32]:
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
            return np.asarray(session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0])

        return encode

    return load


def _from_folder(folder: Path) -> tuple[Path, Path]:
    for files in _LAYOUTS:
        if all((folder / name).is_file() for name in files):
            return folder / files[0], folder / files[-1]
    raise ValueError(f"{folder} must hold {_NEEDED}")


def _from_hub(name: str) -> tuple[Path, Path]:
    """A model that was downloaded before needs no network. The hub's client draws the progress bar."""
    from huggingface_hub import hf_hub_download

    cause: Exception | None = None
    for cached, files in product((True, False), _LAYOUTS):
        try:
            paths = [Path(hf_hub_download(name, file, local_files_only=cached)) for file in files]
        except Exception as error:  # noqa: BLE001  the client passes on its HTTP library's errors too
            cause = error
        else:
            return paths[0], paths[-1]
    raise ValueError(
        f"{name} is no folder, and could not be downloaded from the Hugging Face hub ({type(cause).__name__})."
        f" A model must hold {_NEEDED}"
    ) from cause
