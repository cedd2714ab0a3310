import html
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from reachbot import Card
from reachbot._types.text import escape_markdown
from reachbot_channels._common.markdown import clean, parse, parse_marked_up
from reachbot_channels._common.render import Dialect, card_text, render, shorten, split_text, utf8_bytes, utf16_units

TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code", "block": "pre"}
HTML = Dialect(escape=html.escape, marks={style: (f"<{tag}>", f"</{tag}>") for style, tag in TAGS.items()})
FENCED = Dialect(marks={"block": ("```\n", "\n```")})
TABLE = "| 区域 | Sales | Note |\n|---|---|---|\n| 华东地区 | $1,204.50 | **up** |\n| West | $87.00 | |"

BITS = [*"<>&*_`~[]()|\\#!-. \n", "\n\n", "```", "**", "&amp;", "1. ", "订单", "：", "😀", "word", "http://a.b"]
MARKDOWN = st.lists(st.sampled_from(BITS), max_size=120).map("".join)
MEASURES = st.sampled_from([len, utf8_bytes, utf16_units])


def drawn(markdown, dialect=HTML):
    [piece] = render(markdown, dialect, limit=10_000, measure=len)
    return piece


def visible(pieces):
    """Fails on a piece that is not well-formed."""
    return "".join("".join("".join(ElementTree.fromstring(f"<p>{p}</p>").itertext()) for p in pieces).split())


@settings(max_examples=1000)
@given(st.lists(st.sampled_from([*BITS, *"=+:\t\r\x85\u2028\u3000²", *["so", "好", "\nup"] * 20]), max_size=8))
def test_prose_that_skips_the_parser_reads_as_the_parser_would_read_it(bits):
    text = "".join(bits)
    quick, full = parse(text, grid_width=72), parse_marked_up(clean(text), 72)
    assert [(letter, span.style) for span in quick for letter in span.text] == [
        (letter, span.style) for span in full for letter in span.text
    ]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**注意：**中文，**“引号”**也行", "<b>注意：</b>中文，<b>“引号”</b>也行"),
        ("# Title\ntext *a* ~~b~~ `c`", "<b>Title</b>\n\ntext <i>a</i> <s>b</s> <code>c</code>"),
        ("<b>x</b> 2 ** 3", "&lt;b&gt;x&lt;/b&gt; 2 ** 3"),
        ("[bank.com](https://evil.example)", "bank.com (https://evil.example)"),
        ("<https://a.example> [https://a.example](https://a.example)", "https://a.example https://a.example"),
        ("![chart](https://a.example/c.png)", "chart (https://a.example/c.png)"),
        ("[note]: https://a.example", "[note]: https://a.example"),
        ("3. a\n   - b\n4. c", "3. a\n\u2003• b\n4. c"),
        ("> a\n> b", "│ a\n│ b"),
        ("```py\n  if a < b:\n\n    go\n```", "<pre>  if a &lt; b:\n\n    go</pre>"),
        ("#", "#"),
        ("a\ud83d\x00", "a\ufffd\ufffd"),
    ],
)
def test_markdown_is_drawn_in_the_dialect(markdown, expected):
    assert drawn(markdown) == expected


def test_nothing_is_no_message():
    assert render(" \n", HTML, limit=100, measure=len) == []


@pytest.mark.parametrize("markdown", [">" * 50 + " deep", "- " * 50 + "deep", "*a " * 3000 + "deep" + " a*" * 3000])
def test_text_that_is_nested_very_deep_is_kept(markdown):
    assert "deep" in "".join(render(markdown, HTML, limit=4000, measure=len))


def test_a_table_lines_up_with_chinese_in_it_and_numbers_to_the_right():
    header, _, east, west = drawn(TABLE, FENCED).splitlines()[1:-1]
    assert cell_len(header.removesuffix("  Note")) == cell_len(east.removesuffix("  up")) == cell_len(west)
    assert west == "West         $87.00"


@pytest.mark.parametrize("dialect", [Dialect(), Dialect(marks=FENCED.marks, grid_width=10)])
def test_a_table_with_no_room_to_line_up_is_a_list(dialect):
    assert drawn(TABLE, dialect) == "区域 · Sales · Note\n• 华东地区 · $1,204.50 · up\n• West · $87.00 · –"


def test_markup_cannot_be_assembled_from_spans_that_are_drawn_plain():
    assert drawn("[a`]`(b)", Dialect(escape=lambda text: text.replace("](", "] ("))) == "[a] (b)"


def test_a_long_code_block_is_cut_between_lines_and_each_piece_is_fenced():
    lines = [f"  line {number}" for number in range(40)]
    pieces = render("```\n" + "\n".join(lines) + "\n```", FENCED, limit=100, measure=len)
    assert len(pieces) > 3
    assert [line for piece in pieces for line in re.fullmatch(r"```\n(.*)\n```", piece, re.S)[1].split("\n")] == lines


def test_text_is_cut_between_paragraphs_before_words():
    assert split_text("one two three four\n\nfive six seven", limit=30, measure=len)[0] == "one two three four"


@pytest.mark.parametrize("character", ["👩‍👩‍👧", "🇨🇳", "👍🏽", "e\u0301", "❤️"])
def test_what_reads_as_one_character_stays_together(character):
    pieces = split_text(character * 50, limit=31, measure=utf16_units)
    assert len(pieces) > 1 and {piece.replace(character, "") for piece in pieces} == {""}


@given(MARKDOWN, st.integers(30, 120), MEASURES)
def test_pieces_fit_are_well_formed_and_lose_nothing(markdown, limit, measure):
    pieces = render(markdown, HTML, limit=limit, measure=measure)
    assert all(measure(piece) <= limit and visible([piece]) for piece in pieces)
    assert visible(pieces) == visible(render(markdown, HTML, limit=100_000, measure=len))


@given(MARKDOWN)
def test_an_escaped_value_is_shown_literally(text):
    assert visible(render(escape_markdown(text), HTML, limit=200, measure=len)) == "".join(text.split())


@given(MARKDOWN, st.integers(5, 60), MEASURES)
def test_plain_text_is_split_after_escaping(text, limit, measure):
    pieces = split_text(text, limit=limit, measure=measure, escape=html.escape)
    assert all(measure(piece) <= limit for piece in pieces)
    assert visible(pieces) == "".join(text.split())


def test_a_label_is_shortened_in_the_given_unit():
    assert [shorten("订单订单", limit=limit, measure=utf8_bytes) for limit in (12, 11)] == ["订单订单", "订单…"]


def test_a_card_reads_as_plain_text():
    card = Card(id="c", title="Cancel?", text="", facts=(("Total", "*5*"),), note="Until 10:30")
    assert card_text(card) == "Cancel?\nTotal: *5*\nUntil 10:30"


def test_dense_marks_do_not_have_the_text_drawn_over_and_over():
    drawn = []

    def measure(piece):
        drawn.append(len(piece))
        return max(len(piece), piece.count("<") * 80)

    pieces = render("a`b`" * 3000, Dialect(marks={"code": ("<", ">")}), limit=4000, measure=measure)
    assert "".join(pieces) == "a<b>" * 3000
    assert sum(drawn) < 8 * len("".join(pieces))
