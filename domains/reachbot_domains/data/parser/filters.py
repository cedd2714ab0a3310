"""Reads the filters on yes-or-no fields, keys, and what is empty or not."""

from reachbot_domains.data.model import Reference
from reachbot_domains.data.parser.measures import reference_to
from reachbot_domains.data.parser.sentence import Clause, Sentence, UnusedWordsError, use
from reachbot_domains.data.parser.stored_values import take_negation
from reachbot_domains.data.parser.thresholds import AFTER_A_NUMBER
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import is_of_kind, notions
from reachbot_domains.data.words import is_participle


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


def read_unassigned(sentence: Sentence) -> None:
    for cue in sentence.cued("unassigned"):
        beside = sentence.entity_beside(cue)
        entity = beside.entities[0].entity if beside else sentence.base()
        if len(links := [each for each in entity.links.values() if is_of_kind(each, "assignee")]) == 1:
            sentence.clauses.append(Clause(use(cue), Reference(entity, (links[0],)), "empty"))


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
            after.is_term and not (after.lead or after is noun or after.typed("time")) and token.number < 1000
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
            if reference.field and reference.field.type == "number" and is_negated and reference.field.nullable:
                sentence.clauses.append(Clause(noun, reference, "in", [0, None]))
            elif reference.field and reference.field.type == "number":
                sentence.clauses.append(Clause(noun, reference, "=" if is_negated else ">", 0))
            else:
                sentence.clauses.append(Clause(noun, reference, "empty" if is_negated else "not_empty"))


def read_had_amounts(sentence: Sentence) -> None:
    """ "Orders that were refunded" and 有退款的订单 are those whose sum is above 0."""
    if sentence.says("top", "bottom", "most", "least", "sort", "rank", "sum"):
        return
    for noun in [each for each in sentence.open() if each.measures and each.measures[0].function == "sum"]:
        before, after = sentence.before(noun, lambda each: each.used or each.has("those")), sentence.after(noun)
        is_counted = any(each is each.entity.count for each in before.measures)
        if not noun.text.isascii():
            owner, is_had = after, "possessive" in after.lead
        elif "stating" in noun.lead or ("with" in noun.lead and (noun.plural or is_counted)):
            owner, is_had = before, (before.plural or is_counted) and "their" not in noun.lead and not after.has("and")
        else:
            owner, is_had = after, after.plural and not after.lead and is_participle(noun.text)
        owners = [each.entity for each in owner.entities] + [e.entity for e in owner.measures if e is e.entity.count]
        measure = noun.measures[0]
        is_usual = measure is sentence.vocabulary.default or "quantity" in notions(measure)
        if is_had and owners and owners[0] in measure.entity.ancestors and not is_usual:
            sentence.clauses.append(Clause(use(noun), reference_to(measure), ">", 0, Reference(owners[0])))
            owner.filtered = True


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
