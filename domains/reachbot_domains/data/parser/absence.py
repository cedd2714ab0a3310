"""Reads "customers with no order since March" and "products that nobody bought"."""

from functools import partial
from itertools import takewhile
from operator import is_not
from typing import Any

from reachbot_domains.data.model import DataEntity, Reference
from reachbot_domains.data.parser.periods import words_for
from reachbot_domains.data.parser.sentence import TRADE, Clause, Sentence, UnusedWordsError, use
from reachbot_domains.data.parser.tokens import QuestionToken


def read_absence(sentence: Sentence) -> dict[str, Any] | None:
    """The `without` argument. It takes over the filters and the period that are about the missing child."""
    for cue in sentence.cued("no", "except"):
        noun = sentence.after(
            cue, lambda each: each.used or each.has("all_time", "by", "ship", "supply", "also") or each.number == 1
        )
        subject = _subject(sentence, cue, noun)
        if not subject or not (child := _child(sentence, cue, noun)):
            continue
        for token in takewhile(partial(is_not, noun), sentence.following(use(cue))):
            use(token)
        if child.entity in subject.ancestors:
            sentence.clauses.append(Clause(use(noun), child, "empty"))
            return None
        noun.used = noun.is_term or noun.has(*TRADE)
        if (
            noun.has(*TRADE)
            and (thing := sentence.after(noun)).entities
            and not thing.used
            and thing.entities[0].entity is not subject
        ):
            use(thing)
        return _missing(sentence, cue, subject, child)
    return None


def _subject(sentence: Sentence, cue: QuestionToken, noun: QuestionToken) -> DataEntity | None:
    for token in (*sentence.preceding(cue), *sentence.following(cue)):
        is_object = noun.has(*TRADE) and token is sentence.after(noun) and "possessive" not in token.lead
        if token is not noun and not token.used and not is_object:
            counted = [each.entity for each in token.measures if each.counts]
            for entity in [*(each.entity for each in token.entities), *counted][:1]:
                if entity is not sentence.vocabulary.activity or (
                    noun.entities and noun.entities[0].entity is not entity
                ):
                    return entity
    if sentence.says("who") and (doer := sentence.vocabulary.entity("employee" if noun.has("sell") else "customer")):
        return doer
    is_goods = sentence.says("what") and noun.has("sell", "buy")
    return sentence.vocabulary.entity("product") if is_goods else sentence.earlier


def _child(sentence: Sentence, cue: QuestionToken, noun: QuestionToken) -> Reference | None:
    activity = sentence.vocabulary.activity
    if noun.entities:
        return sentence.entity_of(noun)
    if noun.measures and noun.measures[0].is_total:
        return Reference(noun.measures[0].entity)
    is_repeated = noun.period and any(each.period for each in sentence.preceding(cue))  # "in May but not in June"
    return Reference(activity) if activity and (noun.has(*TRADE) or is_repeated or "handle" in cue.trail) else None


def _missing(sentence: Sentence, cue: QuestionToken, subject: DataEntity, child: Reference) -> dict[str, Any]:
    periods = [each for each in sentence.open() if each.period]
    # In "bought Chai but never ordered Tofu", what comes before the negation did happen.
    happened = any(each.has(*TRADE) or each.names(child.entity) for each in sentence.preceding(cue))
    theirs = [
        each
        for each in sentence.clauses
        if (each.per or each.reference).root not in subject.ancestors and (each.token.start > cue.start or not happened)
    ]
    sentence.clauses = [each for each in sentence.clauses if each not in theirs]
    without: dict[str, Any] = {"entity": child.name}
    if theirs:
        without["where"] = [each.written() for each in theirs]
    if len(periods) > 2 or (len(periods) == 2 and not happened):
        raise UnusedWordsError(*periods)
    is_theirs = periods and (
        len(periods) == 2
        or not happened
        or periods[0].start > cue.start
        or (sentence.before(cue) is periods[0] and not cue.text.isascii())
    )
    if is_theirs:
        is_negated_first = len(periods) == 2 and cue.start < periods[0].start
        without["period"] = words_for(use(periods[0 if is_negated_first else -1]), sentence.today)
    return without
