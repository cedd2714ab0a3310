"""Cuts a document at its headings, pages and paragraphs into passages that can be quoted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from reachbot._documents.formats import TextBlock
from reachbot._types.phrases import plain
from reachbot._types.text import Language

# In bytes of UTF-8, by which a Chinese character weighs about as much as it says.
_JOINED = 700
_LONGEST = 1500
_LONGEST_HEADING = 120
_SENTENCE = re.compile(r".{1,400}?(?:[.!?;] |[。！？；]|$)|.{1,400} |.{1,400}")
_WRAPPED = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef]) *\n *(?=[\u3000-\u9fff\uff00-\uffef])")
_UNSEEN = re.compile("[\x00-\x08\x0e-\x1b\xad\u200b\u2060\ufeff\ufffe\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Passage:
    """A few sentences of a document, or a team note, and where they stand."""

    path: str
    """Relative to its source's folder."""
    title: str
    heading: str
    page: int
    row: int
    text: str

    def location(self, language: Language) -> str:
        page = plain("knowledge.page", language, page=self.page) if self.page else ""
        row = plain("knowledge.row", language, row=self.row) if self.row else ""
        return ", ".join(filter(None, (self.heading, page, row)))


def passages_of(path: str, blocks: Sequence[TextBlock]) -> list[Passage]:
    level = blocks[0].level if blocks else 0
    is_above_all = all(not each.row and each.level != level for each in blocks[1:])
    titled = level == 1 or (level and is_above_all)
    title = _tidy(blocks[0].text)[:_LONGEST_HEADING] if titled else PurePosixPath(path).stem
    passages: list[Passage] = []
    headings: dict[int, str] = {}
    for block in blocks:
        if block.level:
            headings = {level: text for level, text in headings.items() if level < block.level}
            headings[block.level] = _tidy(block.text)[:_LONGEST_HEADING]
            if len(block.text) <= _LONGEST_HEADING:
                continue
        heading = " › ".join(text for text in headings.values() if text != title) or (title if headings else "")
        for text in _pieces(_tidy(block.text)):
            new = Passage(path, title, heading, block.page, block.row, text)
            if passages and replace(passages[-1], text=text) == new and _size(passages[-1].text + text) <= _JOINED:
                new = replace(new, text=f"{passages.pop().text}\n{text}")
            passages.append(new)
    return passages


def _pieces(text: str) -> Iterator[str]:
    """A long paragraph as parts of about one size, each of whole sentences."""
    size = _size(text)
    aim, piece = size / (size // _LONGEST + 1), ""
    for sentence in _SENTENCE.findall(text) if size > _LONGEST else [text]:
        piece += sentence
        if _size(piece) >= aim:
            yield from filter(None, [piece.strip()])
            piece = ""
    yield from filter(None, [piece.strip()])


def _tidy(text: str) -> str:
    return " ".join(_WRAPPED.sub("", _UNSEEN.sub("", text)).split())


def _size(text: str) -> int:
    return len(text.encode())
