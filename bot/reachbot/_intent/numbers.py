"""Which of the numbers in a message are sums, counts or identifiers."""

import re

from reachbot._intent import cues
from reachbot._intent.mentions import Mention
from reachbot._intent.parsed_message import ParsedMessage
from reachbot._intent.profiles import ToolProfile
from reachbot._intent.slots import Slot
from reachbot._intent.words import CHATTER, split, stem, strange_places, unexplained
from reachbot._types.language_packs import pattern
from reachbot._types.language_packs import words as listed_words

_MONEY = pattern("values.sum_label")
_MEASURING = pattern("values.measuring")
_BEFORE_AN_HOUR = pattern("values.before_an_hour")
_SHARES = listed_words("words.shares")
_COUNTS = _SHARES | listed_words("words.counts")
_NOT_BEFORE_A_SUM = listed_words("words.not_before_a_sum")
_BEFORE_A_SUM = listed_words("words.before_a_sum")


def as_amounts(profile: ToolProfile, slot: Slot, parsed: ParsedMessage, mentions: list[Mention]) -> list[Mention]:
    money = [mention for mention in mentions if mention.unit == "money"]
    if not _is_a_sum(slot):
        # "At 3" is a time of day.
        plain = [
            m for m in mentions if m not in money and (m.unit or not _BEFORE_AN_HOUR.search(parsed.plain, 0, m.start))
        ]
        return plain or money
    sums = [m for m in mentions if m in money or not _follows_another_noun(profile, parsed, m)]
    if profile.spec.writes and len(sums) == 1 and (bound := _as_a_bound(parsed, sums[0])):
        return [bound]
    shares = [
        m for m in sums if m.unit in _SHARES or pattern("values.half").fullmatch(parsed.text.lower(), m.start, m.end)
    ]
    if money and not shares:
        # In "they paid $80, refund 20", the currency sign does not show which is meant.
        return [m for m in sums if m in money or (not m.unit and not _is_a_share(parsed, m))]
    # Neither "2 items" nor "50%" is a sum of money, but each shows that a sum is yet to be named.
    return [_as_a_sum(profile, m) for m in (shares if money else sums)]


def _as_a_bound(parsed: ParsedMessage, number: Mention) -> Mention | None:
    """ "Over 100" and "up to 50" do not say how much to pay."""
    before = pattern("values.bound_before", "{}$").search(parsed.text.lower(), 0, number.start)
    after = pattern("values.bound_after").match(parsed.text.lower(), number.end)
    start, end = before.start() if before else number.start, after.end() if after else number.end
    return Mention(start, end, number.type, None) if before or after else None


def _as_a_sum(profile: ToolProfile, number: Mention) -> Mention:
    if counts(number.unit):
        return Mention(number.start, number.end, number.type, None)
    if number.unit != "money" and unexplained(split(number.unit), CHATTER, profile.words, profile.labels):
        # The word after it may be a scale or a currency that no pack has, or a misspelt one: "2 lakh".
        return Mention(number.start, number.end, number.type, None)
    return number


def as_identifiers(parsed: ParsedMessage, mentions: list[Mention]) -> list[Mention]:
    """A plain number stands for an identifier only if nothing else does, and it measures nothing."""
    units = {m.start: m.unit for m in parsed.mentions if m.type == "number"}
    return [m for m in mentions if m.start not in units] or [
        m
        for m in mentions
        if not (units[m.start] == "money" or counts(units[m.start]) or _MEASURING.search(parsed.plain, 0, m.start))
        or units[m.start] in listed_words("words.numbered")
    ]


def in_words(slot: Slot, parsed: ParsedMessage) -> re.Match[str] | None:
    """A number in words that is a count only before the argument's own unit, as in "one day"."""
    units = "|".join(re.escape(stem(word)) for label in slot.labels for word in label.split())
    spelt = rf"\b({pattern('numbers.values').pattern})(?= (?:{units}))"
    return None if _is_a_sum(slot) else re.search(spelt, parsed.plain)


def _is_a_share(parsed: ParsedMessage, mention: Mention) -> bool:
    return pattern("values.share").fullmatch(parsed.text.lower(), mention.start, mention.end) is not None


def _is_a_sum(slot: Slot) -> bool:
    return _MONEY.search(" ".join(slot.labels)) is not None


def counts(unit: str) -> bool:
    return unit in _COUNTS or pattern("values.counted_plural").fullmatch(unit) is not None


def _follows_another_noun(profile: ToolProfile, parsed: ParsedMessage, number: Mention) -> bool:
    """The number in "see ticket 482", 电话138 or "at 5" is no sum."""
    before = parsed.plain[: number.start].rstrip(" :#")
    words = split(before) if before[-1:].isalpha() and number.value is not None else []
    known = CHATTER, _BEFORE_A_SUM, cues.FOLLOW_UP_WORDS, cues.POINTING_WORDS, profile.words, profile.labels
    return bool(words) and (words[-1] in _NOT_BEFORE_A_SUM or len(words) - 1 in strange_places(words, *known))
