"""All that happens, in one commit, when a stored request ends."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from reachbot._audit.entries import Entry, audit
from reachbot._calls.call_audit import record_call
from reachbot._calls.execution.result_checks import rows_affected
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.queues import CallEnded, for_session
from reachbot._calls.replies.excerpts import Excerpt
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.flow_requests import cancel_flows
from reachbot._calls.requests.lifecycle import Event, StoredCall
from reachbot._calls.workspace import Workspace, epoch_key
from reachbot._store.protocol import Commit, Put
from reachbot._types.intent import Arguments
from reachbot._types.text import localize

_SMALL_RESULT = 20_000
_SAID_OF_AN_ITEM = 500


def close(
    workspace: Workspace,
    commit: Commit,
    call: StoredCall,
    event: Event,
    ending: ToolResult,
    replies: Sequence[Reply] = (),
    seconds: float = 0.0,
) -> None:
    """Store the ending, redraw the cards, and tell the requester, their session and the audit log.

    Of an item, only files and cards go to the requester at once. Its words wait for the plan's summary.
    """
    request, corrects = call.request, event == "correct"
    kept = ending.result if len(str(ending.result)) < _SMALL_RESULT else Excerpt.of(ending.result).value
    shown, quiet = "\n".join(reply.text for reply in replies), call.plan_id is not None and not corrects
    lifecycle.advance(commit, call, event)
    call.ending, call.latency_ms = replace(ending, result=kept), round(seconds * 1000, 2)
    if quiet:
        call.said, replies = shown.strip()[:_SAID_OF_AN_ITEM], [each for each in replies if each.card or each.files]
    notifier = Notifier(workspace, commit, request.trace_id)
    cards.redraw_all(notifier, call)
    call.last_letters = tuple(each.id for each in notifier.send(request.origin, request.language, replies))
    lifecycle.save(workspace, commit, call)
    cancel_flows(workspace, commit, call)
    if ending.code in ("NO_APPROVER", "NO_FLOW_ACCOUNT"):
        what = {"code": call.code, "name": call.requester_name, "tool": call.tool}
        notifier.tell_admins(f"approvals.admin_{ending.code.lower()}", but=call.requester, **what)
    if ending.status == "unknown":
        values = {"tool": call.tool, "user": call.requester_name, "call": call.id, "trace": request.trace_id}
        notifier.tell_admins("calls.admin_unknown", but=call.requester, **values)
    elif corrects:
        commit.puts.append(Put(lifecycle.UNKNOWN_PREFIX + call.id, None, None))
        commit.puts.append(Put(lifecycle.doubt_key(call.signature), None, None))
        notifier.tell_admins(
            "calls.admin_resolved", but=call.requester, tool=call.tool, call=call.id, status=ending.status
        )
    tool = workspace.registry.get(call.tool)
    if tool and call.writes and tool.target in workspace.registry.cached_targets:
        commit.puts.append(Put(epoch_key(tool.target), secrets.token_hex(8), workspace.settings.retention.unresolved))
    # News of an edit would follow the new card, which "no" and "edit" would then no longer be about.
    if not quiet and ending.code != "EDITED":
        commit.enqueues.append(for_session(_news(call, call.ending, shown, corrects=corrects)))
    entry = audit_entry(call, ending)
    entry.detail.update({"corrects": True} if corrects else {})
    if call.items:
        audit(commit, entry.model_copy(update={"kind": "event", "status": f"plan_{ending.status}"}))
    else:
        record_call(workspace, commit, entry, ending)


def audit_entry(call: StoredCall, ending: ToolResult) -> Entry:
    count = rows_affected(ending.result)
    detail: Arguments = {} if count is None else {"rows_affected": count}
    detail |= {"plan": call.plan_id} if call.plan_id else {}
    detail |= {"undoes": call.undoes.rpartition("~")[2]} if call.undoes and not call.items else {}
    if deputies := call.approval.stood_in_for:
        detail["in_place_of"] = {deputy: [*principals] for deputy, principals in deputies.items()}
    return Entry(
        kind="call",
        status=ending.status,
        trace_id=call.request.trace_id,
        user=call.requester,
        channel=call.request.origin.channel,
        tool=call.tool,
        arguments=call.audited_arguments,
        code=ending.code,
        call_id=call.id,
        confirmed_by=call.requester if call.confirmed else None,
        approved_by=tuple(dict.fromkeys(chain(call.approved_by, *(flow.approved_by for flow in call.approval.flows)))),
        latency_ms=call.latency_ms,
        detail=detail,
    )


def _news(call: StoredCall, ending: ToolResult, shown: str, *, corrects: bool) -> CallEnded:
    request, resume = call.request, call.resume and ending.status == "ok" and not corrects
    return CallEnded(
        origin=request.origin,
        trace_id=request.trace_id,
        call_id=call.id,
        tool=call.tool,
        arguments={name: value for name, value in call.arguments.items() if name not in call.concealed},
        status=ending.status,
        result=ending.result,
        message=localize(ending.message, "en"),
        resume=resume,
        request=request.text if resume else "",
        hops=request.hops,
        shown=shown[:_SMALL_RESULT],
    )
