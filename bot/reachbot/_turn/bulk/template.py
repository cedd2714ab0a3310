"""One write as the pattern for many."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reachbot._calls.plans.judging import MOST_ITEMS, amount_names
from reachbot._calls.requests.lifecycle import LeftOut
from reachbot._intent import Decision
from reachbot._tools.spec import ToolSpec
from reachbot._turn.turn import Turn
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import in_each_language, plain
from reachbot._types.text import caseless

CODE = re.compile(r"(?<![A-Za-z0-9_-])(?<!\d[.,])#?[A-Za-z0-9][A-Za-z0-9_-]*(?:[.,]\d++(?![\d,]{0,40}[A-Za-z-]))*")
"""A word that may be an identifier or a number, if it has a digit."""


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

    def missing(self, turn: Turn) -> list[str]:
        required = self.tool.parameters.get("required", ())
        return [name for name in required if name not in self.params and name not in turn.bound(self.tool.name)]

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
        picks_some = any_of("plans.a_part").search(words)
        # A word that was left out may have narrowed a list, as in "cancel the first of these".
        if (self.left_out_words and not (named and self.note)) or (picks_some and not named):
            return telling(turn, "plans.words_unapplied")
        if len(items) > MOST_ITEMS:
            return telling(turn, "plans.too_many", limit=f"{MOST_ITEMS:,}")
        if name := next((name for name in self.missing(turn) if name not in own), None):
            return telling(turn, "plans.missing", label=self.tool.argument_label(name, turn.language))
        shared = (self.params.get(name) for name in amount_names(self.tool) if name not in own)
        if (
            len(items) > 1
            and any(isinstance(each, int | float) for each in shared)
            and not any_of("plans.each").search(words)
        ):
            return telling(turn, "plans.each_or_in_all")
        intents = [self.tool.intent({**self.params, **item}, self.confidence) for item in items]
        return replace(planning(intents, left_out), text=self.note)


async def template_for(turn: Turn, request: str, item: str) -> WriteTemplate | None:
    """The write that a request for one `item` plainly asks for."""
    decision = await turn.afresh().match(" ".join(any_of("plans.each").sub(" ", request).split()))
    tool, asks = turn.assistant.registry.get(decision.tool or ""), decision.question
    clear = len(decision.intents) == 1 or (asks is not None and asks.argument is not None)
    if not (tool and tool.writes and clear and decision.confidence >= turn.assistant.config.intent.threshold):
        return None
    varies = next((name for name, value in decision.params.items() if same(value, item)), None)
    note = decision.text if decision.kind == "act" else ""
    return (
        WriteTemplate(tool, decision.params, varies, decision.confidence, note, decision.left_out_words)
        if varies
        else None
    )


def asks_for_a_write(turn: Turn, verb: str) -> bool:
    """A quick test, before anything is read for it."""
    likely = turn.assistant.matcher.search(verb, allowed=turn.assistant.registry, limit=1)
    return any(turn.assistant.registry[name].writes for name in likely)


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
