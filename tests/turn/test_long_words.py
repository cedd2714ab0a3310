"""Readers whose time once grew with the square of a word's length. These words would hold them for minutes."""

import pytest

from reachbot._turn.bulk.clauses import _WORD_WITH_A_DIGIT
from reachbot._turn.bulk.pasted import pasted_items
from reachbot._turn.bulk.template import CODE
from reachbot._turn.model.claims import FILE_NAME
from reachbot._turn.personal.login_tokens import MASK, without_tokens
from reachbot._types.period_words import _rules

LONG = 500_000


@pytest.mark.parametrize("text", ["1" + "a" * LONG, "a." + "1" * LONG + "a"], ids=["letters", "digits"])
async def test_one_long_code_is_no_list(text):
    assert await pasted_items(None, text, None, {}) is None


def test_a_long_row_of_figures_is_one_code():
    assert CODE.findall(row := "1" + ",1" * (LONG // 5)) == [row]


def test_the_verb_of_a_clause_ends_at_its_first_value():
    assert _WORD_WITH_A_DIGIT.split("a" * LONG + " SO-1", maxsplit=1) == ["a" * LONG + " ", ""]


def test_a_file_is_found_after_a_long_word():
    assert FILE_NAME.findall("a" * LONG + " hr/leave.pdf") == ["hr/leave.pdf"]


def test_tokens_are_masked_after_a_long_word_and_side_by_side():
    token = "616c-" + "f" * 48
    assert without_tokens(f"{'a' * LONG} #{token}{token}.") == f"{'a' * LONG} #{MASK}."


def test_half_a_year_is_found_after_a_row_of_underscores():
    (halves,) = (expression for _, expression in _rules("en") if "half" in expression.groupindex)
    assert halves.search("_" * LONG + " second half of 2025")[0] == "second half of 2025"
