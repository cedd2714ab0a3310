"""The console's pages about the present: how things run, what waits for someone, and who may do what."""

import asyncio

from aiohttp import web

from reachbot._audit.stats import hourly
from reachbot._calls.replies.undelivered import resend, undelivered
from reachbot._calls.requests.approvals import awaiting_approval
from reachbot._calls.requests.unknowns import resolve, unknown_calls
from reachbot._store.protocol import ConflictError
from reachbot._turn.personal.login_tokens import without_tokens
from reachbot._types.people import Person
from reachbot._web.pages.plots import plots, tool_totals
from reachbot._web.pages.visit import PageError, Routes, Visit, redirect
from reachbot._web.site import SITE

_HOURS_A_POINT = {1: 1, 7: 6, 30: 24}
"""For each period on offer, in days."""
_MOST_ROWS = 200
_LONGEST_NOTE = 500

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "")
async def overview(visit: Visit) -> web.Response:
    assistant, days = visit.assistant, visit.number("days") or 1
    if days not in _HOURS_A_POINT:
        raise PageError(400, "bad_request")
    buckets = await hourly(assistant.store, now=assistant.clock(), hours=24 * days)
    replicas = visit.request.app[SITE].replicas
    states = [replica.tenants[assistant.name] for replica in replicas if assistant.name in replica.tenants]
    problems = {
        name: sorted({problem for state in states if (problem := state.channels.get(name))})
        for name in assistant.settings.channels
    }
    return await visit.page(
        "overview.html",
        days=days,
        periods=_HOURS_A_POINT,
        plots=plots(buckets, _HOURS_A_POINT[days]),
        tools=(await asyncio.to_thread(tool_totals, buckets))[:_MOST_ROWS],
        problems=problems,
        breakers=sorted({name for state in states for name in state.open_breakers}),
        replicas=len(states),
        agreed=len({replica.config for replica in replicas}) == 1,
    )


@routes.add("GET", "/waiting")
async def waiting(visit: Visit) -> web.Response:
    assistant = visit.assistant
    return await visit.page(
        "waiting.html",
        approvals=await awaiting_approval(assistant),
        unknowns=await unknown_calls(assistant),
        undelivered=await undelivered(assistant, limit=_MOST_ROWS),
        without_tokens=without_tokens,
    )


@routes.add("POST", "/undelivered/{id}")
async def resend_reply(visit: Visit) -> web.Response:
    try:
        if not await resend(visit.assistant, visit.request.match_info["id"], by=visit.me.id):
            raise PageError(404, "handled")
    except ConflictError:
        raise PageError(409, "handled") from None
    return redirect(f"{visit.console_url}/waiting", done="resent")


@routes.add("POST", "/unknown/{id}")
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


@routes.add("GET", "/access")
async def access(visit: Visit) -> web.Response:
    assistant, asked = visit.assistant, visit.request.query
    roles, guard = assistant.settings.roles, assistant.guard
    who, what = (asked.get(name, "").strip().casefold() for name in ("person", "tool"))
    people = [each for each in assistant.directory.people.values() if who in f"{each.id} {each.name}".casefold()]
    tools = [tool for name, tool in assistant.registry.items() if what in name.casefold() and not tool.companion_of]
    holders = {name: Person(id="", name="", roles=assistant.directory.with_inherited([name])) for name in roles}
    return await visit.page(
        "access.html",
        offered={name: guard.offered(holder, group=False) for name, holder in holders.items()},
        people=people,
        tools=tools,
        most=_MOST_ROWS,
    )
