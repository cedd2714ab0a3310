"""Identifiers that were pasted into the message, each perhaps with its amount, or given as a range."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._intent import Decision
from reachbot._turn.bulk.template import CODE, EMAIL, WriteTemplate, is_about, noting, telling, template_for
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments
from reachbot._types.language_packs import any_of
from reachbot._types.number_words import FoundNumber, find_numbers, is_in_currency
from reachbot._types.phrases import plain

_BULLET = re.compile(r"^[ \t]*(?:\d{1,4}[.)、][ \t]+|[-*•·][ \t]*)", re.MULTILINE)
_DIGITS = re.compile(r"(?<![\w.-])#?\d{2,}(?![\w-]|\.\d)", re.ASCII)
_BEFORE_AN_AMOUNT = re.compile(r"^#?\d{2,}(?=(?:[,:]?[ \t]+)\D?\d[\d.,]{0,20}\r?$)", re.MULTILINE)
_FIRST_OF_A_RANGE = r"(?<![A-Za-z0-9#-])(#?(?:[A-Za-z0-9_-]{0,40}[A-Za-z_-])?)(\d{1,12})"
_LONGEST_REQUEST = 300


async def pasted_items(turn: Turn, text: str, matched: Decision, answers: Arguments) -> Decision | None:
    text = _BULLET.sub("", unicodedata.normalize("NFKC", text))
    for codes in _readings(text):
        # "Swap A and B" is one call.
        named = sum(is_about({name: value}, [code[0] for code in codes]) for name, value in matched.params.items())
        if len(matched.intents) == 1 and named >= len(codes):
            return None
        if plan := await _listed(turn, text, codes, answers):
            return plan
    return None


async def a_range(turn: Turn, text: str, matched: Decision, answers: Arguments) -> Decision | None:
    """From one identifier to another that differs only in its last number."""
    text, through = unicodedata.normalize("NFKC", text), any_of("plans.through").pattern
    pattern = rf"{_FIRST_OF_A_RANGE} ?(?:{through}) ?\1(\d{{1,12}})(?![A-Za-z0-9-])"
    if len(text) > _LONGEST_REQUEST or not (found := re.search(pattern, text, re.IGNORECASE)):
        return None
    stem, first, last = found.groups()
    head, tail, ends = text[: found.start()], text[found.end() :], [stem + first, stem + last]
    if not stem and re.search(r"\d", head + tail) and not any_of("plans.each").search(text):
        return None  # The other number may be the identifier, and these the amount.
    is_one_call = len(matched.intents) == 1 and (
        all(is_about(matched.params, [end]) for end in ends) or is_about(matched.params, [found[0]])
    )
    template = None if is_one_call or int(last) <= int(first) else await _template(turn, head, ends[0], tail, answers)
    if not template or template.left_out_words or template.tool.subject({template.varies: first}) is None:
        return None
    if any(name not in amount_names(template.tool) for name in template.missing(turn)):
        return None
    if int(last) - int(first) >= MOST_ITEMS:
        return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
    names = [f"{stem}{number:0{len(first)}}".lstrip("#") for number in range(int(first), int(last) + 1)]
    plan = template.repeated(turn, f"{head} {tail}", [{template.varies: name} for name in names], named=True)
    return noting(plan, plain("plans.a_range", turn.language, first=ends[0], last=ends[1], count=len(names)))


def _readings(text: str) -> Iterator[Sequence[re.Match[str]]]:
    """The words that may be the items, the likeliest first."""
    codes = [
        each for each in CODE.finditer(text) if re.search(r"\d", each[0]) and re.match(r"[^A-Za-z]*+.+\d|.*-", each[0])
    ]
    numbers = list(_DIGITS.finditer(text))
    for found in (list(EMAIL.finditer(text)), list(_BEFORE_AN_AMOUNT.finditer(text)), _run_of(text, numbers)):
        if len(found) > 1 and (EMAIL.fullmatch(found[0][0]) or not any(re.search("[A-Za-z]", c[0]) for c in codes)):
            yield found
    if len(codes) > 1:
        yield codes
    elif len(numbers) > 2:
        yield numbers


def _run_of(text: str, numbers: Sequence[re.Match[str]]) -> list[re.Match[str]]:
    """The longest list of numbers. In "1001, 1002 and 1005 10 passes each", it ends where the commas do."""
    runs = [list(numbers[:1])]
    for one, other in pairwise(numbers):
        gap = text[one.end() : other.start()]
        if gap.strip(" ") and _only_separates(gap):
            runs[-1].append(other)
        else:
            runs.append([other])
    longest = max(runs, key=len)
    # A lone comma may be inside a sum, as in 12,500.
    return longest if len(longest) > 2 and len(longest) >= len(numbers) - 1 else []


async def _listed(turn: Turn, text: str, codes: Sequence[re.Match[str]], answers: Arguments) -> Decision | None:
    gaps = [text[one.end() : other.start()] for one, other in pairwise(codes)]
    last, _, tail = text[codes[-1].end() :].partition("\n")
    amounts = [_amount(gap) for gap in (*gaps, last)]
    if not all(amounts):
        if not all(map(_only_separates, gaps)):
            return None
        amounts, tail = [], f"{last} {tail}"
    head = text[: codes[0].start()]
    if not (template := await _template(turn, head, codes[0][0], tail, answers)):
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


async def _template(turn: Turn, head: str, item: str, tail: str, answers: Arguments) -> WriteTemplate | None:
    before, after = (any_of("plans.the_following").sub(" ", part) for part in (head, tail))
    return None if len(before + after) > _LONGEST_REQUEST else await template_for(turn, before, item, after, answers)


def _only_separates(gap: str) -> bool:
    return not re.search(r"[\w%]", any_of("plans.between_items").sub("", gap))


def _amount(gap: str) -> FoundNumber | None:
    """The one number that stands alone between two identifiers. A percentage is no amount."""
    text = gap.lower().strip(" \t\n,;:=")
    numbers = find_numbers(text) if len(text) < 40 and "%" not in text else []
    if len(numbers) != 1 or numbers[0].value is None:
        return None
    return numbers[0] if _only_separates(text[: numbers[0].start] + text[numbers[0].end :]) else None
