"""The measures, groups and order of a question for figures."""

from typing import Any

from reachbot_domains.data.model import DataEntity, Measure, Reference
from reachbot_domains.data.parser.reading import Ranking, Reading, limit_for
from reachbot_domains.data.parser.sentence import Sentence, UnusedWordsError, grain_of
from reachbot_domains.data.parser.tokens import QuestionToken


def aggregate_arguments(sentence: Sentence, reading: Reading, measures: list[Measure]) -> dict[str, Any]:
    base, ranking = measures[0].leaves[0].entity, reading.ranking
    nouns: list[QuestionToken] = []
    for noun in reading.nouns:
        if noun.entities and not _is_group(sentence, reading, noun, base):
            sentence.mention(noun, base)
        elif (
            noun.typed("number")
            or noun.typed("time")
            or (nouns and ranking and not (noun.fields and nouns[0].entities))
        ):
            raise UnusedWordsError(noun)
        elif grain_of(noun) and not (ranking or sentence.says("split", "trend") or _is_tested(sentence)):
            raise UnusedWordsError(noun)  # More likely part of a period that could not be read.
        else:
            nouns.append(noun)
    if len(reading.groups) > 1 and Reference(sentence.vocabulary.activity or base) in reading.groups:
        raise UnusedWordsError(*sentence.tokens)  # "Sales per rep per order" is an average.
    groups: list[Reference] = [sentence.group_of(each) for each in nouns if not grain_of(each)] + reading.groups
    grain = next(filter(None, map(grain_of, nouns)), reading.grain)
    arguments: dict[str, Any] = {
        "measures": [each.full_name for each in measures],
        "by": [each.name for each in dict.fromkeys(groups)],
        "grain": grain,
        "compare": reading.when.compare,
    }
    if not ranking:
        return arguments
    is_within_groups = nouns and (reading.groups or reading.grain)  # No query gives the first few of each group.
    if ranking.picks and (is_within_groups or not (groups or grain) or sentence.says("growth")):
        raise UnusedWordsError(ranking.cue)
    sort = "-" * ranking.descending + _criterion(sentence, reading, ranking, measures[0])
    return arguments | {"sort": sort, "limit": limit_for(sentence, reading, nouns[0] if nouns else None)}


def _is_tested(sentence: Sentence) -> bool:
    return any(each.reference.measure and not each.per for each in sentence.clauses)


def _criterion(sentence: Sentence, reading: Reading, ranking: Ranking, first: Measure) -> str:
    if ranking.cue.has("latest", "earliest"):
        raise UnusedWordsError(ranking.cue)
    if reading.share and (reading.share.has("rate") or any(isinstance(each.value, bool) for each in sentence.clauses)):
        return "share"
    if ranking.by and ranking.by.measures:
        return ranking.by.measures[0].full_name
    return sentence.field_of(ranking.by).name if ranking.by and not ranking.by.typed("number") else first.full_name


def _is_group(sentence: Sentence, reading: Reading, noun: QuestionToken, base: DataEntity) -> bool:
    """In "customer sales" the entity is a group. In "sales to German customers" it only carries a filter."""
    if noun not in sentence.tokens:
        return True
    entity, is_first = noun.entities[0].entity, noun is reading.nouns[0]
    is_event = entity is sentence.vocabulary.activity
    if sentence.is_asked(noun) or (is_first and reading.ranking and (reading.ranking.picks or not is_event)):
        return not (is_event and (reading.groups or reading.grain))
    if reading.ranking and "possessive" in noun.lead and sentence.before(noun).entities:
        return False  # "Which supplier's products sell best"
    if entity is base or is_event or entity not in base.ancestors:
        return False
    later = [each for each in sentence.following(noun) if each.measures]
    is_measured = any("with" in each.lead or sentence.before(each, lambda t: t.has("sum")).has("by") for each in later)
    return is_measured or not (noun.filtered or "all" in noun.lead or reading.mine)
