"""Identifiers that were pasted into the message, each perhaps with its amount."""

import re
import unicodedata
from itertools import pairwise

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._intent import Decision
from reachbot._turn.bulk.template import CODE, telling, template_for
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.number_words import FoundNumber, find_numbers, is_in_currency

_BULLET = re.compile(r"^[ \t]*(?:\d{1,4}[.)、][ \t]+|[-*•·][ \t]*)", re.MULTILINE)
_DIGITS = re.compile(r"(?<![\w.-])#?\d{2,}(?![\w-]|\.\d)", re.ASCII)
_LONGEST_REQUEST = 300


async def pasted_items(turn: Turn, text: str) -> Decision | None:
    text = _BULLET.sub("", unicodedata.normalize("NFKC", text))
    codes = [
        each for each in CODE.finditer(text) if re.search(r"\d", each[0]) and re.match(r"[^A-Za-z]*+.+\d|.*-", each[0])
    ]
    if len(codes) < 2 and len(codes := list(_DIGITS.finditer(text))) < 3:
        return None
    gaps = [text[one.end() : other.start()] for one, other in pairwise(codes)]
    last, _, tail = text[codes[-1].end() :].partition("\n")
    amounts = [_amount(gap) for gap in (*gaps, last)]
    if not all(amounts):
        if any(re.search(r"\w", any_of("plans.between_items").sub("", gap)) for gap in gaps):
            return None
        amounts, tail = [], f"{last} {tail}"
    head = text[: codes[0].start()]
    request = f" {codes[0][0]} ".join(any_of("plans.the_following").sub(" ", part) for part in (head, tail))
    if len(request) > _LONGEST_REQUEST or not (template := await template_for(turn, request, codes[0][0])):
        return None
    if len(codes) > MOST_ITEMS:
        return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
    items: list[Arguments] = [{template.varies: code[0].lstrip("#")} for code in codes]
    if amounts:
        names = [name for name in amount_names(template.tool) if name in template.missing(turn)]
        ours = template.tool.properties[names[0]].get("x-currency") if names else None
        if len(names) != 1 or any(
            each and each.currency and ours and not is_in_currency(each.currency, ours) for each in amounts
        ):
            return None
        items = [{**item, names[0]: each.value} for item, each in zip(items, amounts, strict=True) if each]
    return template.repeated(turn, f"{head} {tail}", items, named=True)


def _amount(gap: str) -> FoundNumber | None:
    """The one number that stands alone between two identifiers."""
    text = gap.lower().strip(" \t\n,;:=")
    numbers = find_numbers(text) if len(text) < 40 else []
    if len(numbers) != 1 or numbers[0].value is None:
        return None
    rest = any_of("plans.between_items").sub("", text[: numbers[0].start] + text[numbers[0].end :])
    return None if re.search(r"\w", rest) else numbers[0]
