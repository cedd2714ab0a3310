"""The console's pages about how things run: health, first steps, traffic, and use and cost."""

import asyncio
from typing import Any

from aiohttp import web

from reachbot._audit.search import Query, search
from reachbot._audit.stats import hourly
from reachbot._console.problems import idle_patterns, unreadable_documents
from reachbot._console.usage import last_days, total_use, use_by
from reachbot._directory.sync import sync_status
from reachbot._web.pages.plots import plots, tool_totals
from reachbot._web.pages.visit import PageError, Routes, Visit
from reachbot._web.site import SITE

_PERIODS = (1, 7, 30)
_MOST_ROWS = 200

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "")
async def overview(visit: Visit) -> web.Response:
    assistant, days, site = visit.assistant, _days(visit, 1), visit.request.app[SITE]
    store, now = assistant.store, assistant.clock()
    if days == 1:
        points = [[hour] for hour in await hourly(store, now=now, hours=24)]
    else:
        points = await last_days(store, now, days, visit.me.timezone)
    states = [replica.tenants[assistant.name] for replica in site.replicas if assistant.name in replica.tenants]
    channels = {
        name: sorted({problem for state in states if (problem := state.channels.get(name))})
        for name in assistant.settings.channels
    }
    first_steps = {
        "channel": any(not link.inbox for link in assistant.links.values()),
        "people": sum(bool(person.roles) for person in assistant.directory.people.values()) > 1,
        "question": bool(await search(store, Query(kind="turn"), limit=1)),
    }
    return await visit.page(
        "overview.html",
        days=days,
        periods=_PERIODS,
        since=int(points[0][0].start),
        plots=plots(points),
        tools=(await asyncio.to_thread(tool_totals, [hour for point in points for hour in point]))[:_MOST_ROWS],
        first_steps=first_steps,
        example=_first_question(visit),
        refused=list(dict.fromkeys(line for state in states for line in state.refused_config)),
        idle=await asyncio.to_thread(list, idle_patterns(site.loaded, assistant, visit.language)),
        sync=await sync_status(store) if assistant.settings.directory else None,
        documents=unreadable_documents(assistant, visit.me),
        channels=channels,
        breakers=sorted({name for state in states for name in state.open_breakers}),
        replicas=len(states),
        agreed=len({replica.config for replica in site.replicas}) == 1,
    )


@routes.add("GET", "/usage")
async def usage(visit: Visit) -> web.Response:
    days = _days(visit, 7)
    by_day = await last_days(visit.assistant.store, visit.assistant.clock(), days, visit.me.timezone)
    hours = [hour for day in by_day for hour in day]

    def sums() -> dict[str, Any]:
        return {
            "total": total_use(hours),
            "groups": {by: use_by(hours, by)[:_MOST_ROWS] for by in ("team", "tool", "channel")},
            "by_day": [(day[0].start, total_use(day)) for day in reversed(by_day)],
        }

    return await visit.page("usage.html", days=days, periods=_PERIODS, **await asyncio.to_thread(sums))


def _days(visit: Visit, default: int) -> int:
    if (days := visit.number("days") or default) not in _PERIODS:
        raise PageError(400, "bad_request")
    return days


def _first_question(visit: Visit) -> str | None:
    allowed = visit.assistant.guard.offered(visit.me, group=False)
    reads = (tool for name, tool in visit.assistant.registry.items() if name in allowed and not tool.writes)
    return next(filter(None, (tool.example(visit.language) for tool in reads)), None)
