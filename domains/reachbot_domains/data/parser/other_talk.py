"""Tells a question about the data from a message that only happens to hold its words."""

from reachbot._types.language_packs import pattern
from reachbot_domains.data.parser.sentence import TRADE
from reachbot_domains.data.parser.tokens import GLUE, QuestionToken

_ANALYSING = ("count", "how_much", "sum", "average", "top", "bottom", "by", "each", "list", "which", "versus")


def is_other_talk(text: str) -> bool:
    """Such as "what is your name" or "can I ask for a refund"."""
    return pattern("data_talk.other_talk").search(text.lower()) is not None


def is_about_any_one(text: str, tokens: list[QuestionToken]) -> bool:
    """No list answers "look up an order" or "who is the customer", and no sum "the status of a refund"."""
    said = [each for each in tokens if not each.has(*GLUE)]
    if len(said) == 2 and any(each.has("who") for each in said):
        return any(each.entities and not each.plural for each in said)
    last = said[-1] if said else None
    if not (last and (last.entities or last.measures)) or last.plural or last.has(*TRADE):
        return False
    alone = all(each is last or each.fields or each.has(*GLUE, "list", "and") for each in tokens)
    return alone and _follows("any_one", text, last)


def pointers(text: str, tokens: list[QuestionToken]) -> list[QuestionToken]:
    """The "customer" of "orders for this customer", and a "they" or "those" that stands for nothing named."""
    first = next((each for each in tokens if each.entities or each.values or each.has("they")), None)
    names_nothing = not any(each.values or each.number or each.period for each in tokens)
    if names_nothing and (found := pattern("data_talk.of_something_said").search(text.lower())):
        return [QuestionToken(found[0].strip(" ?"))]
    return [
        each
        for each in tokens
        if (each is first and each.has("they"))
        or (each.has("those") and not (first or any(other.measures for other in tokens)))
        or ((each.entities or each.fields) and not each.plural and _follows("that_one", text, each))
    ]


def is_a_question(text: str, tokens: list[QuestionToken]) -> bool:
    """For a message that could not be read: whether to say what can be asked, or leave it to others."""
    terms = sum(bool(each.entities or each.measures or each.hidden or each.has(*TRADE)) for each in tokens)
    unknown = [each for each in tokens if each.is_unknown]
    strangeness = sum(1 if each.text.isascii() else 0.5 for each in unknown)
    has_code = any(any(map(str.isdigit, each.text)) for each in tokens if each.is_unknown or each.values)
    works_out = any(each.has(*_ANALYSING) for each in tokens)
    analyses = works_out or any(each.period for each in tokens)
    is_personal = pattern("data_talk.own_case").search(text.lower()) or (
        not analyses and pattern("data_talk.personal").search(text.lower())
    )
    if has_code or not terms or (unknown and not works_out and is_personal):
        return False
    return strangeness <= (len(tokens) - len(unknown) + terms if analyses else terms)


def _follows(cue: str, text: str, token: QuestionToken) -> bool:
    before, found, _ = text.lower().rpartition(token.text.lower())
    return bool(found) and pattern(f"data_talk.{cue}").search(before) is not None
