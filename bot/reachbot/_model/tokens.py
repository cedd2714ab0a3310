"""Token counts with no tokenizer, which would differ by provider and need a download."""

import json
import string
from collections.abc import Mapping, Sequence
from typing import Any

_LETTERS = (string.ascii_letters + " ").encode()
_DIGITS = string.digits.encode()
_ASCII = bytes(range(128))
_IMAGE = 1500
"""Providers charge by an image's area, and scale a large one down to about this."""
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def estimate_tokens(messages_or_tools: Sequence[Mapping[str, Any]] | Mapping[str, Any] | str) -> int:
    """Errs high on prose, Chinese, numbers and JSON. A message's own JSON stands in for the chat template."""
    if not messages_or_tools:
        return 0
    if isinstance(messages_or_tools, str):
        return _tokens_in(messages_or_tools)
    items = [messages_or_tools] if isinstance(messages_or_tools, Mapping) else messages_or_tools
    if not any(isinstance(item.get("content"), list) for item in items):
        return _tokens_in(_encode(messages_or_tools))
    return sum(map(_tokens_with_images, items))


def _tokens_with_images(message: Mapping[str, Any]) -> int:
    if not isinstance(parts := message.get("content"), list):
        return _tokens_in(_encode(message))
    others = [part for part in parts if part.get("type") != "image_url"]
    return _tokens_in(_encode({**message, "content": others})) + _IMAGE * (len(parts) - len(others))


def _tokens_in(text: str) -> int:
    data = text.encode(errors="replace")
    not_letters = data.translate(None, _LETTERS)
    letters = len(data) - len(not_letters)
    digits = len(not_letters) - len(not_letters.translate(None, _DIGITS))
    wide_bytes = len(not_letters.translate(None, _ASCII))
    marks = len(not_letters) - digits - wide_bytes
    # Several tokenizers spend a token on each digit. A Chinese character is three bytes.
    return int(letters / 3.6 + digits * 1.1 + marks * 0.7 + wide_bytes * 0.45) + 1
