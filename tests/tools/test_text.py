"""Invariant 7, at its source: a value in a reply is never markup."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reachbot._tools.templates import markdown_template
from reachbot._types.text import escape_markdown

PARSER = MarkdownIt("js-default")
TEXTS = st.lists(
    st.sampled_from([*string.punctuation, *"a1 \n中", "http://x.y", "a@b.c", "&amp;", "    ", "~~", "```"])
).map("".join)


def shown(markdown):
    tokens = PARSER.parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    kinds = {token.type.removesuffix("_open").removesuffix("_close") for token in (*tokens, *inline)}
    return kinds - {"inline", "text", "softbreak", "hardbreak"}, "".join(child.content for child in inline)


@settings(max_examples=1500)
@given(TEXTS)
def test_escaped_text_is_shown_as_it_is(text):
    kinds, words = shown(escape_markdown(text))
    assert kinds <= {"paragraph"}
    assert "".join(words.split()) == "".join(text.split())


@pytest.mark.parametrize(
    "text", ["SO-2025-00001", "#W2611340", "order_id", "<!everyone>", "R&D (1.5)", "-5", "a.b@c.de"]
)
def test_ordinary_values_are_left_readable(text):
    assert escape_markdown(text) == text


@given(TEXTS.filter(str.strip))
def test_a_value_stays_in_its_cell(text):
    source = markdown_template("{{ rows | table }}").render(rows=[{"a": text, "b": "end"}])
    cells = ["".join(child.content for child in token.children) for token in PARSER.parse(source) if token.children]
    assert cells == ["a", "b", " ".join(text.split()), "end"]
