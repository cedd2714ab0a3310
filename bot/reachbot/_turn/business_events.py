"""Business events. The payload fills in templates or is shown to the model as data, and no write is waived."""

import asyncio
import json
import re
from collections.abc import Mapping
from dataclasses import replace

from jsonschema.exceptions import best_match
from pydantic import JsonValue

from reachbot._audit.entries import Entry, audit
from reachbot._calls.presenter import Presenter
from reachbot._calls.replies.addresses import acting_as, report
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply, merged
from reachbot._calls.scheduled.unattended import UnattendedRun
from reachbot._calls.tool_dispatcher import ToolDispatcher
from reachbot._calls.workspace import RequestContext, new_trace_id
from reachbot._config.automation import Event
from reachbot._memory.session import Session
from reachbot._store.protocol import Commit
from reachbot._tools.registry import schema_validator
from reachbot._tools.templates import expression, markdown_template, plain_template
from reachbot._turn.assistant import Assistant
from reachbot._turn.finishing import turn_entry
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._turn.model.caller import NoModelError
from reachbot._turn.model.loop import ModelLoop
from reachbot._turn.steering_checks import scan
from reachbot._turn.turn import Turn
from reachbot._types.digest import digest
from reachbot._types.intent import Arguments
from reachbot._types.phrases import prompt, say
from reachbot._types.text import LANGUAGES, Language, localize

TOLERANCE = 300
"""How many seconds an event's timestamp may be from now."""
_ONE_EXPRESSION = re.compile(r"\{\{(?!-)((?:(?!\{\{|\}\}).)+)(?<!-)\}\}", re.DOTALL)


class PayloadError(Exception):
    """Says why the event cannot be carried out with this payload."""


def prepare(event: Event, payload: Mapping[str, JsonValue]) -> tuple[dict[Language, str], Arguments]:
    """The event's texts and arguments. It blocks, and raises `PayloadError`."""
    schema = event.payload_schema
    if schema and (error := best_match(schema_validator(schema).iter_errors(dict(payload)))):
        raise PayloadError(f"{error.json_path}: {error.message[-300:]}")
    if event.instruction and len(_as_data(payload)) > LONGEST_MESSAGE:
        raise PayloadError(f"a payload for the model may have at most {LONGEST_MESSAGE:,} characters")
    languages = LANGUAGES if event.text else ()
    try:
        texts = {each: markdown_template(localize(event.text or "", each)).render(event=payload) for each in languages}
        return texts, {name: _filled(value, payload) for name, value in event.args.items()}
    except Exception as error:  # noqa: BLE001 - a template can raise anything, given the wrong payload
        reason = re.sub(r"^'dict object' has no attribute", "there is no field", str(error))
        raise PayloadError(f"it does not fit this event's templates: {reason[:300]}") from None


async def accept_event(assistant: Assistant, name: str, event_id: str, payload: dict[str, JsonValue]) -> None:
    run = UnattendedRun(kind="event", subject=name, trace_id=new_trace_id(), at=assistant.clock(), payload=payload)
    remembered = max(assistant.settings.retention.dedupe, 2 * TOLERANCE)
    item = replace(run.enqueue(), dedupe=digest("event", name, event_id), dedupe_ttl=remembered)
    await assistant.store.commit(Commit(enqueues=[item], critical=True))


async def run_event(assistant: Assistant, commit: Commit, run: UnattendedRun) -> None:
    name, notifier = run.subject, Notifier(assistant, commit, run.trace_id)
    entry = Entry(kind="event", status="handled", trace_id=run.trace_id, detail={"event": name})
    try:
        if not (event := assistant.settings.events.get(name)):
            raise PayloadError("the event is no longer in the config")
        texts, arguments = await asyncio.to_thread(prepare, event, run.payload)
    except PayloadError as error:
        audit(commit, entry.model_copy(update={"status": "dropped"}))
        return notifier.tell_admins("events.dropped", name=name, reason=error, trace=run.trace_id)
    audit(commit, entry.model_copy(update={"user": event.run_as, "tool": event.tool}))
    for recipient in dict.fromkeys(event.notify):
        language = _language_of(assistant, recipient)
        notifier.tell(recipient, language, Reply.of(texts[language]))
    if not event.run_as:
        return None
    request = RequestContext(
        origin=acting_as(assistant, event.run_as, event.to),
        language=_language_of(assistant, event.to or event.run_as),
        text=event.instruction or "",
        trace_id=run.trace_id,
        waivable=False,
    )
    if event.tool:
        outcome = await ToolDispatcher(assistant, request, commit).call(event.tool, arguments)
        replies = (await Presenter(assistant, request).present(outcome)).replies
    else:
        replies = await _by_model(Turn.begin(assistant, commit, Session.new(assistant.name), request), run)
    return report(notifier, request, say("events.heading", request.language, name=name), replies)


async def _by_model(turn: Turn, run: UnattendedRun) -> list[Reply]:
    assert turn.model_caller, "the config refuses an instruction without a model"
    if not turn.person.roles:
        return [Reply.of(say("events.no_role", turn.language, name=turn.person.name))]
    matcher, working, data = turn.assistant.matcher, turn.session.working, _as_data(run.payload)

    def read() -> list[str]:
        offered = matcher.shortlist(turn.text, working, allowed=turn.allowed)
        matcher.hear(working, f"{turn.text}\n{data}")
        return offered

    offered = await asyncio.to_thread(read)
    scan(turn, data, f"the payload of {run.subject}")
    opening = prompt("event").format(name=run.subject, instruction=turn.text, payload=data)
    try:
        answer = await ModelLoop(turn, turn.model_caller, offered, opening=opening).run()
    except NoModelError:
        answer = replace(turn.fails("events.no_model", trace=run.trace_id), by="model")
    audit(turn.commit, turn_entry(turn, answer))
    if question := working.question:
        # The question was the last thing said, and there is no conversation in which to answer it.
        return merged([*answer.replies[:-1], turn.line("events.unsure", question=question.text)])
    return merged(answer.replies)


def _language_of(assistant: Assistant, recipient: str) -> Language:
    person = assistant.directory.people.get(recipient)
    return person.language if person else assistant.settings.language


def _as_data(payload: Mapping[str, JsonValue]) -> str:
    """One line of JSON that cannot close the tag around it."""
    return json.dumps(payload, ensure_ascii=False).replace("<", "\\u003c")


def _filled(value: JsonValue, payload: Mapping[str, JsonValue]) -> JsonValue:
    if isinstance(value, dict):
        return {name: _filled(item, payload) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, payload) for item in value]
    if not isinstance(value, str):
        return value
    if whole := _ONE_EXPRESSION.fullmatch(value.strip()):
        # A number or a list stays one. `str` makes an undefined value raise its error.
        found: JsonValue = json.loads(json.dumps(expression(whole[1])(event=payload), default=str))
        return found
    return plain_template(value).render(event=payload)
