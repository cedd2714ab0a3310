import shutil
import sys

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

from reachbot._model.embedding import Embedder
from reachbot._types.working import WorkingMemory
from tests.intent.chat import A, Chat, tool

MODEL = "Xenova/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def embedder(tmp_path_factory):
    try:
        return Embedder(MODEL, folder=tmp_path_factory.mktemp("embedding"))
    except ValueError as error:
        pytest.skip(str(error))


@pytest.fixture
def computed(embedder, monkeypatch):
    """The texts that reach the model."""
    texts, compute = [], embedder._compute
    monkeypatch.setattr(embedder, "_compute", lambda batch: texts.extend(batch) or compute(batch))
    return texts


def test_the_embedding_finds_a_tool_that_shares_no_word_with_the_message(embedder):
    tools = [
        tool("a", examples=["how many holidays do I have", "my leave balance"]),
        tool("b", examples=["my laptop is broken", "the computer will not start"]),
        tool("c", examples=["reserve a meeting room", "book a conference room"]),
    ]
    chat = Chat.about(*tools, embedder=embedder)
    assert chat.matcher.shortlist("PC crashed", WorkingMemory(), allowed=chat.allowed)[0] == "b"
    assert chat.matcher.shortlist("remaining vacation", WorkingMemory(), allowed=chat.allowed)[0] == "a"


def test_a_message_is_embedded_once_and_examples_come_from_the_cache(company, embedder, computed):
    tools = [spec for spec in company[1] if spec.name in ("orders.get", "orders.cancel")]
    Chat.about(*tools, embedder=embedder)
    computed.clear()
    chat = Chat.about(*tools, embedder=embedder)
    assert chat.calls(f"where is my order {A}") == [("orders.get", {"order_id": A})]
    chat.matcher.shortlist(f"where is my order {A}", chat.working, allowed=chat.allowed)
    assert len(computed) == 1


def test_an_english_embedding_plays_no_part_in_a_chinese_message(company, embedder):
    tools = [spec for spec in company[1] if spec.name in ("orders.get", "orders.refund")]
    text = f"{A}的台灯有划痕，给他们退25吧"
    plain, embedded = Chat.about(*tools).say(text), Chat.about(*tools, embedder=embedder).say(text)
    assert (embedded.tool, embedded.confidence) == ("orders.refund", plain.confidence)


def test_a_folder_serves_as_the_hub_does(embedder, tmp_path):
    (tmp_path / "model").mkdir()
    shutil.copy(hf_hub_download(MODEL, "tokenizer.json", local_files_only=True), tmp_path / "model")
    (tmp_path / "model" / "model.onnx").symlink_to(hf_hub_download(MODEL, "onnx/model.onnx", local_files_only=True))
    vectors = Embedder("model", folder=tmp_path).embed(["hello", "a longer text " * 200])
    np.testing.assert_allclose(vectors[0], embedder.embed(["hello"])[0], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


@pytest.mark.slow
def test_safetensors_give_the_vectors_that_onnx_gives(embedder, tmp_path):
    for name in ("tokenizer.json", "config.json", "model.safetensors"):
        (tmp_path / name).symlink_to(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", name))
    texts = ["hello", "where is the parcel that I ordered last week?", "a longer text " * 200]
    np.testing.assert_allclose(Embedder(".", folder=tmp_path).embed(texts), embedder.embed(texts), atol=2e-3)


@pytest.mark.slow
def test_a_multilingual_embedding_finds_a_tool_across_languages(tmp_path):
    tools = [
        tool("a", examples=["how many holidays do I have", "my leave balance"]),
        tool("b", examples=["my laptop is broken", "the computer will not start"]),
        tool("c", examples=["预订会议室", "帮我订个开会的房间"]),
    ]
    embedder = Embedder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", folder=tmp_path)
    chat = Chat.about(*tools, embedder=embedder)
    for text, name in {"我还剩几天年假": "a", "电脑坏了": "b", "reserve a conference room": "c"}.items():
        assert chat.matcher.shortlist(text, WorkingMemory(), allowed=chat.allowed)[0] == name


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((), "must hold"),
        (("tokenizer.json", "model.safetensors"), "must hold"),
        (("tokenizer.json", "model.onnx"), "cannot be loaded"),
        (("tokenizer.json", "config.json", "model.safetensors"), "cannot be loaded"),
    ],
)
def test_a_folder_with_no_usable_model_is_refused(tmp_path, files, message):
    for name in files:
        (tmp_path / name).write_text("junk")
    with pytest.raises(ValueError, match=message):
        Embedder(".", folder=tmp_path)


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(ValueError, match=r"pip install .*\[embedding\]"):
        Embedder(MODEL, folder=tmp_path)
