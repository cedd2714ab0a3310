"""The checks between a click and its call: the guard again, on a fresh preview, and that the card is still true.

Approvers are first asked here, after the requester's click.
"""

from dataclasses import replace

from pydantic import JsonValue

from reachbot._calls.authorizer import AdmittedCall
from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.replies.addresses import card_addresses
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.approvals import approvers_to_ask, ask_approvers, requirements, unmet
from reachbot._calls.requests.card_content import describe, hidden_on_card
from reachbot._calls.requests.closing import close
from reachbot._calls.requests.history import require_undoable
from reachbot._calls.requests.lifecycle import ApproverCard, CardContent, PlannedCall, StoredCall
from reachbot._calls.requests.proposals import JudgedCall
from reachbot._calls.requests.stale_cards import has_changed, new_lines, stated
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._guard.guard import DeniedError
from reachbot._tools.spec import wordings
from reachbot._types.people import Person
from reachbot._types.phrases import in_each_language, say
from reachbot._types.text import Language, Markdown, escape_markdown


def admit_again(dispatcher: ToolDispatcher, call: PlannedCall, requester: str) -> AdmittedCall:
    """Raises `ToolError` unless the tool, the person and the final arguments are those that the card was drawn for."""
    tool = dispatcher.workspace.registry.get(call.tool)
    if not tool or (tool.definition, tool.writes, dispatcher.person.id) != (call.definition, call.writes, requester):
        raise DeniedError("CHANGED")
    admitted = dispatcher.authorizer.admit(call.tool, call.arguments, companions=True)
    if (admitted.arguments, admitted.bound) != (call.arguments, call.bound):
        raise DeniedError("CHANGED")
    return replace(admitted, concealed=call.concealed)


class LastCheck:
    """Decides, for the runner, whether a queued call runs, goes to its approvers, or is put to someone again."""

    def __init__(self, dispatcher: ToolDispatcher, call: StoredCall) -> None:
        self._dispatcher = dispatcher
        self._authorizer = dispatcher.authorizer
        self._workspace = dispatcher.workspace
        self._commit = dispatcher.commit
        self._call = call

    async def passed(self) -> JudgedCall | None:
        """None if it now waits for a person. Raises one of `REFUSALS`."""
        call = self._call
        admitted = admit_again(self._dispatcher, call, call.requester)
        if call.undoes:
            await require_undoable(self._workspace, call.undoes)
        judged = await self._dispatcher.judge(admitted)
        if judged.verdict.confirm and not call.confirmed:
            raise DeniedError("CHANGED")
        judged, stale = await self._compared_with_cards(judged)
        needs = requirements(admitted.tool, judged.verdict.approvals)
        if stale:
            await self._replace(judged)
        elif unmet(self._workspace, call, needs):
            call.description = (await self._planned(judged)).description
            ask_approvers(self._workspace, self._commit, call, needs, lambda viewer: self._content_for(viewer, judged))
        else:
            return judged
        return None

    async def _compared_with_cards(self, judged: JudgedCall) -> tuple[JudgedCall, bool]:
        """The call on its latest preview, and whether the cards that were last answered have gone stale."""
        call, admitted, latest = self._call, judged.admitted, judged
        if admitted.tool.preview is None or not lifecycle.can(call, "replace"):
            return judged, False
        views = self._views()

        def present(preview: JsonValue) -> str:
            drawn = (describe(self._authorizer, admitted, preview, language, viewer) for viewer, language, _ in views)
            return stated(drawn)

        async def read_again() -> str:
            nonlocal latest
            latest = await self._dispatcher.judge(admitted)
            return present(latest.preview)

        shown = stated((content for _, _, content in views), self._warnings())
        stale = await has_changed(shown, present(judged.preview), read_again)
        return latest, stale

    def _views(self) -> list[tuple[Person | None, Language, CardContent]]:
        """Whose card it was, where it was not drawn as the requester's, in which language, and what it said."""
        call, people = self._call, self._workspace.directory.people
        if not call.copies:
            return [(None, call.request.language, call.content(call.request.language))] if call.confirmed else []
        by_content = {cards.seen_by(call, copy): copy for copy in call.copies if copy.approver in people}
        return [
            (people[copy.approver] if copy.content else None, copy.language, content)
            for content, copy in by_content.items()
        ]

    def _warnings(self) -> set[str]:
        rules = self._workspace.guard.rules_for(self._call.tool, self._authorizer.person)
        texts = [text for each in rules for text in wordings(each.rule.message)]
        texts += in_each_language("cards.doubt_warning").values()
        return {line for text in texts for line in text.split("\n")}

    async def _replace(self, judged: JudgedCall) -> None:
        """With a new id and code, so that nothing meant for the old card can answer the new one."""
        workspace, commit, old, proposals = self._workspace, self._commit, self._call, self._dispatcher.proposals
        new = proposals.new_request(await self._planned(judged), judged.verdict, resume=old.resume)
        needs, language = requirements(judged.admitted.tool, judged.verdict.approvals), old.request.language
        back_to_approvers = bool(old.copies and needs)
        if back_to_approvers:
            approvers_to_ask(workspace, new, needs)  # If there are none, this raises before anything is staged.
        old.replaced_by = new.id
        close(workspace, commit, old, "replace", ToolResult.aborted("FACTS_CHANGED"))
        notifier = Notifier(workspace, commit, old.request.trace_id)
        news = what_changed(old.content(language), new.content(language), language)
        if not back_to_approvers:
            card = proposals.ask_to_confirm(new).after(news)
            for address in card_addresses(workspace, old.request.origin):
                notifier.send(address, language, [card])
            return

        def preface(copy: ApproverCard) -> str:
            earlier = next((each for each in old.copies if each.approver == copy.approver), None)
            now = cards.seen_by(new, copy)
            return what_changed(cards.seen_by(old, earlier), now, copy.language) if earlier else ""

        notifier.send(old.request.origin, language, [Reply.of(news)])
        lifecycle.take_over(new, old)
        ask_approvers(workspace, commit, new, needs, lambda viewer: self._content_for(viewer, judged), preface)

    async def _planned(self, judged: JudgedCall) -> PlannedCall:
        proposals = self._dispatcher.proposals
        return proposals.planned(replace(judged, undoes=self._call.undoes), in_doubt=await proposals.in_doubt(judged))

    def _content_for(self, approver: Person, judged: JudgedCall) -> CardContent | None:
        authorizer, tool = self._authorizer, judged.admitted.tool
        if not (
            hidden_on_card(authorizer.workspace, tool, approver)
            or hidden_on_card(authorizer.workspace, tool, authorizer.person)
        ):
            return None
        return describe(authorizer, judged.admitted, judged.preview, approver.language, approver)


def what_changed(before: CardContent, now: CardContent, language: Language) -> str:
    lines = "".join(f"\n- {escape_markdown(line)}" for line in new_lines(before, now)[:5])
    return say("cards.what_changed", language, lines=Markdown(lines))
