"""Several different writes in one message, and a word to a colleague once they are done."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from reachbot._calls.plans.judging import amount_names
from reachbot._calls.replies.wording import call_text
from reachbot._calls.results.telling import TELL
from reachbot._intent import Decision
from reachbot._tools.spec import ToolSpec
from reachbot._turn.bulk.questions import SHARED, ask_for_each, ask_for_one
from reachbot._turn.bulk.template import PlanDecision, planning
from reachbot._turn.turn import Turn
from reachbot._types.context import ToolError
from reachbot._types.intent import Arguments, TaskIntent
from reachbot._types.language_packs import any_of
from reachbot._types.phrases import plain

_WORD_WITH_A_DIGIT = re.compile(r"(?<![^\s\u3400-\u9fff])[^\s\u3400-\u9fff]*\d")
_MOST_CLAUSES = 20
_CALLS_TOLD = 10


async def several_requests(turn: Turn, text: str, answers: Arguments) -> Decision | None:
    """Only if each clause is plainly a write, which may lack one sum. "It" may mean what an earlier clause named."""
    text = unicodedata.normalize("NFKC", text)
    clauses = [each.strip(" ,.。") for each in re.split(any_of("plans.between_requests"), text) if each.strip(" ,.。")]
    if not 2 <= len(clauses) <= _MOST_CLAUSES:
        return None
    working, matcher = turn.session.working.model_copy(deep=True), turn.assistant.matcher
    scratch = replace(turn, session=turn.session.model_copy(update={"working": working}))
    intents, verb = list[TaskIntent](), ""
    working.question = None
    lacking: list[tuple[ToolSpec, Arguments, str]] = []
    for clause in clauses:
        # "Refund 30 on A and 20 on B" says its verb once.
        lead = _WORD_WITH_A_DIGIT.split(clause, maxsplit=1)[0]
        working.last_call, verb = None, lead or verb
        decision = await scratch.match(clause if lead else f"{verb}{clause}")
        if not lead and verb and (decision.text or not _only_writes(turn, decision)):
            decision = await scratch.match(clause)  # Its own verb may follow the identifier.
        if gap := _lacks_a_sum(turn, decision):
            tool, params, name = gap
            shared = answers.get(SHARED)
            params = {**params, **shared} if isinstance(shared, dict) and name in shared else params
            lacking += [gap] * (name not in params)
            decision = planning([tool.intent(params, decision.confidence)])
        if decision.text or not _only_writes(turn, decision):
            return None
        intents += decision.intents
        working.turn_has_calls = False
        for intent in decision.intents:
            matcher.observe(working, intent.tool or "", intent.params, None)
    if len(lacking) > 1:
        return ask_for_each(turn, *lacking[0]) if len({(tool.name, name) for tool, _, name in lacking}) == 1 else None
    return ask_for_one(turn, *lacking[0]) if lacking else planning(intents)


def _lacks_a_sum(turn: Turn, decision: Decision) -> tuple[ToolSpec, Arguments, str] | None:
    tool, sure = turn.assistant.registry.get(decision.tool or ""), turn.assistant.config.intent.threshold
    if not (tool and tool.writes and len(decision.missing) == 1) or decision.left_out_words or decision.choices:
        return None
    is_plain = decision.confidence >= sure and decision.missing[0] in amount_names(tool)
    return (tool, decision.params, decision.missing[0]) if is_plain else None


def with_a_message(turn: Turn, decision: Decision, parts: Mapping[str, str]) -> Decision | None:
    """Code writes the message from the calls, and it is sent only if they all succeed."""
    if not _only_writes(turn, decision) or TELL not in turn.assistant.registry:
        return decision if decision.kind == "tell" and decision.direct else None
    done = [call_text(turn.assistant, each.tool or "", each.params, turn.language) for each in decision.intents]
    more = [plain("plans.and_others", turn.language, count=len(done) - _CALLS_TOLD)] if len(done) > _CALLS_TOLD else []
    text = "\n".join([*done[:_CALLS_TOLD], *more, parts.get("note", "")]).strip()
    names = _recipients(turn, parts.get("to") or parts["whom"])
    messages = [turn.assistant.registry[TELL].intent({"to": name, "text": text}, 1.0) for name in names]
    left_out = decision.left_out if isinstance(decision, PlanDecision) else ()
    return replace(planning([*decision.intents, *messages], left_out), text=decision.text, continues=decision.continues)


def _recipients(turn: Turn, words: str) -> list[str]:
    """Not the person themselves, who gets the summary anyway."""
    with suppress(ToolError):
        turn.assistant.directory.recipient(words)  # "Sales and Marketing" may be one.
        return [words]
    names = (each.strip() for each in re.split(any_of("plans.between_names"), words))
    return [name for name in names if name and not any_of("plans.myself").fullmatch(name)]


def _only_writes(turn: Turn, decision: Decision) -> bool:
    return bool(decision.intents) and all(turn.assistant.registry[each.tool or ""].writes for each in decision.intents)
