"""Staging the instances of a platform's approval flow. `following.flows` talks to the platform."""

from collections.abc import Callable, Sequence

from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.requests.approval_state import ApprovalFlow, ApprovalRequirement
from reachbot._calls.requests.deciders import requester_ids
from reachbot._calls.requests.lifecycle import CardContent, StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._guard.guard import DeniedError
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Commit
from reachbot._types.external_approvals import ExternalApproval
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import localize

FLOW_POLL, FLOW_CHECK = "flow-poll", "flow-check"
"""Kinds of timer, whose subject is an `ExternalApproval.id`. A poll sets the next one, and a check does not."""


def flow_has_approved(workspace: Workspace, call: StoredCall, need: ApprovalRequirement) -> bool:
    flows = (flow for flow in call.approval.flows if flow.serves(need) and flow.status == "approved")
    return any(len(counted(workspace, call, flow.approved_by)) >= need.count for flow in flows)


def counted(workspace: Workspace, call: StoredCall, approvers: Sequence[str]) -> list[str]:
    people, own = workspace.directory.people, requester_ids(workspace, call)
    return [key for key in approvers if key not in own and not (key in people and people[key].disabled)]


def requester_account(workspace: Workspace, call: StoredCall, need: ApprovalRequirement) -> str:
    """In whose name the instance is opened. Raises `DeniedError`."""
    assert need.feishu
    if not (account := workspace.directory.identify(call.request.origin).accounts.get(need.feishu.channel)):
        raise DeniedError("NO_FLOW_ACCOUNT")
    return account


def open_flows(
    workspace: Workspace,
    commit: Commit,
    call: StoredCall,
    needs: Sequence[ApprovalRequirement],
    content_for: Callable[[Person], CardContent | None],
) -> bool:
    """Stage an instance for each of these unmet needs that has none open, and say whether there was any."""
    flows, before = call.approval.flows, len(call.approval.flows)
    for need in needs:
        if need.feishu and not any(flow.serves(need) and flow.status in ("new", "open") for flow in flows):
            # The flow may show it to anyone, so whatever is hidden from any role is left out.
            hiding = content_for(
                Person(id="", name="", roles=frozenset(workspace.settings.roles), language=workspace.settings.language)
            )
            arguments = {} if hiding or call.items or call.concealed else call.audited_arguments
            request = ExternalApproval(
                id=f"{call.id}-{len(flows) + 1}",
                flow=need.feishu.approval_code,
                account=requester_account(workspace, call, need),
                text=_text(workspace, call, hiding, need),
                values={name: value for name, value in arguments.items() if isinstance(value, str | int | float)},
            )
            flows.append(ApprovalFlow(settings=need.feishu, request=request))
            set_timer(commit, Timer(kind=FLOW_POLL, subject=request.id), workspace.clock())
    return len(flows) > before


def cancel_flows(workspace: Workspace, commit: Commit, call: StoredCall) -> None:
    """Have the instances that the request no longer waits for withdrawn."""
    for flow in call.approval.flows:
        if flow.status in ("new", "open") and not is_wanted(call, flow):
            set_timer(commit, Timer(kind=FLOW_CHECK, subject=flow.request.id), workspace.clock())


def is_wanted(call: StoredCall, flow: ApprovalFlow) -> bool:
    return call.is_with_approvers and any(map(flow.serves, call.needs))


def _text(workspace: Workspace, call: StoredCall, content: CardContent | None, need: ApprovalRequirement) -> str:
    language = workspace.settings.language
    content = content or call.content(language)
    facts = (
        (plain("cards.requested_by", language), call.requester_name),
        *content.facts,
        (plain("cards.why", language), localize(need.reason, language)),
    )
    lines = [f"{content.title} ({call.code})", content.text, *(f"{label}: {value}" for label, value in facts)]
    return scrub("\n".join(filter(None, lines)))
