"""A message's tokens while they are being read, and what has been made of them so far."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, TypeVar

from reachbot_domains.data.arguments import Operator
from reachbot_domains.data.model import DataEntity, DataField, Measure, Reference
from reachbot_domains.data.names import Names, columns_of
from reachbot_domains.data.parser.tokens import QuestionToken
from reachbot_domains.data.parser.vocabulary import EVERYDAY, Vocabulary, notions
from reachbot_domains.data.routes import distance
from reachbot_domains.data.words import stems

T = TypeVar("T")

TRADE = ("sell", "buy", "spend", "earn")
VERBS = (*TRADE, "ship", "supply", "cost")
GRAINS = {"day": "daily", "week": "weekly", "month": "monthly", "quarter": "quarterly", "year": "yearly"}


class UnusedWordsError(Exception):
    """The message asks for something that no query can express."""

    def __init__(self, *tokens: QuestionToken) -> None:
        self.tokens = tokens


class OpenChoiceError(Exception):
    """Some words have several meanings. The message is read again for each, with `Sentence.chosen`."""

    def __init__(self, token: QuestionToken, labels: Sequence[str]) -> None:
        self.token = token
        self.labels = labels


@dataclass(eq=False, slots=True)
class Clause:
    """One filter, and the token that it was read from."""

    token: QuestionToken
    reference: Reference
    op: Operator
    value: Any = None
    per: Reference | None = None

    @property
    def names_rows(self) -> bool:
        """It picks rows by their label or key."""
        return self.op in ("=", "in") and self.reference.item in (None, self.reference.entity.label)

    def is_about_an_amount_of(self, entity: DataEntity) -> bool:
        """Whether it tests a number or a date of which each row of the entity has one."""
        field = self.reference.field
        if self.reference.measure:
            return self.per is None or self.per.entity is entity
        return bool(field and field.type in ("number", "time")) and self.reference.root in entity.ancestors

    def written(self) -> dict[str, Any]:
        value = {} if self.op in ("empty", "not_empty") else {"value": self.value}
        name, measure = self.reference.name, self.reference.measure
        twin = measure.entity.fields.get(measure.name) if measure and not self.per else None
        if (
            twin
            and measure
            and measure.function == "sum"
            and not measure.where
            and columns_of(twin) == columns_of(measure)
        ):
            name = f"sum({name})"  # The bare name would be read as the field, and test each row.
        return {"field": name, "op": self.op, **value, **({"per": self.per.name} if self.per else {})}


@dataclass(eq=False)
class Sentence:
    tokens: list[QuestionToken]
    vocabulary: Vocabulary
    today: date
    describe: Callable[[Reference], str]
    keys_of: Callable[[DataField, str], list[Any]]
    """The keys of the rows that share a label, if several do."""
    chosen: Mapping[int, int]
    """For a token's start, which of its meanings was chosen."""
    earlier: DataEntity | None = None
    """What the previous query was about."""
    listed: DataEntity | None = None
    """The same, if it listed all the rows that passed some filter."""
    earlier_fields: Sequence[str] = ()
    clauses: list[Clause] = field(default_factory=list)

    def open(self) -> list[QuestionToken]:
        return [each for each in self.tokens if not each.used]

    def cued(self, *cues: str) -> list[QuestionToken]:
        return [each for each in self.tokens if not each.used and each.has(*cues)]

    def says(self, *cues: str) -> bool:
        return any(each.has(*cues) for each in self.tokens)

    def take(self, *cues: str) -> list[QuestionToken]:
        return [use(each) for each in self.cued(*cues)]

    def following(self, token: QuestionToken) -> Iterator[QuestionToken]:
        return iter(self.tokens[self.tokens.index(token) + 1 :] if token in self.tokens else [])

    def preceding(self, token: QuestionToken) -> Iterator[QuestionToken]:
        return reversed(self.tokens[: self.tokens.index(token)] if token in self.tokens else [])

    def after(self, token: QuestionToken, skip: Callable[[QuestionToken], object] = lambda _: False) -> QuestionToken:
        """At the end of the sentence, an empty token."""
        return next((each for each in self.following(token) if not skip(each)), QuestionToken("", used=True))

    def before(self, token: QuestionToken, skip: Callable[[QuestionToken], object] = lambda _: False) -> QuestionToken:
        return next((each for each in self.preceding(token) if not skip(each)), QuestionToken("", used=True))

    def choose(self, token: QuestionToken, options: Sequence[T], label: Callable[[T], str]) -> T:
        if len(options) == 1:
            return options[0]
        if token.start not in self.chosen:
            raise OpenChoiceError(token, [label(each) for each in options])
        return options[self.chosen[token.start] % len(options)]

    def base(self) -> DataEntity:
        """The entity that the question is most likely about."""
        vocabulary = self.vocabulary
        measured = [each.measures[0].leaves[0].entity for each in self.tokens if each.measures and not each.entities]
        mentioned = [each.entities[0].entity for each in self.tokens if each.entities]
        default = [vocabulary.default.leaves[0].entity] if vocabulary.default else []
        traded = (
            default if self.says(*TRADE, "ship", "top", "bottom", "best_selling", "worst_selling", "how_much") else []
        )
        earlier = [self.earlier] if self.earlier else []
        owners = [field.entity for each in self.tokens for field, _ in each.values if field is field.entity.label]
        return next(
            iter([*measured, *traded, *mentioned, *earlier, *owners, *default, *vocabulary.model.entities.values()])
        )

    def default_measure(self) -> Measure:
        if not self.vocabulary.default:
            raise UnusedWordsError(*self.tokens)
        return self.vocabulary.default

    def is_asked(self, noun: QuestionToken) -> bool:
        """Whether "which" points at it."""
        before = self.before(noun, lambda each: (each.used and not each.cues) or each.number is not None)
        is_far = before.has("what") and "filler" in self.after(before).lead  # "What do customers buy?"
        return before.has("which", "which_several", "distinct") and not is_far

    def mention(self, noun: QuestionToken, subject: DataEntity) -> None:
        """A child that is only mentioned must exist, as in "customers with orders"."""
        reference = self.entity_of(noun)
        if reference.root not in subject.ancestors and not noun.filtered:
            self.clauses.append(Clause(noun, reference, "not_empty"))

    def group_of(self, noun: QuestionToken) -> Reference:
        return self.entity_of(noun) if noun.entities else self.field_of(noun)

    def entity_beside(self, token: QuestionToken) -> QuestionToken | None:
        """The entity that a value or field describes: "German customers", "customers in Germany"."""

        def is_adjective(each: QuestionToken) -> bool:
            return bool(each.values or each.typed("boolean") or each.has("and", "or", "no", "except", "excepted"))

        following = self.after(token, lambda each: is_adjective(each) and not each.has("and"))
        preceding = self.before(token, lambda each: is_adjective(each) or each.has("who", "which", "those", "supply"))
        if following.entities and not (following.lead | self.after(token).lead) - {"possessive", "counter"}:
            return following
        return preceding if preceding.entities else following if following.entities and "of" in following.lead else None

    def likeliest(self, token: QuestionToken, fields: Iterable[DataField]) -> list[DataField]:
        """Of fields that a word or value may belong to, those that fit the rest of the sentence best."""
        beside = self.entity_beside(token)
        near, base = beside.entities[0].entity if beside else None, self.base()
        valued = {each.entity for other in self.tokens if other is not token for each, _ in other.values}
        verb = self.before(token, lambda each: each.values or each.has("and", "or", "no"))
        shipping = verb.has("ship") or any("shipped" in notions(each) for each in verb.fields)
        shipping |= bool(token.fields) and self.says("ship") and near in (None, self.vocabulary.activity)
        ship_words = self.vocabulary.cue_stems("ship")

        def rank(each: DataField) -> tuple[object, ...]:
            owner = each.entity
            return (
                not (shipping and stems(each.name)[0] in ship_words),
                owner is not near or token.fields.get(each, 0) > EVERYDAY,
                not (near and owner in near.ancestors),
                each.full_name not in self.earlier_fields,
                not (token.fields and not near and owner in valued and not self.says("by", "each", "ship", *TRADE)),
                owner not in base.ancestors,
                token.fields.get(each, 0) > EVERYDAY,
                owner is not base or (each.type == "number" and not near and not owner.label),
                "product" not in notions(owner) if each.type == "number" else "customer" not in notions(owner),
                token.fields.get(each, 0),
                not each.values,
                distance(base, owner) if owner in base.ancestors else 0,
            )

        ranks = {each: rank(each) for each in fields}
        return [each for each in ranks if ranks[each] == min(ranks.values())]

    def field_of(self, token: QuestionToken, kind: str | None = None) -> Reference:
        fields = self.likeliest(token, [each for each in token.fields if kind in (None, each.type)])
        return self.choose(token, [self.reach(token, each) for each in fields], self.describe)

    def reach(self, token: QuestionToken, field: DataField) -> Reference:
        """Through the link that is named beside it, if any, as in "manager's city"."""
        beside = [each for each in (self.before(token), self.after(token)) if each.entities]
        for each in beside:
            if each.entities[0].entity is field.entity:
                return self.entity_of(each).at(field)
        return Reference(field.entity, (), field)

    def entity_of(self, token: QuestionToken) -> Reference:
        """A link is named only where the entity alone would not say which is meant."""
        base, options = self.base(), token.entities
        targets = list(dict.fromkeys(each.entity for each in options))
        near = [each for each in targets if each in base.ancestors] or targets
        target = self.choose(token, near, lambda each: self.describe(Reference(each)))
        links = [each for each in options if each.entity is target and each.path]
        if Reference(target) not in options and all(each.root is target for each in links):
            return links[0]
        reachable = sorted(
            (each for each in links if each.root in base.ancestors), key=lambda e: distance(base, e.root)
        )
        return reachable[0] if reachable and len(base.ancestors.get(target, ())) > 1 else Reference(target)


def use(token: QuestionToken) -> QuestionToken:
    token.used = True
    return token


def grain_of(token: QuestionToken) -> str | None:
    """Of a noun such as "month"."""
    return next((each for each in GRAINS if token.has(each)), None)


def subject_of(names: Names, arguments: dict[str, Any]) -> DataEntity:
    if "entity" in arguments:
        return names.entity(arguments["entity"]).entity
    return names.measure(arguments["measures"][0]).leaves[0].entity
