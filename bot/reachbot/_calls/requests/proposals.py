"""Storing a call that must wait for a click, or run as a job of its own."""

from dataclasses import replace

from pydantic import JsonValue

from reachbot._audit.entries import masked_arguments
from reachbot._calls.authorizer import AdmittedCall, CallAuthorizer
from reachbot._calls.queues import Timer, set_timer
from reachbot._calls.replies.notifier import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.lifecycle import CardContent, StoredCall
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._guard.guard import Verdict
from reachbot._store.protocol import ABSENT, Commit
from reachbot._tools.arguments import sensitive_names
from reachbot._types.context import ToolError
from reachbot._types.digest import digest
from reachbot._types.phrases import in_each_language, plain, say
from reachbot._types.text import Language, localize

EXPIRY = "expiry"
_MOST_OPEN = 50


class Proposals:
    """The calls that one request stages in one commit."""

    def __init__(
        self, workspace: Workspace, request: RequestContext, authorizer: CallAuthorizer, commit: Commit
    ) -> None:
        self._workspace = workspace
        self._request = request
        self._authorizer = authorizer
        self._commit = commit
        self._staged: dict[str, StoredCall] = {}

    async def propose(
        self, admitted: AdmittedCall, preview: JsonValue, verdict: Verdict, *, waivable: bool, resume: bool
    ) -> tuple[StoredCall, list[Reply]]:
        """Raises `ToolError` if the person has too many open already."""
        workspace, person = self._workspace, self._authorizer.person
        signature = digest(admitted.tool.name, admitted.arguments)
        unfinished = await lifecycle.personal(workspace, person.id, "open")
        in_doubt = admitted.tool.writes and await workspace.store.get(lifecycle.doubt_key(signature)) is not None
        if signature in self._staged:
            return self._staged[signature], []
        if twin := next((call for call in unfinished if self._is_twin(call, admitted, signature)), None):
            return twin, [self._reminder(twin)]
        now = workspace.clock()
        if sum(call.state != "pending" or call.waits(now) for call in unfinished) >= _MOST_OPEN:
            raise ToolError("TOO_MANY_OPEN", in_each_language("calls.too_many_open", count=_MOST_OPEN))

        asks = verdict.confirm or in_doubt or (admitted.tool.writes and not waivable)
        call = self._staged[signature] = self._new_call(admitted, preview, verdict, in_doubt=in_doubt, asks=asks)
        call.resume = resume
        lifecycle.save(workspace, self._commit, call)
        if asks:
            set_timer(self._commit, Timer(kind=EXPIRY, subject=call.id), call.expires)
            return call, [cards.confirmation(call, person.timezone)]
        lifecycle.enqueue(self._commit, call)
        return call, [task_notice(call)] if call.background and not verdict.approvals else []

    def _is_twin(self, call: StoredCall, admitted: AdmittedCall, signature: str) -> bool:
        same = (call.signature, call.definition, call.bound) == (signature, admitted.tool.definition, admitted.bound)
        here = call.request.origin.session_key == self._request.origin.session_key
        return same and call.waits(self._workspace.clock()) and (here or call.state == "approving")

    def _reminder(self, call: StoredCall) -> Reply:
        language = self._request.language
        if call.state == "approving":
            return Reply(text=say("cards.already_approving", language, code=call.code))
        card = cards.confirmation(call, self._authorizer.person.timezone)
        return replace(card, text=say("cards.already_pending", language, code=call.code), repeat=True)

    def _new_call(
        self, admitted: AdmittedCall, preview: JsonValue, verdict: Verdict, *, in_doubt: bool, asks: bool
    ) -> StoredCall:
        tool, arguments, person = admitted.tool, admitted.arguments, self._authorizer.person
        call_id = lifecycle.new_call_id()
        about = next((arguments[name] for name in tool.identifiers if name in arguments), None)
        in_turn = self._workspace.guard.reads_preview(tool.name) or (about is not None and not tool.background)
        known = self._authorizer.known(tool, arguments, preview=preview)

        # Nobody is at the keyboard when a schedule or an event asks.
        retention = self._workspace.settings.retention
        life = retention.approvals if self._request.origin.user else retention.confirmations

        def described(language: Language) -> CardContent:
            description = cards.describe(tool, arguments, known, self._workspace.directory, language)
            warnings = [localize(rule.message, language) for rule in verdict.reasons if rule.message]
            warnings += [plain("cards.doubt_warning", language)] if in_doubt else []
            return description.model_copy(update={"text": "\n".join([description.text, *warnings])})

        return StoredCall(
            id=call_id,
            tool=tool.name,
            writes=tool.writes,
            background=tool.background,
            arguments=arguments,
            audited_arguments=masked_arguments(arguments, sensitive_names(tool)),
            bound=admitted.bound,
            definition=tool.definition,
            mailbox=digest(tool.target, about) if in_turn else call_id,
            requester=person.id,
            requester_name=person.name,
            request=self._request,
            description={"en": described("en"), "zh": described("zh")},
            state="pending" if asks else "queued",
            expires=self._workspace.clock() + life if asks else 0.0,
            carded=asks,
            needs_approval=bool(verdict.approvals),
            version=ABSENT,
        )


def task_notice(call: StoredCall) -> Reply:
    language = call.request.language
    return Reply(text=say("calls.task_started", language, code=call.code, title=call.description[language].title))
