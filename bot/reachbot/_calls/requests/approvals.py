"""Approval by someone other than the requester."""

from collections.abc import Callable, Iterable, Sequence

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.lifecycle import ApprovalRequirement, ApproverCard, CardContent, StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._config.access import Rule
from reachbot._guard.guard import DeniedError
from reachbot._guard.rule_wording import approval_reason
from reachbot._store.protocol import Commit
from reachbot._tools.spec import ToolSpec
from reachbot._types.origin import TERMINAL, Origin
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, say

REMINDER = "reminder"
_REMINDERS = 2
_MOST_ASKED = 50
"""For one rule. Other holders of the role get no card."""


def requirements(tool: ToolSpec, rules: Iterable[Rule]) -> tuple[ApprovalRequirement, ...]:
    def required(rule: Rule, roles: tuple[str, ...], count: int) -> ApprovalRequirement:
        reason = each_language(lambda language: approval_reason(rule, tool, ", ".join(roles), language))
        return ApprovalRequirement(roles=roles, count=count, reason=reason)

    return tuple(required(rule, rule.approvers.roles, rule.approvers.count) for rule in rules if rule.approvers)


def may_approve(workspace: Workspace, call: StoredCall, person: Person, needs: Sequence[ApprovalRequirement]) -> bool:
    """Only a listed person, since an unlisted account could be the requester's second one."""
    requester = {call.requester, workspace.directory.identify(call.request.origin).id}
    listed = person.id in workspace.directory.people
    return listed and person.id not in requester and any(not person.roles.isdisjoint(need.roles) for need in needs)


def unmet(workspace: Workspace, call: StoredCall, needs: Sequence[ApprovalRequirement]) -> list[ApprovalRequirement]:
    """An approval counts only while its giver still holds the role."""
    givers = [workspace.directory.people[key] for key in call.approved_by if key in workspace.directory.people]
    return [need for need in needs if sum(may_approve(workspace, call, each, [need]) for each in givers) < need.count]


def approvers_to_ask(workspace: Workspace, call: StoredCall, needs: Sequence[ApprovalRequirement]) -> list[Person]:
    """Raises `DeniedError` if a rule could never be met."""
    asked: dict[str, Person] = {}
    for need in unmet(workspace, call, needs):
        able = [each for each in workspace.directory.holders(need.roles) if may_approve(workspace, call, each, [need])]
        reachable = [
            each for each in able if any(_can_answer(workspace, call, address) for address in workspace.addresses(each))
        ]
        if len(reachable) < need.count:
            raise DeniedError("NO_APPROVER", roles=", ".join(need.roles))
        chosen = reachable[: max(need.count, _MOST_ASKED)]
        asked.update((each.id, each) for each in chosen if each.id not in call.approved_by)
    return list(asked.values())


def ask_approvers(
    workspace: Workspace,
    commit: Commit,
    call: StoredCall,
    needs: tuple[ApprovalRequirement, ...],
    content_for: Callable[[Person], CardContent | None],
    preface: Callable[[ApproverCard], str] = lambda copy: "",
) -> None:
    """Send each approver a card. Raises `DeniedError`, with nothing staged, if a rule could never be met.

    `content_for` gives what an approver may see, where that is not what the requester may.
    """
    asked = approvers_to_ask(workspace, call, needs)
    now, life = workspace.clock(), workspace.settings.retention.approvals
    notifier, request = Notifier(workspace, commit, call.request.trace_id), call.request
    for copy in call.copies:
        notifier.redraw(copy.address, cards.superseded_approval(call, copy))
    lifecycle.advance(commit, call, "ask_approvers")
    lifecycle.wait_until(commit, call, now + life)
    call.needs, call.copies = needs, ()
    call.approval_round += 1
    for person in asked:
        content = content_for(person)
        for address in workspace.addresses(person):
            copy = ApproverCard(approver=person.id, address=address, language=person.language, content=content)
            call.copies += (copy,)
            has_box = workspace.links[address.channel].inbox and address.channel != TERMINAL
            card = cards.approval(call, copy, person.timezone, asks_for_reason=has_box)
            notifier.send(address, person.language, [card.after(preface(copy))])
    cards.redraw_all(notifier, call)
    told = say("cards.sent_for_approval", request.language, names=", ".join(p.name for p in asked), code=call.code)
    call.last_letters = tuple(each.id for each in notifier.send(request.origin, request.language, [Reply.of(told)]))
    lifecycle.save(workspace, commit, call)
    for number in range(1, _REMINDERS + 1):
        set_timer(commit, Timer(kind=REMINDER, subject=call.id), now + life * number / (_REMINDERS + 1))
    entry = Entry(
        kind="decision",
        status="asked",
        trace_id=request.trace_id,
        user=call.requester,
        tool=call.tool,
        call_id=call.id,
        detail={"approvers": [person.id for person in asked]},
    )
    audit(commit, entry)


async def awaiting_approval(workspace: Workspace) -> list[StoredCall]:
    """Everyone's, the soonest to expire first."""
    calls = await lifecycle.indexed(workspace, lifecycle.APPROVING_PREFIX, limit=1000)
    return sorted((call for call in calls if call.state == "approving"), key=lambda call: call.expires)


async def remind(workspace: Workspace, commit: Commit, call_id: str) -> None:
    call = await lifecycle.load(workspace, call_id)
    if call is None or call.state != "approving" or not call.waits(workspace.clock()):
        return
    notifier, needs = Notifier(workspace, commit, call.request.trace_id), unmet(workspace, call, call.needs)
    involved = {*call.approved_by, *(copy.approver for copy in call.copies)}
    if unmet(workspace, call.model_copy(update={"approved_by": tuple(involved)}), needs):
        # Too few of those asked still hold the role. The runner asks its present holders, or refuses the call.
        lifecycle.advance(commit, call, "reassign")
        lifecycle.save(workspace, commit, call)
        return
    for copy in call.copies:
        person = workspace.directory.people.get(copy.approver)
        if person and person.id not in call.approved_by and may_approve(workspace, call, person, needs):
            what = cards.seen_by(call, copy).headline
            text = say("cards.reminder", copy.language, name=call.requester_name, what=what, code=call.code)
            notifier.send(copy.address, copy.language, [Reply.of(text)])


def _can_answer(workspace: Workspace, call: StoredCall, address: Origin) -> bool:
    """Nobody watches the terminal's inbox, unless the request came from a terminal too."""
    watched = address.channel != TERMINAL or call.request.origin.channel == TERMINAL
    return watched and workspace.links[address.channel].approves
