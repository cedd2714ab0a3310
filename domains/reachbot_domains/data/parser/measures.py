"""Reads what is to be worked out: "how many orders", "average price", "total freight"."""

from reachbot_domains.data.model import DataEntity, Measure, Reference
from reachbot_domains.data.parser.sentence import (
    GRAINS,
    TRADE,
    VERBS,
    Clause,
    Sentence,
    UnusedWordsError,
    grain_of,
    use,
)
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import OWN, cue_phrases, is_of_kind, notions
from reachbot_domains.data.routes import LinkRoutes
from reachbot_domains.data.words import stems, words_of

_NOT_ADDITIVE = {"price", "discount", "reorder_level"}


def settle_double_meanings(sentence: Sentence) -> None:
    """Decides for each word that is both a term and a cue, or both an entity and a measure."""
    for token in sentence.tokens:
        before, after = sentence.before(token), sentence.after(token)
        if token.is_term and token.cues:
            if _is_cue(sentence, token, before, after):
                token.entities, token.fields, token.measures = [], {}, []
            else:
                token.cues &= {"ship"}
        if token.entities and token.measures:
            counted = sentence.before(token, _is_modifier).has(
                "count", "list", "latest", "earliest", "no", "most", "each"
            )
            if counted or after.has("count_suffix"):
                token.measures = []
            else:
                token.entities = []
        if token.entities and token.fields:
            token.fields = {}
        is_a_delay = token.fields and all(is_of_kind(each, "delay") for each in token.fields)
        if is_a_delay and not sentence.says("sum", "count", "how_much"):
            token.measures = [each for each in token.measures if each.function != "sum"]  # Nobody means all the waits.
        is_new = "new" in cue_phrases().get(words_of(token.text), ()) and after.entities
        if is_new and not any(each.entity in after.entities[0].entity.ancestors for each, _ in token.values):
            token.values, token.cues = [], frozenset({"new"})  # New customers, although a ticket's status may be new.
        _settle_cue(sentence, token, before, after)
    for token in [each for each in sentence.tokens if each.entities and not each.plural]:
        _join_with_field(sentence, token)


def _settle_cue(sentence: Sentence, token: QuestionToken, before: QuestionToken, after: QuestionToken) -> None:
    if token.has("pay", "wage"):
        _settle_payment(sentence, token)
    elif token.has("but"):
        of_all = "all" in token.lead | before.lead
        token.cues = frozenset({"except" if of_all or (after.values and not after.lead) else "and"})
    elif (
        token.has("sort")
        and (after.values or after.entities)
        and sentence.vocabulary.activity
        and not sentence.says("ascending", "descending")
    ):
        token.cues = frozenset({"buy"}) if stems(token.text)[0] in sentence.vocabulary.cue_stems("buy") else token.cues
    elif token.has("versus") and before.measures and sentence.after(token, lambda each: each.has("sum")).measures:
        token.cues = frozenset({"and"})
    elif token.has("day") and (before.typed("time") or (sentence.says("latest", "earliest") and not token.plural)):
        use(token)
    elif grain_of(token) and after.period and not before.has("each", "by", "which", "top", "bottom"):
        token.used = not token.plural and token.text.isascii()  # "the month of May"


def _settle_payment(sentence: Sentence, token: QuestionToken) -> None:
    """What customers pay is sales. What we pay, or staff earn, is not, unless a measure is named."""
    involved = {each.entity for other in sentence.tokens for each in other.entities}
    involved |= {field.entity for other in sentence.tokens for field, _ in other.values}
    if any(each.measures or each.typed("number") for each in sentence.tokens):
        token.used = token.has("pay")
    elif token.has("pay") and sentence.vocabulary.entity("customer") in involved and " " not in token.text:
        token.cues = frozenset({"spend"})
    elif token.has("wage") and sentence.vocabulary.entity("employee") in involved:
        token.cues = frozenset({"wage"})


def _is_cue(sentence: Sentence, token: QuestionToken, before: QuestionToken, after: QuestionToken) -> bool:
    if token.has("count_suffix"):
        return bool(before.entities) and not (
            sentence.before(before).has("each", "by") or token.lead & {"filler", "with"}
        )
    if token.has("sum", "average", "count") and not after.has("above", "below", "at_least", "at_most", "between"):
        return (
            (after.is_term and not (after.entities and after.lead))
            or before.is_term
            or not sentence.says("by", "each", "above", "below")
            or sentence.says(*TRADE)
            or any(each.measures for each in sentence.tokens if each is not token)
        )
    if grain_of(token):
        return not (before.entities or after.number is not None) and sentence.vocabulary.activity is not None
    return not (token.has("ship") or OWN in token.fields.values() or token.entities or token.measures)


def _join_with_field(sentence: Sentence, token: QuestionToken) -> None:
    """ "Customer country" is one field, and "customer name" is the customer."""
    after = sentence.after(token)
    entity = token.entities[0].entity
    own = [each for each in after.fields if each.entity is entity and each.type == "text"]
    if not own or after.lead - {"possessive"}:
        return
    if entity.label in own:
        token.plural, token.trail = after.plural, after.trail
        sentence.tokens.remove(after)
    elif not after.lead or sentence.before(token).has("by"):
        after.fields, after.lead = {min(own, key=after.fields.__getitem__): OWN}, token.lead
        after.text, after.start = f"{token.text} {after.text}", token.start
        if not token.entities[0].path or Reference(entity) in token.entities:
            sentence.tokens.remove(token)
        else:
            use(token)


def _is_modifier(token: QuestionToken) -> bool:
    """It can stand between "how many" and its noun."""
    is_state = token.typed("boolean") or token.opposite or (token.typed("time") and not token.plural)
    return bool(token.values or token.period or is_state or token.has("distinct", "sum", "mine", "no", "or", "those"))


def become(token: QuestionToken, measure: Measure) -> None:
    token.measures, token.entities, token.fields, token.cues = [measure], [], {}, frozenset()


def count_of(sentence: Sentence, token: QuestionToken) -> Measure:
    """Of an entity, or of the different values of a field."""
    vocabulary = sentence.vocabulary
    if not token.entities:
        return vocabulary.names.measure(f"distinct({sentence.field_of(token).name})")
    entity, units = sentence.entity_of(token).entity, vocabulary.measure("quantity")
    if (
        units
        and "product" in notions(entity)
        and sentence.says("sell", "buy")
        and not sentence.says("distinct", "no", "above", "below", "at_least", "at_most")
    ):
        # "How many products did we sell" may mean pieces or kinds.
        return sentence.choose(token, [units, entity.count], lambda each: sentence.describe(reference_to(each)))
    return entity.count


def reference_to(measure: Measure) -> Reference:
    return Reference(measure.entity, (), measure)


def read_counts(sentence: Sentence) -> None:
    for cue in sentence.cued("count_suffix"):
        noun = sentence.before(cue, lambda each: each.has("sum"))
        if (noun.entities or noun.typed("text")) and not (cue.has("count") and sentence.after(cue).entities):
            become(noun, count_of(sentence, noun))
            noun.trail = cue.trail
            sentence.tokens.remove(cue)
        elif noun.measures or noun.typed("number"):
            sentence.tokens.remove(cue)
            if cue.has("occurrences"):
                _count_rows_that_have(sentence, noun)
    for cue in sentence.cued("times"):
        if activity := sentence.vocabulary.activity:
            nouns = [each for each in sentence.open() if each.entities and each.entities[0].entity is activity]
            sentence.tokens = [each for each in sentence.tokens if each not in nouns]
            become(cue, activity.count)
    for cue in sentence.cued("count"):
        _read_count(sentence, cue)
    for joint in sentence.cued("and"):
        _read_joined_count(sentence, joint)


def _read_joined_count(sentence: Sentence, joint: QuestionToken) -> None:
    """In "sales and orders by rep", the orders are counted."""
    before, after = sentence.before(joint), sentence.after(joint, lambda each: each.has("sum"))
    if "with" in after.lead or sentence.before(before).has("by", "each"):
        return
    if (
        before.measures
        and after.entities
        and not (sentence.after(after).measures or sentence.after(after).has("count"))
    ):
        become(after, count_of(sentence, after))
    elif after.measures and before.entities and sentence.says("by", "each", *GRAINS.values()):
        become(before, count_of(sentence, before))


def _read_count(sentence: Sentence, cue: QuestionToken) -> None:
    def describes_another(each: QuestionToken) -> bool:
        after = sentence.after(each)
        is_owner = bool(each.entities and after.entities and after.lead <= {"possessive"})
        return is_owner and (not each.plural or bool(after.lead)) and (each.text.isascii() or bool(after.lead))

    noun = sentence.after(cue, lambda each: _is_modifier(each) or describes_another(each) or each.has("share"))
    if grain_of(noun):
        raise UnusedWordsError(cue, noun)
    if not noun.is_term and not sentence.after(cue).values:  # In Chinese the question may come last.
        noun = sentence.before(cue, lambda each: not each.is_term or _is_modifier(each))
        is_field = noun.fields and not noun.measures and not (noun.typed("text") and "counter" in cue.trail)
        if (
            is_field
            or (sentence.says(*TRADE) and cue.has("how_much") and "counter" not in cue.trail)
            or (noun.entities and (sentence.before(noun).has("each", "by") or _names_a_value(sentence, noun)))
        ):
            noun = QuestionToken("", used=True)
    if noun.measures:
        use(cue)
        _drop_units_before_stock(sentence, noun)
        if not cue.has("how_much") or "counter" in cue.trail:
            _count_rows_that_have(sentence, noun)
    elif noun.entities or noun.typed("text"):
        become(noun, count_of(sentence, noun))
        use(cue)
    elif noun.typed("number"):
        become(noun, summed(sentence, noun))
        use(cue)
    elif sentence.says("sell", "buy") and (not cue.has("how_much") or "counter" in cue.trail):
        become(cue, sentence.vocabulary.measure("quantity") or _activity_count(sentence, cue))


def _count_rows_that_have(sentence: Sentence, noun: QuestionToken) -> None:
    """ "How many refunds" asks for no sum of money. It is read as "how many orders with refunds"."""
    measure, activity = noun.measures[0] if noun.measures else None, sentence.vocabulary.activity
    if not (measure and measure.currency and measure.function == "sum" and noun in sentence.tokens):
        return
    rows = activity if activity and activity in measure.entity.ancestors else measure.entity
    counted = QuestionToken(noun.text, noun.start, measures=[rows.count], plural=True, lead=noun.lead)
    sentence.tokens.insert(sentence.tokens.index(noun), counted)
    noun.lead = frozenset({"with"})
    if not any(each.number is not None for each in sentence.following(noun)):
        sentence.clauses.append(Clause(use(noun), reference_to(measure), ">", 0, Reference(rows)))


def _activity_count(sentence: Sentence, cue: QuestionToken) -> Measure:
    if not sentence.vocabulary.activity or sentence.vocabulary.entity("product"):
        raise UnusedWordsError(cue)
    return sentence.vocabulary.activity.count


def _names_a_value(sentence: Sentence, noun: QuestionToken) -> bool:
    label = noun.entities[0].entity.label
    return any(field is label for each in (sentence.before(noun), sentence.after(noun)) for field, _ in each.values)


def _drop_units_before_stock(sentence: Sentence, noun: QuestionToken) -> None:
    """In "how many units of Chai are in stock", the units are those of the stock."""
    stocks = [each for each in sentence.open() if each.typed("number") and not each.measures and not each.opposite]
    if "quantity" in notions(noun.measures[0]) and len(stocks) == 1 and not sentence.says(*TRADE, "above", "below"):
        become(stocks[0], summed(sentence, stocks[0]))
        sentence.tokens.remove(noun)


def summed(sentence: Sentence, token: QuestionToken) -> Measure:
    """Or averaged, if it is such as a rating."""
    reference = sentence.field_of(token, "number")
    assert reference.field
    if _NOT_ADDITIVE.intersection(notions(reference.field)):
        raise UnusedWordsError(token)
    is_averaged = any(is_of_kind(reference.field, each) for each in ("averaged", "delay")) and not sentence.says("sum")
    return sentence.vocabulary.names.measure(f"{'average' if is_averaged else 'sum'}({reference.name})")


def read_averages(sentence: Sentence) -> None:
    for cue in sentence.cued("average"):
        amounts = [each for each in (*sentence.following(cue), *sentence.preceding(cue)) if _is_amount(each)]
        default, activity = sentence.vocabulary.default, sentence.vocabulary.activity
        if sentence.before(cue).has("above", "below", "versus"):
            raise UnusedWordsError(sentence.before(cue), cue)
        noun = sentence.after(cue, _is_modifier)
        if not amounts and noun.entities and noun.plural and sentence.after(noun).has("each"):
            become(noun, count_of(sentence, noun))
            amounts = [noun]
        if amounts:
            become(amounts[0], _averaged(sentence, use(cue), amounts[0]))
        elif default and activity:
            cue.measures = [default]
            if noun.entities and noun.entities[0].entity is activity:
                become(cue, _ratio(sentence, default, use(noun)))
            else:
                become(cue, _averaged(sentence, cue, cue))


def _is_amount(token: QuestionToken) -> bool:
    return not token.used and bool(token.measures or token.typed("number"))


def _averaged(sentence: Sentence, cue: QuestionToken, token: QuestionToken) -> Measure:
    names, activity = sentence.vocabulary.names, sentence.vocabulary.activity
    measure = token.measures[0] if token.measures else None
    if measure and not measure.is_total:
        return measure
    field = sentence.vocabulary.field_behind(measure) if measure else sentence.field_of(token, "number").field
    units = [each for each in sentence.open() if each.entities and sentence.before(each).has("each")]
    own = field.entity if field else measure.entity if measure else None
    for unit in units:
        entity = unit.entities[0].entity
        if entity is own or (entity is activity and measure) or (not field and unit is units[-1]):
            use(sentence.before(use(unit)))
            if measure and not (field and entity is own):
                return _ratio(sentence, measure, unit)
            break
    if field:
        return names.measure(f"average({field.full_name})")
    assert measure
    is_timed = any(grain_of(each) or each.has(*GRAINS.values()) for each in sentence.open())
    orders = [each for each in sentence.open() if each.entities and each.entities[0].entity is activity]
    if measure.counts or is_timed or not (orders or measure.entity is activity):
        raise UnusedWordsError(cue, token)  # Nothing says what it is an average over.
    assert activity
    return _modelled_ratio(sentence, measure, activity) or names.measure(
        f"{measure.full_name}/{activity.count.full_name}"
    )


def _modelled_ratio(sentence: Sentence, measure: Measure, unit: DataEntity) -> Measure | None:
    """The model's own average knows which rows to count, such as no cancelled orders."""
    ratios = [each for each in sentence.vocabulary.names.measures() if each.parts and each.parts[0] is measure]
    found = [each for each in ratios if each.parts[1].function == "count" and each.parts[1].entity is unit]
    return found[0] if len(found) == 1 else None


def _ratio(sentence: Sentence, measure: Measure, unit: QuestionToken) -> Measure:
    """Over those that have any, so that the same filters and period apply above and below the line."""
    vocabulary, reference = sentence.vocabulary, sentence.entity_of(unit)
    below = reference.entity.count.full_name
    path = LinkRoutes(vocabulary.model).up(measure.entity, reference)
    if path is None:
        raise UnusedWordsError(unit)
    if path and (reference.entity is not vocabulary.activity or measure.entity.time):
        below = f"distinct({Reference(measure.entity, path).name})"
    return _modelled_ratio(sentence, measure, reference.entity) or vocabulary.names.measure(
        f"{measure.full_name}/{below}"
    )


def read_totals(sentence: Sentence) -> None:
    has_measure = any(each.measures for each in sentence.tokens)
    for cue in sentence.cued("sum"):
        noun = sentence.after(cue, lambda each: _is_modifier(each) or each.used)
        if not noun.is_term and sentence.before(cue).typed("number"):
            noun = sentence.before(cue)
        is_several = noun.plural or not noun.text.isascii()
        if noun.typed("number") and not noun.measures:
            become(noun, summed(sentence, noun))
        elif noun.entities and is_several and not (noun.lead or has_measure or sentence.says("how_much", *VERBS)):
            become(noun, count_of(sentence, noun))
