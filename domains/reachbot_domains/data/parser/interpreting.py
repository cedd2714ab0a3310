"""From a message to a call, a question back, or a refusal that says what can be asked."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from pydantic import ValidationError

from reachbot import Interpretation, TaskIntent, ToolContext
from reachbot._sql import as_json, in_thread
from reachbot._types.phrases import plain
from reachbot._types.text import localize
from reachbot_domains.data.errors import AmbiguousPathError, QueryError
from reachbot_domains.data.labels import reference_label
from reachbot_domains.data.model import DataField, Predicate, Reference
from reachbot_domains.data.names import Names
from reachbot_domains.data.parser.amendment import Amendment
from reachbot_domains.data.parser.composing import compose
from reachbot_domains.data.parser.counted_rows import within_its_measures
from reachbot_domains.data.parser.follow_ups import FOLLOWING, asks_whose, is_follow_up
from reachbot_domains.data.parser.other_talk import is_a_question, is_about_any_one, is_other_talk, pointers
from reachbot_domains.data.parser.overview import overview, what_can_be_asked
from reachbot_domains.data.parser.reading import read
from reachbot_domains.data.parser.sentence import TRADE, OpenChoiceError, Sentence, UnusedWordsError, subject_of
from reachbot_domains.data.parser.tokens import GLUE, QuestionToken, Tokenizer
from reachbot_domains.data.parser.vocabulary import Vocabulary, cue_phrases
from reachbot_domains.data.query import USUAL_FIELDS, resolve_query
from reachbot_domains.data.source import ModelledDatabase
from reachbot_domains.data.sql.statements import compile_query
from reachbot_domains.data.words import words_of

_LONGEST_MESSAGE = 400
_MOST_OPTIONS = 5
_CONFIDENCE = 0.95
# Words that shape a question without adding to it, so that they need no part in the query.
_SOFT = (*GLUE, *TRADE, "ship", "supply", *FOLLOWING, "list", "which", "and", "by", "all_time", "distinct", "equal")
_ABOUT_DATA = (
    *TRADE,
    "best_selling",
    "worst_selling",
    "dearest",
    "cheapest",
    "supply",
    "how_much",
    "count",
    "top",
    "bottom",
    "list",
    "versus",
    "sum",
    "rate",
)


async def understand(ctx: ToolContext, text: str, previous: TaskIntent | None) -> Interpretation | None:
    if len(text) > _LONGEST_MESSAGE:
        return None
    return await in_thread(lambda: _Interpreter(ctx, text, previous).interpret())


class _Interpreter:
    def __init__(self, ctx: ToolContext, text: str, previous: TaskIntent | None) -> None:
        self._ctx = ctx
        self._text = text
        self._source: ModelledDatabase = ctx.resources
        self._previous: dict[str, Any] | None = dict(previous.params) if previous else None
        self._vocabulary = self._vocabulary_for(ctx.hidden_fields)
        self._tokenizer = Tokenizer(text, self._vocabulary, ctx.now.date())

    def _vocabulary_for(self, hidden: frozenset[str]) -> Vocabulary:
        source = self._source
        vocabulary: Vocabulary = source.vocabularies.get(hidden) or Vocabulary(Names(source.model, hidden))
        if source.is_inspected:  # Until then the fields' types are not known.
            source.vocabularies[hidden] = vocabulary
        return vocabulary

    def interpret(self) -> Interpretation | None:
        ctx = self._ctx
        plain_tokens = self._tokenizer.tokens(None, ())
        if any(each.has("help") for each in plain_tokens) and not any(each.is_unknown for each in plain_tokens):
            return Interpretation(text=what_can_be_asked(self._vocabulary, ctx.language))
        is_topical = any(each.is_term or each.hidden or each.has(*_ABOUT_DATA) for each in plain_tokens)
        is_topical |= any(each.has("who") and "handle" in each.trail for each in plain_tokens)
        if not (is_topical or self._previous) or is_other_talk(self._text):
            return None
        if not self._source.is_inspected:
            self._source.require_inspected()
            return _Interpreter(
                ctx, self._text, TaskIntent(params=self._previous or {}) if self._previous else None
            ).interpret()
        tokens = self._tokens()
        is_an_order = len(tokens) > 1 and tokens[0].has("ship") and tokens[1].entities and not tokens[1].plural
        if not tokens or is_an_order or _holds_another_request(tokens):
            return None
        if is_about_any_one(self._text, tokens) and not asks_whose(self._sentence(tokens, {}, self._usable_previous())):
            return None
        try:
            return self._answer(tokens)
        except UnusedWordsError as error:
            return self._declined(tokens, error.tokens)
        except QueryError as error:
            return (
                Interpretation(text=localize(error.message, ctx.language), declined=True)
                if is_a_question(self._text, tokens)
                else None
            )

    def _tokens(self) -> list[QuestionToken]:
        index_of = partial(self._source.values.index, rules=self._ctx.row_rules)
        return self._tokenizer.tokens(index_of, self._vocabulary.searched)

    def _answer(self, tokens: list[QuestionToken]) -> Interpretation | None:
        if unread := [each for each in tokens if each.is_unknown or each.hidden]:
            raise UnusedWordsError(*unread)
        try:
            arguments, continues = self._arguments(tokens, {})
        except OpenChoiceError as choice:
            return self._question(tokens, choice)
        if not continues and (unclear := pointers(self._text, tokens)):
            raise UnusedWordsError(*unclear)
        # In "how much is shipping?", only a guess at the product Shipping Boxes points at the data.
        is_topical = continues or any(each.is_term or each.period or each.has(*TRADE) for each in tokens)
        if not is_topical and any(each.guessed for each in tokens):
            return None
        try:
            self._check(arguments)
        except AmbiguousPathError as error:
            return self._ask_for_path(arguments, error, continues)
        words = tuple(each.text for each in tokens if not each.has(*GLUE))
        return (
            None
            if self._source.has_orders_domain and _is_a_lookup(arguments, self._vocabulary)
            else Interpretation(intent=self._intent(arguments), continues=continues, words=words)
        )

    def _arguments(self, tokens: list[QuestionToken], chosen: Mapping[int, int]) -> tuple[dict[str, Any], bool]:
        """And whether they continue the previous question. Reading uses tokens up, so each try has its own."""
        if previous := self._usable_previous():
            sentence = self._sentence(tokens, chosen, previous)
            try:
                reading = read(sentence, previous.get("period"))
            except UnusedWordsError:
                if sentence.tokens[0].has("and", "versus", *FOLLOWING):
                    raise
            else:
                if is_follow_up(sentence, reading):
                    return _finished(sentence, Amendment(sentence, reading, previous).arguments()), True
        sentence = self._sentence(tokens, chosen, None)
        return _finished(sentence, compose(sentence, read(sentence, None))), False

    def _usable_previous(self) -> dict[str, Any] | None:
        previous = {name: value for name, value in (self._previous or {}).items() if value}
        if not ("entity" in previous or "measures" in previous):
            return None
        try:
            resolve_query(self._vocabulary.names, previous, self._ctx.user, self._ctx.now.date())
        except (QueryError, ValidationError):  # The model or the rules have changed since.
            return None
        for name in previous.keys() & {"where", "part"}:
            previous[name] = [{"op": "=", **each} for each in previous[name]]
        return previous

    def _sentence(
        self, tokens: list[QuestionToken], chosen: Mapping[int, int], previous: dict[str, Any] | None
    ) -> Sentence:
        ctx, vocabulary = self._ctx, self._vocabulary
        describe = partial(reference_label, language=ctx.language)
        sentence = Sentence(
            [each.copy() for each in tokens], vocabulary, ctx.now.date(), describe, self._keys_of, chosen
        )
        if previous:
            sentence.earlier = subject_of(vocabulary.names, previous)
            is_filtered = previous.keys() & {"where", "period", "without", "mine"}
            if "entity" in previous and is_filtered and "limit" not in previous:
                sentence.listed = sentence.earlier
            filters = (*previous.get("where", ()), *previous.get("part", ()))
            sentence.earlier_fields = [*previous.get("by", ()), *(each["field"] for each in filters)]
        return sentence

    def _keys_of(self, field: DataField, value: str) -> list[Any]:
        ctx, entity = self._ctx, field.entity
        is_label = field is entity.label and len(entity.key) == 1 and not self._vocabulary.names.hides(entity.key[0])
        if not is_label or value not in self._source.values.index(field, ctx.row_rules).repeated:
            return []
        keys = self._source.keys(Predicate(Reference(entity, (), field), "=", (value,)), ctx.row_rules, ctx.now)
        return sorted(map(as_json, keys))

    def _check(self, arguments: dict[str, Any]) -> None:
        """Raises `QueryError` for what the tool would refuse."""
        ctx, names = self._ctx, self._vocabulary.names
        query = resolve_query(names, arguments, ctx.user, ctx.now.date())
        compile_query(self._source.compilation(names, (), ctx.now, query.named_links(), str), query)

    def _intent(self, arguments: dict[str, Any]) -> TaskIntent:
        target = self._ctx.target
        tool = f"{target}.list" if "entity" in arguments else f"{target}.query"
        return TaskIntent(
            action="query", target=target, tool=tool, params=arguments, confidence=_CONFIDENCE, raw_message=self._text
        )

    def _question(self, tokens: list[QuestionToken], choice: OpenChoiceError) -> Interpretation:
        options = list(islice(self._options(tokens, choice, {}), _MOST_OPTIONS + 1))
        if not options:
            raise UnusedWordsError(choice.token)
        if len(options) == 1 and len(choice.labels) <= _MOST_OPTIONS:
            return Interpretation(intent=options[0][1], continues=options[0][2])
        key = "data.which_of_many" if len(options) > _MOST_OPTIONS else "data.which_value"
        return Interpretation(
            text=plain(key, self._ctx.language, words=choice.token.text),
            options=tuple((label, intent) for label, intent, _ in options[:_MOST_OPTIONS]),
            continues=options[0][2],
        )

    def _options(
        self, tokens: list[QuestionToken], choice: OpenChoiceError, chosen: Mapping[int, int]
    ) -> Iterator[tuple[str, TaskIntent, bool]]:
        """Each meaning that makes a query."""
        for index, label in enumerate(choice.labels[: 2 * _MOST_OPTIONS]):
            now_chosen = {**chosen, choice.token.start: index}
            try:
                arguments, continues = self._arguments(tokens, now_chosen)
                self._check(arguments)
            except OpenChoiceError as further:
                yield from ((f"{label}, {more}", *rest) for more, *rest in self._options(tokens, further, now_chosen))  # type: ignore[misc]
            except (UnusedWordsError, QueryError):
                continue
            else:
                yield label, self._intent(arguments), continues

    def _ask_for_path(self, arguments: dict[str, Any], error: AmbiguousPathError, continues: bool) -> Interpretation:
        options = []
        for path in error.paths[:_MOST_OPTIONS]:
            for candidate in _through(arguments, error.entity, path):
                with suppress(QueryError):
                    self._check(candidate)
                    reference = self._vocabulary.names.entity(path)
                    named = Reference(reference.path[-1].source, reference.path[-1:])
                    label = ": ".join(
                        reference_label(each, self._ctx.language) for each in (Reference(named.root), named)
                    )
                    options.append((label, self._intent(candidate)))
                    break
        if len(options) < 2:
            raise error
        entity = Reference(self._vocabulary.model.entities[error.entity])
        text = plain("data.which_value", self._ctx.language, words=reference_label(entity, self._ctx.language))
        return Interpretation(text=text, options=tuple(options), continues=continues)

    def _declined(self, tokens: list[QuestionToken], unused: tuple[QuestionToken, ...]) -> Interpretation | None:
        language = self._ctx.language
        if hidden := [each for each in tokens if each.hidden]:
            return Interpretation(text=plain("data.not_allowed", language, words=hidden[0].text), declined=True)
        follows = bool(self._previous) and tokens[0].has("only", "by", "again", "except") and len(tokens) > 1
        if not (is_a_question(self._text, tokens) or follows):
            return None
        text = plain("data.not_understood", language, words=_quoted(unused or tuple(tokens)))
        return Interpretation(text=f"{text}\n{overview(self._vocabulary, language)}", declined=True)


def _finished(sentence: Sentence, arguments: dict[str, Any]) -> dict[str, Any]:
    """Every word must be used, or else ask for nothing that the answer lacks."""
    names = sentence.vocabulary.names
    is_list, is_grouped = "entity" in arguments, bool(arguments.keys() & {"by", "grain"})
    columns = [names.reference(name) for name in arguments.get("fields", ()) if name != USUAL_FIELDS]
    met = [*_SOFT]
    if is_list or is_grouped:
        met += ["who", "which_several", "split", "each"] if is_list or "by" in arguments else ["which_several", "split"]
    if not is_list or any(each.item for each in columns):
        met += ["count", "how_much", "sum", "cost"]
    if is_list or "grain" in arguments or any(names.measure(each).picks for each in arguments["measures"]):
        met += ["when"]
    unused = [each for each in sentence.open() if not each.has(*met)]
    # A relative pronoun asks for nothing.
    if unused := [each for each in unused if not (each.has("who") and sentence.before(each).is_term)]:
        raise UnusedWordsError(*unused)
    return within_its_measures(sentence, arguments)


def _holds_another_request(tokens: list[QuestionToken]) -> bool:
    """取消 is a word for a status only in 取消率, or where that is what is stored."""
    for token, after in zip(tokens, [*tokens[1:], QuestionToken("")], strict=True):
        is_verb = "other_request" in cue_phrases().get(words_of(token.text), ())
        is_other_word = token.values and all(words_of(value) != words_of(token.text) for _, value in token.values)
        if token.has("other_request") or (is_verb and is_other_word and not after.has("rate")):
            return True
    return False


def _is_a_lookup(arguments: dict[str, Any], vocabulary: Vocabulary) -> bool:
    """One order by its number, which the orders tools show better."""
    where, activity = arguments.get("where", ()), vocabulary.activity
    if not activity or arguments.get("entity") != activity.name or arguments.keys() != {"entity", "where"}:
        return False
    names = (activity.name, activity.label and activity.label.full_name)
    return len(where) == 1 and where[0]["op"] == "=" and where[0]["field"] in names


def _through(arguments: dict[str, Any], entity: str, path: str) -> Iterator[dict[str, Any]]:
    """The ways to make a query name a path to an entity."""

    def renamed(name: str) -> str:
        return path + name[len(entity) :] if name == entity or name.startswith(f"{entity}.") else name

    lists = {key: [renamed(each) for each in arguments[key]] for key in arguments.keys() & {"by", "fields"}}
    filters = {
        key: [each | {"field": renamed(each["field"])} for each in arguments[key]]
        for key in arguments.keys() & {"where", "part"}
    }
    yield arguments | lists | filters
    if "without" in arguments:
        yield arguments | {"without": arguments["without"] | {"entity": path}}
    yield arguments | {"where": [*arguments.get("where", ()), {"field": path, "op": "not_empty"}]}


def _quoted(tokens: tuple[QuestionToken, ...]) -> str:
    text, end = "", None
    for token in sorted(set(tokens), key=lambda each: each.start):
        text += token.text if end in (None, token.start) else f" {token.text}"
        end = token.start + len(token.text)
    return text[:100]
