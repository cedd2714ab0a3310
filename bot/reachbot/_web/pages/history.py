"""The console's pages about the past: the search box, the audit log, and one request's timeline."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import get_args

from aiohttp import web

from reachbot._audit.entries import Entry, audit
from reachbot._audit.export import as_csv, as_json_lines
from reachbot._audit.requests import AuditedRequest, every_request
from reachbot._audit.search import Found, Query, search
from reachbot._audit.stats import is_counted_call
from reachbot._console.people import people_called
from reachbot._console.timeline import timeline_for
from reachbot._store.protocol import Commit
from reachbot._turn.personal.credentials import without_credentials
from reachbot._types.channel import UnavailableError
from reachbot._types.intent import Arguments
from reachbot._web.pages.visit import PageError, Routes, Visit

_FILTERS = ("user", "tool", "status", "kind", "code", "trace_id")
_PAGE = 50
_PAGE_OF_REQUESTS = 20
_EXPORTED_AT_ONCE = 1000
_FORMATS: Mapping[str, tuple[str, str, Callable[[Iterable[Found]], str]]] = {
    "csv": ("text/csv", as_csv([]), partial(as_csv, heading=False)),
    "jsonl": ("application/x-ndjson", "", as_json_lines),
}

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "/audit")
async def audit_log(visit: Visit) -> web.Response:
    """With words in the search box it lists whole requests, and otherwise entries."""
    store, query, before = visit.assistant.store, await _query(visit), visit.number("before")
    requests, found, arguments = list[AuditedRequest](), list[Found](), dict[str | None, Arguments | None]()
    if visit.query("q"):
        requests = [each async for each in await _requests(visit, query, before, _PAGE_OF_REQUESTS + 1)]
        older = requests[_PAGE_OF_REQUESTS - 1].position if len(requests) > _PAGE_OF_REQUESTS else None
    else:
        async for page in _entries(visit, query, before, _PAGE + 1):
            if len(found := [*found, *page]) > _PAGE:
                break
        older = found[_PAGE - 1].seq if len(found) > _PAGE else None
        decided = {each.entry.trace_id for each in found[:_PAGE] if each.entry.call_id and not each.entry.arguments}
        for calls in await asyncio.gather(
            *(search(store, Query(kind="call", trace_id=each)) for each in decided if each)
        ):
            arguments |= {each.entry.call_id: visit.viewer.entry(each).entry.arguments for each in calls}
    return await visit.page(
        "audit.html",
        requests=requests[:_PAGE_OF_REQUESTS],
        found=found[:_PAGE],
        arguments=arguments,
        older=older,
        asked={name: value for name in ("q", *_FILTERS, "since", "until", "counted") if (value := visit.query(name))},
        kinds=get_args(Entry.model_fields["kind"].annotation),
        without_credentials=without_credentials,
    )


@routes.add("GET", "/audit.{format:csv|jsonl}")
async def export(visit: Visit) -> web.StreamResponse:
    store, query, commit = visit.assistant.store, await _query(visit), Commit()
    ending = visit.request.match_info["format"]
    filters = {name: value for name, value in {"about": visit.query("q"), **asdict(query)}.items() if value}
    audit(commit, Entry(kind="admin", status="exported", user=visit.me.id, detail=filters))
    await store.commit(commit)
    if visit.query("q"):
        pages: AsyncIterator[Sequence[Found]] = (each.entries[::-1] async for each in await _requests(visit, query))
    else:
        pages = _entries(visit, query, None, _EXPORTED_AT_ONCE)
    response = web.StreamResponse(headers={"Content-Disposition": f'attachment; filename="audit.{ending}"'})
    response.content_type, heading, as_text = _FORMATS[ending]
    await response.prepare(visit.request)
    await response.write(heading.encode())
    try:
        async for page in pages:
            await response.write((await asyncio.to_thread(as_text, map(visit.viewer.entry, page))).encode())
    except UnavailableError as error:
        # Part of a log must not pass for the whole, so the download breaks off.
        raise ConnectionAbortedError from error
    return response


@routes.add("GET", "/turns/{trace}")
async def turn(visit: Visit) -> web.Response:
    trace_id = visit.request.match_info["trace"]
    if not (timeline := await timeline_for(visit.viewer, trace_id, visit.language)):
        raise PageError(404, "not_found")
    return await visit.page("turn.html", trace_id=trace_id, timeline=timeline)


async def _requests(
    visit: Visit, query: Query, before: int | None = None, limit: int | None = None
) -> AsyncIterator[AuditedRequest]:
    text = visit.query("q")
    people = {text, *await _people(visit, text)}
    return every_request(visit.assistant.store, text, people, query=query, before=before, limit=limit)


async def _entries(visit: Visit, query: Query, before: int | None, size: int) -> AsyncIterator[Sequence[Found]]:
    """`counted` asks for just the calls behind a figure of the overview."""
    while page := await search(visit.assistant.store, query, before=before, limit=size):
        yield [each for each in page if is_counted_call(each.entry)] if visit.query("counted") else page
        before = page[-1].seq


async def _people(visit: Visit, text: str) -> list[str]:
    assistant = visit.assistant
    return [each.id for each in await asyncio.to_thread(people_called, assistant.directory, assistant.settings, text)]


async def _query(visit: Visit) -> Query:
    """Days are the admin's own, and both ends are included. `counted` is the moment at which a figure starts."""

    def midnight(name: str, days_later: int) -> float | None:
        if not visit.query(name):
            return None
        try:
            day = date.fromisoformat(visit.query(name)) + timedelta(days_later)
            return datetime.combine(day, time(), visit.me.timezone).timestamp()
        except (ValueError, OverflowError):
            raise PageError(400, "bad_request") from None

    filters = {name: visit.query(name) or None for name in _FILTERS}
    if (user := filters["user"]) and user not in visit.assistant.directory.people:
        filters["user"] = named[0] if len(named := await _people(visit, user)) == 1 else user
    return Query(**filters, since=midnight("since", 0) or visit.number("counted"), until=midnight("until", 1))
