"""A click or a typed code on a stored request: by the right person, once, before it expires."""

from dataclasses import dataclass, replace
from typing import Literal

from reachbot._audit.entries import Entry, audit, keep_reason
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.addresses import acting_as
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approvals import may_approve, stands_in_for, unmet
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.lifecycle import ApproverCard, Event, StoredCall
from reachbot._calls.requests.tasks import task_notice
from reachbot._calls.workspace import Workspace
from reachbot._observe.logs import security_log
from reachbot._store.protocol import Commit
from reachbot._types.messages import Card, ClickResult
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.phrases import plain, say
from reachbot._types.text import Language, localize

_LONGEST_REASON = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class CardAnswer:
    """Someone's yes or no to a confirmation or an approval."""

    card_id: str
    by: Origin
    yes: bool
    reason: str = ""


async def decide(workspace: Workspace, commit: Commit, answer: CardAnswer) -> ClickResult:
    """Stage a decision. The commit fails with a conflict if another came first."""
    person = workspace.directory.identify(answer.by)
    call_id, _, approval_round = answer.card_id.partition("-")
    call = await lifecycle.load(workspace, call_id)
    if call is None or (approval_round and not call.needs) or not (approval_round or call.carded):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", person.language))
    click = _CardClick(workspace, commit, call, person, answer)
    result = click.by_approver() if approval_round else click.by_requester()
    link = workspace.links.get(answer.by.channel)
    if result.card and link and not link.capabilities.redraws and not call.ending:
        # This drawing is the card's last, so it says only what stays true.
        if not approval_round:
            return replace(result, card=replace(result.card, note=plain("cards.confirmed", call.request.language)))
        if person.id in call.approved_by or not call.is_with_approvers:
            return replace(result, card=replace(result.card, note=plain("cards.approved", person.language)))
    return result


def withdraw(
    workspace: Workspace, commit: Commit, call: StoredCall, by: Origin, ending: ToolResult | None = None
) -> None:
    """The requester takes back a request that has not started."""
    _audit_decision(commit, call, "withdrawn", call.requester, by)
    close(workspace, commit, call, "withdraw", ending or ToolResult.aborted("WITHDRAWN"))


async def expire(workspace: Workspace, commit: Commit, call_id: str) -> None:
    call = await lifecycle.load(workspace, call_id)
    if call and lifecycle.can(call, "expire") and not call.waits(workspace.clock()):
        language = call.request.language
        told = say("cards.approval_expired", language, what=call.content(language).headline)
        close(workspace, commit, call, "expire", ToolResult.aborted("EXPIRED"), [Reply.of(told)] if call.needs else [])


@dataclass(frozen=True, slots=True)
class _CardClick:
    workspace: Workspace
    commit: Commit
    call: StoredCall
    person: Person
    answer: CardAnswer

    def by_requester(self) -> ClickResult:
        call, language = self.call, self.call.request.language
        if self.person.id != call.requester:
            return self._wrong_person("cards.click_not_yours")
        if call.state != "pending" or not call.waits(self.workspace.clock()):
            late = not call.confirmed and self._expired()
            return self._too_late("expired" if late else "decided", language, cards.closed_confirmation(call))
        self._audit("confirmed" if self.answer.yes else "cancelled")
        origin = call.request.origin
        if origin.user and not (origin.account or origin.chat.group):
            # The card went to each of their channels. The outcome goes to the one where they answered.
            answered = acting_as(self.workspace, origin.user, channel=self.answer.by.channel)
            call.request = replace(call.request, origin=answered)
        if self.answer.yes:
            self._queue("confirm")
        else:
            ending = ToolResult.aborted("CANCELLED")
            close(self.workspace, self.commit, call, "cancel", ending, [Reply.of(localize(ending.message, language))])
        return ClickResult(
            status="accepted", notice=cards.standing(call, language), card=cards.closed_confirmation(call)
        )

    def by_approver(self) -> ClickResult:
        call, copy = self.call, self._own_copy()
        link = self.workspace.links.get(self.answer.by.channel)
        if not (link and link.approves and may_approve(self.workspace, call, self.person, call.needs)):
            return self._wrong_person("cards.click_own" if self.person.id == call.requester else "cards.click_no_role")
        current = self.answer.card_id == cards.approval_id(call) and self.person.id not in call.approved_by
        if not call.is_with_approvers or not current or not call.waits(self.workspace.clock()):
            status: Literal["expired", "decided"] = "expired" if current and self._expired() else "decided"
            outdated = call.is_with_approvers and self.person.id not in call.approved_by
            closed = cards.superseded_approval if outdated else cards.closed_approval
            return self._too_late(status, copy.language, closed(call, copy))
        principals = stands_in_for(self.workspace, call, self.person)
        self._audit("approved" if self.answer.yes else "rejected", principals)
        if self.answer.yes:
            call.approval.stood_in_for |= {self.person.id: principals} if principals else {}
            self._approve()
        else:
            self._reject()
        card = cards.closed_approval(call, copy)
        return ClickResult(status="accepted", notice=card.note, card=card)

    def _own_copy(self) -> ApproverCard:
        """Someone who may approve but was sent no card is shown only its title, if anything is hidden from them."""
        person, tool = self.person, self.workspace.registry.get(self.call.tool)
        if sent := next((copy for copy in self.call.copies if copy.approver == person.id), None):
            return sent
        bare = self.call.content(person.language).model_copy(update={"text": "", "facts": ()})
        content = bare if tool and self.workspace.guard.hidden_from(tool, person) else None
        return ApproverCard(approver=person.id, address=self.answer.by, language=person.language, content=content)

    def _approve(self) -> None:
        call, request = self.call, self.call.request
        call.approved_by += (self.person.id,)
        told = say("cards.approved_by", request.language, name=self.person.name, code=call.code)
        self._notifier.send(request.origin, request.language, [Reply.of(told)])
        if lifecycle.can(call, "approve") and not unmet(self.workspace, call, call.needs):
            self._queue("approve")
            return
        lifecycle.save(self.workspace, self.commit, call)
        for copy in call.copies:
            if copy.approver == self.person.id:
                self._notifier.redraw(copy.address, cards.closed_approval(call, copy))

    def _reject(self) -> None:
        reason, language = self.answer.reason.strip()[:_LONGEST_REASON], self.call.request.language
        keep_reason(self.commit, self.person.id, self.call.id, reason, ttl=self.workspace.settings.retention.audit)
        ending = ToolResult.aborted("REJECTED_BECAUSE" if reason else "REJECTED", name=self.person.name, reason=reason)
        what = self.call.content(language).headline
        told = say("cards.about", language, news=localize(ending.message, language), what=what)
        close(self.workspace, self.commit, self.call, "reject", ending, [Reply.of(told)])

    def _queue(self, event: Event) -> None:
        call = self.call
        lifecycle.advance(self.commit, call, event)
        cards.redraw_all(self._notifier, call)
        if call.background and (call.approved_by or not call.needs_approval):
            sent = self._notifier.send(call.request.origin, call.request.language, [task_notice(call)])
            call.last_letters = tuple(message.id for message in sent)
        lifecycle.save(self.workspace, self.commit, call)

    @property
    def _notifier(self) -> Notifier:
        return Notifier(self.workspace, self.commit, self.call.request.trace_id)

    def _expired(self) -> bool:
        ending = self.call.ending
        return ending.code == "EXPIRED" if ending else lifecycle.can(self.call, "expire")

    def _too_late(self, status: Literal["expired", "decided"], language: Language, closed: Card) -> ClickResult:
        # A card that is past its time and not yet closed is left to its timer.
        card = closed if status == "decided" or self.call.ending else None
        return ClickResult(status=status, notice=plain(f"cards.click_{status}", language), card=card)

    def _wrong_person(self, phrase: str) -> ClickResult:
        self._audit("refused")
        return ClickResult(status="wrong_person", notice=plain(phrase, self.person.language))

    def _audit(self, status: str, principals: tuple[str, ...] = ()) -> None:
        _audit_decision(self.commit, self.call, status, self.person.id, self.answer.by, principals)


def _audit_decision(
    commit: Commit, call: StoredCall, status: str, person_id: str, by: Origin, principals: tuple[str, ...] = ()
) -> None:
    trace_id = call.request.trace_id
    security_log.bind(trace=trace_id).info("{} of {}: {} by {}", call.code, call.tool, status, person_id)
    entry = Entry(
        kind="decision",
        status=status,
        trace_id=trace_id,
        user=person_id,
        channel=by.channel,
        tool=call.tool,
        call_id=call.id,
        detail={"in_place_of": [*principals]} if principals else {},
    )
    audit(commit, entry)
