"""The entity, columns and order of a question for a list."""

from typing import Any

from reachbot_domains.data.model import DataEntity, Measure, Reference
from reachbot_domains.data.parser.measures import reference_to
from reachbot_domains.data.parser.reading import Ranking, Reading, limit_for
from reachbot_domains.data.parser.sentence import Sentence, UnusedWordsError, grain_of
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import notions
from reachbot_domains.data.query import USUAL_FIELDS
from reachbot_domains.data.routes import time_of


def list_arguments(sentence: Sentence, reading: Reading) -> dict[str, Any]:
    if reading.groups or reading.grain or reading.share or reading.when.compare or any(map(grain_of, reading.nouns)):
        raise UnusedWordsError(*(each for each in sentence.tokens if each.cues or each in reading.nouns))
    subject, entity = _listed(sentence, reading)
    columns = [_column(sentence, noun, entity) for noun in reading.nouns if noun is not subject]
    asked = [*filter(None, columns), *(_measure_column(sentence, each, entity) for each in reading.measures)]
    tested = [each.reference for each in sentence.clauses if each.is_about_an_amount_of(entity)]
    if reading.ranking:
        sort, descending = _order(sentence, reading.ranking, entity)
    else:
        ahead = [each.reference for each in sentence.clauses if each.token.has("upcoming") and each.reference in tested]
        sort, descending = next((each for each in tested if each.measure), next(iter(ahead), None)), not ahead
    extra = [*asked, *tested, *([sort] if sort else [])]
    is_event = entity is sentence.vocabulary.activity or not entity.label
    is_narrow = any(each.field for each in asked) or (not is_event and any(each.measure for each in extra))
    fields = [entity.name if is_narrow else USUAL_FIELDS, *(each.name for each in extra)]
    return {
        "entity": entity.name,
        "fields": list(dict.fromkeys(fields)) if extra else None,
        "sort": sort and "-" * descending + sort.name,
        "limit": limit_for(sentence, reading, subject),
    }


def _listed(sentence: Sentence, reading: Reading) -> tuple[QuestionToken | None, DataEntity]:
    """The entity, and the noun that names it if there is one."""
    ranking = reading.ranking
    if owned := [each for each in reading.nouns if each.typed("text") and sentence.after(each).has("who")]:
        return None, sentence.field_of(owned[0]).entity  # "Customer IDs who have ordered"
    if noun := next((each for each in reading.nouns if each.entities), None):
        reference = sentence.entity_of(noun)
        is_own_link = reference.path and reference.root is reference.entity  # "Who is Ann's manager?"
        return None if is_own_link else noun, reference.entity
    if fields := [*reading.nouns, *([ranking.by] if ranking and ranking.by and ranking.by.fields else [])]:
        named = [each.reference.entity for each in sentence.clauses if each.names_rows]
        owners = [each for each in named if any(field.entity in each.ancestors for field in fields[0].fields)]
        entity = owners[0] if owners else sentence.field_of(fields[0]).entity
        if not entity.label and entity is not sentence.vocabulary.activity:
            raise UnusedWordsError(fields[0])  # Nobody asks for the lines of orders without naming them.
        return None, entity
    if ranking and ranking.cue.has("dearest", "cheapest") and (product := sentence.vocabulary.entity("product")):
        return None, product
    states = [each.reference.entity for each in sentence.clauses if each.token.opposite or isinstance(each.value, bool)]
    if states and (sentence.says("which", "which_several", "list") or sentence.clauses[0].token.opposite):
        return None, states[0]
    raise UnusedWordsError(*sentence.tokens)


def _column(sentence: Sentence, noun: QuestionToken, entity: DataEntity) -> Reference | None:
    if noun.fields:
        fields = [each for each in noun.fields if each.entity is entity] or list(noun.fields)
        if noun not in sentence.tokens:
            return Reference(fields[0].entity, (), fields[0])
        field = sentence.likeliest(noun, fields)[0]
        if (
            "stock" in notions(field)
            and " " in noun.text
            and sentence.before(noun).entities
            and "with" not in noun.lead
        ):
            raise UnusedWordsError(noun)  # "Products in stock" is a filter, and names no column.
        return Reference(field.entity, (), field)
    reference = sentence.entity_of(noun)
    if reference.root not in entity.ancestors:
        if noun.filtered and sentence.before(noun).has("and") and reference.root is not sentence.vocabulary.activity:
            raise UnusedWordsError(noun)  # It is a second question.
        sentence.mention(noun, entity)
        return None
    if reference == Reference(entity) and entity is not sentence.vocabulary.activity:
        raise UnusedWordsError(noun)  # "Which employees are sales reps" means something by the second word.
    return reference if reference != Reference(entity) else None


def _measure_column(sentence: Sentence, measure: Measure, entity: DataEntity) -> Reference:
    field = sentence.vocabulary.field_behind(measure)
    return Reference(entity, (), field) if field and field.entity is entity else reference_to(measure)


def _order(sentence: Sentence, ranking: Ranking, entity: DataEntity) -> tuple[Reference | None, bool]:
    cue, by, is_event = ranking.cue, ranking.by, entity is sentence.vocabulary.activity
    sort: Reference | None
    if by:
        sort = _measure_column(sentence, by.measures[0], entity) if by.measures else _column(sentence, by, entity)
    elif cue.has("latest", "earliest"):
        sort = time_of(entity)
    elif cue.has("dearest", "cheapest") and not is_event:
        price = sentence.vocabulary.price_of(entity)
        sort = Reference(entity, (), price) if price else None
    elif not ranking.picks and cue.has("sort", "ascending") and entity.label and not is_event:
        return Reference(entity, (), entity.label), sentence.says("descending")
    else:
        sort = _measure_column(sentence, sentence.default_measure(), entity)
    if not sort:
        raise UnusedWordsError(cue)
    return sort, ranking.descending
