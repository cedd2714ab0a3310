"""A form that is open, and the clicks on it: opening it, submitting it, and the Edit button that makes one."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from secrets import token_hex

from pydantic import BaseModel, Field

from reachbot._calls.execution.tool_result import ToolResult
from reachbot._calls.hiding import visible
from reachbot._calls.queues import UserMessage, for_session
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.requests import cards, lifecycle
from reachbot._calls.requests.clicks import withdraw
from reachbot._calls.tool_dispatcher import REFUSALS, ToolDispatcher, refused
from reachbot._calls.workspace import RequestContext, Workspace, new_trace_id
from reachbot._store.protocol import ABSENT, Commit, Put
from reachbot._tools.arguments import editable_arguments, sensitive_names
from reachbot._tools.spec import ToolSpec
from reachbot._turn.forms.fields import fields_for, read_fields
from reachbot._types.intent import Arguments
from reachbot._types.messages import Button, Card, ClickResult, Form, FormField
from reachbot._types.origin import Origin, personal_key
from reachbot._types.people import Person
from reachbot._types.phrases import plain
from reachbot._types.text import localize
from reachbot._types.working import ToolCall

FORM = "f:"
_PREVIEW_SECONDS = 1.2
"""A platform waits three seconds for the answer to a submission. A slower preview refuses in the chat."""


class StoredForm(BaseModel, frozen=True):
    id: str = Field(default_factory=lambda: token_hex(8))
    request: RequestContext
    title: str
    call: ToolCall
    fields: dict[str, FormField]
    edits: str | None = None
    """The id of the request that it replaces."""

    def form(self, fields: Mapping[str, FormField] | None = None) -> Form:
        submit = Button(label=plain("forms.submit", self.request.language), value=FORM + self.id, style="primary")
        return Form(title=self.title, fields=tuple((fields or self.fields).values()), submit=submit)

    def card(self, workspace: Workspace, fields: Mapping[str, FormField] | None = None) -> Card:
        language = self.request.language
        card = Card(id=self.id, title=self.title, text=plain("forms.edit" if self.edits else "forms.fill_in", language))
        if _how(workspace, self.request.origin) == "inline":
            return replace(card, form=self.form(fields))
        return replace(
            card, buttons=(Button(label=plain("forms.open", language), value=FORM + self.id, style="primary"),)
        )


def has_forms(workspace: Workspace, origin: Origin) -> bool:
    return _how(workspace, origin) != "none"


def open_form(
    workspace: Workspace,
    commit: Commit,
    request: RequestContext,
    tool: ToolSpec,
    params: Arguments,
    edits: str | None = None,
) -> StoredForm:
    person = workspace.directory.identify(request.origin)
    bound = workspace.guard.always_bound(tool.name, person)
    params = {name: value for name, value in params.items() if name not in bound}
    fields = fields_for(tool, editable_arguments(tool, bound), params, request.language)
    call = ToolCall(tool=tool.name, params=params)
    form = StoredForm(request=request, title=tool.label(request.language), call=call, fields=fields, edits=edits)
    commit.puts.append(
        Put(_key(person, form.id), form.model_dump_json(), workspace.settings.retention.sessions, ABSENT)
    )
    return form


async def edit(workspace: Workspace, commit: Commit, value: str, by: Origin) -> ClickResult:
    """The Edit button. The old card stands until the new values are given."""
    person, call = workspace.directory.identify(by), await lifecycle.load(workspace, value.removeprefix(cards.EDIT))
    if not (call and call.editable and (tool := workspace.registry.get(call.tool))):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", person.language))
    request, language = call.request, call.request.language
    if person.id != call.requester:
        return ClickResult(status="wrong_person", notice=plain("cards.click_not_yours", person.language))
    if not call.waits(workspace.clock()):
        return ClickResult(status="decided", notice=plain("cards.click_decided", language))
    accepted = ClickResult(status="accepted", notice=plain("forms.edit", language))
    if not has_forms(workspace, request.origin):
        text = f"{plain('cards.edit', language)} {call.code}"
        typed = UserMessage(
            origin=request.origin, trace_id=new_trace_id(), key=token_hex(8), text=text, received=workspace.clock()
        )
        commit.enqueues.append(for_session(typed))
        return accepted
    form = open_form(workspace, commit, request, tool, call.arguments, call.id)
    if _how(workspace, request.origin) == "modal":
        return replace(accepted, form=form.form())
    Notifier(workspace, commit, request.trace_id).send(request.origin, language, [Reply(card=form.card(workspace))])
    return accepted


async def submit(
    workspace: Workspace, commit: Commit, value: str, by: Origin, typed: Mapping[str, str] | None
) -> ClickResult:
    """With nothing `typed`, it opens the form. Values that pass go to the session, whose turn draws the card."""
    person = workspace.directory.identify(by)
    if not (record := await workspace.store.get(_key(person, value.removeprefix(FORM)))):
        return ClickResult(status="unknown", notice=plain("forms.gone", person.language))
    form = StoredForm.model_validate_json(record.value)
    request, language, tool = form.request, form.request.language, workspace.registry.get(form.call.tool)
    if not tool or not form.fields.keys() <= tool.properties.keys():
        return ClickResult(status="unknown", notice=plain("guard.changed", language))
    if typed is None:
        return ClickResult(status="accepted", notice=form.title, form=form.form())
    arguments, fields = await _checked(ToolDispatcher(workspace, request, commit), form, tool, typed)
    if any(field.error for field in fields.values()):
        return ClickResult(
            status="accepted",
            notice=plain("forms.mistakes", language),
            card=form.card(workspace, _for_the_chat(request, tool, fields)),
            form=form.form(fields),
        )
    if form.edits:
        old = await lifecycle.load(workspace, form.edits)
        if not (old and lifecycle.can(old, "withdraw")):
            return ClickResult(status="decided", notice=plain("cards.click_decided", language))
        withdraw(workspace, commit, old, by, ToolResult.aborted("EDITED"))
    shown = [
        (field.label, field.value)
        for name, field in fields.items()
        if field.value and name not in sensitive_names(tool)
    ]
    closed = Card(id=form.id, title=form.title, text="", facts=tuple(shown), note=plain("forms.submitted", language))
    # Rules that read the request see what was first written, and what was then filled in.
    text = "\n".join([request.text, *map(": ".join, shown)])
    call = ToolCall(tool=tool.name, params=arguments)
    filled = UserMessage(
        origin=request.origin, trace_id=new_trace_id(), key=value, text=text, received=workspace.clock(), form=call
    )
    commit.puts.append(Put(record.key, None, None, record.version))
    commit.enqueues.append(for_session(filled))
    commit.critical = True
    Notifier(workspace, commit, filled.trace_id).redraw(request.origin, closed)
    return ClickResult(status="accepted", notice=closed.note, card=closed)


async def _checked(
    dispatcher: ToolDispatcher, form: StoredForm, tool: ToolSpec, typed: Mapping[str, str]
) -> tuple[Arguments, dict[str, FormField]]:
    """What the tool or a rule would refuse is shown at the field that it is likeliest to be about."""
    arguments, fields = read_fields(dispatcher.authorizer, tool, form.fields, form.call.params, typed)
    lacks_a_file = any(name not in arguments and name not in fields for name in tool.parameters.get("required", ()))
    if lacks_a_file or any(field.error for field in fields.values()):
        return arguments, fields
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PREVIEW_SECONDS):
                await dispatcher.judge(dispatcher.authorizer.admit(tool.name, arguments))
    except REFUSALS as error:
        ending = visible(tool, refused(error), dispatcher.workspace.guard.hidden_from(tool, dispatcher.person))
        amounts = [
            name for name, field in fields.items() if field.type == "number" and "FOUND" not in (ending.code or "")
        ]
        name = (amounts or list(fields))[0]
        fields[name] = replace(fields[name], error=localize(ending.message, form.request.language))
    return arguments, fields


def _for_the_chat(request: RequestContext, tool: ToolSpec, fields: Mapping[str, FormField]) -> dict[str, FormField]:
    """A form in a card is redrawn for the whole group, so there a sensitive value must be typed again."""
    secret = sensitive_names(tool) if request.origin.chat.group else frozenset()
    return {name: replace(field, value="") if name in secret else field for name, field in fields.items()}


def _how(workspace: Workspace, origin: Origin) -> str:
    link = workspace.links.get(origin.channel)
    return link.capabilities.forms if link and link.capabilities.buttons else "none"


def _key(person: Person, form_id: str) -> str:
    return personal_key(person.id, "form", form_id)
