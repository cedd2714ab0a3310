"""The console's pages about the past: the audit log, one turn, and what was not understood."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import get_args

from aiohttp import web

from reachbot._audit.entries import Entry, audit
from reachbot._audit.export import as_csv, as_json_lines
from reachbot._audit.search import Found, Query, pages, search, timeline, words
from reachbot._store.protocol import Commit, StoreDownError
from reachbot._web.pages.visit import PageError, Routes, Visit

_FILTERS = ("user", "tool", "status", "kind", "code", "trace_id")
_PAGE = 50
_MISSES = 200
_FORMATS: Mapping[str, tuple[str, str, Callable[[Iterable[Found]], str]]] = {
    "csv": ("text/csv", as_csv([]), partial(as_csv, heading=False)),
    "jsonl": ("application/x-ndjson", "", as_json_lines),
}

routes = Routes("/admin/{tenant}", "console")


@routes.add("GET", "/audit")
async def audit_log(visit: Visit) -> web.Response:
    found = await search(visit.assistant.store, _query(visit), before=visit.number("before"), limit=_PAGE + 1)
    return await visit.page(
        "audit.html",
        found=found[:_PAGE],
        older=found[_PAGE - 1].seq if len(found) > _PAGE else None,
        asked={name: value for name in (*_FILTERS, "since", "until") if (value := visit.request.query.get(name))},
        kinds=get_args(Entry.model_fields["kind"].annotation),
    )


@routes.add("GET", "/audit.{format:csv|jsonl}")
async def export(visit: Visit) -> web.StreamResponse:
    store, query, commit = visit.assistant.store, _query(visit), Commit()
    ending = visit.request.match_info["format"]
    filters = {name: value for name, value in asdict(query).items() if value}
    audit(commit, Entry(kind="admin", status="exported", user=visit.me.id, detail=filters))
    await store.commit(commit)
    response = web.StreamResponse(headers={"Content-Disposition": f'attachment; filename="audit.{ending}"'})
    response.content_type, heading, as_text = _FORMATS[ending]
    await response.prepare(visit.request)
    await response.write(heading.encode())
    try:
        async for page in pages(store, query):
            await response.write((await asyncio.to_thread(as_text, page)).encode())
    except StoreDownError as error:
        # Part of a log must not pass for the whole, so the download breaks off.
        raise ConnectionAbortedError from error
    return response


@routes.add("GET", "/turns/{trace}")
async def turn(visit: Visit) -> web.Response:
    store, trace_id = visit.assistant.store, visit.request.match_info["trace"]
    if not (found := await timeline(store, trace_id)):
        raise PageError(404, "not_found")
    first = next((each for each in found if each.entry.kind == "turn"), None)
    began = min(found[0].at, first.at - (first.entry.latency_ms or 0) / 1000) if first else found[0].at
    said = await words(store, first.entry) if first else None
    return await visit.page("turn.html", trace_id=trace_id, found=found, first=first, began=began, said=said)


@routes.add("GET", "/misses")
async def misses(visit: Visit) -> web.Response:
    store = visit.assistant.store
    found = await search(store, Query(kind="turn", code="not_understood"), limit=_MISSES)
    said = await asyncio.gather(*(words(store, each.entry) for each in found))
    texts = [(" ".join(own.message.split()), each) for own, each in zip(said, found, strict=True) if own]
    counts = Counter(text for text, _ in texts).most_common()
    return await visit.page("misses.html", counts=counts, latest=dict(reversed(texts)))


def _query(visit: Visit) -> Query:
    """Days are the admin's own, and both ends are included."""
    asked = visit.request.query

    def midnight(name: str, days_later: int) -> float | None:
        if not asked.get(name):
            return None
        try:
            day = date.fromisoformat(asked[name]) + timedelta(days_later)
            return datetime.combine(day, time(), visit.me.timezone).timestamp()
        except (ValueError, OverflowError):
            raise PageError(400, "bad_request") from None

    filters = {name: asked.get(name, "").strip() or None for name in _FILTERS}
    return Query(**filters, since=midnight("since", 0), until=midnight("until", 1))
