"""Reads adjectives that imply a field: the "oldest" patient has the highest age."""

from reachbot_domains.data.parser.measures import become
from reachbot_domains.data.parser.sentence import Sentence, use
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import OWN, is_of_kind

_SCALES = {
    "oldest": {"age": "top", "birth": "earliest"},
    "youngest": {"age": "bottom", "birth": "latest"},
    "older": {"age": "above"},
    "younger": {"age": "below"},
    "longest": {"duration": "top"},
    "shortest": {"duration": "bottom"},
    "slowest": {"delay": "top"},
    "fastest": {"delay": "bottom"},
    "longer": {"duration": "above"},
    "shorter": {"duration": "below"},
    "best_paid": {"salary": "top"},
    "worst_paid": {"salary": "bottom"},
}
"""For each cue, the kinds of field that it may go by, and the plain cue that it then is."""


def read_scales(sentence: Sentence) -> None:
    for name, kinds in _SCALES.items():
        for cue in sentence.cued(name):
            amounts = [each for each in (sentence.after(cue), sentence.before(cue)) if each.typed("number")]
            if amounts and "duration" in kinds:
                cue.cues = frozenset({kinds["duration"]})
                _pick_extreme(sentence, cue, amounts[0])
            elif amounts and "delay" in kinds:
                is_a_time = any(is_of_kind(each, kind) for each in amounts[0].fields for kind in ("delay", "duration"))
                cue.cues = frozenset({kinds["delay"]}) if is_a_time else cue.cues
            else:
                _imply_field(sentence, cue, kinds)


def _pick_extreme(sentence: Sentence, cue: QuestionToken, amount: QuestionToken) -> None:
    """The doctor with the longest wait is not the one with the most waiting in all."""
    reference = sentence.field_of(amount, "number")
    has_groups = any(each.entities and not each.names(reference.entity) for each in sentence.tokens)
    if cue.has("top", "bottom") and has_groups and not sentence.says("average", "sum", "by", "each"):
        become(amount, sentence.vocabulary.names.measure(f"{'max' if cue.has('top') else 'min'}({reference.name})"))


def _imply_field(sentence: Sentence, cue: QuestionToken, kinds: dict[str, str]) -> None:
    beside = sentence.entity_beside(cue)
    entity = beside.entities[0].entity if beside else sentence.base()
    for kind, plain in kinds.items():
        if field := sentence.vocabulary.field_of_kind(entity, kind):
            cue.cues = frozenset({plain})
            sentence.tokens.insert(sentence.tokens.index(cue), QuestionToken("", cue.start, fields={field: OWN}))
            if kind == "age" and (unit := sentence.after(sentence.after(cue))).has("year"):
                use(unit)
            return
