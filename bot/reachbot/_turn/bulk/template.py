"""One write as the pattern for many."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._calls.requests.lifecycle import LeftOut
from reachbot._intent import Decision
from reachbot._tools.rows import as_text
from reachbot._tools.spec import ToolSpec
from reachbot._turn.bulk.questions import SHARED, ask_for_each, ask_which
from reachbot._turn.turn import Turn
from reachbot._types import language_packs as packs
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import LANGUAGES, caseless

CODE = re.compile(r"(?<![A-Za-z0-9_-])(?<!\d[.,])#?[A-Za-z0-9][A-Za-z0-9_-]*(?:[.,]\d++(?![\d,]{0,40}[A-Za-z-]))*")
"""A word that may be an identifier or a number, if it has a digit."""
_STEM = 5
EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+", re.ASCII)


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanDecision(Decision):
    """Writes that go on one card, however few they are and whatever the client."""

    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True, slots=True)
class WriteTemplate:
    tool: ToolSpec
    params: Arguments
    varies: str
    """The argument that names each item."""
    confidence: float
    note: str = ""
    """The matcher's, on any words that it left out."""
    left_out_words: bool = False
    answers: Arguments = field(default_factory=dict)

    def names_one(self, item: str) -> bool:
        """The argument that varies says which thing the call is about."""
        return self.tool.subject({self.varies: item}) is not None or EMAIL.fullmatch(item) is not None

    def missing(self, turn: Turn) -> list[str]:
        required = self.tool.parameters.get("required", ())
        return [name for name in required if name not in self.params and name not in turn.bound(self.tool.name)]

    def _description(self, words: str) -> str | None:
        """The matcher lets "the duplicate order A" pass. In "the duplicates in this list", the word picks rows."""
        labels = [self.tool.argument_label(name, each) for name in self.tool.properties for each in LANGUAGES]
        labels += [self.tool.label(each) for each in LANGUAGES]
        own = caseless(" ".join([self.tool.name, self.tool.description, *labels, *map(str, self.params.values())]))
        harmless = packs.words("words.fillers") | packs.words("words.common") | packs.words("plans.about_items")
        for pattern in packs.listed("plans.a_description"):
            for found in re.findall(pattern, caseless(words)):
                parts = re.findall(r"[a-z]+|\w", found)
                if any(part not in harmless and part[:_STEM].rstrip("s") not in own for part in parts):
                    return str(found)
        return None

    def repeated(
        self,
        turn: Turn,
        words: str,
        items: Sequence[Arguments],
        left_out: Sequence[LeftOut] = (),
        *,
        named: bool = False,
    ) -> Decision:
        """Each item gives the arguments that differ. `words` are the request's, which `named` the items or not."""
        own = {name for item in items[:1] for name in item}
        if items and self.tool.name not in turn.allowed:
            # One refusal says it all.
            first = self.tool.intent({**self.params, **items[0]}, self.confidence)
            return Decision(
                kind="act", tool=first.tool, params=first.params, confidence=1.0, intents=(first,), direct=True
            )
        # "Guest" only looks like "oldest".
        picks_some = any_of("plans.a_part").search(words) or any(
            caseless(word) not in _own_words(self.tool) for word in any_of("plans.a_superlative").findall(words)
        )
        if not named and (description := self._description(words)):
            return telling(turn, "plans.filter_unclear", words=description)
        # A word that was left out may have narrowed a list, as in "cancel the first of these".
        if (self.left_out_words and not (named and self.note)) or (picks_some and not named):
            return telling(turn, "plans.words_unapplied")
        if len(items) > MOST_ITEMS:
            return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
        lacking = [name for name in self.missing(turn) if items and name not in own]
        if len(lacking) == 1:
            return ask_for_each(turn, self.tool, {**self.params, **items[0]}, lacking[0])
        if lacking:
            labels = ", ".join(self.tool.argument_label(name, turn.language) for name in lacking)
            return telling(turn, "plans.missing", label=labels)
        sums = {
            name: value
            for name in amount_names(self.tool)
            if name not in own and isinstance(value := self.params.get(name), int | float)
        }
        if len(items) > 1 and sums and SHARED not in self.answers and not any_of("plans.each").search(words):
            label = plain("plans.so_much_each", turn.language, amount=", ".join(map(as_text, sums.values())))
            text = plain("plans.each_or_in_all", turn.language)
            return ask_which(self.tool, text, [(label, {**self.answers, SHARED: {**sums}})])
        intents = [self.tool.intent({**self.params, **item}, self.confidence) for item in items]
        return replace(planning(intents, left_out), text=self.note)


async def template_for(turn: Turn, before: str, item: str, after: str, answers: Arguments) -> WriteTemplate | None:
    """The write that the words around one `item` plainly ask for."""
    found = await _read(turn, f"{before} {item} {after}", item)
    if (not found or found.left_out_words) and (tool := likely_write(turn, f"{before} {after}")):
        # Examples say "member 1001". A request for many says "these members", or does not say what they are.
        for noun in filter(None, (noun_of(turn, tool, name) for name in tool.properties if tool.subject({name: 0}))):
            head, tail = (
                re.sub(rf"(?i)(?<![a-z]){re.escape(noun)}[a-z]{{0,2}}(?![a-z])", " ", s) for s in (before, after)
            )
            # Before the noun, a word such as "duplicate" would pass for a description of the one item.
            last = re.findall(r"(?i)([a-z]+)\W*$", head)
            if all(re.search(rf"\b{word.lower()}\b", _own_words(tool)) for word in last):
                found = await _read(turn, f"{head} {noun} {item} {tail}", item) or found
            break
    shared = answers.get(SHARED)
    if found and isinstance(shared, dict):
        return replace(found, params={**found.params, **shared}, answers=answers)
    return found and replace(found, answers=answers)


async def _read(turn: Turn, request: str, item: str) -> WriteTemplate | None:
    decision = await turn.afresh().match(" ".join(any_of("plans.each").sub(" ", request).split()))
    tool, asks = turn.assistant.registry.get(decision.tool or ""), decision.question
    clear = len(decision.intents) == 1 or (asks is not None and asks.argument is not None)
    if not (tool and tool.writes and clear and decision.confidence >= turn.assistant.config.intent.threshold):
        return None
    varies = next((name for name, value in decision.params.items() if same(value, item)), None)
    note = decision.text if decision.kind == "act" else ""
    return (
        WriteTemplate(tool, decision.params, varies, decision.confidence, note, decision.left_out_words)
        if varies and varies not in amount_names(tool)
        else None
    )


def _own_words(tool: ToolSpec) -> str:
    return caseless(" ".join((tool.description, *tool.examples)))


def noun_of(turn: Turn, tool: ToolSpec, name: str) -> str:
    """What an identifier names: "member", for `member_id`."""
    return caseless(any_of("plans.an_identifier").sub("", tool.argument_label(name, turn.language)))


def likely_write(turn: Turn, words: str) -> ToolSpec | None:
    """A quick test, before anything is read for it."""
    registry, search = turn.assistant.registry, turn.assistant.matcher.search
    likely = (name for among in (turn.allowed, registry) for name in search(words, allowed=among, limit=1))
    return next((registry[name] for name in likely if registry[name].writes), None)


def noting(decision: Decision, note: str) -> Decision:
    """The note goes before the card, or before what is said in its place."""
    return replace(decision, text=f"{note} {decision.text}".strip())


def planning(intents: Sequence[TaskIntent], left_out: Sequence[LeftOut] = ()) -> PlanDecision:
    first = intents[0] if intents else TaskIntent(confidence=1.0)
    return PlanDecision(
        kind="act",
        tool=first.tool,
        params=first.params,
        confidence=first.confidence,
        intents=tuple(intents),
        direct=True,
        left_out=tuple(left_out),
    )


def telling(turn: Turn, phrase: str, **values: object) -> Decision:
    return Decision(kind="tell", text=plain(phrase, turn.language, **values), confidence=1.0, direct=True)


def without(turn: Turn, plan: PlanDecision, words: str) -> Decision | None:
    """None unless the `words` are identifiers, since any other exception would be dropped."""
    if not (codes := only_codes(words)):
        return None
    if strangers := [code for code in codes if not any(is_about(each.params, [code]) for each in plan.intents)]:
        return telling(turn, "plans.not_among", names=", ".join(strangers))
    kept = [each for each in plan.intents if not is_about(each.params, codes)]
    return replace(planning(kept, [*excepted(codes), *plan.left_out]), text=plan.text)


def excepted(codes: Sequence[str]) -> list[LeftOut]:
    return [LeftOut(what=code, why=in_each_language("plans.you_excepted")) for code in codes]


def only_codes(words: str) -> list[str]:
    codes = [code for code in CODE.findall(words) if re.search(r"\d", code)]
    rest = any_of("plans.between_items").sub("", CODE.sub(lambda found: "" if found[0] in codes else found[0], words))
    return [] if re.search(r"\w", rest) else codes


def is_about(arguments: Arguments, codes: Sequence[str]) -> bool:
    return any(same(value, code) for value in arguments.values() for code in codes if not isinstance(value, float))


def same(value: object, written: str) -> bool:
    return caseless(str(value)).lstrip("#") == caseless(written).lstrip("#")
