"""What can be asked, from the model as one person may see it."""

from reachbot._types.phrases import plain
from reachbot._types.text import Language
from reachbot_domains.data.labels import label, reference_label
from reachbot_domains.data.model import DataEntity, Measure, Reference
from reachbot_domains.data.parser.vocabulary import Vocabulary, is_personal

_MOST_NAMED = 12


def overview(vocabulary: Vocabulary, language: Language) -> str:
    names = vocabulary.names
    measures = sorted(names.measures(), key=lambda each: (each is not vocabulary.default, each is each.entity.count))
    groups = _groups(vocabulary, measures[0].entity) if measures else []
    return plain(
        "data.can_ask",
        language,
        measures=_listed([label(each, language) for each in measures], language),
        groups=_listed(
            [reference_label(each, language) for each in groups] + [plain("data.month", language)], language
        ),
    )


def what_can_be_asked(vocabulary: Vocabulary, language: Language) -> str:
    entities = [each for each in vocabulary.model.entities.values() if vocabulary.names.shows(Reference(each))]
    listing = plain("data.can_list", language, entities=_listed([label(each, language) for each in entities], language))
    measure = vocabulary.default or next(vocabulary.names.measures(), None)
    examples = _examples(vocabulary, measure, language) if measure else []
    tries = [plain("data.try", language, examples=_listed(examples, language))] if examples else []
    return "\n".join([overview(vocabulary, language), listing, *tries])


def _examples(vocabulary: Vocabulary, measure: Measure, language: Language) -> list[str]:
    groups, name = _groups(vocabulary, measure.entity), label(measure, language)
    entities = [label(each.entity, language) for each in groups if not each.item]
    fields = [reference_label(each, language) for each in groups if each.item]
    examples = [plain("data.example_top", language, measure=name, entity=each) for each in entities[:1]]
    examples += [plain("data.example_group", language, measure=name, group=each) for each in fields[:1]]
    if any(each.time for each in measure.entity.ancestors):
        examples += [plain(f"data.example_{kind}", language, measure=name) for kind in ("trend", "compare")]
    return examples + [plain("data.example_list", language, entity=each) for each in entities[-1:]]


def _groups(vocabulary: Vocabulary, base: DataEntity) -> list[Reference]:
    named = [Reference(each) for each in base.ancestors if each.label and each not in (base, vocabulary.activity)]
    fields = [
        Reference(entity, (), field)
        for entity in base.ancestors
        for field in entity.fields.values()
        if field.type == "text" and field is not entity.label and not is_personal(field)
    ]
    return [each for each in (*named, *fields) if vocabulary.names.shows(each)]


def _listed(texts: list[str], language: Language) -> str:
    unique = list(dict.fromkeys(texts))
    return plain("data.between_names", language).join(unique[:_MOST_NAMED] + ["…"] * (len(unique) > _MOST_NAMED))
