"""Token counts with no tokenizer, which would differ by provider and need a download."""

import json
import string
from collections.abc import Mapping, Sequence
from typing import Any

_LETTERS = (string.ascii_letters + " ").encode()
_DIGITS = string.digits.encode()
_ASCII = bytes(range(128))
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode


def estimate_tokens(messages_or_tools: Sequence[Mapping[str, Any]] | Mapping[str, Any] | str) -> int:
    """Errs high on prose, Chinese, numbers and JSON. A message's own JSON stands in for the chat template."""
    if not messages_or_tools:
        return 0
    text = messages_or_tools if isinstance(messages_or_tools, str) else _encode(messages_or_tools)
    data = text.encode(errors="replace")
    not_letters = data.translate(None, _LETTERS)
    letters = len(data) - len(not_letters)
    digits = len(not_letters) - len(not_letters.translate(None, _DIGITS))
    wide_bytes = len(not_letters.translate(None, _ASCII))
    marks = len(not_letters) - digits - wide_bytes
    # Several tokenizers spend a token on each digit. A Chinese character is three bytes.
    return int(letters / 3.6 + digits * 1.1 + marks * 0.7 + wide_bytes * 0.45) + 1
