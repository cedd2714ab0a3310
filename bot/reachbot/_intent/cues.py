"""The turns of phrase that steer a conversation. The English pack's `cues.toml` says what each one means."""

import re
from typing import NamedTuple

from reachbot._types.language_packs import meaning, pattern, patterns, words
from reachbot._types.number_words import read_number

_BETWEEN_CHARACTERS = re.compile(r"(?<=[\u3400-\u9fff])(?=[\u3400-\u9fff])")


def _whole_message(name: str) -> re.Pattern[str]:
    """For `fullmatch` on `words.key` of a message: nothing but these words and courtesies."""
    wanted, polite = (_BETWEEN_CHARACTERS.sub(" ", pattern(f"replies.{each}").pattern) for each in (name, "polite"))
    return re.compile(rf"(?=.{{1,60}}$)(?:{polite} ){{0,3}}{wanted}(?: (?:{wanted}|{polite})){{0,6}}")


MYSELF = _whole_message("myself")
YES = _whole_message("yes")
NO = _whole_message("no")
NEVER_MIND = _whole_message("never_mind")
CALL_OFF = _whole_message("call_off")
GREETING = _whole_message("greeting")
THANKS = _whole_message("thanks")
NEXT_PAGE = _whole_message("next_page")
PREVIOUS_PAGE = _whole_message("previous_page")
AGAIN = _whole_message("again")

# What keeps words about an action from being a request for it.
NEGATION = pattern("cues.negation")
REFUSAL = pattern("cues.refusal")
REFUSAL_AFTER = pattern("cues.refusal_after")
WANTING = pattern("cues.wanting")
SUPPOSING = pattern("cues.supposing")
ASKS_FOR_IT = pattern("cues.asks_for_it")
ASKS_WHAT_HAPPENED = pattern("cues.asks_what_happened")
ASKS_ABOUT_DOING = pattern("cues.asks_about_doing")
ASKS_TO_SEE = pattern("cues.asks_to_see")
CHANGING = pattern("cues.changing")
STORY = pattern("cues.story")
PLEASE_DO = pattern("cues.please_do")
A_PART = pattern("cues.a_part")
UNDOES = pattern("cues.undoes")
ON_A_VALUE = pattern("cues.on_a_value")
BEFORE_THAT = _whole_message("before_that")
TO_COME = pattern("cues.to_come")
AT_A_TIME = pattern("cues.at_a_time")
SENDS = pattern("cues.sends")
GONE_BY = pattern("cues.gone_by")

# What a read that only filters may not answer.
RESHAPES = pattern("cues.reshapes")
OPENING = pattern("cues.opening", "^[ ,!]*{}?")
SHIFTS_THE_SENSE = pattern("cues.shifts_the_sense")
ASKS = pattern("cues.asks")

# The joints of a message.
PAUSE = pattern("cues.pause")
ASIDE = pattern("cues.aside")
CLAUSE_END = pattern("cues.clause_end")
NEXT_REQUEST = pattern("cues.next_request")
DICTATION = pattern("cues.dictation")
LOOSE_DICTATION = pattern("cues.loose_dictation")
AFTER_A_PHRASE = pattern("cues.after_a_phrase")
AFTER_A_VERB = pattern("cues.after_a_verb")
ADD_TO_LIST = pattern("cues.add_to_list")
SEARCH_FOR = pattern("cues.search_for")
CLOSING = pattern("cues.closing", "[ ,]*{}?[?.!。]*$")
MAKING_WORDS = words("words.making")
MAKING = re.compile(rf"(?:{'|'.join(sorted(MAKING_WORDS))})\b")
STATEMENT = pattern("cues.statement")
DECLARES = pattern("cues.declares")
ASKS_TO_READ = pattern("cues.asks_to_read")
_PREFACE = pattern("cues.preface", r"(?:\s*{}[ ,!]*)*\s*")
COURTESY = pattern("cues.courtesy")

# Pointing back.
CORRECTION = pattern("cues.correction")
LEANS_BACK = pattern("cues.leans_back")
GOES_ON = pattern("cues.goes_on")
WHAT_ABOUT = pattern("cues.what_about")
LIKEWISE = pattern("cues.likewise")
THE_OTHER = pattern("cues.the_other")
THEM = pattern("cues.them")
PRONOUN = pattern("cues.pronoun")
THAT = pattern("cues.that")
WONDERS = pattern("cues.wonders")
ORDERING_WORDS = words("words.ordering")
MANY = pattern("cues.many")
SOMEONE = pattern("cues.someone")
SOMETHING_ELSE = pattern("cues.something_else")
LOOKING_WORDS = words("words.looking")
FOLLOW_UP_WORDS = LOOKING_WORDS | words("words.follow_up")
POINTING_WORDS = words("words.pointing")


class Position(NamedTuple):
    span: tuple[int, int]
    place: int


def position(text: str) -> Position | None:
    """Where a text says "the second one" or "the last one", and the index that it means."""
    return next(iter(positions(text)), None)


def positions(text: str) -> list[Position]:
    return [_position(match) for each in patterns("cues.position") for match in each.finditer(text)]


def _position(match: re.Match[str]) -> Position:
    said = {name: word for name, word in match.groupdict().items() if word}
    number = meaning("cues.ordinals", said.get("place", "")) or said.get("digit", "1")
    return Position(match.span(), -1 if "last" in said else read_number(number) - 1)


def unprefaced(text: str) -> str:
    """The text from where its request begins, after "hi, could you please"."""
    return _PREFACE.sub("", text, count=1)


def numbered(reply: str) -> int | None:
    """The index that a reply such as "2" picks."""
    match = pattern("replies.numbered").fullmatch(reply)
    return read_number(last_group(match)) - 1 if match else None


def negated(text: str) -> list[tuple[int, int]]:
    """From each negation to the end of its clause."""
    ends = ((match, CLAUSE_END.search(text, match.end() + 1)) for match in NEGATION.finditer(text))
    return [(match.start(), end.start() if end else len(text)) for match, end in ends if not match["asked"]]


def last_group(match: re.Match[str]) -> str:
    """Each language's expression has a group of its own, and only one of them has matched."""
    return match[match.lastindex or 0]
