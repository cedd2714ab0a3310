"""Storing a call that must wait for a click, or run as a job of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from reachbot._audit.entries import masked_arguments
from reachbot._calls.authorizer import AdmittedCall, CallAuthorizer
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.card_content import describe, with_warnings
from reachbot._calls.requests.lifecycle import CardContent, PlannedCall, StoredCall
from reachbot._calls.requests.tasks import task_notice
from reachbot._guard.guard import Verdict
from reachbot._store.protocol import Commit
from reachbot._tools.arguments import editable_arguments, sensitive_names
from reachbot._types.context import ToolError
from reachbot._types.digest import digest
from reachbot._types.phrases import in_each_language, plain, say
from reachbot._types.text import LANGUAGES, Language, localize

_MOST_OPEN = 50


@dataclass(frozen=True, slots=True)
class JudgedCall:
    """A call that the rules have let pass, on this preview and on these terms."""

    admitted: AdmittedCall
    preview: JsonValue
    verdict: Verdict
    undoes: str | None = None
    """The key of the action that it undoes."""

    @property
    def signature(self) -> str:
        return digest(self.admitted.tool.name, self.admitted.arguments)


class Proposals:
    """Stores the calls that one message asks for, in one commit."""

    def __init__(self, authorizer: CallAuthorizer, commit: Commit) -> None:
        self._workspace = authorizer.workspace
        self._request = authorizer.request
        self._authorizer = authorizer
        self._commit = commit
        self._staged: dict[str, StoredCall] = {}

    async def propose(self, judged: JudgedCall, *, waivable: bool, resume: bool) -> tuple[StoredCall, list[Reply]]:
        """Raises `ToolError` if the person has too many open already."""
        tool, verdict, in_doubt = judged.admitted.tool, judged.verdict, await self.in_doubt(judged)
        call = self.new_request(self.planned(judged, in_doubt=in_doubt), verdict, resume=resume)
        if known := await self.known_already(call):
            return known
        if verdict.confirm or in_doubt or (tool.writes and not waivable):
            return call, [self.ask_to_confirm(call)]
        lifecycle.advance(self._commit, call, "waive")
        lifecycle.save(self._workspace, self._commit, call)
        return call, [task_notice(call)] if call.background and not verdict.approvals else []

    async def known_already(self, call: StoredCall) -> tuple[StoredCall, list[Reply]] | None:
        """The open request that this one repeats. Raises `ToolError` if the person has too many open for another."""
        unfinished = await lifecycle.personal(self._workspace, self._authorizer.person.id, "open")
        if call.signature in self._staged:
            return self._staged[call.signature], []
        if twin := next((each for each in unfinished if self._is_twin(each, call)), None):
            return twin, [self._reminder(twin)]
        now = self._workspace.clock()
        if sum(each.state != "pending" or each.waits(now) for each in unfinished) >= _MOST_OPEN:
            raise ToolError("TOO_MANY_OPEN", in_each_language("calls.too_many_open", count=_MOST_OPEN))
        self._staged[call.signature] = call
        return None

    async def in_doubt(self, judged: JudgedCall) -> bool:
        """Whether the outcome of an identical write is unknown."""
        writes = judged.admitted.tool.writes
        return writes and await self._workspace.store.get(lifecycle.doubt_key(judged.signature)) is not None

    def planned(self, judged: JudgedCall, *, in_doubt: bool, languages: Sequence[Language] = LANGUAGES) -> PlannedCall:
        admitted, tool, arguments = judged.admitted, judged.admitted.tool, judged.admitted.arguments
        about = next((arguments[name] for name in tool.identifiers if name in arguments), None)
        # A card's facts hold until the write only if nothing else about the same thing runs in between.
        changes_facts = tool.preview is not None and tool.action != "send"
        in_turn = (changes_facts or about is not None) and not tool.background
        in_turn |= self._workspace.guard.reads_preview(tool.name)

        def described(language: Language) -> CardContent:
            warnings = [localize(rule.message, language) for rule in judged.verdict.reasons if rule.message]
            warnings += [plain("cards.doubt_warning", language)] if in_doubt else []
            return with_warnings(describe(self._authorizer, admitted, judged.preview, language), warnings)

        return PlannedCall(
            tool=tool.name,
            writes=tool.writes,
            background=tool.background,
            arguments=arguments,
            audited_arguments=masked_arguments(admitted.shown_arguments, sensitive_names(tool)),
            bound=admitted.bound,
            definition=tool.definition,
            mailbox=digest(tool.target, about) if in_turn else lifecycle.new_call_id(),
            description={language: described(language) for language in languages},
            concealed=admitted.concealed,
            undo_window=None if judged.undoes else self._authorizer.undo_window(tool),
            undoes=judged.undoes,
        )

    def new_request(self, planned: PlannedCall, verdict: Verdict, *, resume: bool) -> StoredCall:
        person, tool = self._authorizer.person, self._workspace.registry.get(planned.tool)
        # With nothing to change but what it is about, an edit would be another request.
        own = editable_arguments(tool, planned.bound) if tool and not planned.undoes else []
        changeable = [name for name in own if tool and tool.subject({name: 0}) is None and name in planned.arguments]
        return StoredCall(
            **dict(planned),
            requester=person.id,
            requester_name=person.name,
            request=self._request,
            resume=resume,
            editable=bool(changeable) and self._request.origin.user is None,
            needs_approval=bool(verdict.approvals),
        )

    def ask_to_confirm(self, call: StoredCall) -> Reply:
        """Stage the request as waiting for its requester, and return the card."""
        # Nobody is at the keyboard when a schedule or an event asks.
        retention = self._workspace.settings.retention
        life = retention.approvals if call.request.origin.user else retention.confirmations
        call.carded = True
        lifecycle.wait_until(self._commit, call, self._workspace.clock() + life)
        lifecycle.save(self._workspace, self._commit, call)
        return cards.confirmation(call, self._authorizer.person.timezone)

    def _is_twin(self, call: StoredCall, new: PlannedCall) -> bool:
        same = (call.signature, call.definition, call.bound) == (new.signature, new.definition, new.bound)
        here = call.request.origin.session_key == self._request.origin.session_key
        return same and call.waits(self._workspace.clock()) and (here or call.state == "approving")

    def _reminder(self, call: StoredCall) -> Reply:
        language = self._request.language
        if call.state == "approving":
            return Reply.of(say("cards.already_approving", language, code=call.code))
        card = cards.confirmation(call, self._authorizer.person.timezone)
        return replace(card.after(say("cards.already_pending", language, code=call.code)), repeat=True)
