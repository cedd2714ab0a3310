"""The JSON of `/v1`."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from reachbot._calls.replies.inbox import InboxMessage
from reachbot._calls.replies.notifier import Reply
from reachbot._turn.client import InboxClient
from reachbot._turn.result import CallReport, TurnResult
from reachbot._types.intent import TaskIntent

LONGEST_ID = 256
Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)


class MessageBody(_Body):
    user: Id
    text: str
    conversation: Id | None = None
    """Messages with the same one share a session."""
    id: Id | None = None
    """Sending it again returns the same answer, and runs nothing."""


class DecisionBody(_Body):
    user: Id
    decision: Literal["confirm", "cancel"]
    reason: Annotated[str, Field(max_length=500)] = ""
    """Why an approver refuses."""


class Confirmation(_Body):
    id: str
    expires_at: datetime


class FileLink(_Body):
    name: str
    media_type: str
    size: int
    url: str
    """Takes the same bearer token."""


class ReplyBody(_Body):
    text: str
    """Markdown."""
    choices: list[str]
    """Send one back as the next message."""
    files: list[FileLink]
    confirmation: Confirmation | None
    conversation: str | None
    trace_id: str

    @classmethod
    def of(cls, letter: InboxMessage, client: InboxClient) -> "ReplyBody":
        card, files = letter.card, f"/v1/{client.workspace.name}/files"
        confirmation = None
        if card and letter.expires:
            confirmation = Confirmation(id=card.id, expires_at=datetime.fromtimestamp(letter.expires, UTC))
        return cls(
            text=Reply(text=letter.text, card=card).words,
            choices=[button.label for button in card.buttons] if card and not confirmation else [],
            files=[
                FileLink(
                    name=file.name,
                    media_type=file.media_type,
                    size=file.size,
                    url=f"{files}/{file.id}?user={quote(client.user, safe='')}",
                )
                for file in letter.files
            ],
            confirmation=confirmation,
            conversation=letter.conversation or None,
            trace_id=letter.trace_id,
        )


class AnswerBody(_Body):
    trace_id: str
    session_id: str
    intent: TaskIntent
    calls: list[CallReport]
    replies: list[ReplyBody]

    @classmethod
    def of(cls, result: TurnResult, client: InboxClient) -> "AnswerBody":
        return cls(
            trace_id=result.trace_id,
            session_id=result.session_id,
            intent=result.intent,
            calls=list(result.calls),
            replies=[ReplyBody.of(letter, client) for letter in result.letters],
        )


class Replies(_Body):
    replies: list[ReplyBody]
    cursor: str
    """Pass it as `after` to get what comes next."""


class ErrorDetail(_Body):
    code: str
    message: str


class Failure(_Body):
    error: ErrorDetail
