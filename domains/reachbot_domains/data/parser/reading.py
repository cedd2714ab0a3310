"""Reads a whole sentence: filters first, then the grouping and the ranking, and last what it is all about."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from reachbot_domains.data.model import Measure, Reference
from reachbot_domains.data.parser import filters, measures, scales, stored_values, thresholds, times
from reachbot_domains.data.parser.absence import read_absence
from reachbot_domains.data.parser.periods import When, read_when
from reachbot_domains.data.parser.sentence import GRAINS, TRADE, Clause, Sentence, UnusedWordsError, grain_of, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import is_personal, notions
from reachbot_domains.data.routes import time_of

SOME = 10
"""How many "top customers" are."""
_DOWN = ("top", "most", "best_selling", "dearest", "latest", "popular")
_UP = ("bottom", "least", "worst_selling", "cheapest", "earliest", "unpopular")


@dataclass(slots=True)
class Ranking:
    cue: QuestionToken
    descending: bool
    by: QuestionToken | None = None
    """The measure or field that it goes by, if one is named."""
    picks: bool = False
    """It asks for the first few, and not only for an order."""


@dataclass(slots=True)
class Reading:
    """The parts of a question that its words state. What they leave open is not filled in yet."""

    when: When
    without: dict[str, Any] | None
    groups: list[Reference] = field(default_factory=list)
    grain: str | None = None
    ranking: Ranking | None = None
    limit: int | None = None
    share: QuestionToken | None = None
    mine: bool = False
    nouns: list[QuestionToken] = field(default_factory=list)
    """The entities, fields and grains that have no part yet, the likeliest subject first."""
    measures: list[Measure] = field(default_factory=list)


def read(sentence: Sentence, earlier_period: str | None) -> Reading:
    """Raises `UnusedWordsError` or `OpenChoiceError`."""
    measures.settle_double_meanings(sentence)
    _refuse_remarks(sentence)
    times.read_years(sentence)
    times.read_spans(sentence)
    scales.read_scales(sentence)
    _read_order_as_a_verb(sentence)
    _read_a_few(sentence)
    measures.read_counts(sentence)
    stored_values.read_values(sentence)
    filters.read_states(sentence)
    filters.read_unassigned(sentence)
    times.read_dates(sentence)
    times.read_plans(sentence)
    measures.read_averages(sentence)
    measures.read_totals(sentence)
    filters.read_keys(sentence)
    thresholds.read_thresholds(sentence)
    filters.read_blanks(sentence)
    filters.read_had_amounts(sentence)
    without = read_absence(sentence)
    reading = Reading(read_when(sentence, earlier_period), without, mine=bool(sentence.take("mine")))
    reading.share = next(iter(sentence.take("share")), None)
    _read_groups(sentence, reading)
    reading.ranking = _read_ranking(sentence, reading)
    reading.limit = _read_limit(sentence, reading)
    reading.measures = list(dict.fromkeys(each.measures[0] for each in sentence.open() if each.measures))
    nouns = [each for each in sentence.open() if not each.measures and (each.is_term or grain_of(each))]
    nouns = [each for each in nouns if not (reading.ranking and each is reading.ranking.by)]
    reading.nouns = sorted(nouns, key=lambda each: _subject_rank(sentence, each))
    return reading


def _refuse_remarks(sentence: Sentence) -> None:
    """ "The customer is on the phone" asks for neither a customer nor a phone."""
    for noun in sentence.tokens:
        before, after = sentence.before(noun), sentence.after(noun)
        is_stated = noun.entities and not noun.plural and "stating" in noun.trail and "possessive" not in noun.lead
        is_whole = not after.text or after.has("and") or any(map(is_personal, after.fields))
        is_apart = before.has("and") or not before.text or any(each is each.entity.label for each, _ in before.values)
        if is_stated and is_whole and is_apart:
            raise UnusedWordsError(noun)


def _read_a_few(sentence: Sentence) -> None:
    """In 最大的几笔订单 nothing is counted."""
    for cue in sentence.cued("count"):
        before, is_bare = sentence.before(cue), len(cue.text) == 1 and "counter" in cue.trail
        if is_bare and before.has(*_DOWN, *_UP) and sentence.after(cue).entities:
            before.cues |= {"several"}
            sentence.tokens.remove(cue)


def _read_order_as_a_verb(sentence: Sentence) -> None:
    """In "how many units did Kite Toys order", the last word is no noun."""
    for token in sentence.tokens:
        is_order = (
            token.entities
            and not token.plural
            and token.text.isascii()
            and "order" in notions(token.entities[0].entity)
        )
        before = sentence.before(token)
        is_verb = (before.values or before.entities or before.has("no", "who")) and not token.lead & {
            "possessive",
            "of",
        }
        asks = sentence.tokens[0].has("count", "how_much", "which", "who")
        if (
            is_order
            and is_verb
            and asks
            and sentence.after(token).number is None
            and not sentence.says("latest", "earliest")
        ):
            token.entities, token.cues = [], frozenset({"buy"})


def _subject_rank(sentence: Sentence, token: QuestionToken) -> tuple[bool, ...]:
    before, after = (
        sentence.before(token, lambda each: (each.used and not each.has(*_DOWN, *_UP)) or each.number is not None),
        sentence.after(token),
    )
    is_asked = before.has("which", "which_several") or (
        after.has("which", "which_several") and not sentence.after(after).is_term
    )
    is_ranked = before.has(*_DOWN, *_UP)
    later = [each for each in sentence.following(token) if not each.used and (each.entities or each.typed("text"))]
    describes = bool(later) and (
        "possessive" in token.trail | later[0].lead or (after is later[0] and not after.lead and not token.plural)
    )
    return not is_asked, not is_ranked, describes and bool(later[0].entities), not token.entities


def _can_group(token: QuestionToken) -> bool:
    is_field = bool(token.fields) and not token.measures and any(each.type != "number" for each in token.fields)
    return not token.used and bool(token.entities or is_field or grain_of(token))


def _read_groups(sentence: Sentence, reading: Reading) -> None:
    grains = [grain for grain, adverb in GRAINS.items() for _ in sentence.take(adverb)]
    for cue in sentence.cued("by", "each", "distinct"):
        for noun in _grouped_by(sentence, cue):
            if grain := grain_of(noun) or ("day" if noun.typed("time") else None):
                grains.append(grain)
                _require_usual_time(sentence, noun)
            else:
                reading.groups.append(sentence.group_of(noun))
    if sentence.take("trend") and not grains and not any(map(grain_of, sentence.open())):
        grains.append("month")
    if len(set(grains)) > 1 and set(grains) not in ({"year", "month"}, {"year", "quarter"}):
        raise UnusedWordsError(*(each for each in sentence.tokens if grain_of(each) or each.has(*GRAINS.values())))
    reading.grain = min(grains, key=list(GRAINS).index, default=reading.when.grain)
    for one, other in combinations(list(sentence.clauses), 2):
        if one.reference == other.reference and isinstance(one.value, bool) and _holds(one) != _holds(other):
            sentence.clauses = [each for each in sentence.clauses if each not in (one, other)]
            sentence.take("versus")  # "Paid vs unpaid"
            reading.groups.append(one.reference)
    is_contest = sentence.cued("versus", "split", "each") or (sentence.says("or") and sentence.says("most", "top"))
    for reference in [each.reference for each in sentence.clauses if each.op == "in" and is_contest]:
        sentence.take("versus")  # "Germany vs France" is a row for each.
        group = reference.at(None) if reference.field is reference.entity.label else reference
        reading.groups += [] if group in reading.groups else [group]


def _holds(state: Clause) -> bool:
    return bool(state.value == (state.op == "="))


def _grouped_by(sentence: Sentence, cue: QuestionToken) -> Iterator[QuestionToken]:
    """The nouns after "by" or "each", which are thereby used."""
    has_measure = any(each.measures for each in sentence.open())
    if cue.has("distinct") and (cue.text.isascii() or not has_measure):
        return
    noun = sentence.after(
        cue, lambda each: each.has("each") or (each.used and (each.typed("boolean") or not each.is_term))
    )
    names_the_doer = noun.filtered and (noun.plural or sentence.after(cue) is not noun)  # "placed by German customers"
    sorts = sentence.says("sort", "ascending", "descending") and not has_measure
    if cue.has("by") and (names_the_doer or sorts):
        return
    ranked = sentence.before(cue, lambda each: not each.entities).entities if sentence.says("top", "bottom") else []
    is_a_child = any(each.entity in child.entity.ancestors for each in ranked for child in noun.entities)
    if cue.has("by") and noun.plural and (noun.names(sentence.vocabulary.activity) or is_a_child) and not noun.used:
        measures.become(noun, measures.count_of(sentence, noun))  # "Top customers by orders"
    while _can_group(noun):
        use(cue)
        yield use(noun)
        if not (joint := sentence.after(noun)).has("and") or "with" in (noun := sentence.after(joint)).lead:
            return
        if noun.entities and sentence.after(noun).has(*_DOWN, *_UP, "count"):
            return


def _require_usual_time(sentence: Sentence, noun: QuestionToken) -> None:
    """A grain applies to the usual time, and so cannot stand for another date."""
    usual = time_of(sentence.base())
    if noun.fields and not (usual and usual.item in noun.fields):
        raise UnusedWordsError(noun)


def _read_ranking(sentence: Sentence, reading: Reading) -> Ranking | None:
    picking, ordering = sentence.take(*_DOWN, *_UP), sentence.take("sort", "rank", "ascending", "descending")
    if not picking and not ordering:
        return None
    # In "top 5 cheapest", and 销量最低的前5个, the more exact word gives the direction.
    telling = [each for each in picking if not (each.has("top") and sentence.after(each).number is not None)] or picking
    if len({each.has(*_DOWN) for each in telling}) > 1 and not any(each.has("earliest") for each in telling[1:]):
        raise UnusedWordsError(*telling)
    cue = (telling or ordering)[0]
    cue = next((each for each in telling if not each.has("top", "earliest")), cue)
    ranking = Ranking(cue, cue.has(*_DOWN), picks=bool(picking))
    if cue.has("latest", "earliest"):
        times = [each for each in sentence.open() if each.typed("time")]
        ranking.by = times[0] if times else None
        if len({each.has("latest", "earliest") for each in telling}) > 1:
            raise UnusedWordsError(*telling)
        return ranking
    if any(each.has("latest") for each in telling):
        raise UnusedWordsError(*telling)
    ranking.by = _criterion(sentence, cue, reading)
    if not picking:
        rises = bool(ranking.by and not ranking.by.measures) and not sentence.says("descending", "rank")
        ranking.descending = not (sentence.says("ascending") or rises)
    return ranking


def _criterion(sentence: Sentence, cue: QuestionToken, reading: Reading) -> QuestionToken | None:
    def is_amount(token: QuestionToken) -> bool:
        return not token.used and bool(token.measures or token.typed("number"))

    def is_passed(token: QuestionToken) -> bool:
        return token.used or token.has("sum", "distinct", *TRADE, "ship", "supply", "cost")

    for by in (each for each in sentence.tokens if each.has("by", "sort") and not (each.used and each.has("by"))):
        noun = sentence.after(by, is_passed)
        if (
            noun.entities
            and not noun.used
            and (noun.plural or not noun.text.isascii())
            and _has_subject(sentence, noun, reading)
        ):
            measures.become(noun, measures.count_of(sentence, noun))  # "top customers by orders"
        if is_amount(noun) or (noun.fields and not noun.used and cue.has("sort", "ascending", "descending")):
            return noun
    after, before = sentence.after(cue, is_passed), sentence.before(cue, is_passed)
    near = [each for each in (after, before) if each is before or "possessive" not in each.lead]
    for noun in near:
        if is_amount(noun):
            return noun
    for noun in near if cue.has("most", "least") else []:
        is_countable = not noun.used and (noun.entities or noun.typed("text"))
        is_plural = (
            noun.plural
            and (noun is after or noun.names(sentence.vocabulary.activity))
            and not sentence.after(cue).has(*TRADE)
        )
        is_last = not noun.text.isascii() and not sentence.before(noun).has("which", "which_several")
        if is_countable and (is_plural or is_last) and _has_subject(sentence, noun, reading):
            measures.become(noun, measures.count_of(sentence, noun))
            return noun
    return next((each for each in sentence.open() if is_amount(each)), None)


def _has_subject(sentence: Sentence, besides: QuestionToken, reading: Reading) -> bool:
    others = any(each is not besides and _can_group(each) for each in sentence.tokens)
    return others or bool(reading.groups or reading.grain or sentence.earlier) or sentence.says("who", "when")


def _read_limit(sentence: Sentence, reading: Reading) -> int | None:
    for token in sentence.open():
        if isinstance(token.number, int) and token.number > 0 and not token.currency:
            before, after = (
                sentence.before(token),
                sentence.after(token, lambda each: each.used and not each.has(*_DOWN, *_UP)),
            )
            is_beside = (
                before.has(*_DOWN, *_UP, "only", "again", "list") or after.has(*_DOWN, *_UP) or _can_group(after)
            )
            if (
                is_beside
                and not sentence.after(token).has("percent")
                and (reading.ranking or sentence.earlier or sentence.says("list"))
            ):
                use(token)
                return token.number
    return None


def limit_for(sentence: Sentence, reading: Reading, subject: QuestionToken | None) -> int | None:
    """The top customer is one, and the top customers are several."""
    if reading.limit or not (reading.ranking and reading.ranking.picks):
        return reading.limit
    if subject and subject.text and subject.text.isascii():
        return SOME if subject.plural else 1
    is_plural = subject.plural if subject else sentence.says("by")
    is_plural |= reading.ranking.cue.has("several") and not sentence.says("when", "day", "which", "who")
    return SOME if is_plural or sentence.says("which_several", "rank", "list") else 1
