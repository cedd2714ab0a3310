"""The web chat. The page long-polls the person's inbox, and gets its messages as HTML."""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from reachbot._audit.search import Query, search
from reachbot._calls.replies.inbox import InboxFile, InboxMessage, add_to_inbox
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._turn.commands.feedback import MARKED_WRONG, mark_wrong
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._types.defaults import LARGEST_FILE
from reachbot._web.api import download, read_body
from reachbot._web.bodies import FileIds
from reachbot._web.pages.visit import PageError, Routes, Visit
from reachbot._web.uploads import UploadError, receive_upload

_OWN_WORDS = "own words"
"""The conversation under which a person's messages are filed among the replies, to keep the two in order."""
_HISTORY = 200
_POLL_SECONDS = 25
_SUGGESTIONS = 6

routes = Routes("/chat/{tenant}", "chat")


class Polls:
    """The requests that are waiting for a message, so that a server that stops can answer them at once."""

    def __init__(self) -> None:
        self.open = True
        self._waiting: set[asyncio.Event] = set()

    @contextmanager
    def waking(self, event: asyncio.Event) -> Iterator[None]:
        self._waiting.add(event)
        try:
            yield
        finally:
            self._waiting.discard(event)

    async def close(self, app: web.Application) -> None:
        self.open = False
        for event in self._waiting:
            event.set()


POLLS = web.AppKey("polls", Polls)


class _ChatMessageBody(BaseModel):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    """Sending it again does nothing more."""
    text: str
    files: FileIds = []


class _ClickBody(BaseModel):
    value: str
    reason: Annotated[str, Field(max_length=500)] = ""
    fields: Annotated[dict[str, Annotated[str, Field(max_length=LONGEST_MESSAGE)]], Field(max_length=20)] | None = None


class _WrongAnswerBody(BaseModel):
    trace_id: Annotated[str, Field(pattern=r"^[0-9a-f]{1,64}$")]


@routes.add("GET", "")
async def chat(visit: Visit) -> web.Response:
    messages, cursor = await _client(visit).inbox.read(0, limit=_HISTORY, latest=True)
    allowed = visit.assistant.guard.offered(visit.me, group=False)
    tools = [tool for name, tool in visit.assistant.registry.items() if name in allowed and tool.examples]
    return await visit.page(
        "chat.html",
        messages=[message for _, message in messages],
        own_words=_OWN_WORDS,
        cursor=cursor,
        largest_file=LARGEST_FILE,
        tools=tools[:_SUGGESTIONS],
    )


@routes.add("GET", "/letters")
async def wait_for_messages(visit: Visit) -> web.Response:
    inbox, after, polls = _client(visit).inbox, visit.number("after") or 0, visit.request.app[POLLS]
    async with visit.assistant.store.watch(inbox.topic) as changed:
        with polls.waking(changed), suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                while polls.open and visit.number("wait") != 0:
                    changed.clear()
                    if await inbox.cursor() > after:
                        break
                    await changed.wait()
    # They may have been shut out while they waited.
    await visit.require("chat")
    messages, cursor = await inbox.read(after)
    html = await visit.render("messages.html", messages=[message for _, message in messages], own_words=_OWN_WORDS)
    return web.json_response({"html": html, "cursor": cursor})


@routes.add("POST", "/messages")
async def send(visit: Visit) -> web.Response:
    message, client, commit = await read_body(visit.request, _ChatMessageBody), _client(visit), Commit()
    if len(message.text) > LONGEST_MESSAGE:
        raise PageError(413, "too_long")
    if not (message.text.strip() or message.files):
        raise PageError(400, "bad_request")
    files = tuple([await _uploaded(visit, file_id) for file_id in message.files])
    if not await client.inbox.letters([message.id]):
        own = InboxMessage(id=message.id, trace_id="", conversation=_OWN_WORDS, text=message.text, files=files)
        add_to_inbox(visit.assistant, commit, client.origin, own, ())
        await visit.assistant.store.commit(commit)
    await client.send(message.text, message_id=message.id, files=message.files)
    return web.json_response({}, status=202)


@routes.add("POST", "/clicks")
async def click(visit: Visit) -> web.Response:
    body = await read_body(visit.request, _ClickBody)
    clicked = await _client(visit).click(body.value, reason=body.reason, fields=body.fields)
    form = clicked.form and await visit.render("form.html", form=clicked.form, key=secrets.token_hex(4))
    return web.json_response({"status": clicked.status, "notice": clicked.notice, "form": form})


@routes.add("POST", "/wrong-answers")
async def wrong_answer(visit: Visit) -> web.Response:
    body, store, commit = await read_body(visit.request, _WrongAnswerBody), visit.assistant.store, Commit()
    if not (turns := await search(store, Query(kind="turn", user=visit.me.id, trace_id=body.trace_id), limit=1)):
        raise PageError(404, "not_an_answer")
    if not await search(store, Query(status=MARKED_WRONG, trace_id=body.trace_id), limit=1):
        mark_wrong(commit, turns[0].entry)
        await store.commit(commit)
    return web.json_response({})


@routes.add("POST", "/files")
async def upload(visit: Visit) -> web.Response:
    try:
        return web.json_response({"id": await receive_upload(visit.request, _client(visit))})
    except UploadError as error:
        raise PageError(error.status, error.code) from None


@routes.add("GET", "/files/{id}")
async def file(visit: Visit) -> web.Response:
    file_id = visit.request.match_info["id"]
    if not (
        found := await _client(visit).inbox.file(file_id) or await visit.assistant.files.load(visit.me.id, file_id)
    ):
        raise PageError(404, "not_found")
    return download(found)


async def _uploaded(visit: Visit, file_id: str) -> InboxFile:
    if not (found := await visit.assistant.files.load(visit.me.id, file_id)):
        raise PageError(404, "file_gone")
    return InboxFile(file_id, found.name, found.media_type, len(found.content))


def _client(visit: Visit) -> InboxClient:
    assert visit.channel
    return InboxClient(visit.assistant, visit.channel, visit.account)
