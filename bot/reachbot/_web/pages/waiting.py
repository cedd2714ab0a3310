"""The console's page of what is open, and what an admin can do about it."""

from functools import partial

from aiohttp import web

from reachbot._calls.helpdesk import open_hand_overs
from reachbot._calls.replies.undelivered import resend, undelivered
from reachbot._calls.requests.unknowns import resolve, unknown_calls
from reachbot._console import open_items
from reachbot._store.protocol import ConflictError
from reachbot._turn.personal.login_tokens import without_tokens
from reachbot._web.pages.visit import PageError, Routes, Visit, redirect

_LONGEST_NOTE = 500

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "/waiting")
async def waiting(visit: Visit) -> web.Response:
    assistant = visit.assistant
    return await visit.page(
        "waiting.html",
        requests=await open_items.open_requests(assistant),
        schedules=await open_items.open_schedules(assistant),
        hand_overs=await open_hand_overs(assistant),
        unknowns=await unknown_calls(assistant),
        undelivered=await undelivered(assistant, limit=open_items.MOST_LISTED),
        deciders=partial(open_items.deciders, assistant),
        can_end=open_items.can_end,
        most=open_items.MOST_LISTED,
        without_tokens=without_tokens,
    )


@routes.add("POST", "/requests/{id}", "admin")
async def end_request(visit: Visit) -> web.Response:
    if not await open_items.end_request(visit.assistant, visit.request.match_info["id"], visit.me):
        raise PageError(404, "handled")
    return redirect(f"{visit.console_url}/waiting", done="ended")


@routes.add("POST", "/schedules/{id}", "admin")
async def end_schedule(visit: Visit) -> web.Response:
    owner, name = await visit.field("owner"), visit.request.match_info["id"]
    if not await open_items.end_schedule(visit.assistant, owner, name, visit.me):
        raise PageError(404, "handled")
    return redirect(f"{visit.console_url}/waiting", done="ended")


@routes.add("POST", "/hand-overs/{id}", "admin")
async def end_hand_over(visit: Visit) -> web.Response:
    owner, hand_over_id = await visit.field("owner"), visit.request.match_info["id"]
    try:
        if not await open_items.end_hand_over(visit.assistant, owner, hand_over_id, visit.me):
            raise PageError(404, "handled")
    except ConflictError:
        raise PageError(409, "handled") from None
    return redirect(f"{visit.console_url}/waiting", done="ended")


@routes.add("POST", "/undelivered/{id}", "admin")
async def resend_reply(visit: Visit) -> web.Response:
    try:
        if not await resend(visit.assistant, visit.request.match_info["id"], by=visit.me.id):
            raise PageError(404, "handled")
    except ConflictError:
        raise PageError(409, "handled") from None
    return redirect(f"{visit.console_url}/waiting", done="resent")


@routes.add("POST", "/unknown/{id}", "admin")
async def resolve_call(visit: Visit) -> web.Response:
    call_id, happened, note = visit.request.match_info["id"], await visit.field("happened"), await visit.field("note")
    if happened not in ("yes", "no") or len(note) > _LONGEST_NOTE:
        raise PageError(400, "bad_request")
    if not (call := next((each for each in await unknown_calls(visit.assistant, call_id) if each.id == call_id), None)):
        raise PageError(404, "handled")
    try:
        await resolve(visit.assistant, call, happened=happened == "yes", note=note, by=visit.me.id)
    except ConflictError:
        raise PageError(409, "handled") from None
    return redirect(f"{visit.console_url}/waiting", done="resolved")
