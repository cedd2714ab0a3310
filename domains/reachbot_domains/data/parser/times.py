"""Reads the words about time that are not the question's period: other dates, spans, and what lies ahead."""

from reachbot._types.period_words import parse_period
from reachbot_domains.data.model import Reference
from reachbot_domains.data.parser.sentence import GRAINS, Clause, Sentence, UnusedWordsError, grain_of, use
from reachbot_domains.data.parser.thresholds import AFTER_A_NUMBER, BEFORE_A_NUMBER
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import cue_phrases, is_of_kind, is_planned, notions
from reachbot_domains.data.routes import time_of
from reachbot_domains.data.words import entries, is_participle, words_of

_YEARS = range(1900, 2101)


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
        elif usual and usual.item is reference.item and is_participle(token.text) and _is_a_deed(sentence, token):
            use(token)  # Every row has one.
        elif not (is_verb or (usual and usual.item is reference.item)) and _is_a_deed(sentence, token):
            _read_deed(sentence, token, reference, period)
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


def _is_a_deed(sentence: Sentence, token: QuestionToken) -> bool:
    """In "closed tickets" the word says that something happened. In "closed date" it names a column."""
    before, after, words = sentence.before(token), sentence.after(token), words_of(token.text)
    if sentence.says("when", "latest", "earliest") or before.has("by", "sort", "each") or "with" in token.lead:
        return False
    if not token.text.isascii():
        return bool(after.entities or after.measures) or "stating" in token.lead
    return len(words) == 1 and (is_participle(words[0]) or words in cue_phrases())


def _read_deed(sentence: Sentence, token: QuestionToken, reference: Reference, beside: QuestionToken | None) -> None:
    assert reference.field
    is_own = sentence.base() in reference.entity.ancestors
    periods = [each for each in sentence.open() if each.period and (is_own or each is beside)]
    is_by_period = any(grain_of(each) or each.has("trend", *GRAINS.values()) for each in sentence.open())
    if (is_own and is_by_period) or len(periods) > 1 or (is_planned(reference.field) and not periods):
        raise UnusedWordsError(token)  # A grain or a comparison would go by the usual time, and not by this one.
    if periods:
        sentence.clauses.append(Clause(use(token), reference, "=", use(periods[0]).text))
    elif is_of_kind(reference.field, "expiry"):
        sentence.clauses.append(Clause(use(token), reference, "<", _today()))
    else:
        sentence.clauses.append(Clause(use(token), reference, "not_empty"))


def read_spans(sentence: Sentence) -> None:
    """A length of time that runs up to today: "no order in 30 days", 两周没下单, "older than 7 days"."""
    for number in sentence.open():
        before, unit = sentence.before(number), sentence.after(number)
        if not (isinstance(number.number, int) and (grain := grain_of(unit))):
            continue
        words = entries("periods")["rolling"][0] % (number.number, grain)
        if not (period := parse_period(words, sentence.today)):
            continue
        bound = before if before.has("above", "at_least") else None
        is_lacking = sentence.after(unit).has("no") or (sentence.says("no") and "filler" in (bound or number).lead)
        old = sentence.after(unit) if bound and sentence.after(unit).has("old") else before
        if old.has("older", "old") and grain != "year" and (time := time_of(sentence.base())):
            sentence.clauses.append(Clause(use(before), time, "<", words))
            number.used = unit.used = old.used = True
        elif is_lacking and (bound or not before.has(*BEFORE_A_NUMBER, "next", "upcoming", "earliest")):
            number.text, number.period, number.number = words, period, None
            sentence.tokens = [each for each in sentence.tokens if each not in (unit, bound)]


def read_plans(sentence: Sentence) -> None:
    """Of things that are planned, the next is still to come and the last has been."""
    for cue in sentence.cued("next", "upcoming", "latest"):
        beside = sentence.entity_beside(cue)
        time = time_of(beside.entities[0].entity if beside else sentence.base())
        is_dated = any(each.period or each.typed("time") or grain_of(each) for each in sentence.tokens)
        if not (time and time.field and is_planned(time.field)) or is_dated:
            continue
        sentence.clauses.append(Clause(cue, time, "<=" if cue.has("latest") else ">=", _today()))
        if cue.has("next"):
            cue.cues = frozenset({"earliest"})
        cue.used = cue.has("upcoming")


def _today() -> str:
    return str(entries("periods")["current"][0])
