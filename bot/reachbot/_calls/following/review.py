"""Keeps each request that waits for approval with the people who can decide it now."""

from functools import partial

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.helpdesk import chase_hand_over
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approvals import (
    addresses_lacking_a_card,
    approval_basis,
    approval_rules,
    approvers_to_ask,
    close_outdated_cards,
    may_approve,
    unmet,
)
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import StoredCall
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import DeniedError
from reachbot._store.protocol import Commit
from reachbot._types.phrases import say


async def review_all(workspace: Workspace) -> None:
    """Every replica does this. A request's version lets one of them through, and the others find nothing to do."""

    async def once(call_id: str) -> None:
        await review(workspace, commit := Commit(), call_id)
        if commit.puts:
            await workspace.store.commit(commit)

    after = ""
    while page := await workspace.store.list(lifecycle.APPROVING_PREFIX, after=after):
        for record in page:
            await retry_on_conflict(partial(once, record.value))
        after = page[-1].key


async def review(workspace: Workspace, commit: Commit, call_id: str) -> None:
    if call := await _waiting(workspace, call_id):
        _review(workspace, commit, call)


async def remind(workspace: Workspace, commit: Commit, call_id: str) -> None:
    """A hand-over has the id of the call that made it, and waits once that has ended."""
    if not (call := await _waiting(workspace, call_id)):
        await chase_hand_over(workspace, commit, call_id)
        return
    _review(workspace, commit, call)
    if call.state != "approving":
        return
    notifier, needs = Notifier(workspace, commit, call.request.trace_id), unmet(workspace, call, call.needs)
    for copy in call.copies:
        person = workspace.directory.people.get(copy.approver)
        if person and person.id not in call.approved_by and may_approve(workspace, call, person, needs):
            what = cards.seen_by(call, copy).headline
            text = say("cards.reminder", copy.language, name=call.requester_name, what=what, code=call.code)
            notifier.send(copy.address, copy.language, [Reply.of(text)])


async def _waiting(workspace: Workspace, call_id: str) -> StoredCall | None:
    call = await lifecycle.load(workspace, call_id)
    return call if call and call.state == "approving" and call.waits(workspace.clock()) else None


def _review(workspace: Workspace, commit: Commit, call: StoredCall) -> None:
    if workspace.directory.identify(call.request.origin).disabled:
        close(workspace, commit, call, "withdraw", ToolResult.aborted("WITHDRAWN"))
    elif _rules_have_changed(workspace, call) or _needs_other_people(workspace, call):
        # A new card shows the facts of its moment, so the runner sends it. It refuses the call if nobody is left.
        lifecycle.advance(commit, call, "reassign")
        lifecycle.save(workspace, commit, call)
    elif close_outdated_cards(workspace, commit, call):
        lifecycle.save(workspace, commit, call)


def _rules_have_changed(workspace: Workspace, call: StoredCall) -> bool:
    if call.approval.basis:
        return call.approval.basis != approval_basis(workspace, call)
    # The first release stored no basis.
    present = [rule.approvers for rule in approval_rules(workspace, call)]
    return any(need.approvers not in present for need in call.needs)


def _needs_other_people(workspace: Workspace, call: StoredCall) -> bool:
    try:
        asked = approvers_to_ask(workspace, call, call.needs)
    except DeniedError:
        return True
    waiting = unmet(workspace, call, call.needs)
    flows = [flow for flow in call.approval.flows if flow.status in ("new", "open")]
    lacks_a_flow = any(need.feishu and not any(flow.serves(need) for flow in flows) for need in waiting)
    return not waiting or lacks_a_flow or any(addresses_lacking_a_card(workspace, call, person) for person in asked)
