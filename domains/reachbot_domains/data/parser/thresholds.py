"""Reads comparisons with a number: "orders over $500", "customers with at least 10 orders"."""

from itertools import takewhile

from reachbot._types.number_words import is_in_currency
from reachbot_domains.data.arguments import Operator
from reachbot_domains.data.model import DataEntity, Reference
from reachbot_domains.data.parser.measures import count_of, reference_to
from reachbot_domains.data.parser.sentence import TRADE, VERBS, Clause, Sentence, UnusedWordsError, grain_of, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import notions

BEFORE_A_NUMBER: dict[str, Operator] = {
    "above": ">",
    "at_least": ">=",
    "below": "<",
    "at_most": "<=",
    "dearer": ">",
    "cheaper": "<",
    "equal": "=",
}
AFTER_A_NUMBER: dict[str, Operator] = {"or_more": ">=", "or_less": "<="}
_LEAST_PASSED = 100
"""The 过 of 过万 compares. Before a small number it ends a verb."""
_OPPOSITE: dict[Operator, Operator] = {">": "<=", ">=": "<", "<": ">=", "<=": ">", "=": "!="}


def read_thresholds(sentence: Sentence) -> None:
    for token in sentence.open():
        if token.number is not None and not token.used:
            _read_threshold(sentence, token)


def _read_threshold(sentence: Sentence, number: QuestionToken) -> None:
    first, last, tests = _bounds(sentence, number)
    if not tests:
        return
    if (negation := sentence.before(first)).has("no") and not negation.used and len(tests) == 1:
        first, tests = use(negation), [(_OPPOSITE[tests[0][0]], tests[0][1])]
    noun, reference = _tested(sentence, first, last, number)
    anchor = _anchor(sentence, first, last, noun)
    owner = sentence.entity_of(anchor) if anchor and anchor.entities else None
    if anchor and anchor.measures:
        owner = Reference(anchor.measures[0].entity)
    if reference is None:
        reference = _implied(sentence, first, number, owner.entity if owner else sentence.earlier)
    if reference.measure and (field := sentence.vocabulary.field_behind(reference.measure)):
        is_total = sentence.before(noun or first).has("sum")
        if (owner and field.entity in owner.entity.ancestors) or (not anchor and not is_total and not sentence.earlier):
            reference = Reference(field.entity, (), field)
    currency = reference.item.currency if reference.item else ""
    if not is_in_currency(number.currency or last.currency, currency) or sentence.after(last).has("percent"):
        raise UnusedWordsError(number)
    if anchor:
        anchor.filtered = True
    for token in takewhile(
        lambda each: each is noun or each.has("sum", "cost", "how_much", "spend"), sentence.preceding(first)
    ):
        use(token)
    if noun:
        use(noun)
    per = owner if reference.measure else None
    sentence.clauses += [Clause(first, reference, op, value, per) for op, value in tests]


def _bounds(
    sentence: Sentence, number: QuestionToken
) -> tuple[QuestionToken, QuestionToken, list[tuple[Operator, float | None]]]:
    """The first and last token of the comparison, and its tests. There are none if the number is something else."""
    before, after = sentence.before(number), sentence.after(number)
    if (other := _end_of_range(sentence, number)) is not None:
        for token in (number, after, other, *sentence.cued("between")):
            use(token)
        return before if before.has("between") else number, other, [(">=", number.number), ("<=", other.number)]
    for cue, op in BEFORE_A_NUMBER.items():
        if before.has(cue) and not before.used:
            after.used = after.used or after.has(*AFTER_A_NUMBER)
            return use(before), use(number), [(op, number.number)]
    is_a_count = "counter" in number.trail or after.has("times") or (after.is_term and not number.trail)
    if "passing" in number.lead and not is_a_count and (number.number or 0) >= _LEAST_PASSED:
        return use(number), number, [(">", number.number)]
    suffix = sentence.after(number, lambda each: each is after and each.is_term)
    for cue, op in AFTER_A_NUMBER.items():
        if suffix.has(cue) and not suffix.used:
            use(suffix)
            return use(number), suffix if suffix is after else number, [(op, number.number)]
    is_stated = before.typed("number") and not (before.used or before.measures or after.entities)
    is_had = after.entities and (before.has("only") or before.entities) and sentence.before(number, _is_other).entities
    is_none = number.number == 0 and (before.is_term or after.is_term)
    if (is_stated or is_had or is_none) and not sentence.says("top", "bottom", "most", "least", "latest", "earliest"):
        return use(number), number, [("=", number.number)]
    return number, number, []


def _end_of_range(sentence: Sentence, number: QuestionToken) -> QuestionToken | None:
    before, after = sentence.before(number), sentence.after(number)
    other = sentence.after(after) if after.has("and") else after
    if other.number is None or number.number is None:
        return None
    is_to = (
        other is after and bool(other.lead) and number.number < other.number and not before.has("top", *BEFORE_A_NUMBER)
    )
    return other if is_to or before.has("between") or sentence.after(other).has("between") else None


def _tested(
    sentence: Sentence, first: QuestionToken, last: QuestionToken, number: QuestionToken
) -> tuple[QuestionToken | None, Reference | None]:
    """What the number is compared with, if the sentence names it."""
    before = sentence.before(first, lambda each: each.has(*VERBS, "sum", "how_much", "and", "those") or each.period)
    after = sentence.after(
        last, lambda each: each.has("distinct", "how_much", "sum", *TRADE) or each.used or each.values
    )
    earlier = [each for each in sentence.clauses if each.token.has(*BEFORE_A_NUMBER)]
    if earlier and sentence.before(first).has("and") and before.number is not None:
        return None, earlier[-1].reference  # "over 100 and under 200"
    is_unit = "possessive" not in after.lead | last.trail or "counter" in number.trail
    stocks = [each for each in (before, sentence.after(after)) if each.typed("number") and not each.measures]
    if stocks and is_unit and after.measures and "quantity" in notions(after.measures[0]):
        use(after)  # "under 10 units in stock"
        return stocks[0], sentence.field_of(stocks[0], "number")
    if is_unit and not before.used and (shared := [each for each in before.fields if each in after.fields]):
        use(after)  # "a wait over 60 minutes"
        return before, reference_to(before.measures[0]) if before.measures else Reference(
            shared[0].entity, (), shared[0]
        )
    is_asked_for = _is_count(before) and not (_can_group(sentence.before(before, _is_other)) or _describes(after))
    # In "sales of customers with over 9 orders" the nearer noun wins; in 金额超过9的订单 the one before.
    nouns = [*([after] if is_unit and not after.lead - {"counter"} else []), *([] if is_asked_for else [before])]
    for noun in (*nouns, *([after] if is_unit else [])):
        if noun.used or (number.currency and _is_count(noun)):
            continue
        if noun.measures or noun.typed("number"):
            return noun, reference_to(noun.measures[0]) if noun.measures else sentence.field_of(noun, "number")
        is_counted = (noun is after and not _describes(after)) or (noun is before and "counter" in number.trail)
        others = [each for each in sentence.open() if each is not noun and (_can_group(each) or each.measures)]
        has_owner = others or sentence.earlier or sentence.says("who")
        if is_counted and has_owner and (noun.entities or noun.typed("text")) and not number.currency:
            return noun, reference_to(count_of(sentence, noun))
    return None, None


def _is_count(token: QuestionToken) -> bool:
    return bool(token.measures) and token.measures[0] is token.measures[0].entity.count


def _is_other(token: QuestionToken) -> bool:
    return token.used or not (_can_group(token) or _is_count(token))


def _describes(token: QuestionToken) -> bool:
    """Whether the words before this noun describe it, as they do in Chinese."""
    return "possessive" in token.lead and not token.text.isascii()


def _can_group(token: QuestionToken) -> bool:
    return bool(token.entities or token.typed("text") or grain_of(token))


def _anchor(
    sentence: Sentence, first: QuestionToken, last: QuestionToken, noun: QuestionToken | None
) -> QuestionToken | None:
    """Whose number it is: the nearest thing before it or, in Chinese, the one that it describes."""

    before = sentence.before(first, lambda each: each is noun or _is_other(each))
    after = sentence.after(last, lambda each: each is noun or _is_other(each))
    described = any(_describes(each) for each in sentence.following(last) if each.start <= after.start)
    return next((each for each in ((after, before) if described else (before, after)) if each.text), None)


def _implied(sentence: Sentence, first: QuestionToken, number: QuestionToken, entity: DataEntity | None) -> Reference:
    """ "Products over $50" is about their price, "patients over 65" their age, and most others the default measure."""
    vocabulary = sentence.vocabulary
    entity = entity or vocabulary.entity("product") if first.has("dearer", "cheaper") else entity
    is_bare = not (number.currency or sentence.says(*TRADE, "cost", "dearer", "cheaper"))
    if is_bare and entity and (age := vocabulary.field_of_kind(entity, "age")):
        return Reference(entity, (), age)
    price = vocabulary.price_of(entity) if entity else None
    if price and (first.has("dearer", "cheaper") or sentence.says("cost") or not sentence.says(*TRADE)):
        return Reference(price.entity, (), price)
    if not vocabulary.default or first.has("dearer", "cheaper"):
        raise UnusedWordsError(first)
    return reference_to(vocabulary.default)
