"""Whether a message goes on from the previous query, or stands on its own."""

from reachbot_domains.data.parser.reading import Reading
from reachbot_domains.data.parser.sentence import Sentence
from reachbot_domains.data.words import singular

FOLLOWING = ("again", "only", "instead", "also", "those")


def refers_back(sentence: Sentence) -> bool:
    """Whether a pronoun stands for the last answer. In "orders that are late" it does not."""
    for token in (each for each in sentence.tokens if each.has("those")):
        has_own_noun = any(each.entities and each.plural for each in sentence.preceding(token))
        if not has_own_noun and (token.has("they") or not sentence.before(token).is_term or "of" in token.lead):
            return True
    return False


def asks_whose(sentence: Sentence) -> bool:
    """After a list of orders, "who are the customers" means theirs. "List customers" stands on its own."""
    asking = ("who", "which", "which_several")
    nouns = [each for each in sentence.tokens if not each.has(*asking, "they")]
    if len(nouns) != 1 or not (sentence.says(*asking) and nouns[0].entities and sentence.listed):
        return False
    entity, activity = nouns[0].entities[0].entity, sentence.vocabulary.activity
    is_linked = entity in sentence.listed.ancestors or sentence.listed is activity
    return is_linked and entity is not sentence.listed and not any("all" in each.lead for each in sentence.tokens)


def is_follow_up(sentence: Sentence, reading: Reading) -> bool:
    is_marked = sentence.says(*FOLLOWING) or any(each.has("and") and each.text[0].isalpha() for each in sentence.tokens)
    names_one_order = any(
        each.names_rows and each.reference.entity is sentence.vocabulary.activity for each in sentence.clauses
    )
    is_asking = "asking" in sentence.tokens[0].lead | sentence.tokens[-1].trail and all(
        each.values for each in sentence.tokens
    )
    if (names_one_order or is_asking) and not is_marked:
        return False  # "Where is SO-1?" narrows nothing.
    if asks_whose(sentence):
        return True
    if _counts_something_else(sentence) and not refers_back(sentence):
        return False
    ranked = [reading.ranking.by] if reading.ranking and reading.ranking.by else []
    sorts = bool(reading.ranking and not reading.ranking.picks) or sentence.tokens[0].has("by")
    stated = [each for each in sentence.open() if each.measures and not (sorts and each in ranked)]
    nouns = [
        each
        for each in reading.nouns
        if each.entities or reading.ranking or sentence.clauses or (sentence.says("list", "which") and each.plural)
    ]
    asks = sentence.says("how_much", "who", "best_selling", "worst_selling") and sentence.says(
        "sell", "buy", "spend", "earn", "supply", "cost", "best_selling", "worst_selling"
    )
    is_priced = sentence.says("how_much") and not sentence.says("count") and bool(sentence.clauses)
    if refers_back(sentence) or sentence.says("instead") or not (stated or nouns or asks or is_priced):
        return True
    if sentence.tokens[0].has("by") and not (nouns or reading.groups or reading.grain):
        return True
    is_led = sentence.tokens[0].has("and", "but", *FOLLOWING) or sentence.tokens[-1].has("again", "also", "only")
    details = (reading.groups, reading.grain, reading.when.period, sentence.clauses, reading.ranking and nouns)
    return is_led and not (stated and any(details)) and not (reading.ranking and nouns and reading.when.period)


def _counts_something_else(sentence: Sentence) -> bool:
    """After a list of doctors, "no-show rate" and "how many no-shows" are about visits."""
    for clause in sentence.clauses:
        before, after = sentence.before(clause.token), sentence.after(clause.token)
        is_counted = before.has("count") and not (before.has("how_much") or clause.token.lead or clause.names_rows)
        if after.has("rate") or (is_counted and singular(words := clause.token.text.lower()) != words):
            return clause.reference.entity is not sentence.earlier
    return False
