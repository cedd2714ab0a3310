"""Supplies the subject that a question only implies: "who bought Chai", "what sells best"."""

from reachbot_domains.data.model import DataEntity, Reference
from reachbot_domains.data.parser.reading import Reading
from reachbot_domains.data.parser.sentence import TRADE, Sentence, grain_of
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import notions

_DOERS = {
    "sell": "employee",
    "earn": "employee",
    "buy": "customer",
    "spend": "customer",
    "supply": "supplier",
    "ship": "shipper",
    "place": "customer",
    "handle": "employee",
    "best_selling": "employee",
}


def add_implied_subject(sentence: Sentence, reading: Reading) -> None:
    others = [each for each in reading.nouns if not each.names(sentence.vocabulary.activity)]
    if any(not each.filtered and (each.entities or each.typed("text") or grain_of(each)) for each in others):
        return
    if any(sentence.is_asked(each) or sentence.before(each).has("top", "bottom", "latest") for each in reading.nouns):
        return
    entity = _who(sentence, reading, others) if sentence.says("who") else _what(sentence, reading, others)
    if entity and not any(each.names(entity) for each in reading.nouns):
        is_plural = any(each.plural and each.has("best_selling", "spend") for each in sentence.tokens)
        is_plural |= "category" in _filtered_notions(sentence) and sentence.says("top")
        reading.nouns.insert(0, QuestionToken("", entities=[Reference(entity)], plural=is_plural))


def _who(sentence: Sentence, reading: Reading, others: list[QuestionToken]) -> DataEntity | None:
    vocabulary = sentence.vocabulary
    if others and others[0].entities and others[0].start < sentence.cued("who")[0].start:
        return None  # "Customers who…"
    if linked := [each.reference.root for each in sentence.clauses if each.reference.path]:
        return linked[0]  # "Who reports to Ann?"
    said = frozenset[str]().union(*(each.cues | each.lead | each.trail for each in sentence.tokens))
    if concept := next((doer for verb, doer in _DOERS.items() if verb in said), None):
        return vocabulary.entity(concept)
    if any("sales" in notions(each) for each in reading.measures) and vocabulary.entity("employee"):
        return vocabulary.entity("employee")
    named = {each.reference.entity for each in sentence.clauses}
    people = [
        Reference(each) for each in map(vocabulary.entity, ("employee", "customer")) if each and each not in named
    ]
    if others or reading.groups or not people:
        return None
    return sentence.choose(next(each for each in sentence.tokens if each.has("who")), people, sentence.describe).entity


def _what(sentence: Sentence, reading: Reading, others: list[QuestionToken]) -> DataEntity | None:
    vocabulary, ranking = sentence.vocabulary, reading.ranking
    if reading.groups:
        return None
    asks_for_goods = (
        sentence.says("what", "which_several") and sentence.says("sell", "buy", "supply") and not reading.measures
    )
    if asks_for_goods or sentence.says("best_selling", "worst_selling"):
        return vocabulary.entity("product") if ranking or others or not reading.nouns else None
    if reading.nouns:
        return None
    if ranking and sentence.says("when"):
        return vocabulary.activity
    if ranking and sentence.says("spend") and not reading.grain:
        return vocabulary.entity("customer")
    wants_members = ranking or (sentence.says("list", "count") and not (reading.measures or sentence.says(*TRADE)))
    if wants_members and "category" in _filtered_notions(sentence):  # "List the beverages"
        return vocabulary.entity("product")
    return None


def _filtered_notions(sentence: Sentence) -> list[str]:
    return notions(sentence.clauses[0].reference.entity) if len(sentence.clauses) == 1 else []
