"""`reach audit --about`: whom the text names, and whole requests as text and as JSON."""

import json
from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

from reachbot._audit.export import as_row
from reachbot._audit.requests import AuditedRequest
from reachbot._cli.common import CommandError
from reachbot._config.schema import Tenant
from reachbot._console.people import people_called
from reachbot._guard.directory import Directory
from reachbot._store.protocol import TenantStore
from reachbot._turn.personal.credentials import without_credentials


async def people_named(store: TenantStore, tenant: Tenant, text: str) -> set[str]:
    """By id, name, alias or email, leavers too. The text may also be the id of someone not listed."""
    return {text.strip(), *(person.id for person in people_called(await _directory(store, tenant), tenant, text))}


async def user_named(store: TenantStore, tenant: Tenant, text: str) -> str:
    """The id for `--user`. Raises `CommandError` if the text could be several people."""
    directory = await _directory(store, tenant)
    found = [] if text in directory.people else [person.id for person in people_called(directory, tenant, text)]
    if len(found) > 1:
        raise CommandError(f"{text} could be {' or '.join(found[:5])}: give the id.")
    return found[0] if found else text


async def _directory(store: TenantStore, tenant: Tenant) -> Directory:
    directory = Directory(tenant, {key: user.accounts for key, user in tenant.users.items()}, ())
    await directory.stored.catch_up(store)
    directory.refresh(directory.stored.people)
    return directory


def request_json(request: AuditedRequest) -> dict[str, object]:
    # The first release kept passwords as they were typed.
    messages, replies = [*request.messages], [*request.replies]
    for message in request.messages:
        messages, replies = (without_credentials(message, texts)[1:] for texts in (messages, replies))
    return {
        "trace_id": request.trace_id,
        "asked_by": request.asked_by,
        "channel": request.channel,
        "messages": messages,
        "replies": replies,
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
    yield from (("wrote", without_credentials(message)[0]) for message in request.messages)
    for decision in request.decisions:
        entry = decision.found.entry
        if isinstance(approvers := entry.detail.get("approvers"), list):
            yield entry.status, ", ".join(map(str, approvers))
        elif entry.status == "refused":
            yield "ignored", f"a click by {entry.user}, who may not decide"
        else:
            principals = entry.detail.get("in_place_of")
            lent = f" in place of {', '.join(map(str, principals))}" if isinstance(principals, list) else ""
            yield entry.status, ": ".join(filter(None, (f"by {entry.user}{lent}", decision.reason)))
    if request.calls:
        admins = (found.entry for found in request.entries if found.entry.kind == "admin")
        yield from ((entry.status, f"by {entry.user}") for entry in admins)
    for entry in (found.entry for found in request.calls or request.entries[:1]):
        facts = entry.arguments if entry.kind in ("turn", "call") else entry.detail
        arguments = json.dumps(facts, ensure_ascii=False) if facts else ""
        yield entry.kind, " ".join(filter(None, (entry.tool, arguments, entry.status, entry.code)))
