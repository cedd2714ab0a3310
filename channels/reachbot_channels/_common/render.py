"""Drawing Markdown in a platform's markup, in pieces that fit its messages.

Text is cut before it is escaped and measured after, so no cut falls inside an entity or a tag, and every piece closes
the marks that it opens.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import TypeAlias
from unicodedata import category

from reachbot import Card
from reachbot_channels._common.markdown import Span, Style, clean, parse
from reachbot_channels._common.tables import PHONE_WIDTH

Measure: TypeAlias = Callable[[str], int]
"""The size of a finished piece: `len`, `utf8_bytes`, `utf16_units`, or one of the platform's own."""

_TRIMMED_LINE = re.compile(r"\S(?:.*\S)?")
_BREAKS = ("\n\n", "\n", "。", ". ", "，", " ")
_JOINER = "\N{ZERO WIDTH JOINER}"


def utf8_bytes(text: str) -> int:
    return len(text.encode())


def utf16_units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """A platform's markup. With no arguments, plain text."""

    escape: Callable[[str], str] = str
    """Makes text show literally."""
    escape_code: Callable[[str], str] | None = None
    """The same inside `code` and `block` marks, if it differs."""
    marks: Mapping[Style, tuple[str, str]] = field(default_factory=dict)
    """What opens and closes each style. A style that is left out is drawn plain."""
    gap: str = ""
    """Put between a mark and a letter that touches it, where marks only work at the edge of a word."""
    newline: str = "\n"
    """A line break outside a `block`."""
    grid_width: int = PHONE_WIDTH
    """A wider table is drawn as a list, and so is every table if there are no `block` marks."""


def render(markdown: str, dialect: Dialect, *, limit: int, measure: Measure) -> list[str]:
    """Pieces of at most `limit`, cut between paragraphs, lines or words where possible. None is blank."""
    spans = parse(markdown, grid_width=dialect.grid_width if "block" in dialect.marks else -1)
    return list(_pieces(spans, dialect, limit, measure))


def split_text(
    text: str, *, limit: int, measure: Measure, escape: Callable[[str], str] = str, newline: str = "\n"
) -> list[str]:
    """Like `render`, for text that is not Markdown."""
    return list(_pieces([Span(clean(text))], Dialect(escape=escape, newline=newline), limit, measure))


def plain_text(markdown: str) -> str:
    return "".join(span.text for span in parse(markdown, grid_width=-1)).strip()


def shorten(text: str, *, limit: int, measure: Measure = len) -> str:
    """For a label or a notice, which has one place to go."""
    text = clean(text)
    if measure(text) <= limit:
        return text
    end = bisect_left(range(1, limit + 1), True, key=lambda end: measure(text[:end] + "…") > limit)
    return text[:end] + "…"


def card_text(card: Card) -> str:
    """All of a card but its buttons, as plain text."""
    lines = [card.title, card.text, *(f"{name}: {value}" for name, value in card.facts), card.note]
    return clean("\n".join(filter(None, lines)))


def titled(card: Card, limit: int) -> Card:
    """A choice has no title. Where a card is drawn around one, its question takes that place if it fits."""
    fits = len(card.text) <= limit and "\n" not in card.text
    return replace(card, title=card.text, text="") if fits and not card.title else card


def _pieces(spans: list[Span], dialect: Dialect, limit: int, measure: Measure) -> Iterator[str]:
    text = "".join(span.text for span in spans)
    runs: list[tuple[int, int, Style]] = []
    # Neighbours that are drawn alike are escaped as one, or markup could be assembled from their halves.
    drawn_as = (span if span.style in dialect.marks else Span(span.text) for span in spans if span.text)
    for style, alike in groupby(drawn_as, lambda span: span.style):
        first = runs[-1][1] if runs else 0
        runs.append((first, first + sum(len(span.text) for span in alike), style))

    def draw(start: int, end: int) -> str:
        window = runs[bisect_left(runs, start + 1, key=lambda r: r[1]) : bisect_left(runs, end, key=lambda r: r[0])]
        return _draw([Span(text[max(a, start) : min(b, end)], style) for a, b, style in window], dialect)

    def cut(start: int, enough: int) -> tuple[str, int]:
        # Dense marks make short pieces. Drawing `limit` characters for each would draw the text dozens of times.
        length = enough if enough < limit and measure(draw(start, start + enough)) > limit else limit
        while length:
            end = len(text) if start + length >= len(text) else _break_before(text, start, start + length)
            if (size := measure(piece := draw(start, end))) <= limit:
                return piece, end
            length = min(end - start - 1, max(1, (end - start) * limit // size))
        raise ValueError(f"a limit of {limit} leaves no room for one character")

    start, enough = 0, limit
    while start < len(text):
        piece, end = cut(start, enough)
        if text[start:end].strip():
            yield piece
        start, enough = end, 2 * (end - start)


def _break_before(text: str, start: int, end: int) -> int:
    earliest = (start + end + 1) // 2
    for separator in _BREAKS:
        if (found := text.rfind(separator, earliest, end)) >= 0:
            return found + len(separator)
    return next((at for at in range(end, earliest, -1) if not _inside_character(text, at)), end)


def _inside_character(text: str, at: int) -> bool:
    """Accents, joined emoji, skin tones and flags are several code points that read as one character."""
    if "🇦" <= text[at] <= "🇿":
        letters = next((n for n in range(at) if not "🇦" <= text[at - n - 1] <= "🇿"), at)
        return letters % 2 == 1
    return _JOINER in text[at - 1 : at + 1] or category(text[at])[0] == "M" or "🏻" <= text[at] <= "🏿"


def _draw(spans: list[Span], dialect: Dialect) -> str:
    drawn = []
    for position, span in enumerate(spans):
        text = span.text
        if position == 0:
            text = text.lstrip("\n" if span.style == "block" else None)
        if position == len(spans) - 1:
            text = text.rstrip()
        if not text:
            continue
        opening, closing = dialect.marks.get(span.style, ("", ""))
        escape = dialect.escape_code if dialect.escape_code and span.style in ("code", "block") else dialect.escape
        if span.style == "block":
            # A fence counts only at the start of a line.
            mid_line = position and not spans[position - 1].text.endswith("\n")
            drawn.append(("\n" if mid_line else "") + opening + escape(text) + closing)
            continue
        text = escape(text)
        if opening:
            if position and not spans[position - 1].text[-1].isspace() and not text[0].isspace():
                drawn.append(dialect.gap)
            text = _TRIMMED_LINE.sub(opening.replace("\\", r"\\") + r"\g<0>" + closing.replace("\\", r"\\"), text)
            if position + 1 < len(spans) and spans[position + 1].text[0].isalnum() and not text[-1].isspace():
                text += dialect.gap
        drawn.append(text.replace("\n", dialect.newline))
    return "".join(drawn)
