"""`reach audit --about`: whom the text names, and whole requests as text and as JSON."""

import json
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from reachbot._audit.export import as_row
from reachbot._audit.requests import AuditedRequest
from reachbot._config.schema import Tenant
from reachbot._console.people import people_called
from reachbot._guard.directory import Directory
from reachbot._store.protocol import TenantStore


async def people_named(store: TenantStore, tenant: Tenant, text: str) -> set[str]:
    """By id, name, alias or email, leavers too. The text may also be the id of someone not listed."""
    directory = Directory(tenant, {key: user.accounts for key, user in tenant.users.items()}, ())
    await directory.stored.catch_up(store)
    directory.refresh(directory.stored.people)
    return {text.strip(), *(person.id for person in people_called(directory, tenant, text))}


def request_json(request: AuditedRequest) -> dict[str, object]:
    return {
        "trace_id": request.trace_id,
        "asked_by": request.asked_by,
        "channel": request.channel,
        "messages": request.messages,
        "replies": request.replies,
        "decisions": [{**as_row(each.found), "reason": each.reason} for each in request.decisions],
        "calls": [as_row(each) for each in request.calls],
        "entries": [as_row(each) for each in request.entries],
    }


def request_lines(request: AuditedRequest, zone: ZoneInfo) -> Iterator[str]:
    who = " on ".join(filter(None, (request.asked_by, request.channel)))
    trace = request.trace_id and f"trace {request.trace_id}"
    yield "  ".join(filter(None, (f"{datetime.fromtimestamp(request.at, zone):%Y-%m-%d %H:%M:%S}", who, trace)))
    for step, text in _steps(request):
        yield f"  {step:<10} {' '.join(text.split())}"


def _steps(request: AuditedRequest) -> Iterator[tuple[str, str]]:
    yield from (("wrote", message) for message in request.messages)
    for decision in request.decisions:
        entry = decision.found.entry
        if isinstance(approvers := entry.detail.get("approvers"), list):
            yield entry.status, ", ".join(map(str, approvers))
        else:
            yield entry.status, ": ".join(filter(None, (f"by {entry.user}", decision.reason)))
    for entry in (found.entry for found in request.calls or request.entries[:1]):
        arguments = json.dumps(entry.arguments, ensure_ascii=False) if entry.arguments else ""
        yield entry.kind, " ".join(filter(None, (entry.tool, arguments, entry.status, entry.code)))
