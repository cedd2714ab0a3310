"""Places a question's filters and period, once it is known what the question is about."""

from typing import Any

from reachbot_domains.data.errors import QueryError
from reachbot_domains.data.model import DataEntity, Reference
from reachbot_domains.data.parser.reading import Reading
from reachbot_domains.data.parser.sentence import TRADE, Clause, Sentence, UnusedWordsError, subject_of
from reachbot_domains.data.parser.vocabulary import notions
from reachbot_domains.data.query import USUAL_FIELDS
from reachbot_domains.data.routes import time_of

_POSITIVE = {"!=": "=", "not_in": "in"}


def condition_arguments(sentence: Sentence, reading: Reading, arguments: dict[str, Any]) -> dict[str, Any]:
    names = sentence.vocabulary.names
    subject, groups = subject_of(names, arguments), arguments.get("by") or []
    without = _without(sentence, reading, [subject, *(names.reference(each).entity for each in groups)])
    rows = [arguments["entity"]] if "entity" in arguments else [] if arguments.get("grain") else groups
    for clause in sentence.clauses:
        if clause.per and [clause.per.name] == rows:
            clause.per = None
        is_both = clause.op == "in" and clause.token.values and sentence.says("and") and not sentence.says("or")
        if is_both and clause.reference.root not in subject.ancestors and not groups:
            raise UnusedWordsError(clause.token)  # "Bought Chai and Tofu" needs two rows of one child.
        _require_sense(sentence, clause, subject, arguments)
    part = _part(sentence, reading, arguments)
    where, period = [each.written() for each in sentence.clauses if each not in part], reading.when.period
    columns = [names.reference(name) for name in arguments.get("fields") or () if name != USUAL_FIELDS]
    if not any(each.measure for each in (*columns, *(clause.reference for clause in sentence.clauses))):
        period = _require_activity(sentence, subject, where, period, groups)
    return {
        "where": where,
        "without": without,
        "period": period,
        "share": bool(reading.share) and not part,
        "part": [each.written() for each in part],
    }


def _require_sense(sentence: Sentence, clause: Clause, subject: DataEntity, arguments: dict[str, Any]) -> None:
    """Refuses a filter that could be applied, but not as it was meant."""
    reference, groups = clause.reference, arguments.get("by") or []
    is_of_a_child = reference.root not in subject.ancestors
    has_rows = bool(groups or arguments.get("grain") or "entity" in arguments)
    verb = sentence.before(clause.token, lambda each: each.has("only"))
    is_exclusive = verb.has(*TRADE) and (sentence.before(verb).has("only") or sentence.before(clause.token).has("only"))
    is_stray_date = (
        reference.field and reference.field.type == "time" and reference.root is not sentence.vocabulary.activity
    )
    is_whole_ranking = arguments.get("limit") and clause.op == "=" and {reference.name} == set(groups)
    if (is_of_a_child and (is_exclusive or is_stray_date)) or is_whole_ranking:
        raise UnusedWordsError(clause.token)
    if any(
        each.value == clause.value and each.reference != reference for each in sentence.clauses if each.token.values
    ):
        raise UnusedWordsError(clause.token)  # A value that is said twice has one meaning.
    if reference.measure and not (clause.per or has_rows):
        raise UnusedWordsError(clause.token)  # "How many countries have over 5 customers"


def _without(sentence: Sentence, reading: Reading, row_owners: list[DataEntity]) -> dict[str, Any] | None:
    """In "customers who bought Chai but not Tofu", no child may have the excluded value."""
    without = reading.without
    for clause in [each for each in sentence.clauses if each.op in _POSITIVE]:
        if not any(clause.reference.root in each.ancestors for each in row_owners):
            if without:
                raise UnusedWordsError(clause.token)
            sentence.clauses.remove(clause)
            without = {"entity": clause.reference.root.name, "where": [clause.written() | {"op": _POSITIVE[clause.op]}]}
    return without


def _require_activity(
    sentence: Sentence, subject: DataEntity, where: list[dict[str, Any]], period: str | None, groups: list[str]
) -> str | None:
    """Adds that "customers who bought in March" have an order then. Returns the period, unless that took it."""
    activity = sentence.vocabulary.activity
    is_new = bool(period and subject.time and "order" not in notions(subject) and sentence.take("new"))
    if not activity or activity in subject.ancestors:
        return period
    is_stated = any(each["field"] == activity.name for each in where)
    traded = is_stated or bool(sentence.cued(*TRADE))
    is_dealt = any({"handle", "place"} & (each.lead | each.trail) for each in sentence.tokens) or sentence.says(
        "ship", "supply"
    )
    is_linked = any(each.reference.root not in subject.ancestors for each in sentence.clauses)
    if period and not (time_of(subject) or traded or is_dealt or is_linked or "customer" in notions(subject)):
        raise QueryError("no_time", name=subject.name)  # "Our stock in January"
    if period and (own := time_of(subject)) and (time := time_of(activity)):
        is_split = any(sentence.vocabulary.names.reference(each).root not in subject.ancestors for each in groups)
        is_open = subject in activity.ancestors and not (is_new or _names_the_time(sentence, own))
        if (traded and not is_new) or (is_open and (is_linked or is_dealt or is_split or _asks(sentence, own, time))):
            where.append({"field": time.name, "op": "=", "value": period})
            return None
    # "The products that we sell" are all of them, and a supplier sells to us.

    is_on_offer = "product" in notions(subject) and not is_linked and not sentence.says("buy", "all_time", "distinct")
    is_needed = not time_of(subject) if period else traded and not is_on_offer and "supplier" not in notions(subject)
    if is_needed and not is_stated:
        where.append({"field": activity.name, "op": "not_empty"})
    return period


def _names_the_time(sentence: Sentence, time: Reference) -> bool:
    return any(time.item in each.fields or "enrol" in each.lead | each.trail for each in sentence.tokens)


def _asks(sentence: Sentence, own: Reference, other: Reference) -> bool:
    """Last month's patients may have registered then, or come then. Whether the person means the other."""
    periods = [each for each in sentence.tokens if each.period]
    return len(periods) == 1 and sentence.choose(periods[0], [other, own], sentence.describe) is other


def _part(sentence: Sentence, reading: Reading, arguments: dict[str, Any]) -> list[Clause]:
    """In a question for a share, the filters that make the part."""
    cue, clauses = reading.share, sentence.clauses
    if not cue:
        return []
    if reading.without or not (clauses or arguments.get("by") or arguments.get("grain")):
        raise UnusedWordsError(cue)
    states = [each for each in clauses if isinstance(each.value, bool) or (each.value is None and each.reference.item)]
    if len(states) == 1:
        return states
    if cue.has("rate"):  # It is no share of the total, so something must say which rows count towards it.
        clauses = [each for each in clauses if not each.names_rows and not each.reference.measure]
        beside = [each for each in clauses if each.token is sentence.before(cue, lambda token: token.is_term)]
        if not (beside or len(clauses) == 1):
            raise UnusedWordsError(cue)
        return beside or clauses
    if groups := arguments.get("by"):  # "Germany's share by category"
        return [each for each in clauses if each.token is sentence.before(cue) and each.reference.name not in groups]
    tokens = list(dict.fromkeys(each.token for each in clauses))
    chosen = sentence.choose(cue, tokens, lambda each: each.text) if tokens else None
    return [each for each in clauses if each.token is chosen]
