"""A reply's Markdown as HTML: no raw HTML, no images, and no link that runs anything."""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from reachbot._types.text import has_chinese

_PLAIN_BOLD = re.compile(r"\*\*(?!\s)([^\n*\\`\[_&]{1,200})(?<!\s)\*\*(?!\*)")


class ReplyMarkdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True})
        self.enable(["table", "strikethrough"]).disable(["image", "reference", "code"])
        self.inline.ruler.before("emphasis", "chinese_bold", _chinese_bold)
        self.core.ruler.push("fit_for_page", _fit_for_page)
        self.add_render_rule("table_open", lambda *_: '<div class="scroll" tabindex="0"><table>')
        self.add_render_rule("table_close", lambda *_: "</table></div>")

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


def _chinese_bold(state: StateInline, silent: bool) -> bool:
    """CommonMark leaves `**注意：**中文` as it is, for want of a space after the punctuation."""
    match = _PLAIN_BOLD.match(state.src, state.pos, state.posMax)
    if silent or not (match and has_chinese(match[1])) or _closes_bold(state):
        return False
    state.push("strong_open", "strong", 1)
    state.push("text", "", 0).content = match[1]
    state.push("strong_close", "strong", -1)
    state.pos = match.end()
    return True


def _closes_bold(state: StateInline) -> bool:
    return sum(each.marker == ord("*") for each in state.delimiters) % 4 == 2


def _fit_for_page(state: StateCore) -> None:
    for block in state.tokens:
        # The content security policy forbids the style attribute that aligns a column.
        if style := block.attrs.pop("style", None):
            block.attrs["class"] = str(style).removeprefix("text-align:")
        for token in block.children or ():
            if token.type == "link_open":
                token.attrs |= {"target": "_blank", "rel": "noopener noreferrer", "title": token.attrs["href"]}
