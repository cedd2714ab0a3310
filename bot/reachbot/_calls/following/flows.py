"""Opens an instance of a platform's approval flow, and hears its result. An event is only a reason to ask at once."""

from dataclasses import dataclass
from typing import Any

from loguru import logger

from reachbot._audit.entries import Entry, audit
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approval_state import ApprovalFlow
from reachbot._calls.requests.approvals import unmet
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.flow_requests import FLOW_CHECK, FLOW_POLL, counted, is_wanted
from reachbot._calls.requests.lifecycle import Event, StoredCall
from reachbot._calls.workspace import Workspace
from reachbot._store.protocol import Commit
from reachbot._types.channel import Channel, SendError
from reachbot._types.external_approvals import ExternalDecision
from reachbot._types.messages import Chat
from reachbot._types.origin import Origin
from reachbot._types.people import Person
from reachbot._types.phrases import plain, say
from reachbot._types.text import localize

_FAILURES_BEFORE_TELLING = 3
_TRIES_TO_CANCEL = 20
_LONGEST_REASON = 500


async def check_soon(workspace: Workspace, approval_id: str) -> None:
    """Nothing is stored for an instance that someone opened in the platform itself."""
    if await _find(workspace, approval_id):
        set_timer(commit := Commit(), Timer(kind=FLOW_CHECK, subject=approval_id), workspace.clock())
        await workspace.store.commit(commit)


async def check_flow(workspace: Workspace, commit: Commit, approval_id: str) -> None:
    if found := await _find(workspace, approval_id):
        await _FlowCheck(workspace, commit, *found).go()


async def poll_flow(workspace: Workspace, commit: Commit, approval_id: str) -> None:
    if not (found := await _find(workspace, approval_id)):
        return
    await _FlowCheck(workspace, commit, *found).go()
    if (flow := found[1]).status in ("new", "open"):
        pause = min(flow.settings.every, 2.0 ** min(flow.failures, 20)) if flow.failures else flow.settings.every
        set_timer(commit, Timer(kind=FLOW_POLL, subject=approval_id), workspace.clock() + pause)


async def _find(workspace: Workspace, approval_id: str) -> tuple[StoredCall, ApprovalFlow] | None:
    call_id = approval_id.partition("-")[0]
    if not (call := await lifecycle.load(workspace, call_id) if call_id.isalnum() and len(call_id) < 64 else None):
        return None
    live = (flow for flow in call.approval.flows if flow.status in ("new", "open"))
    return next(((call, flow) for flow in live if flow.request.id == approval_id), None)


@dataclass(frozen=True, slots=True)
class _FlowCheck:
    """All that it asks of the platform is safe to repeat, as it is when the request changes meanwhile."""

    workspace: Workspace
    commit: Commit
    call: StoredCall
    flow: ApprovalFlow

    async def go(self) -> None:
        call, flow, before = self.call, self.flow, self.flow.model_copy()
        if call.state != "ended" and not call.is_with_approvers:
            return  # The runner has it, and only the runner may change it. The next poll sees what came of that.
        try:
            if not (link := self.workspace.links.get(flow.settings.channel)) or link.platform is None:
                raise SendError("refused", f"there is no channel {flow.settings.channel}")
            await self._ask(link.platform)
            flow.failures = 0
        except SendError as error:
            logger.warning("the approval flow of request {}: {}", call.code, error)
            self._failed(error)
        if flow != before:
            lifecycle.save(self.workspace, self.commit, call)

    async def _ask(self, platform: Channel[Any]) -> None:
        flow = self.flow
        if not is_wanted(self.call, flow):
            await platform.cancel_approval(flow.request)
            flow.status = "closed"
            return
        if flow.status == "new":
            await platform.open_approval(flow.request)
            flow.status = "open"
        decision = await platform.read_approval(flow.request)
        if decision.status != "pending" and self.call.waits(self.workspace.clock()):
            self._settle(decision)

    def _failed(self, error: SendError) -> None:
        call, flow = self.call, self.flow
        flow.failures += 1
        if not is_wanted(call, flow):
            if error.fate != "never_sent" or flow.failures >= _TRIES_TO_CANCEL:
                flow.status = "closed"
        elif flow.status == "new" and error.fate != "never_sent":
            self._notifier.tell_admins("approvals.admin_flow_refused", code=call.code, tool=call.tool, reason=error)
            self._end("withdraw", ToolResult.aborted("FLOW_REFUSED"))
        elif flow.failures == _FAILURES_BEFORE_TELLING:
            self._notifier.tell_admins("approvals.admin_flow_down", code=call.code, reason=error)
            self._tell("approvals.flow_down")

    def _settle(self, decision: ExternalDecision) -> None:
        workspace, call, flow = self.workspace, self.call, self.flow
        people = [self._person(account) for account in decision.accounts]
        valid = counted(workspace, call, [each.id for each in people])
        if decision.status == "withdrawn":
            self._audit("withdrawn", call.requester)
            self._end("withdraw", ToolResult.aborted("WITHDRAWN"))
        elif decision.status == "rejected":
            self._audit("rejected", people[0].id if people else None)
            reason = decision.reason.strip()[:_LONGEST_REASON]
            code = "REJECTED_BECAUSE" if reason else "REJECTED"
            self._end("reject", ToolResult.aborted(code, name=self._names(people), reason=reason))
        elif len(valid) < max(need.count for need in call.needs if flow.serves(need)):
            self._audit("refused", people[0].id if people else None)
            self._notifier.tell_admins("approvals.admin_flow_unapproved", code=call.code, tool=call.tool)
            self._end("reject", ToolResult.aborted("FLOW_UNAPPROVED"))
        else:
            flow.status, flow.approved_by = "approved", tuple(valid)
            for key in valid:
                self._audit("approved", key)
            self._tell("cards.approved_by", name=self._names([each for each in people if each.id in valid]))
            if call.state == "approving" and not unmet(workspace, call, call.needs):
                lifecycle.advance(self.commit, call, "approve")
                cards.redraw_all(self._notifier, call)

    def _end(self, event: Event, ending: ToolResult) -> None:
        self.flow.status, language = "closed", self.call.request.language
        told = say(
            "cards.about", language, news=localize(ending.message, language), what=self.call.content(language).headline
        )
        close(self.workspace, self.commit, self.call, event, ending, [Reply.of(told)])
        self.call.version = None  # It is saved again in this commit, which has checked its version already.

    def _person(self, account: str) -> Person:
        origin = Origin(channel=self.flow.settings.channel, chat=Chat(id=""), account=account)
        return self.workspace.directory.identify(origin)

    def _names(self, people: list[Person]) -> str:
        known = [each.name for each in people if each.id in self.workspace.directory.people]
        return ", ".join(known) or plain("approvals.feishu", self.call.request.language)

    @property
    def _notifier(self) -> Notifier:
        return Notifier(self.workspace, self.commit, self.call.request.trace_id)

    def _tell(self, phrase: str, **values: object) -> None:
        request = self.call.request
        told = say(phrase, request.language, code=self.call.code, **values)
        self._notifier.send(request.origin, request.language, [Reply.of(told)])

    def _audit(self, status: str, person_id: str | None) -> None:
        entry = Entry(
            kind="decision",
            status=status,
            trace_id=self.call.request.trace_id,
            user=person_id,
            channel=self.flow.settings.channel,
            tool=self.call.tool,
            call_id=self.call.id,
            detail={"flow": self.flow.request.flow, "instance": self.flow.request.id},
        )
        audit(self.commit, entry)
