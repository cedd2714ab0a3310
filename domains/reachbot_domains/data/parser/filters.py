"""Reads the filters on yes-or-no fields, other dates, keys and empty fields."""

from reachbot._types.period_words import parse_period
from reachbot_domains.data.parser.sentence import Clause, Sentence, UnusedWordsError, use
from reachbot_domains.data.parser.stored_values import take_negation
from reachbot_domains.data.parser.thresholds import AFTER_A_NUMBER, BEFORE_A_NUMBER
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import notions
from reachbot_domains.data.routes import time_of

_YEARS = range(1900, 2101)


def read_states(sentence: Sentence) -> None:
    """Yes-or-no fields, and words such as "out of stock"."""
    for token in sentence.open():
        if token.opposite or token.typed("boolean"):
            reference = sentence.field_of(token, None if token.opposite else "boolean")
            assert reference.field
            described = [each.entity for each in sentence.after(token).entities]
            described += [each.entity for each in sentence.after(token).measures if each is each.entity.count]
            if described and reference.entity not in described[0].ancestors and token.opposite:
                raise UnusedWordsError(token)  # "Active customers" has nothing to do with discontinued products.
            if sentence.before(token).has("by") and not sentence.after(token).entities:
                continue
            for verb in (sentence.before(token), sentence.after(token)):
                if verb.typed("time") and not verb.opposite:  # "shipped late"
                    use(verb)
            negated = take_negation(sentence, use(token), token)
            if reference.field.type == "time":
                clause = Clause(token, reference, "not_empty" if negated else "empty")
            else:
                value = 0 if reference.field.type == "number" else not token.opposite
                clause = Clause(token, reference, "!=" if negated else "=", value)
            sentence.clauses.append(clause)
            if beside := sentence.entity_beside(token):
                beside.filtered = True


def read_years(sentence: Sentence) -> None:
    """A number that nothing is compared with or limited to may be a year."""
    for token in sentence.open():
        before, after = sentence.before(token), sentence.after(token)
        is_amount = before.has(*BEFORE_A_NUMBER) or after.has(*AFTER_A_NUMBER) or token.currency
        is_key = before.entities and not before.plural and not token.lead and token.text.isascii()
        if (
            token.number in _YEARS
            and token.text.isdigit()
            and not (is_amount or is_key or (before.typed("number") and not before.measures))
        ):
            token.period, token.number = parse_period(token.text, sentence.today), None
        if token.period and before.has("above") and not before.used:  # "over the last 30 days"
            use(before)


def read_dates(sentence: Sentence) -> None:
    """Dates other than the one that periods apply to: "hired in 1993", "not shipped"."""
    for token in [each for each in sentence.open() if each.typed("time")]:
        reference = sentence.field_of(token, "time")
        before, after = sentence.before(token, lambda each: each.has("all_time")), sentence.after(token)
        period = next((each for each in (after, before) if each.period and not each.used), None)
        is_verb = bool(token.has("ship") or "shipped" in notions(reference.field or reference.entity))
        usual = time_of(sentence.base())
        if before.has("no") and not before.used and not (after.values and token.text.isascii()):
            sentence.clauses.append(Clause(use(token), reference, "empty"))
            use(before)
        elif period and usual and usual.item is reference.item and not sentence.says("no"):
            use(token)
        elif period and not (is_verb and before.values):
            sentence.clauses.append(Clause(use(token), reference, "=", use(period).text))
        elif is_verb and not (
            before.has("by", "sort", "latest", "earliest") or sentence.says("when") or token.lead & {"with"}
        ):
            is_state = reference.entity in [e.entity for t in (before, after) for e in t.entities] or any(
                m.entity is reference.entity and m.counts for t in (before, after) for m in t.measures
            )
            if is_state and not (
                after.values
                or after.has("by", "each", "most")
                or before.values
                or (before.entities and before.entities[0].entity is not reference.entity)
            ):
                sentence.clauses.append(Clause(token, reference, "not_empty"))
            use(token)


def read_keys(sentence: Sentence) -> None:
    """ "Order 10248"."""
    for token in sentence.open():
        noun = sentence.before(token, lambda each: any("identifier" in notions(field) for field in each.fields))
        if not isinstance(token.number, int) or not token.text.isdigit() or token.currency:
            continue
        after = sentence.after(token)
        if not noun.entities and after.entities and token.number > 999 and not (noun.cues or noun.number):
            noun = after
        is_counted = after.has(*AFTER_A_NUMBER) or (
            after.is_term and not after.lead and after is not noun and token.number < 1000
        )
        if noun.entities and not (noun.plural or noun.used or is_counted or (token.lead and noun is not after)):
            reference = sentence.entity_of(noun)
            if len(reference.entity.key) == 1 and (token.text.isascii() and "counter" not in token.trail):
                sentence.clauses.append(Clause(use(token), reference, "=", token.number))
                noun.filtered = True
                if (between := sentence.before(token)).fields:
                    use(between)


def read_blanks(sentence: Sentence) -> None:
    """Fields that must be empty, as in "with no fax", or must not, as in "in stock" and "had a discount"."""
    for noun in [each for each in sentence.open() if each.fields]:
        cue = sentence.before(noun)
        is_negated = cue.has("no") and not cue.used
        is_activity = noun.measures and all(each.entity is not sentence.vocabulary.activity for each in noun.fields)
        if (is_negated and not is_activity) or _is_had(sentence, noun):
            reference = sentence.field_of(use(noun))
            cue.used = cue.used or is_negated
            if reference.field and reference.field.type == "number":
                sentence.clauses.append(Clause(noun, reference, "=" if is_negated else ">", 0))
            else:
                sentence.clauses.append(Clause(noun, reference, "empty" if is_negated else "not_empty"))


def _is_had(sentence: Sentence, noun: QuestionToken) -> bool:
    if noun.measures or noun.plural or "their" in noun.lead or sentence.says("top", "bottom", "most", "least", "sort"):
        return False
    before, after = sentence.before(noun, lambda each: each.used or each.has("those")), sentence.after(noun)
    is_amount = noun.typed("number") and not any("price" in notions(each) for each in noun.fields)
    if not noun.text.isascii():
        return is_amount and "possessive" in after.lead and bool(after.entities or after.measures)
    is_owned = (before.entities and before.plural) or any(each is each.entity.count for each in before.measures)
    is_said = "filler" in noun.lead or " " in noun.text
    return bool(is_owned) and is_said and (is_amount or {"with", "filler"} <= noun.lead) and not after.has("and")
