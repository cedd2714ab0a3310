"""Reads a request for many writes: pasted identifiers, "these", "all that match", a file, or several requests in one.

Each finds the write by giving the matcher the request for one item, and repeats that intent for the others.
"""

from dataclasses import replace

from reachbot._intent import Decision
from reachbot._turn.bulk.clauses import several_requests, with_a_message
from reachbot._turn.bulk.lists import all_that_match, the_last_list
from reachbot._turn.bulk.pasted import a_range, pasted_items
from reachbot._turn.bulk.questions import ABOUT_A_COLUMN, FOR_EACH, answer_for_each
from reachbot._turn.bulk.sheets import from_a_pasted_table, from_a_sheet
from reachbot._turn.bulk.template import PlanDecision, without
from reachbot._turn.turn import Turn
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.intent import Arguments


async def find_plan(turn: Turn, text: str, matched: Decision, answers: Arguments | None = None) -> Decision | None:
    """`matched` is what the message means as a single request. None if that stands.

    `answers` are to the questions that were asked about this request so far.
    """
    asked, continues = turn.session.working.question, False
    if asked and asked.id.startswith(FOR_EACH) and (answer := await answer_for_each(turn, asked, text, matched)):
        if isinstance(answer, Decision):
            turn.session.working.question = None
            return answer if answer.continues else await find_plan(turn, text, answer) or answer
        text, matched, answers, continues = asked.request, Decision(kind="unknown"), answer, True
    parts = read_as("plans.and_tell", tidied(text)) if len(matched.intents) < 2 else None
    request, matched = (parts["request"], await turn.match(parts["request"])) if parts else (text, matched)
    found = await _many(turn, request, matched, answers or {})
    found = replace(found, continues=True) if found and continues else found
    if found and found.question and found.question.id.startswith((ABOUT_A_COLUMN, FOR_EACH)):
        # The whole message is read again with the answer, its exceptions included.
        return replace(found, question=found.question.model_copy(update={"request": text}))
    return with_a_message(turn, found or matched, parts) if parts else found


async def _many(turn: Turn, text: str, matched: Decision, answers: Arguments) -> Decision | None:
    if parts := read_as("plans.with_exceptions", tidied(text)):
        found = await _items(turn, parts["request"], Decision(kind="unknown"), answers)
        return without(turn, found, parts["ids"]) if isinstance(found, PlanDecision) else found
    found = await _items(turn, text, matched, answers)
    return found or (None if matched.kind == "act" else await several_requests(turn, text, answers))


async def _items(turn: Turn, text: str, matched: Decision, answers: Arguments) -> Decision | None:
    if from_file := await from_a_sheet(turn, text, answers):
        return from_file
    if len(matched.intents) > 1 and not turn.plans:
        return None
    return (
        await a_range(turn, text, matched, answers)
        or (await pasted_items(turn, text, matched, answers) if len(matched.intents) < 2 else None)
        or await from_a_pasted_table(turn, text, answers)
        or await the_last_list(turn, tidied(text), answers)
        or await all_that_match(turn, tidied(text), matched, answers)
    )
