"""Reads the filters on stored values, such as a customer's name or a country."""

from reachbot_domains.data.model import DataField, Reference
from reachbot_domains.data.parser.sentence import Clause, Sentence, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import is_of_kind
from reachbot_domains.data.words import entries, stems


def take_negation(sentence: Sentence, first: QuestionToken, last: QuestionToken) -> bool:
    """Uses up the "not" or "except" that bears on the tokens from `first` to `last`."""

    def is_between(each: QuestionToken) -> bool:
        return each.has("ship", "supply", "by", "equal", "those") or (each.is_term and each.used and not each.has("no"))

    before = sentence.before(first, is_between)
    if before.entities and sentence.before(before).has("except"):  # "except customers in Germany"
        before = sentence.before(before)
    after = sentence.after(last, lambda each: each.is_term and not each.measures)
    cues = [before] if before.has("no", "except") and not before.used else []
    if before.has("no") and sentence.after(last).entities and not sentence.after(last).lead and "with" in before.lead:
        return False  # "with no late orders" is about the orders.
    cues += [after] if after.has("excepted") and not after.used else []
    return bool([use(each) for each in cues])


def read_values(sentence: Sentence) -> None:
    for token in sentence.tokens:
        if field := _searched_in(token):
            sentence.clauses.append(Clause(use(token), Reference(field.entity, (), field), "contains", token.text))
        elif token.values and not token.used:
            _read_run(sentence, token)
    for cue in sentence.cued("contains"):
        named = [each for each in sentence.tokens if each.entities and each.entities[0].entity.label]
        if named and (sought := sentence.after(cue)).quoted:
            reference = sentence.entity_of(named[0])
            sentence.clauses.append(
                Clause(use(cue), reference.at(reference.entity.label), "contains", use(sought).text)
            )


def _searched_in(token: QuestionToken) -> DataField | None:
    """Words that many values of one field hold, as in "tickets about VPN", mean them all. A name means one."""
    fields = {field for field, _ in token.values}
    if not (token.guessed and len(fields) == 1 and len(token.values) > 1) or token.used:
        return None
    field = fields.pop()
    is_in_all = all(token.text.lower() in value.lower() for _, value in token.values)
    return field if is_in_all and is_of_kind(field, "prose") else None


def _read_run(sentence: Sentence, first: QuestionToken) -> None:
    """Values of one field that stand together are alternatives, as in "Germany, France or Spain"."""
    run, fields = [first], {field for field, _ in first.values}
    while True:
        following = sentence.after(
            run[-1], lambda each: each.has("and", "or", "versus") or (each.has("by") and each.lead)
        )
        shared = fields & {field for field, _ in following.values}
        if not shared:
            break
        run, fields = [*run, following], shared
    joining = sentence.tokens[sentence.tokens.index(first) : sentence.tokens.index(run[-1])]
    field, value = _meaning(sentence, first, [each for each in first.values if each[0] in fields], run[-1])
    values = [value]
    for token in run[1:]:
        values.append(sentence.choose(token, list(dict.fromkeys(each for _, each in token.values if _ in fields)), str))
    links = [each for each in (sentence.before(first),) if each.entities and _goes_through(sentence, each, first)]
    reference, wanted = (
        sentence.reach(first, field) if links else Reference(field.entity, (), field),
        list(dict.fromkeys(values)),
    )
    _claim_neighbours(sentence, field, first, run[-1])
    if len(run) == 1 and len(keys := sentence.keys_of(field, value)) > 1:
        reference, wanted = reference.at(None), [sentence.choose(first, keys, lambda key: f"{value} ({key})")]
    for token in (*run, *(each for each in joining if each.has("and", "or") and not each.has("versus"))):
        use(token)
    negated = take_negation(sentence, first, run[-1])
    if len(wanted) == 1:
        sentence.clauses.append(Clause(first, reference, "!=" if negated else "=", wanted[0]))
    else:
        sentence.clauses.append(Clause(first, reference, "not_in" if negated else "in", wanted))


def _meaning(
    sentence: Sentence, token: QuestionToken, values: list[tuple[DataField, str]], last: QuestionToken
) -> tuple[DataField, str]:
    beside = [sentence.before(token, lambda each: each.has("no", "equal")), sentence.after(last)]
    stated = [each for each in values if any(each[0] in other.fields for other in beside)]
    labels = [each for each in values if each[0] is each[0].entity.label]
    owners = {reference.entity for other in beside for reference in other.entities}
    values = stated or [each for each in labels if each[0].entity in owners] or labels or values
    # Fields of one kind, such as the countries of customers and of suppliers, are told apart by the sentence.
    kinds: dict[tuple[object, str], list[DataField]] = {}
    for field, value in values:
        kinds.setdefault((field if field is field.entity.label else stems(field.name)[-1], value), []).append(field)
    options = [(field, value) for (_, value), fields in kinds.items() for field in _likeliest(sentence, token, fields)]
    in_use = [each for each in options if each[0].full_name in sentence.earlier_fields]
    options = in_use if len(in_use) == 1 and len({value for _, value in options}) == 1 else options
    several = len({field for field, _ in options}) > 1

    def label(option: tuple[DataField, str]) -> str:
        return (
            f"{option[1]} ({sentence.describe(Reference(option[0].entity, (), option[0]))})" if several else option[1]
        )

    return sentence.choose(token, options, label)


def _likeliest(sentence: Sentence, token: QuestionToken, holders: list[DataField]) -> list[DataField]:
    """That only suppliers are in Japan does not make "sales in Japan" a question about suppliers."""
    first, best = holders[0], sentence.likeliest(token, holders)
    is_stated = any(first in each.fields for each in (sentence.before(token), sentence.after(token)))
    if first is first.entity.label or is_stated or stems(first.name)[-1] in entries("spelling")["endings"]:
        return best
    alike = [each for each in sentence.vocabulary.searched if stems(each.name)[-1] == stems(first.name)[-1]]
    expected = sentence.likeliest(token, alike)
    if not set(expected).isdisjoint(holders):
        return best
    beside = sentence.entity_beside(token)
    return expected if beside and beside.names(expected[0].entity) and expected[0].entity.label else [*expected, *best]


def _goes_through(sentence: Sentence, link: QuestionToken, value: QuestionToken) -> bool:
    """In "reports to Ann" she is at the link's end. In "Ann's manager" and "manager of Ann" she is at its start."""
    circles = link.entities[0].path and link.entities[0].root is link.entities[0].entity
    return not circles or (link is sentence.before(value) and "of" not in value.lead)


def _claim_neighbours(sentence: Sentence, field: DataField, first: QuestionToken, last: QuestionToken) -> None:
    """Uses up the words that only say what a value is, as in "the customer Kite Toys" and "country is France"."""
    before, after = sentence.before(first, lambda each: each.has("no", "equal", "except")), sentence.after(last)
    for token in (before, after):
        is_asked = sentence.before(token).has("each", "which", "top", "bottom") if token.text else False
        is_owner = field is field.entity.label and any(each.entity is field.entity for each in token.entities)
        if token.entities and token.entities[0].path and not _goes_through(sentence, token, first):
            continue
        is_excepted = token is before and sentence.before(first).has("no", "except")
        if is_owner and (token.plural or is_excepted) and token is before and last is first:
            continue
        if token is before and sentence.before(token).has("by") and (first.lead or is_excepted):
            continue  # "by country for Germany and France"
        if (
            (field in token.fields or is_owner)
            and not is_asked
            and not (token is after and token.lead - {"possessive", "counter", "filler"})
        ):
            use(token)
    if beside := sentence.entity_beside(first) or sentence.entity_beside(last):
        beside.filtered = beside.filtered or field.entity in beside.entities[0].entity.ancestors
