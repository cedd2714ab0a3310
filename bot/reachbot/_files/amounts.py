"""A column of sums, all written in one convention: 1,234.50 or 1.234,50."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from reachbot._files.rows import SheetCell, file_error
from reachbot._types import language_packs as packs
from reachbot._types.number_words import currency_names

_SUM = re.compile(r"([^\d.,]*)([.,]?\d(?:[\d.,' ]*\d)?|\d+[.,](?=$))(\D*)")
_WITH_AN_EXPONENT = re.compile(r"-?\d(?:[.,]\d{1,15})?[eE][-+]0?\d")
_SIGNS = {("", ""): 1, ("+", ""): 1, ("-", ""): -1, ("", "-"): -1, ("(", ")"): -1}
_RESPELT = str.maketrans("−–’", "--'")
_LONGEST = 48


class _WrittenSum(NamedTuple):
    readings: dict[str, Decimal]
    """By the decimal mark that each assumes."""
    currency: str


def read_sums(heading: str, cells: Sequence[tuple[int, SheetCell]]) -> list[Decimal | None]:
    """Each cell comes with its line."""
    sums = [(line, cell.text, _parsed(cell)) for line, cell in cells]
    if any(found for _, _, found in sums) and packs.any_of("sheets.scaled").search(heading):
        raise file_error("scaled_amounts", heading=heading[:50])
    stated_currency(heading, cells)
    telling: dict[str, tuple[int, str]] = {}
    for line, text, found in sums:
        if found and len(found.readings) == 1:
            telling.setdefault(next(iter(found.readings)), (line, text))
    if len(telling) > 1:
        (line, text), (other_line, other) = telling.values()
        raise file_error("mixed_amounts", line=line, value=text, other_line=other_line, other=other)
    for line, text, found in sums:
        if found and not telling and len(set(found.readings.values())) > 1:
            small, large = sorted(found.readings.values(), key=abs)
            raise file_error("ambiguous_amount", line=line, value=text, small=small, large=large)
    mark = next(iter(telling), ".")
    return [found.readings[mark] if found else None for _, _, found in sums]


def stated_currency(heading: str, cells: Sequence[tuple[int, SheetCell]]) -> str:
    stated = [(line, found.currency) for line, cell in cells if (found := _parsed(cell)) and found.currency]
    in_heading = [word for word in re.split(r"[\s_/,()\[\]]+", _normal(heading[:200])) if _currencies_of(word)]
    best = min(in_heading, key=lambda word: len(_currencies_of(word)), default="")
    for line, written in stated:
        if best and not _currencies_of(best) & _currencies_of(written):
            raise file_error("mixed_currencies", line=line, value=written.upper(), other=best.upper())
        if not best or len(_currencies_of(written)) < len(_currencies_of(best)):
            best = written
    return best


def _currencies_of(written: str) -> set[int]:
    """Those that it may stand for: `$` is several."""
    neutral = written in packs.words("numbers.any_currency")
    return {index for index, names in enumerate(currency_names()) if neutral or written in names}


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_RESPELT).lower().strip()


def _parsed(cell: SheetCell) -> _WrittenSum | None:
    if _WITH_AN_EXPONENT.fullmatch(cell.text):
        return _WrittenSum(dict.fromkeys(".,", Decimal(f"{Decimal(cell.text.replace(',', '.')):f}")), "")
    if len(cell.text) > _LONGEST or not (parts := _SUM.fullmatch(_normal(cell.text))):
        return None
    before, digits, after = parts.groups()
    sign = _SIGNS.get((re.sub(r"[^-+()]", "", before), re.sub(r"[^-+()]", "", after)))
    words = [word for part in (before, after) if (word := part.strip("-+() "))]
    if sign is None or not all(map(_currencies_of, words)):
        return None
    if cell.is_number:
        shown = _normal(cell.currency)
        return _WrittenSum(dict.fromkeys(".,", sign * Decimal(digits)), shown if _currencies_of(shown) else "")
    readings = {mark: sign * value for mark in ".," if (value := _value(digits, mark)) is not None}
    currency = min(words, key=lambda word: len(_currencies_of(word)), default="")
    return _WrittenSum(readings, currency) if readings else None


def _value(digits: str, mark: str) -> Decimal | None:
    whole, _, fraction = digits.partition(mark)
    in_threes = re.fullmatch(r"\d{0,15}|[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3}){0,3}", whole)
    in_lakhs = mark == "." and re.fullmatch(r"[1-9]\d?(?:,\d\d){1,5},\d{3}", whole)
    if not (in_threes or in_lakhs) or not re.fullmatch(r"\d{0,12}", fraction):
        return None
    return Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else ""))
