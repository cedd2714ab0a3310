"""A `rich_message`, which has blocks in place of text, as the text, entities and files of an ordinary message."""

from typing import Any

from reachbot_channels._common.payloads import Json
from reachbot_channels._common.render import utf16_units

FILE_KINDS = ("animation", "audio", "document", "live_photo", "photo", "video", "video_note", "voice", "voice_note")

_QUOTATIONS = ("blockquote", "expandable_blockquote", "pullquote")


def flatten(rich_message: object) -> Json:
    """A kind of block that is new gives whatever words it has under the usual names."""
    flat = _Flattened()
    flat.block(rich_message)
    return {"text": "".join(flat.parts), "entities": flat.entities, "embedded": flat.files}


class _Flattened:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.entities: list[Json] = []
        self.files: list[Json] = []
        self._offset = 0

    def block(self, block: object) -> None:
        if not isinstance(block, dict):
            return
        start = self._offset
        self.files += [{kind: block[kind]} for kind in FILE_KINDS if kind in block]
        for key in ("summary", "text", "expression", "caption"):
            self._inline(block.get(key))
            self._end_line()
        for child in (*_listed(block.get("blocks")), *_listed(block.get("items"))):
            self.block(child)
        for row in _listed(block.get("cells")):
            for position, cell in enumerate(_listed(row)):
                self._inline(["\t" if position else "", cell])
            self._end_line()
        if block.get("type") in _QUOTATIONS:
            self._mark("blockquote", start)

    def _inline(self, node: object) -> None:
        if isinstance(node, str) and node:
            self.parts.append(node)
            self._offset += utf16_units(node)
        elif isinstance(node, list):
            for part in node:
                self._inline(part)
        elif isinstance(node, dict):
            start = self._offset
            self._inline(node.get("text") or node.get("alternative_text") or node.get("expression"))
            if node.get("type") in ("mention", "text_mention"):
                self._mark(node["type"], start, user=node.get("user"))

    def _end_line(self) -> None:
        if self.parts and not self.parts[-1].endswith("\n"):
            self._inline("\n")

    def _mark(self, kind: str, start: int, **more: Any) -> None:
        self.entities.append({"type": kind, "offset": start, "length": self._offset - start, **more})


def _listed(node: object) -> list[object]:
    return node if isinstance(node, list) else []
