"""Makes the arguments of a query from a reading that stands on its own, deciding first between figures and a list."""

from typing import Any

from reachbot_domains.data.model import DataEntity, Measure
from reachbot_domains.data.parser.aggregates import aggregate_arguments
from reachbot_domains.data.parser.conditions import condition_arguments
from reachbot_domains.data.parser.listings import list_arguments
from reachbot_domains.data.parser.measures import reference_to, summed
from reachbot_domains.data.parser.reading import Ranking, Reading
from reachbot_domains.data.parser.sentence import TRADE, Sentence, UnusedWordsError, use
from reachbot_domains.data.parser.subjects import add_implied_subject
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import notions

_OF_SINGLE_ROWS = ("latest", "earliest", "dearest", "cheapest")


def compose(sentence: Sentence, reading: Reading) -> dict[str, Any]:
    """Those of `data.list` if they hold `entity`, and otherwise those of `data.query`."""
    add_implied_subject(sentence, reading)
    ranked = [reading.ranking.by] if reading.ranking and reading.ranking.by else []
    read = [*reading.nouns, *ranked, *(each for each in sentence.tokens if each.measures)]
    measures = _MeasureChoice(sentence, reading).measures()
    arguments = aggregate_arguments(sentence, reading, measures) if measures else list_arguments(sentence, reading)
    arguments |= condition_arguments(sentence, reading, arguments) | {"mine": reading.mine}
    for token in read:
        use(token)
    return {name: value for name, value in arguments.items() if value}


class _MeasureChoice:
    """Finds what a question measures. It takes from the reading the nouns that this accounts for."""

    def __init__(self, sentence: Sentence, reading: Reading) -> None:
        self._sentence = sentence
        self._reading = reading
        self._vocabulary = sentence.vocabulary
        self._subject = subject = reading.nouns[0] if reading.nouns else None
        self._entity = subject.entities[0].entity if subject and subject.entities else None
        self._grouped = bool(reading.groups or reading.grain)

    def measures(self) -> list[Measure]:
        """None if the question is for a list."""
        sentence, reading, ranking = self._sentence, self._reading, self._reading.ranking
        if ranking and (extreme := self._extreme(ranking)):
            return [extreme]
        if self._subject and self._entity and not self._grouped and self._is_listed(self._subject, self._entity):
            return []
        if reading.measures:
            return reading.measures
        if ranking and ranking.by and ranking.by.typed("number") and (self._subject or self._grouped):
            return [summed(sentence, ranking.by)]
        if (ranking and ranking.cue.has(*_OF_SINGLE_ROWS)) or self._lists_its_groups() or self._asks_for_a_price():
            return []
        if self._grouped and (amounts := [each for each in reading.nouns if each.typed("number")]):
            reading.nouns = [each for each in reading.nouns if each not in amounts]
            return [summed(sentence, each) for each in amounts]
        implied = self._tested() or self._frequency() or self._money() or self._ranked() or self._counted()
        return [implied] if implied else []

    def _extreme(self, ranking: Ranking) -> Measure | None:
        """The highest price is a number, where the product with the highest price is a row."""
        sentence, reading, subject, by = self._sentence, self._reading, self._subject, ranking.by
        if (
            not (by and by.text)
            or not ranking.picks
            or reading.limit
            or any(not each.entities for each in reading.nouns)
        ):
            return None
        if subject and not (subject.filtered and self._only_narrows(subject, ranking.cue)):
            return None
        field = self._vocabulary.field_behind(by.measures[0]) if by.measures else sentence.field_of(by).field
        if not field or field.type not in ("number", "time") or (self._grouped and not sentence.says("by", "each")):
            return None
        reading.ranking = None
        return self._vocabulary.names.measure(f"{'max' if ranking.descending else 'min'}({field.full_name})")

    def _only_narrows(self, noun: QuestionToken, cue: QuestionToken) -> bool:
        """As in "the highest freight on late orders"."""
        is_after = noun.start > cue.start
        return not self._sentence.is_asked(noun) and (is_after if noun.text.isascii() else not is_after)

    def _is_listed(self, subject: QuestionToken, entity: DataEntity) -> bool:
        """Whether the rows of the subject are wanted one by one, although the sentence may name a measure."""
        sentence, reading, ranking = self._sentence, self._reading, self._reading.ranking
        if reading.share or reading.when.compare:
            return False
        if ranking and ranking.by and not ranking.by.measures:
            return any(each.entity in entity.ancestors for each in ranking.by.fields)
        if ranking and ranking.cue.has(*_OF_SINGLE_ROWS):
            return True
        is_event = entity is self._vocabulary.activity or any(each.entity is entity for each in reading.measures)
        if ranking and is_event:
            return not any(each.counts and each.entity in entity.ancestors for each in reading.measures)
        shown = [each for each in sentence.open() if each.measures and each.start > subject.start]
        is_column = bool(shown) and ("with" in shown[0].lead or sentence.before(shown[0]).has("and"))
        return is_column and (is_event or any(each.fields for each in reading.nouns))

    def _lists_its_groups(self) -> bool:
        """The price of each product is a list of products."""
        reading = self._reading
        if len(reading.groups) != 1 or reading.groups[0].item or reading.grain:
            return False
        entity, nouns = reading.groups[0].entity, [each for each in reading.nouns if each.fields]
        if (reading.nouns and not nouns) or (
            not nouns
            and (
                reading.ranking
                or self._sentence.says("by", "versus", "split", "share", "how_much", "count", "sum", *TRADE)
                or reading.when.compare
            )
        ):
            return False
        if not all(any(field.entity is entity for field in each.fields) for each in nouns):
            return False
        reading.nouns.insert(0, QuestionToken("", entities=[reading.groups.pop()], plural=True))
        return True

    def _asks_for_a_price(self) -> bool:
        """How much is Chai?"""
        sentence, reading = self._sentence, self._reading
        if not sentence.cued("how_much", "cost") or sentence.says(*TRADE) or reading.when.period or self._grouped:
            return False
        if not sentence.says("cost") and any("make" in each.lead | each.trail for each in sentence.tokens):
            return False
        named = [each.reference.entity for each in sentence.clauses if each.names_rows]
        named += [self._entity] if self._entity and not reading.ranking else []
        prices = [price for price in map(self._vocabulary.price_of, named) if price]
        if prices and not any(each.fields for each in reading.nouns):
            reading.nouns.append(QuestionToken("", fields={prices[0]: 0}))
        return bool(prices)

    def _tested(self) -> Measure | None:
        """Countries with more than 5 customers."""
        if not self._subject or self._entity or self._grouped:
            return None
        return next((each.reference.measure for each in self._sentence.clauses if each.reference.measure), None)

    def _frequency(self) -> Measure | None:
        """A rate, the busiest and the most common are all counts. So is "how many" of a stored value."""
        sentence, ranking, subject = self._sentence, self._reading.ranking, self._subject
        activity = self._vocabulary.activity
        if ranking and ranking.cue.has("common") and subject and subject.typed("text"):
            return sentence.field_of(subject, "text").entity.count
        if ranking and ranking.cue.has("busy", "common"):
            entities = self._vocabulary.model.entities.values()
            children = [link.source for each in entities for link in each.links.values() if link.target is self._entity]
            if activity and (not self._entity or self._entity in activity.ancestors):
                return activity.count
            if len(children) != 1:
                raise UnusedWordsError(ranking.cue)
            return children[0].count
        kinds = [each.reference for each in sentence.clauses if each.token.values and not each.names_rows]
        is_counted = sentence.cued("count") and not (subject or sentence.says("how_much", *TRADE))
        is_rate = sentence.says("rate") and not (subject and kinds and subject.names(kinds[0].entity))
        if kinds and (is_rate or is_counted):
            return max((each.entity for each in kinds), key=lambda each: len(each.ancestors)).count
        return None

    def _money(self) -> Measure | None:
        sentence = self._sentence
        cues = ("how_much", "sum") if not self._reading.share else () if self._entity else ("how_much",)
        if sentence.cued(*cues) and not any(each.fields for each in self._reading.nouns):
            return self._amount()
        wants_rows = self._entity and not self._grouped and not self._reading.ranking
        return sentence.default_measure() if sentence.says("spend", "earn") and not wants_rows else None

    def _amount(self) -> Measure:
        """The default measure, unless the subject has sums of its own that have nothing to do with it."""
        default, entity = self._sentence.default_measure(), self._entity
        if not (self._subject and entity) or entity in default.entity.ancestors:
            return default
        sums = [each for each in self._vocabulary.names.measures() if each.entity is entity and each.function == "sum"]
        if not sums:
            raise UnusedWordsError(self._subject)
        return self._sentence.choose(self._subject, sums, lambda each: self._sentence.describe(reference_to(each)))

    def _ranked(self) -> Measure | None:
        sentence, ranking, vocabulary = self._sentence, self._reading.ranking, self._vocabulary
        if not ranking or (
            self._states() and (self._reading.share or (ranking.cue.has("most", "least") and not sentence.says(*TRADE)))
        ):
            return None
        if not ranking.picks and not (ranking.cue.has("rank") and not (self._grouped and self._entity)):
            return None
        units, orders = vocabulary.measure("quantity"), vocabulary.activity and vocabulary.activity.count
        if ranking.cue.has("popular", "unpopular"):
            options = list(dict.fromkeys(each for each in (units, orders, sentence.default_measure()) if each))
            return sentence.choose(ranking.cue, options, lambda each: sentence.describe(reference_to(each)))
        if not ranking.cue.has("most", "least"):
            return (
                sentence.default_measure() if vocabulary.default or sentence.says(*TRADE) else self._any_size(ranking)
            )
        goods = [self._entity, *(each.reference.entity for each in sentence.clauses)]
        if units and sentence.says("sell", "buy") and any(each and "product" in notions(each) for each in goods):
            return units
        if sentence.says(*TRADE):
            return sentence.default_measure()
        is_handled = sentence.says("ship") or any(
            {"handle", "place"} & (each.lead | each.trail) for each in sentence.tokens
        )
        if not (is_handled and orders):
            raise UnusedWordsError(ranking.cue)
        return orders

    def _any_size(self, ranking: Ranking) -> Measure:
        """With no default measure, the person says what "top" goes by."""
        entity, sentence = self._entity, self._sentence
        below = [each for each in self._vocabulary.names.measures() if entity and entity in each.entity.ancestors]
        options = [each for each in below if each.is_total and each is not (entity and entity.count)]
        if len(options) < 2 or not ranking.cue.has("top", "bottom"):
            raise UnusedWordsError(ranking.cue)
        options.sort(key=lambda each: (each.entity is not self._vocabulary.activity, not each.counts))
        return sentence.choose(ranking.cue, options, lambda each: sentence.describe(reference_to(each)))

    def _states(self) -> list[DataEntity]:
        return [each.reference.entity for each in self._sentence.clauses if isinstance(each.value, bool)]

    def _counted(self) -> Measure | None:
        sentence, reading, subject = self._sentence, self._reading, self._subject
        wants_figures = self._grouped or reading.share or reading.when.compare or sentence.cued("count")
        if self._states() and reading.ranking:
            return self._states()[0].count
        if subject and self._entity and wants_figures:
            is_asked = sentence.is_asked(subject) or (
                sentence.after(subject).has("who", "those") and sentence.says(*TRADE)
            )
            if is_asked and not (sentence.says("count") or reading.share):
                raise UnusedWordsError(*sentence.tokens)  # "Which customers ordered every month" wants no count.
            reading.nouns.remove(subject)
            return self._entity.count
        if self._states() and wants_figures and not sentence.says(*TRADE):
            return self._states()[0].count
        is_compared = reading.when.compare or sentence.says("versus")
        if (reading.share or is_compared or (self._grouped and sentence.says(*TRADE))) and not subject:
            return sentence.default_measure()
        return self._count_for_values(subject) if subject and subject.typed("text") else None

    def _count_for_values(self, subject: QuestionToken) -> Measure | None:
        """Which countries are our customers in? But the country of one customer is a list."""
        sentence, nouns = self._sentence, self._reading.nouns
        if sentence.is_asked(subject) and sentence.says("ship", "sell", "buy"):
            return sentence.default_measure()
        single = [each.reference.entity for each in sentence.clauses if each.names_rows]
        owners = [each for each in nouns if each.entities]
        if any(field.entity in entity.ancestors for field in subject.fields for entity in single):
            return None
        if owners and sentence.is_asked(subject):
            nouns.remove(owners[0])
            return owners[0].entities[0].entity.count
        return None if owners else sentence.field_of(subject, "text").entity.count
