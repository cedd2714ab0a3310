"""A person's own requests and tasks, and what awaits their approval."""

import re

from reachbot._calls.replies.notifier import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approvals import may_approve
from reachbot._calls.requests.decisions import CardAnswer, decide, withdraw
from reachbot._calls.requests.lifecycle import CODE_PATTERN, StoredCall
from reachbot._calls.requests.tasks import ask_to_stop, progress_of
from reachbot._calls.scheduled.schedules import own_key
from reachbot._turn.commands.command import command
from reachbot._turn.turn import Turn
from reachbot._types.phrases import say
from reachbot._types.text import escape_markdown

_CODE = f"(?P<code>{CODE_PATTERN})"
_MOST_LISTED = 20


@command(rf"(?:(?P<yes>confirm|确认)|cancel|取消)[ :]*{_CODE}")
async def typed_confirmation(turn: Turn, match: re.Match[str]) -> bool:
    calls = [call for call in await _with_code(turn, match["code"]) if call.requester == turn.person.id]
    ends_schedule = not match["yes"] and await turn.assistant.store.get(own_key(turn.person.id, match["code"]))
    if ends_schedule or (not calls and _could_be_identifier(turn, match["code"])):
        return False
    if calls and not match["yes"] and calls[0].state not in ("pending", "ended"):
        _take_back(turn, calls[0])
    else:
        await _decide(turn, calls[0].id if calls else "", yes=bool(match["yes"]))
    return True


@command(rf"(?:(?P<yes>approve|批准|同意)|reject|拒绝|驳回)[ :]*{_CODE}(?:(?![A-Z0-9])[ :,，-]*(?P<reason>.+))?")
async def typed_approval(turn: Turn, match: re.Match[str]) -> bool:
    calls = [
        call
        for call in await _with_code(turn, match["code"])
        if turn.person.id in (call.requester, *(copy.approver for copy in call.copies))
    ]
    # "approve 2ABCDE if it has shipped" is no approval.
    if (match["yes"] and match["reason"]) or (not calls and _could_be_identifier(turn, match["code"])):
        return False
    await _decide(
        turn, cards.approval_id(calls[0]) if calls else "", yes=bool(match["yes"]), reason=match["reason"] or ""
    )
    return True


@command("y|yes|yeah|yep|ok|okay|sure|confirm(?:ed)?|go ahead|do it|是的?|好的?|确认|确定|可以|对|行")
async def bare_yes(turn: Turn, match: re.Match[str]) -> bool:
    if not turn.session.just_carded or turn.session.working.question:
        return False
    here = [call for call in await _waiting(turn) if call.state == "pending"]
    for call in here:
        turn.say("turn.yes_is_no_click", code=call.code, what=call.description[turn.language].headline)
    return bool(here)


@command(
    "(?:what(?:'s| is) |what do i have |my )?pending(?: requests?| approvals?)?",
    "(?:show |list )?(?:my )?(?:approvals|requests)",
    "what (?:awaits|is waiting for|needs) (?:me|my approval)",
    "(?:is there )?anything (?:to approve|pending|waiting for me)",
    "(?:查看|我的|我?有(?:什么|哪些))?(?:待处理|待办|待我?审批|待确认|申请|审批)的?(?:请求|事项)?",
)
async def pending(turn: Turn, match: re.Match[str]) -> bool:
    assistant, person = turn.assistant, turn.person
    if turn.origin.chat.group:
        turn.say("guard.private_only")
        return True
    own = await _waiting(turn)
    awaited = [
        call
        for call in await lifecycle.personal(assistant, person.id, "awaited")
        if call.waits(assistant.clock()) and may_approve(assistant, call, person, call.needs)
    ]
    if own:
        turn.say("turn.own_requests")
        await _list(turn, own)
    if awaited:
        turn.say("turn.awaiting_you")
        await _list(turn, awaited)
    if not (own or awaited):
        turn.say("turn.nothing_pending")
    return True


@command(rf"(?:withdraw|take back|撤回|撤销)(?: ?(?:it|that|(?:my |the )?request|我的申请|申请|请求))?[ :]*{_CODE}?")
async def withdraw_request(turn: Turn, match: re.Match[str]) -> bool:
    code = (match["code"] or "").upper()
    calls = [call for call in await _waiting(turn) if call.code.startswith(code)]
    await _take_back_one(turn, calls, "turn.nothing_pending")
    return True


@command(rf"(?:(?:cancel|stop) (?:my |the |that )?task|(?:取消|停止)任务)[ :]*{_CODE}?")
async def cancel_task(turn: Turn, match: re.Match[str]) -> bool:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "open", match["code"] or "")
    await _take_back_one(turn, [call for call in calls if call.background], "turn.no_running_task")
    return True


@command(
    rf"(?:(?:show |list |check |(?:what(?:'s| is) the )?(?:status|state) of |how (?:is|are) )?(?:my |the )?tasks?"
    rf"(?: status)?|(?:查看|查询|我的)?任务(?:列表|状态|进度)?)[ :]*{_CODE}?"
    "(?: going| status| ?(?:怎么样了?|的?(?:状态|进度)))?"
)
async def tasks(turn: Turn, match: re.Match[str]) -> bool:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "tasks", match["code"] or "")
    calls = sorted(_fit_for_here(turn, calls), key=lambda call: call.state == "ended")
    turn.say("turn.tasks" if calls else "turn.no_tasks")
    await _list(turn, calls)
    return True


COMMANDS = (typed_confirmation, typed_approval, bare_yes, pending, withdraw_request, cancel_task, tasks)


async def _decide(turn: Turn, card_id: str, *, yes: bool, reason: str = "") -> None:
    if turn.request.hops:  # Another bot passed this on, and its model may have written it.
        turn.say("cards.click_no_role" if "-" in card_id else "cards.click_not_yours")
        return
    result = await decide(
        turn.assistant, turn.commit, CardAnswer(card_id=card_id, by=turn.origin, yes=yes, reason=reason)
    )
    call = await lifecycle.load(turn.assistant, card_id) if result.status == "accepted" else None
    if call and call.request.origin.session_key == turn.origin.session_key and not call.background:
        turn.released.append(call.id)
    else:
        turn.replies.append(Reply(text=escape_markdown(result.notice)))


async def _with_code(turn: Turn, code: str) -> list[StoredCall]:
    """Ended calls too, after the open ones: a code that is typed late must not read as "ask again"."""
    records = await turn.assistant.store.list(lifecycle.CALL_PREFIX + code.upper(), limit=_MOST_LISTED)
    calls = [StoredCall.of(record) for record in records]
    return sorted(calls, key=lambda call: call.state == "ended")


async def _waiting(turn: Turn) -> list[StoredCall]:
    calls = await lifecycle.personal(turn.assistant, turn.person.id, "open")
    return _fit_for_here(turn, [call for call in calls if call.waits(turn.assistant.clock())])


def _fit_for_here(turn: Turn, calls: list[StoredCall]) -> list[StoredCall]:
    """A group hears only of what was asked in it."""
    here = turn.origin
    return [
        call
        for call in calls
        if not here.chat.group
        or (call.request.origin.channel, call.request.origin.chat.id) == (here.channel, here.chat.id)
    ]


async def _take_back_one(turn: Turn, calls: list[StoredCall], if_none: str) -> None:
    if len(calls) == 1:
        _take_back(turn, calls[0])
        return
    turn.say("turn.which_code" if calls else if_none)
    await _list(turn, _fit_for_here(turn, calls))


def _take_back(turn: Turn, call: StoredCall) -> None:
    if call.state != "started":
        withdraw(turn.assistant, turn.commit, call, turn.origin)
        turn.say("cards.withdrawn")
    elif call.background:
        ask_to_stop(turn.assistant, turn.commit, call)
        turn.say("turn.stopping", code=call.code)
    else:
        turn.say("turn.too_late_to_withdraw")


async def _list(turn: Turn, calls: list[StoredCall]) -> None:
    language, lines = turn.language, []
    for call in calls[:_MOST_LISTED]:
        description, own = call.description[language], call.requester == turn.person.id
        state = f"{cards.standing(call, language)} {await progress_of(turn.assistant, call)}".strip()
        what = description.headline if call.writes else description.title
        lines.append(
            say("turn.request_line", language, code=call.code, what=what, state=state if own else call.requester_name)
        )
    turn.replies.append(Reply(text="\n".join(lines)))


def _could_be_identifier(turn: Turn, code: str) -> bool:
    schemas = (schema for name in turn.allowed for schema in turn.assistant.registry[name].properties.values())
    return any(re.search(schema["pattern"], code.upper()) for schema in schemas if "pattern" in schema)
