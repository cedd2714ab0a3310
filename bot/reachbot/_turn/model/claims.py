"""Finds what a model's words claim beyond what it was given: figures, identifiers, files, and changes made."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import Literal

from reachbot._documents.parser_process import SUFFIXES
from reachbot._types.language_packs import pattern, table
from reachbot._types.text import caseless

FILE_NAME = re.compile(rf"(?<![a-z0-9_/-])[a-z0-9_/-]*+(?:{'|'.join(map(re.escape, SUFFIXES))})(?![a-z0-9])")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_CLAUSE_END = re.compile(r"(?<=[,;])(?!\d)")
_NUMBER = r"\d{1,3}(?:,\d{3}){1,9}(?!\d)(?:\.\d{1,20})?|\d{1,30}(?:\.\d{1,20})?"
_FIGURE = re.compile(rf"(?<![a-z0-9.])({_NUMBER}) ?(%|[a-z]+|[^\x00-\x7f])?", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?<![a-z0-9-])[a-z]{1,12}(?:-?\d{3,}|-\d+)[a-z0-9-]*(?<!-)", re.IGNORECASE)
_NO_FIGURE = re.compile(r"^\W*\d+[.)、] |[\[【][\d,，、– ^-]+[\]】]|\d{4}-\d\d-\d\d|\d\d?:\d\d", re.MULTILINE)


def change_claimed(text: str) -> Literal["i_did", "it_was"] | None:
    """`i_did` if the model says that it made a change itself, and `it_was` if only that one was made."""
    stated = ["".join(_stated(caseless(each).strip())) for each in _SENTENCE.findall(text.replace("’", "'"))]
    if any(pattern("claims.i_did").search(each) for each in stated):
        return "i_did"
    return "it_was" if any(pattern("claims.it_was").search(each) for each in stated) else None


def admits_failure(text: str) -> bool:
    return pattern("claims.admits").search(caseless(text).replace("’", "'")) is not None


def unfounded(text: str, given: str, worked_out: Iterable[float] = (), *, counts_to: int = 0) -> list[str]:
    """As they were written. A figure may be rounded, and a whole number up to `counts_to` may be a count."""
    known = caseless(given).replace("\\", "")
    # In JSON a comma parts two numbers, and in prose it may be inside one.
    written = {*re.findall(_NUMBER, known), *re.findall(r"\d{1,30}(?:\.\d{1,20})?", known)}
    values = sorted({*(float(each.replace(",", "")) for each in written), *map(abs, worked_out)})
    said = "\n".join(each for each in _SENTENCE.findall(text.replace("\\", "")) if not each.endswith(("?", "？")))
    names = (*_IDENTIFIER.findall(said), *(each for each in FILE_NAME.findall(caseless(said)) if each[0] != "."))
    found = [name for name in names if caseless(name) not in known and not _is_a_sum(name)]
    for match in _FIGURE.finditer(_IDENTIFIER.sub(" ", _NO_FIGURE.sub(" ", said))):
        digits, after = match[1].replace(",", ""), (match[2] or "").lower()
        value, half = float(digits), 0.5 / 10 ** len(digits.partition(".")[2])
        scale = 0.01 if after == "%" else table("claims.scales").get(after, 1)
        is_a_count = digits.isdigit() and scale == 1 and value <= counts_to
        if not (is_a_count or _has(values, value, half) or _has(values, value * scale, half * scale)):
            found.append(match[1] if scale == 1 else match[0])
    return list(dict.fromkeys(found))


def _stated(sentence: str) -> Iterator[str]:
    """Its clauses up to the first that denies or supposes, and without the one that asks."""
    clauses = _CLAUSE_END.split(sentence)
    for clause in clauses[:-1] if sentence.endswith("?") else clauses:
        if pattern("claims.hedged").search(clause):
            return
        yield clause


def _is_a_sum(name: str) -> bool:
    """As in USD150."""
    return re.fullmatch(r"[A-Z]{3}\d{1,5}", name) is not None


def _has(values: list[float], value: float, within: float) -> bool:
    at = bisect_left(values, value - within * 1.001)
    return at < len(values) and values[at] <= value + within * 1.001
