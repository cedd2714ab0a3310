"""A person's own requests and tasks, and what awaits their approval."""

import re

from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approvals import may_approve
from reachbot._calls.requests.clicks import CardAnswer, decide, withdraw
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.requests.tasks import ask_to_stop, progress_of
from reachbot._calls.scheduled.schedules import own_key
from reachbot._turn.commands.command import Parts, command
from reachbot._turn.turn import Turn, TurnAnswer
from reachbot._turn.wordings import read_as, tidied
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown

_MOST_LISTED = 20


@command("commands.confirm_code")
async def typed_confirmation(turn: Turn, parts: Parts) -> TurnAnswer | None:
    code, yes = parts["code"], "yes" in parts
    calls = [call for call in await _with_code(turn, code) if call.requester == turn.person.id]
    ends_schedule = not yes and await turn.assistant.store.get(own_key(turn.person.id, code))
    if ends_schedule or (not calls and _could_be_identifier(turn, code)):
        return None
    if calls and not yes and calls[0].state not in ("pending", "ended"):
        return _take_back(turn, calls[0])
    return await _decide(turn, calls[0].id if calls else "", yes=yes)


@command("commands.approve_code")
async def typed_approval(turn: Turn, parts: Parts) -> TurnAnswer | None:
    code, yes, reason = parts["code"], "yes" in parts, parts.get("reason", "")
    calls = [
        call
        for call in await _with_code(turn, code)
        if turn.person.id in (call.requester, *(copy.approver for copy in call.copies))
    ]
    # "approve 2ABCDE if it has shipped" is no approval.
    if (yes and reason) or (not calls and _could_be_identifier(turn, code)):
        return None
    return await _decide(turn, cards.approval_id(calls[0]) if calls else "", yes=yes, reason=reason)


@command("commands.yes")
async def bare_yes(turn: Turn, parts: Parts) -> TurnAnswer | None:
    lines = [
        turn.line("turn.yes_is_no_click", code=call.code, what=call.content(turn.language).headline)
        for call in await just_shown(turn)
    ]
    return TurnAnswer(replies=tuple(lines)) if lines else None


@command("commands.no")
async def bare_no(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """Unlike a yes, a typed no is enough: it changes nothing."""
    calls = [] if turn.request.hops else await just_shown(turn)
    for call in calls:
        await decide(turn.assistant, turn.commit, CardAnswer(card_id=call.id, by=turn.origin, yes=False))
    return TurnAnswer(released=tuple(call.id for call in calls)) if calls else None


@command("commands.pending")
async def pending(turn: Turn, parts: Parts) -> TurnAnswer:
    if turn.origin.chat.group:
        return turn.says("guard.private_only")
    own, awaited = await _waiting(turn), await _awaited(turn)
    replies = [turn.line("turn.own_requests"), await _listed(turn, own)] if own else []
    replies += [turn.line("turn.awaiting_you"), await _listed(turn, awaited)] if awaited else []
    return TurnAnswer(replies=tuple(replies)) if replies else turn.says("turn.nothing_pending")


@command("commands.approve_with_no_code")
async def bare_approval(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """It decides nothing: another request may have come since the one that they read."""
    if turn.session.working.question or turn.origin.chat.group or not (awaited := await _awaited(turn)):
        return None
    own = await turn.match(turn.text)  # It may be what one of the tenant's tools is for.
    if own.tool in turn.allowed and own.confidence >= turn.assistant.config.intent.threshold and own.intents:
        return None
    return TurnAnswer(replies=(turn.line("turn.awaiting_you"), await _listed(turn, awaited)))


@command("commands.my_request")
async def my_request(turn: Turn, parts: Parts) -> TurnAnswer | None:
    """With none open here, they may mean a request in one of the company's systems."""
    own = await _waiting(turn)
    return TurnAnswer(replies=(turn.line("turn.own_requests"), await _listed(turn, own))) if own else None


@command("commands.withdraw")
async def withdraw_request(turn: Turn, parts: Parts) -> TurnAnswer | None:
    calls = [call for call in await _waiting(turn) if call.code.startswith(parts.get("code", "").upper())]
    if not calls and read_as("plans.undo", tidied(turn.text)) is not None:
        return None  # In Chinese one word means both.
    return await _take_back_one(turn, calls, "turn.nothing_pending")


@command("commands.cancel_task")
async def cancel_task(turn: Turn, parts: Parts) -> TurnAnswer:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "open", parts.get("code", ""))
    return await _take_back_one(turn, [call for call in calls if call.background], "turn.no_running_task")


@command("plans.stop")
async def stop(turn: Turn, parts: Parts) -> TurnAnswer | None:
    calls = _fit_for_here(turn, await lifecycle.personal(turn.assistant, turn.person.id, "open"))
    running = [call for call in calls if call.background and call.state in ("queued", "started")]
    return await _take_back_one(turn, running, "") if running else None


@command("commands.tasks")
async def tasks(turn: Turn, parts: Parts) -> TurnAnswer:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "tasks", parts.get("code", ""))
    calls = sorted(_fit_for_here(turn, calls), key=lambda call: call.state == "ended")
    return TurnAnswer(replies=(turn.line("turn.tasks" if calls else "turn.no_tasks"), await _listed(turn, calls)))


COMMANDS = (
    typed_confirmation,
    typed_approval,
    bare_yes,
    bare_no,
    pending,
    bare_approval,
    my_request,
    withdraw_request,
    cancel_task,
    stop,
    tasks,
)


async def _decide(turn: Turn, card_id: str, *, yes: bool, reason: str = "") -> TurnAnswer:
    if turn.request.hops:  # Another bot passed this on, and its model may have written it.
        return turn.says("cards.click_no_role" if "-" in card_id else "cards.click_not_yours")
    answer = CardAnswer(card_id=card_id, by=turn.origin, yes=yes, reason=reason)
    result = await decide(turn.assistant, turn.commit, answer)
    call = await lifecycle.load(turn.assistant, card_id) if result.status == "accepted" else None
    if call and call.request.origin.session_key == turn.origin.session_key and (call.items or not call.background):
        return TurnAnswer(released=(call.id,))
    return TurnAnswer(replies=(Reply.of(escape_markdown(result.notice)),))


async def _with_code(turn: Turn, code: str) -> list[StoredCall]:
    """Ended requests too, after the open ones: a code that is typed late must not read as "ask again"."""
    records = await turn.assistant.store.list(lifecycle.CALL_PREFIX + code.upper(), limit=_MOST_LISTED)
    return sorted(
        (call for call in map(StoredCall.of, records) if not call.plan_id), key=lambda call: call.state == "ended"
    )


async def _waiting(turn: Turn) -> list[StoredCall]:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "open")
    return _fit_for_here(turn, [call for call in calls if call.waits(turn.assistant.clock())])


async def _awaited(turn: Turn) -> list[StoredCall]:
    assistant, person = turn.assistant, turn.person
    return [
        call
        for call in await lifecycle.personal(assistant, person.id, "awaited")
        if call.waits(assistant.clock()) and may_approve(assistant, call, person, call.needs)
    ]


async def just_shown(turn: Turn) -> list[StoredCall]:
    """The open cards that a bare yes or no would be about."""
    session = turn.session
    if not session.just_carded or session.working.question:
        return []
    here = [
        call
        for call in await _waiting(turn)
        if call.state == "pending" and call.request.origin.session_key == turn.origin.session_key
    ]
    latest = sorted(here, key=lambda call: call.expires)[-1:]
    return [call for call in here if call.id in session.last_cards] or ([] if session.last_cards else latest)


def _fit_for_here(turn: Turn, calls: list[StoredCall]) -> list[StoredCall]:
    """A group hears only of what was asked in it."""
    here = turn.origin
    return [
        call
        for call in calls
        if not here.chat.group
        or (call.request.origin.channel, call.request.origin.chat.id) == (here.channel, here.chat.id)
    ]


async def _take_back_one(turn: Turn, calls: list[StoredCall], if_none: str) -> TurnAnswer:
    if len(calls) == 1:
        return _take_back(turn, calls[0])
    heading = turn.line("turn.which_code" if calls else if_none)
    return TurnAnswer(replies=(heading, await _listed(turn, _fit_for_here(turn, calls))))


def _take_back(turn: Turn, call: StoredCall) -> TurnAnswer:
    if lifecycle.can(call, "withdraw"):
        withdraw(turn.assistant, turn.commit, call, turn.origin)
        return turn.says("cards.withdrawn")
    if not call.background:
        return turn.says("turn.too_late_to_withdraw")
    ask_to_stop(turn.assistant, turn.commit, call)
    return turn.says("turn.stopping", code=call.code)


async def _listed(turn: Turn, calls: list[StoredCall]) -> Reply:
    language, lines = turn.language, []
    for call in calls[:_MOST_LISTED]:
        own = call.requester == turn.person.id
        theirs = (copy.content for copy in call.copies if copy.approver == turn.person.id and copy.content)
        content = next(theirs, call.content(language))
        state = f"{cards.standing(call, language)} {await progress_of(turn.assistant, call)}".strip()
        what = content.headline if call.writes and not call.items else content.title
        lines.append(
            say("turn.request_line", language, code=call.code, what=what, state=state if own else call.requester_name)
        )
    return Reply.of("\n".join(lines))


def _could_be_identifier(turn: Turn, code: str) -> bool:
    schemas = (schema for name in turn.allowed for schema in turn.assistant.registry[name].properties.values())
    return any(re.search(schema["pattern"], code.upper()) for schema in schemas if "pattern" in schema)
