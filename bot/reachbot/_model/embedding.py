"""Sentence embeddings from an ONNX model, for the stronger matcher."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 128
_BATCH = 32
_MAX_CACHED = 20_000


class Embedder:
    """Blocks, both to load and to embed. Any thread may use it.

    Args:
        name_or_folder: A model on the Hugging Face hub, or a folder with `tokenizer.json` and `model.onnx`.
        folder: The config's folder. A model's folder is relative to it, and vectors are cached under it.
    """

    def __init__(self, name_or_folder: str, *, folder: Path) -> None:
        try:
            import onnxruntime
            from tokenizers import Tokenizer

            local = folder / Path(name_or_folder).expanduser()
            tokenizer, model = _from_folder(local) if local.is_dir() else _from_hub(name_or_folder)
        except ImportError as error:
            raise ValueError(
                "An embedding needs the `embedding` extra. In Agent-Reach's folder, run: pip install '.[embedding]'"
            ) from error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(tokenizer))
        except Exception as error:  # neither library has a narrower base class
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
        inputs = {
            "input_ids": np.array([each.ids for each in encoded], np.int64),
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(mask),
        }
        states = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        pooled = (states * mask[:, :, None]).sum(axis=1) if states.ndim == 3 else states
        return np.asarray(pooled / np.linalg.norm(pooled, axis=1, keepdims=True), np.float32)


def _from_folder(folder: Path) -> tuple[Path, Path]:
    model = next((folder / name for name in _MODEL_FILES if (folder / name).is_file()), None)
    if not model or not (folder / "tokenizer.json").is_file():
        raise ValueError(f"{folder} must hold tokenizer.json, and model.onnx or onnx/model.onnx")
    return folder / "tokenizer.json", model


def _from_hub(name: str) -> tuple[Path, Path]:
    """A model that was downloaded before needs no network. The hub's client draws the progress bar."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(file: str) -> Path:
        cached = try_to_load_from_cache(name, file)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, file))

    try:
        return fetch("tokenizer.json"), fetch(_MODEL_FILES[0])
    except Exception as error:  # the client passes on its HTTP library's errors too
        raise ValueError(
            f"{name} is no folder, and its tokenizer.json and {_MODEL_FILES[0]} could not be downloaded from the"
            f" Hugging Face hub ({type(error).__name__})"
        ) from error
