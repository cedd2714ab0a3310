"""CommonMark with tables, flattened into runs of text that each have one style."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal, TypeAlias
from unicodedata import east_asian_width

from markdown_it import MarkdownIt
from markdown_it.rules_inline.state_inline import Delimiter, StateInline
from markdown_it.tree import SyntaxTreeNode

from reachbot_channels._common.tables import DOT, as_entries, as_grid

Style: TypeAlias = Literal["plain", "bold", "italic", "strike", "code", "block"]

_STYLES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}
_STARS = re.compile(r"\*{2,}")
_UNSENDABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
# Lines that start with a letter and hold no mark, with at most one blank line between them.
_PROSE = re.compile(r"(?:[^\W\d_][^\r\n\\`*_~\[<&|]*+(?<!\s)(?:\n\n?(?!\Z)|\Z))++")
_INDENT = "\N{EM SPACE}"  # Platforms drop leading spaces, or take them for code.
_DEEPEST = 20


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    style: Style = "plain"


def clean(text: str) -> str:
    """Replace the control characters and lone surrogates that no platform can carry."""
    return _UNSENDABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def parse(markdown: str, *, grid_width: int) -> list[Span]:
    """A table becomes a `block` of aligned columns if it is at most `grid_width` wide, and otherwise a list."""
    markdown = clean(markdown)
    return [Span(markdown)] if _PROSE.fullmatch(markdown) else parse_marked_up(markdown, grid_width)


def parse_marked_up(markdown: str, grid_width: int) -> list[Span]:
    tokens = _parser().parse(markdown)
    if any(part.level >= _DEEPEST - 1 for token in tokens for part in (token, *(token.children or ()))):
        return [Span(markdown)]  # The parser drops what is nested deeper.
    spans = list(_blocks(SyntaxTreeNode(tokens), "\n\n", "", grid_width))
    # Such as a lone "#", which is an empty heading.
    return spans if any(span.text.strip() for span in spans) else [Span(markdown)]


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": _DEEPEST})
    # A line that looks like a link definition would vanish, and an indented one would show its escapes.
    parser.enable(["table", "strikethrough"]).disable(["reference", "code"])
    parser.inline.ruler.before("emphasis", "cjk_strong", _cjk_strong)
    return parser


def _cjk_strong(state: StateInline, silent: bool) -> bool:
    """CommonMark wants a space where `**` meets punctuation, and Chinese has none to give."""
    stars = _STARS.match(state.src, state.pos, state.posMax)
    if silent or not stars:
        return False
    before, after = state.src[state.pos - 1 : state.pos] or " ", state.src[stars.end() : stars.end() + 1] or " "
    if not {east_asian_width(before), east_asian_width(after)} & {"W", "F"}:
        return False
    for star in stars[0]:
        state.push("text", "", 0).content = star
        opens, closes = not after.isspace(), not before.isspace()
        state.delimiters.append(Delimiter(ord(star), len(stars[0]), len(state.tokens) - 1, -1, opens, closes))
    state.pos = stars.end()
    return True


def _blocks(parent: SyntaxTreeNode, gap: str, margin: str, grid_width: int) -> Iterator[Span]:
    for position, node in enumerate(parent.children):
        if position:
            yield Span(gap + margin)
        match node.type:
            case "paragraph" | "heading":
                yield from _inline(node, "bold" if node.type == "heading" else "plain", margin)
            case "fence":
                yield Span(node.content.strip("\n"), "block")
            case "blockquote":
                yield Span("│ ")
                yield from _blocks(node, "\n", margin + "│ ", grid_width)
            case "bullet_list" | "ordered_list":
                yield from _blocks(node, "\n", margin, grid_width)
            case "list_item":
                yield Span(f"{int(parent.attrs.get('start', 1)) + position}{node.markup} " if node.info else "• ")
                yield from _blocks(node, "\n", margin + _INDENT, grid_width)
            case "table":
                rows = (row for part in node.children for row in part.children)
                yield from _table([list(map(_text, row.children)) for row in rows], grid_width)
            case "hr":
                yield Span("———")


def _inline(parent: SyntaxTreeNode, style: Style, margin: str) -> Iterator[Span]:
    for node in parent.children:
        match node.type:
            case "text" | "text_special":
                yield Span(node.content, style)
            case "code_inline":
                yield Span(node.content, "code")
            case "softbreak" | "hardbreak":
                yield Span("\n" + margin)
            case "link" | "image":
                # The address is always in sight, and an image is only ever its address.
                label, address = _text(node), str(node.attrs.get("href") or node.attrs.get("src") or "")
                if node.markup == "autolink" or label == address or not address:
                    yield Span(label)
                else:
                    yield Span(f"{label} ({address})" if label else address)
            case _:
                yield from _inline(node, _STYLES.get(node.type, style), margin)


def _text(node: SyntaxTreeNode) -> str:
    return "".join(span.text for span in _inline(node, "plain", ""))


def _table(rows: list[list[str]], grid_width: int) -> Iterator[Span]:
    if grid := as_grid(rows, grid_width):
        yield Span(grid, "block")
        return
    if len(rows) == 1:
        yield Span(DOT.join(rows[0]), "bold")
        return
    legend, entries = as_entries(rows)
    yield Span(f"\n{_INDENT}".join(legend), "italic")
    for position, entry in enumerate(filter(None, entries)):
        (first, *rest), *more = entry
        yield Span("\n• " if position or legend else "• ")
        yield Span(first, "bold")
        yield Span("".join(DOT + cell for cell in rest) + "".join(f"\n{_INDENT}{DOT.join(line)}" for line in more))
