"""The search box: from an identifier, a code, a trace id or a person to whole requests."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reachbot._audit import index
from reachbot._audit.entries import AUDIT_LOG, tags_for
from reachbot._audit.search import Found, Query, span_of, words_of
from reachbot._audit.terms import terms_for, terms_of
from reachbot._store.protocol import LogEntry, TenantStore

_AT_ONCE = 25
_MOST_QUESTIONS = 5
_QUESTIONS_WITHIN = 10_000
"""How many entries back a question that a message answers is looked for."""
_ANY = Query()


@dataclass(frozen=True, slots=True)
class AuditedDecision:
    found: Found
    """Its entry has who decided in `user`, and what in `status`: such as confirmed, approved or rejected."""
    reason: str | None
    """For a rejection, unless none was given or its author was erased."""


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditedRequest:
    """All that one message, schedule or event led to. An entry with no trace id, such as a sign-in, is one alone."""

    position: int
    """The seq of its newest entry that matched."""
    trace_id: str
    at: float
    asked_by: str | None
    channel: str | None
    messages: tuple[str, ...]
    """What they wrote, with the messages that the bot asked back about first. Empty once they are erased."""
    replies: tuple[str, ...]
    decisions: tuple[AuditedDecision, ...]
    calls: tuple[Found, ...]
    """The latest entry of each call, which has its arguments and outcome. A plan's items are calls of their own."""
    entries: tuple[Found, ...]
    """Oldest first."""


async def find_requests(
    store: TenantStore,
    text: str,
    people: Collection[str] = (),
    *,
    query: Query = _ANY,
    before: int | None = None,
    limit: int = 20,
) -> list[AuditedRequest]:
    """The requests that `text` names, or that one of `people` (their ids) made or decided, newest first.

    A request must also have an entry that matches `query`. For the next page, pass the last `position` as `before`.
    """
    return [each async for each in every_request(store, text, people, query=query, before=before, limit=limit)]


async def every_request(
    store: TenantStore,
    text: str,
    people: Collection[str] = (),
    *,
    query: Query = _ANY,
    before: int | None = None,
    limit: int | None = None,
) -> AsyncIterator[AuditedRequest]:
    """As `find_requests`, for an export of any length."""
    terms = terms_for(text) | {f"user:{person}" for person in people}
    if not terms:
        return
    after, end = await span_of(store, query)
    filters = set(tags_for(query))

    async def whole(hit: LogEntry) -> AuditedRequest | None:
        trace_id = Found.of(hit).entry.trace_id
        stored = await index.of_trace(store, trace_id) if trace_id else [hit]
        listed_already = any(hit.seq < each.seq < end and terms & terms_of(each) for each in stored)
        if listed_already or not any(filters <= set(each.tags) for each in stored):
            return None
        return await _assemble(store, hit.seq, tuple(map(Found.of, stored)))

    hits = _one_a_trace(index.with_any_term(store, terms, after=after, before=min(end, before or end)))
    while size := _AT_ONCE if limit is None else min(limit, _AT_ONCE):
        batch: list[LogEntry] = []
        while len(batch) < size and (hit := await anext(hits, None)):
            batch.append(hit)
        for request in filter(None, await asyncio.gather(*map(whole, batch))):
            limit = limit and limit - 1
            yield request
        if len(batch) < size:
            return


async def _one_a_trace(entries: AsyncIterator[LogEntry]) -> AsyncIterator[LogEntry]:
    seen = set()
    async for entry in entries:
        if (trace := next((tag for tag in entry.tags if tag.startswith("trace:")), entry.seq)) not in seen:
            seen.add(trace)
            yield entry


async def _assemble(store: TenantStore, position: int, entries: tuple[Found, ...]) -> AuditedRequest:
    turn = next((each for each in entries if each.entry.kind == "turn"), None)
    first = turn or entries[0]
    turns = [*await _questions_before(store, turn), turn] if turn else []
    said = [await words_of(store, each) for each in turns]
    decisions = []
    for each in entries:
        if each.entry.kind == "decision":
            reason = await words_of(store, each)
            decisions.append(AuditedDecision(each, reason.message if reason else None))
    return AuditedRequest(
        position=position,
        trace_id=first.entry.trace_id,
        at=entries[0].at,
        asked_by=first.entry.user,
        channel=first.entry.channel,
        messages=tuple(each.message for each in said if each),
        replies=said[-1].replies if said and said[-1] else (),
        decisions=tuple(decisions),
        calls=tuple({each.entry.call_id or each.seq: each for each in entries if each.entry.kind == "call"}.values()),
        entries=entries,
    )


async def _questions_before(store: TenantStore, turn: Found) -> Sequence[Found]:
    """The turns that ended in a question about the same tool, oldest first. "600" alone tells little."""
    entry = turn.entry
    if not entry.tool:
        return []
    stored = await store.read(
        AUDIT_LOG,
        tags=tags_for(Query(user=entry.user, kind="turn")),
        after=turn.seq - _QUESTIONS_WITHIN,
        before=turn.seq,
        limit=_MOST_QUESTIONS,
        newest_first=True,
    )
    earlier = (
        each for each in map(Found.of, stored) if each.entry.detail.get("session") == entry.detail.get("session")
    )
    return [*takewhile(lambda each: (each.entry.status, each.entry.tool) == ("ask_user", entry.tool), earlier)][::-1]
