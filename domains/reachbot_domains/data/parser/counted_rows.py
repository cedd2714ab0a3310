"""A measure that leaves rows out, as sales may leave cancelled orders, says nothing about those rows."""

from typing import Any

from reachbot_domains.data.model import Measure
from reachbot_domains.data.parser.sentence import Sentence, UnusedWordsError, subject_of

_LOW = ("<", "<=")


def within_its_measures(sentence: Sentence, arguments: dict[str, Any]) -> dict[str, Any]:
    """So they are not the smallest orders, and a question about their sales is declined."""
    names, where, sort = sentence.vocabulary.names, arguments.get("where", []), arguments.get("sort", "-")
    subject = subject_of(names, arguments)
    tests = [(measure, each["op"]) for each in where if (measure := names.reference(each["field"]).measure)]
    low = [measure for measure, _ in tests if all(op in _LOW for other, op in tests if other is measure)]
    if "entity" in arguments and not sort.startswith("-") and (measure := names.reference(sort).measure):
        low.append(measure)
    for measure in (*map(names.measure, arguments.get("measures", [])[:1]), *low, *(each for each, _ in tests)):
        _refuse_what_it_leaves_out(sentence, measure)
    filters = [
        {"field": own.reference.name, "op": own.op, "value": own.values[0] if len(own.values) == 1 else [*own.values]}
        for measure in dict.fromkeys(low)
        for own in measure.where
        if own.values and own.reference.root is subject and own.reference.field in subject.fields.values()
    ]
    return arguments | {"where": [*where, *(each for each in filters if each not in where)]} if filters else arguments


def _refuse_what_it_leaves_out(sentence: Sentence, measure: Measure) -> None:
    for own in (each for each in measure.where if each.op in ("!=", "not_in")):
        for clause in sentence.clauses:
            if clause.reference.item is own.reference.item and clause.op == "=" and clause.value in own.values:
                raise UnusedWordsError(clause.token)
