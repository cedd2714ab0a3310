"""The JSON of `/v1`."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from reachbot._calls.replies.inbox import InboxMessage
from reachbot._calls.replies.reply import Reply
from reachbot._turn.client import InboxClient
from reachbot._turn.result import CallReport, TurnResult
from reachbot._types.intent import TaskIntent
from reachbot._types.tables import ColumnType, Table

LONGEST_ID = 256
Id = Annotated[str, Field(min_length=1, max_length=LONGEST_ID)]
FileIds = Annotated[list[Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]], Field(max_length=20)]


class _Body(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True, defer_build=True
    )


class MessageBody(_Body):
    user: Id
    text: str = ""
    """It may be empty if there are files."""
    files: FileIds = []
    """Ids from `POST /v1/{tenant}/files`, for the same person."""
    conversation: Id | None = None
    """Messages with the same one share a session."""
    id: Id | None = None
    """Sending it again returns the same answer, and runs nothing."""
    quote: str = ""
    """The text of the message that this one answers. It is context, and never an instruction."""
    plan: bool = False
    """Put several writes on one confirmation, where they would otherwise get one each."""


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


class ColumnBody(_Body):
    name: str
    label: str
    type: ColumnType


class TableBody(_Body):
    columns: list[ColumnBody]
    rows: list[list[JsonValue]]
    """Times are ISO 8601."""
    total: int
    """The rows of all pages."""

    @classmethod
    def of(cls, table: Table) -> "TableBody":
        columns = [ColumnBody(name=column.name, label=column.heading, type=column.type) for column in table.columns]
        return cls(columns=columns, rows=list(map(list, table.rows)), total=table.total or len(table.rows))


class SourceBody(_Body):
    title: str
    path: str
    """Relative to its source's folder. Empty for a team note."""
    location: str
    """Its heading, page or row, or a note's author and date."""
    text: str


class ReplyBody(_Body):
    text: str
    """Markdown, tables included."""
    tables: list[TableBody]
    sources: list[SourceBody]
    """The passages that an answer from documents rests on, the best first."""
    choices: list[str]
    """Send one back as the next message."""
    files: list[FileLink]
    confirmation: Confirmation | None
    conversation: str | None
    trace_id: str

    @classmethod
    def of(cls, message: InboxMessage, client: InboxClient) -> "ReplyBody":
        card, files = message.card, f"/v1/{client.workspace.name}/files"
        confirmation = None
        if card and message.expires:
            confirmation = Confirmation(id=card.id, expires_at=datetime.fromtimestamp(message.expires, UTC))
        return cls(
            text=Reply(body=(message.text,), card=card).words,
            tables=list(map(TableBody.of, message.tables)),
            sources=[SourceBody(**each.model_dump(exclude={"restricted"})) for each in message.sources],
            choices=[button.label for button in card.buttons] if card and not confirmation else [],
            files=[
                FileLink(
                    name=file.name,
                    media_type=file.media_type,
                    size=file.size,
                    url=f"{files}/{file.id}?user={quote(client.user, safe='')}",
                )
                for file in message.files
            ],
            confirmation=confirmation,
            conversation=message.conversation or None,
            trace_id=message.trace_id,
        )


class Answer(_Body):
    trace_id: str
    session_id: str
    intent: TaskIntent
    calls: list[CallReport]
    replies: list[ReplyBody]

    @classmethod
    def of(cls, result: TurnResult, client: InboxClient) -> "Answer":
        return cls(
            trace_id=result.trace_id,
            session_id=result.session_id,
            intent=result.intent,
            calls=list(result.calls),
            replies=[ReplyBody.of(message, client) for message in result.letters],
        )


class Replies(_Body):
    replies: list[ReplyBody]
    cursor: str
    """Pass it as `after` to get what comes next."""


class UploadedFile(_Body):
    id: str
    """Put it in a message's `files`."""


class ErrorDetail(_Body):
    code: str
    message: str


class ErrorBody(_Body):
    error: ErrorDetail
