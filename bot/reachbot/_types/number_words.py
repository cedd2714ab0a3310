"""Numbers and sums as people write them: in digits, words or a mix. The words are each pack's `numbers.toml`.

A phrase is read whole or not at all. "Five hundred" is never 5, and a range such as "a few hundred" has no value.
"""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

from reachbot._types import language_packs as packs
from reachbot._types.text import LETTER

_PLAIN_DIGITS = re.compile(r"(?:\d{1,3}(?:,\d{3}){1,4}|\d{0,15})(?:\.\d{1,6})?")
_INSIDE_A_CODE = re.compile(r"(?<=[a-z0-9#])|(?<=[a-z0-9][-_/])|(?<=\d[.,:])")
_CODE_GOES_ON = re.compile(r"[a-z0-9]|[-./:_,]\d")
_MINUS = re.compile(r"(?<=(?<!\S)-)")
_LONGEST = 40
"""In tokens. It bounds the work on a message of nothing but number words."""
_NUMERALS = ("digits", "values", "scales", "article")


class FoundNumber(NamedTuple):
    start: int
    end: int
    value: int | float | None
    """None for a range or a phrase that cannot be read, which must be asked about."""
    currency: str = ""
    """The sign or word that makes it a sum of money, as written. `is_in_currency` compares it with a code."""
    in_words: bool = False
    """It holds no digit."""


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class _NotANumberError(ValueError):
    pass


def find_numbers(text: str) -> list[FoundNumber]:
    """The numbers in lower-case, half-width text, from left to right. Digits in a code or a date are none."""
    found: list[FoundNumber] = []
    for run in _runs(text):
        for number in _numbers(run):
            start, end = number.start, number.end
            is_code = not number.in_words and (
                (text[start].isascii() and _INSIDE_A_CODE.match(text, start))
                or (text[end - 1].isascii() and _CODE_GOES_ON.match(text, end))
            )
            if is_code:
                continue
            if found and _shares_its_scale(text, found[-1], number):
                number = number._replace(start=found.pop().start, value=None)
            elif number.value and not number.in_words and _MINUS.match(text, start):
                number = number._replace(start=start - 1, value=-number.value)
            found.append(number)
    return found


@lru_cache(maxsize=256)
def read_number(text: str) -> int:
    """The whole number that all of the text is. Raises `ValueError` for anything else."""
    tokens = list(_tokens(text))
    if "".join(token.text for token in tokens) != re.sub(r"(?<=\D)-| ", "", text):
        raise _NotANumberError(text)
    value = _amount(tokens)
    if value != int(value):
        raise _NotANumberError(text)
    return int(value)


def is_in_currency(written: str, code: str) -> bool:
    """False only if a sum's sign or word is plainly that of some other currency."""
    named = {written, code.lower()}
    neutral = written in packs.words("numbers.any_currency") or written in packs.table("numbers.subunits")
    return "" in named or neutral or any(named <= names for names in currency_names())


@cache
def currency_names() -> list[set[str]]:
    names: dict[str, set[str]] = {}
    for language in packs.languages():
        for code, written in (packs.entry(language, "numbers.currencies") or {}).items():
            names.setdefault(code, {code}).update(written.split())
    return list(names.values())


@cache
def _abbreviating() -> frozenset[str]:
    """The units after which a last digit counts in the next place down."""
    found: set[str] = set()
    for numbers in (packs.pack(language, "numbers") for language in packs.languages()):
        if numbers.get("abbreviates"):
            found.update(numbers["scales"], numbers.get("subunits", ()), numbers.get("any_currency", "").split())
    return frozenset(found)


@cache
def _tokenizer() -> re.Pattern[str]:
    names = sorted(packs.words("numbers.any_currency").union(*currency_names()), key=len, reverse=True)
    kinds = {"currency": "|".join(map(re.escape, names))}
    for kind in ("values", "scales", "vague", "article", "subunits", "joiner", "point"):
        kinds[kind] = packs.pattern(f"numbers.{kind}").pattern
    named = "|".join(f"(?P<{kind}>{expression})" for kind, expression in kinds.items())
    edge = f"(?:(?<!{LETTER})|(?!{LETTER}))"
    digits = r"(?P<digits>[0-9]+(?:[.,][0-9]+)*|(?<![^\s$])\.[0-9]+)"
    # The last choice takes any other word whole, so that no number word is found inside it.
    return re.compile(f"{packs.pattern('numbers.not_numbers').pattern}|{digits}|(?:{named}){edge}|{LETTER}+")


def _tokens(text: str) -> Iterator[_Token]:
    for match in _tokenizer().finditer(text):
        if match.lastgroup == "scales" and packs.pattern("numbers.one_implied").match(text, match.start()):
            yield _Token("article", "", match.start(), match.start())
        if match.lastgroup:
            yield _Token(match.lastgroup, match[0].replace(" ", ""), *match.span())


def _runs(text: str) -> Iterator[list[_Token]]:
    run: list[_Token] = []
    for token in _tokens(text):
        if run and not _goes_on(run, token, text[run[-1].end : token.start]):
            yield run
            run = []
        run.append(token)
    if run:
        yield run


def _goes_on(run: Sequence[_Token], token: _Token, gap: str) -> bool:
    last = run[-1]
    kinds = {last.kind, token.kind}
    if gap not in ("", " ") and not (gap == "-" and "digits" not in kinds):
        return False
    if token.kind == "joiner":
        return _is_tens(last) or (last.kind in ("scales", "currency") and len(run) > 1)
    if token.kind == "currency":
        # The sign in "2 $50 vouchers" belongs to what follows it.
        return last.kind != "joiner" and not (
            gap and len(token.text) == 1 and not token.text.isalpha() and len(run) > 1
        )
    if last.kind == "currency" and len(run) == 1:
        return last.text not in packs.words("numbers.trailing_currencies")
    if "digits" in kinds and kinds <= {"digits", "values", "article"}:
        return last.kind == "values" and len(token.text) == 1 and (not gap or _is_tens(last))
    return True


def _numbers(run: list[_Token]) -> Iterator[FoundNumber]:
    while run and run[-1].kind in ("joiner", "point"):
        run = run[:-1]
    while run and run[0].kind in ("joiner", "subunits"):
        run = run[1:]
    kinds = [token.kind for token in run]
    if not _is_a_number(run, kinds):
        return
    units = [token.text for token in run if token.kind in ("currency", "subunits")]
    try:
        amount = _sum(run)
        value: int | float | None = int(amount) if amount == int(amount) else float(amount)
    except _NotANumberError:
        if len(run) <= _LONGEST and (cut := _second_number(run)):
            apart = [*_numbers(run[:cut]), *_numbers(run[cut:])]
            if all(number.value is not None for number in apart):
                yield from apart
                return
        value = None
    currency = max(units, key=lambda unit: (not is_in_currency(unit, "?"), len(unit)), default="")
    yield FoundNumber(run[0].start, run[-1].end, value, currency, "digits" not in kinds)


def _is_a_number(run: Sequence[_Token], kinds: list[str]) -> bool:
    if len(run) == 1 and kinds == ["scales"]:
        return bool(packs.table("numbers.scales")[run[0].text] == 10)
    if not packs.words("numbers.doubtful_scales").isdisjoint(token.text for token in run):
        return "currency" in kinds or "." in run[0].text
    return any(kind in _NUMERALS for kind in kinds) or kinds[:2] in (["vague", "currency"], ["vague", "subunits"])


def _second_number(run: Sequence[_Token]) -> int | None:
    """Where an unreadable run is two numbers: "one hundred and two hundred", "20 dollars 3 times"."""
    for at, token in enumerate(run[1:], 1):
        after_money = at > 1 and run[at - 1].kind == "currency" and run[at - 1].end < token.start
        if token.kind == "joiner" or (after_money and token.kind in ("digits", "currency")):
            return at
    return None


def _shares_its_scale(text: str, first: FoundNumber, second: FoundNumber) -> bool:
    """The first end of "2 or 3 hundred" is not 2."""
    if not packs.pattern("numbers.through").fullmatch(text, first.end, second.start):
        return False
    scaled = [any(token.kind == "scales" for token in _tokens(text[n.start : n.end])) for n in (first, second)]
    return scaled == [False, True] and (first.value or 0) < 10


def _sum(run: Sequence[_Token]) -> Decimal:
    """An amount with its currency, then amounts of ever smaller subunits."""
    if len(run) > _LONGEST:
        raise _NotANumberError
    run = run[run[0].kind == "currency" :]
    parts = [list(part) for _, part in groupby(run, lambda token: token.kind in ("currency", "subunits"))]
    total, before = Decimal(0), None
    for numeral, unit in zip(parts[::2], [*parts[1::2], []], strict=False):
        joined = bool(before) and numeral[0].kind == "joiner"
        amount = _amount(numeral[joined:])
        worth = _worth(unit[0]) if unit else _implied_worth(before, numeral) if before else Decimal(1)
        if before and (worth >= _worth(before) or amount * worth >= _worth(before) or (joined and not unit)):
            raise _NotANumberError
        total, before = total + amount * worth, unit[0] if unit else None
    return total


def _worth(unit: _Token) -> Decimal:
    return Decimal(str(packs.table("numbers.subunits").get(unit.text, 1)))


def _implied_worth(before: _Token, numeral: Sequence[_Token]) -> Decimal:
    """What the last number counts in "five dollars fifty", where no unit follows it."""
    if before.text in _abbreviating() and before.end == numeral[0].start:
        places = sum(len(token.text) for token in numeral)
        return _worth(before) / (10 if places == 1 else 100)
    if before.kind == "currency" and numeral[0].kind == "values" and _amount(numeral) >= 10:
        return Decimal("0.01")
    raise _NotANumberError


def _amount(tokens: Sequence[_Token]) -> Decimal:
    """What stands before the largest scale multiplies it, and what follows is added."""
    scales = packs.table("numbers.scales")
    sizes = [scales[token.text] if token.kind == "scales" else 0 for token in tokens]
    if not any(sizes):
        return _unscaled(tokens)
    size = max(sizes)
    at = sizes.index(size)
    scale, after = tokens[at], tokens[at + 1 :]
    before = tokens[:at]
    times = _amount(before) if any(token.text not in _zeros() for token in before) else Decimal(1)
    rest = _remainder(scale, size, after) if after else Decimal(0)
    whole_times = times == int(times)
    if rest >= size or (rest and not whole_times) or (size == 10 and (times > 9 or not whole_times)):
        raise _NotANumberError
    if size <= 100 and any(sizes[:at]):
        raise _NotANumberError
    return times * size + rest


def _remainder(scale: _Token, size: int, after: Sequence[_Token]) -> Decimal:
    if scale.text in packs.words("numbers.final_scales"):
        raise _NotANumberError
    rest = _amount(after[after[0].kind == "joiner" :])
    if scale.text not in _abbreviating() or len(after) > 1 or after[0].kind == "scales":
        return rest
    written = after[0].text
    if len(written) == len(str(size)) - 1 or written.startswith("0"):
        return rest
    if len(written) > 1 or scale.end < after[0].start:
        raise _NotANumberError
    return rest * size / 10


def _unscaled(tokens: Sequence[_Token]) -> Decimal:
    kinds = [token.kind for token in tokens]
    if "point" in kinds:
        at = kinds.index("point")
        places = [token.text if token.kind == "digits" else str(_value(token)) for token in tokens[at + 1 :]]
        if not "".join(places).isdecimal() or (len(places) > 1 and max(map(len, places)) > 1):
            raise _NotANumberError
        return (_unscaled(tokens[:at]) if at else 0) + Decimal(f"0.{''.join(places)}")
    if kinds[1:2] == ["joiner"] and tokens[1].text in _tens_joiners():
        tokens = [tokens[0], *tokens[2:]]
    values = [_value(token) for token in tokens]
    if len(values) == 1 or (len(values) == 2 and values[0] == 0):
        return values[-1]
    if len(values) == 2 and _is_tens(tokens[0]) and 1 <= values[1] <= 9:
        return values[0] + values[1]
    # A year is read out digit by digit. Two digits side by side are a range.
    if len(values) == 4 and all(len(token.text) == 1 for token in tokens):
        return Decimal("".join(map(str, values)))
    raise _NotANumberError


def _value(token: _Token) -> Decimal:
    if token.kind == "digits" and _PLAIN_DIGITS.fullmatch(token.text):
        return Decimal(token.text.replace(",", ""))
    if token.kind not in ("values", "article"):
        raise _NotANumberError
    return Decimal(packs.table("numbers.values").get(token.text, 1))


def _is_tens(token: _Token) -> bool:
    return token.kind == "values" and packs.table("numbers.values")[token.text] in range(20, 100, 10)


@cache
def _zeros() -> frozenset[str]:
    return frozenset(word for word, value in packs.table("numbers.values").items() if value == 0)


@cache
def _tens_joiners() -> frozenset[str]:
    """Some languages say "fifty and five"."""
    entries = (packs.entry(language, "numbers.tens_joiner") for language in packs.languages())
    return frozenset(filter(None, entries))
