"""Approval by someone other than the requester. `deciders` says who that can be."""

from collections.abc import Callable, Iterable, Sequence

from reachbot._audit.entries import Entry, audit
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approval_state import ApprovalRequirement
from reachbot._calls.requests.deciders import Deciders
from reachbot._calls.requests.flow_requests import cancel_flows, flow_has_approved, open_flows, requester_account
from reachbot._calls.requests.lifecycle import ApproverCard, CardContent, StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._config.access import Approvers, Rule
from reachbot._guard.guard import DeniedError
from reachbot._guard.rule_wording import approval_reason, who_approves
from reachbot._guard.rules import user_facts
from reachbot._store.protocol import Commit, Put
from reachbot._tools.spec import ToolSpec
from reachbot._types.digest import digest
from reachbot._types.origin import TERMINAL, Origin, personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import each_language, plain, say

REMINDER, ESCALATION = "reminder", "escalation"
"""Kinds of timer."""
_REMINDERS = 2


def requirements(tool: ToolSpec, rules: Iterable[Rule]) -> tuple[ApprovalRequirement, ...]:
    def required(rule: Rule, who: Approvers) -> ApprovalRequirement:
        reason = each_language(lambda language: approval_reason(rule, tool, who_approves(who, language), language))
        return ApprovalRequirement(**dict(who), reason=reason)

    return tuple(required(rule, rule.approvers) for rule in rules if rule.approvers)


def may_approve(workspace: Workspace, call: StoredCall, person: Person, needs: Sequence[ApprovalRequirement]) -> bool:
    return any(Deciders(workspace, call, need).may_decide(person) for need in needs)


def stands_in_for(workspace: Workspace, call: StoredCall, person: Person) -> tuple[str, ...]:
    """The ids of the approvers whose deputy this person is."""
    found = (key for need in call.needs for key in Deciders(workspace, call, need).stands_in_for(person))
    return tuple(dict.fromkeys(found))


def unmet(workspace: Workspace, call: StoredCall, needs: Sequence[ApprovalRequirement]) -> list[ApprovalRequirement]:
    """An approval counts only while its giver could still give it."""
    return [
        need
        for need in needs
        if not (flow_has_approved(workspace, call, need) if need.feishu else Deciders(workspace, call, need).is_met())
    ]


def approvers_to_ask(workspace: Workspace, call: StoredCall, needs: Sequence[ApprovalRequirement]) -> list[Person]:
    """Raises `DeniedError` if a rule could never be met."""
    asked: dict[str, Person] = {}
    for need in unmet(workspace, call, needs):
        if need.feishu:
            requester_account(workspace, call, need)
        elif (deciders := Deciders(workspace, call, need)).can_be_met():
            asked.update((each.id, each) for each in deciders.to_ask())
        else:
            raise DeniedError("NO_APPROVER", roles=who_approves(need.approvers, call.request.language))
    return list(asked.values())


def ask_approvers(
    workspace: Workspace,
    commit: Commit,
    call: StoredCall,
    needs: tuple[ApprovalRequirement, ...],
    content_for: Callable[[Person], CardContent | None],
    preface: Callable[[ApproverCard], str] = lambda copy: "",
) -> list[ApproverCard]:
    """Send each approver a card, and return those sent. Raises `DeniedError`, with nothing staged, if too few can.

    `content_for` gives what an approver may see, where that is not what the requester may. If the request was only
    reassigned, and the same is needed, the cards that are still good stay as they are.
    """
    asked, request = approvers_to_ask(workspace, call, needs), call.request
    notifier, goes_on = Notifier(workspace, commit, request.trace_id), call.reassigned and needs == call.needs
    if goes_on:
        close_outdated_cards(workspace, commit, call)
    else:
        _close_cards(notifier, call, call.copies)
    lifecycle.advance(commit, call, "ask_approvers")
    if goes_on:
        lifecycle.wait_until(commit, call, call.expires)  # Its timer may have rung while it was queued.
    else:
        _begin_round(workspace, commit, call, needs)
        cards.redraw_all(notifier, call)
    call.approval.basis = approval_basis(workspace, call)
    sent = [copy for person in asked for copy in _new_copies(workspace, call, person, content_for)]
    call.copies += tuple(sent)
    for copy in sent:
        has_box = workspace.links[copy.address.channel].inbox and copy.address.channel != TERMINAL
        card = cards.approval(call, copy, workspace.directory.people[copy.approver].timezone, asks_for_reason=has_box)
        notifier.send(copy.address, copy.language, [card.after(preface(copy))])
    opened = open_flows(workspace, commit, call, unmet(workspace, call, needs), content_for)
    cancel_flows(workspace, commit, call)
    new = [person for person in asked if any(copy.approver == person.id for copy in sent)]
    if new or opened:
        _tell_who_was_asked(notifier, call, new, in_a_flow=opened, again=goes_on)
    lifecycle.save(workspace, commit, call)
    return sent


def addresses_lacking_a_card(workspace: Workspace, call: StoredCall, person: Person) -> list[Origin]:
    carded = [copy.address for copy in call.copies if copy.approver == person.id]
    return [address for address in workspace.addresses(person) if address not in carded]


def close_outdated_cards(workspace: Workspace, commit: Commit, call: StoredCall) -> bool:
    """Of those who can no longer decide, or whose account it no longer is. Says whether there were any."""
    deciders = [Deciders(workspace, call, need) for need in call.needs]

    def is_good(copy: ApproverCard) -> bool:
        person = workspace.directory.people.get(copy.approver)
        able = person and any(each.may_decide(person) for each in deciders)
        return copy.approver in call.approved_by or bool(
            person and able and copy.address in workspace.addresses(person)
        )

    outdated = [copy for copy in call.copies if not is_good(copy)]
    _close_cards(Notifier(workspace, commit, call.request.trace_id), call, outdated, "approvals.passed_on")
    return bool(outdated)


def approval_rules(workspace: Workspace, call: StoredCall) -> list[Rule]:
    """Those that can ask for an approval of it."""
    person = workspace.directory.identify(call.request.origin)
    tools = sorted({each.tool for each in call.items or [call]} & workspace.registry.keys())
    return [each.rule for tool in tools for each in workspace.guard.rules_for(tool, person) if each.rule.approvers]


def approval_basis(workspace: Workspace, call: StoredCall) -> str:
    rules = [
        rule.model_dump(mode="json", include={"when", "approvers"}, exclude_defaults=True)
        for rule in approval_rules(workspace, call)
    ]
    return digest(rules, user_facts(workspace.directory.identify(call.request.origin)))


async def awaiting_approval(workspace: Workspace) -> list[StoredCall]:
    """Everyone's, the soonest to expire first."""
    calls = await lifecycle.indexed(workspace, lifecycle.APPROVING_PREFIX, limit=1000)
    return sorted((call for call in calls if call.state == "approving"), key=lambda call: call.expires)


def _begin_round(
    workspace: Workspace, commit: Commit, call: StoredCall, needs: tuple[ApprovalRequirement, ...]
) -> None:
    now, life = workspace.clock(), workspace.settings.retention.approvals
    lifecycle.wait_until(commit, call, now + life)
    call.needs = needs
    call.approval_round += 1
    call.approval.asked_at = call.approval.asked_at or now
    for number in range(1, _REMINDERS + 1):
        set_timer(commit, Timer(kind=REMINDER, subject=call.id), now + life * number / (_REMINDERS + 1))
    for after in {need.escalate.after for need in needs if need.escalate}:
        set_timer(commit, Timer(kind=ESCALATION, subject=call.id), call.approval.asked_at + after)


def _new_copies(
    workspace: Workspace, call: StoredCall, person: Person, content_for: Callable[[Person], CardContent | None]
) -> list[ApproverCard]:
    if not (addresses := addresses_lacking_a_card(workspace, call, person)):
        return []
    content, names = (
        content_for(person),
        tuple(map(workspace.directory.name_of, stands_in_for(workspace, call, person))),
    )
    return [
        ApproverCard(approver=person.id, address=each, language=person.language, content=content, in_place_of=names)
        for each in addresses
    ]


def _close_cards(
    notifier: Notifier, call: StoredCall, copies: Sequence[ApproverCard], phrase: str = "cards.asked_again"
) -> None:
    call.copies = tuple(copy for copy in call.copies if copy not in copies)
    for copy in copies:
        notifier.redraw(copy.address, cards.closed_approval(call, copy, plain(phrase, copy.language)))
    # Saving the request lists it again for whoever still has a card.
    for approver in {copy.approver for copy in copies}:
        notifier.commit.puts.append(Put(personal_key(approver, "awaited", call.id), None, None))


def _tell_who_was_asked(
    notifier: Notifier, call: StoredCall, people: Sequence[Person], *, in_a_flow: bool, again: bool
) -> None:
    request = call.request
    names = [person.name for person in people] + [plain("approvals.feishu", request.language)] * in_a_flow
    still_asked = {copy.approver for copy in call.copies}.difference(call.approved_by, (each.id for each in people))
    phrase = "cards.sent_for_approval" if not again else "approvals.also_asked" if still_asked else "approvals.moved"
    told = say(phrase, request.language, names=", ".join(names), code=call.code)
    call.last_letters = tuple(each.id for each in notifier.send(request.origin, request.language, [Reply.of(told)]))
    entry = Entry(
        kind="decision",
        status="asked",
        trace_id=request.trace_id,
        user=call.requester,
        tool=call.tool,
        call_id=call.id,
        detail={"approvers": [*(person.id for person in people), *["feishu"] * in_a_flow]},
    )
    audit(notifier.commit, entry)
