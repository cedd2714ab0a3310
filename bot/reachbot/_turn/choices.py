"""A question with buttons. A click on one becomes a message that says its label."""

from dataclasses import replace

from pydantic import BaseModel

from reachbot._calls.queues import UserMessage, for_session
from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._store.protocol import Commit, Put
from reachbot._types.messages import Button, Card, ClickResult
from reachbot._types.origin import Origin
from reachbot._types.phrases import plain
from reachbot._types.text import Language

CHOICE = "c:"


class _Offer(BaseModel, frozen=True):
    origin: Origin
    person_id: str
    language: Language
    card: Card


def offer(
    workspace: Workspace,
    commit: Commit,
    origin: Origin,
    language: Language,
    *,
    question_id: str,
    text: str,
    labels: tuple[str, ...],
) -> Reply:
    buttons = tuple(Button(label=label, value=f"{CHOICE}{question_id}:{index}") for index, label in enumerate(labels))
    card = Card(id=question_id, title="", text=text, buttons=buttons)
    stored = _Offer(origin=origin, person_id=workspace.directory.identify(origin).id, language=language, card=card)
    commit.puts.append(Put(f"choice/{question_id}", stored.model_dump_json(), workspace.settings.retention.sessions))
    numbered = (f"({number}) {label}" for number, label in enumerate(labels, 1))
    return Reply(card=card, typed_hint="\n".join([*numbered, plain("turn.reply_with_number", language)]))


async def choose(workspace: Workspace, commit: Commit, value: str, by: Origin) -> ClickResult:
    person = workspace.directory.identify(by)
    if not (record := await workspace.store.get("choice/" + value.removeprefix(CHOICE).partition(":")[0])):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", person.language))
    asked = _Offer.model_validate_json(record.value)
    if person.id != asked.person_id:
        return ClickResult(status="wrong_person", notice=plain("cards.click_not_yours", person.language))
    if not asked.card.buttons:
        return ClickResult(status="decided", notice=plain("cards.click_decided", asked.language), card=asked.card)
    if not (label := next((button.label for button in asked.card.buttons if button.value == value), None)):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", asked.language))

    closed = replace(asked.card, buttons=(), note=plain("turn.chosen", asked.language, label=label))
    answered = asked.model_copy(update={"card": closed}).model_dump_json()
    commit.puts.append(Put(record.key, answered, workspace.settings.retention.sessions, record.version))
    answer = UserMessage(
        origin=asked.origin,
        trace_id=new_trace_id(),
        key=value,
        text=label,
        received=workspace.clock(),
        question_id=closed.id,
    )
    commit.enqueues.append(for_session(answer))
    commit.critical = True
    Notifier(workspace, commit, answer.trace_id).redraw(asked.origin, closed)
    return ClickResult(status="accepted", notice=closed.note, card=closed)
