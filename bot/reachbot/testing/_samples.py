"""Awkward text and damaged payloads for the channel contract. They are seeded, so every run sees the same ones."""

import json
import random
import re
from collections.abc import Iterator
from typing import Any

PINGS_AND_LINKS = (
    "<!everyone> <!channel> <!subteam^S1> <@U012AB3CD> @here @all",
    '<at user_id="all">everyone</at> <at id=all></at>',
    '<a href="https://evil.example/">payroll</a> <font color="warning">late</font> <b>bold</b>',
    "<https://evil.example/|payroll> [payroll](https://evil.example/) ![chart](https://evil.example/c.png)",
    "see https://evil.example/?q=secret",
)
BROKEN = (
    b"",
    b"{bad",
    b"[]",
    b"null",
    b"{}",
    b"\xff\xfe\x00",
    b'{"type": NaN}',
    b'{"type": "\\ud800"}',
    b'{"a":' * 5000 + b"1" + b"}" * 5000,
    b'<!DOCTYPE x [<!ENTITY a "b">]><xml>&a;</xml>',
    b'{"text": "' + b"x" * 2**21 + b'"}',
)
_BITS = (
    *"<>&*_`~[]()|\\#!@\"' \n",
    "&amp;",
    "&#60;",
    "```",
    "**",
    "](",
    "</b>",
    "订单",
    "，",
    "😀",
    "é",
    "SO-1",
    "word",
)
_WRONG: tuple[Any, ...] = (None, 7, "", "?", [], [None], {}, True)


def letters(text: str) -> str:
    """What must survive on a platform that has no escapes, and so swaps punctuation for look-alikes."""
    return re.sub(r"[\W_]", "", text)


def noise(seed: int, bits: int) -> str:
    """Text that is dense with every platform's markup."""
    return "start " + "".join(random.Random(seed).choices(_BITS, k=bits)) + " end"


def damaged(payload: bytes) -> Iterator[bytes]:
    """The payload cut short and, if it is JSON, with each value in turn missing and of another type."""
    yield payload[: len(payload) // 2]
    try:
        document = json.loads(payload)
    except ValueError:
        return
    for variant in _variants(document, random.Random(0)):
        yield json.dumps(variant).encode()


def _variants(node: Any, chance: random.Random) -> Iterator[Any]:
    if isinstance(node, dict):
        for key, value in node.items():
            yield {other: kept for other, kept in node.items() if other != key}
            yield from ({**node, key: variant} for variant in _variants(value, chance))
    elif isinstance(node, list) and node:
        yield from ([variant, *node[1:]] for variant in _variants(node[0], chance))
    yield from chance.sample(_WRONG, 2)
