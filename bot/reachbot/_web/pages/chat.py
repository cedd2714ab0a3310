"""The web chat. The page long-polls the person's inbox, and gets its letters as HTML."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

from aiohttp import web
from pydantic import BaseModel, Field

from reachbot._calls.replies.inbox import InboxMessage, add_to_inbox
from reachbot._store.protocol import Commit
from reachbot._turn.client import InboxClient
from reachbot._turn.intake import LONGEST_MESSAGE
from reachbot._web.api import download, read_body
from reachbot._web.pages.visit import PageError, Routes, Visit

_OWN_WORDS = "own words"
"""The conversation under which a person's messages are filed among the replies, to keep the two in order."""
_HISTORY = 200
_POLL_SECONDS = 25
_SUGGESTIONS = 6

routes = Routes("/chat/{tenant}", "chat")


class Polls:
    """The requests that are waiting for a letter, so that a server that stops can answer them at once."""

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


class _Message(BaseModel):
    id: Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
    """Sending it again does nothing more."""
    text: Annotated[str, Field(pattern=r"\S")]


class _Click(BaseModel):
    value: str
    reason: Annotated[str, Field(max_length=500)] = ""


@routes.add("GET", "")
async def chat(visit: Visit) -> web.Response:
    letters, cursor = await _client(visit).inbox.read(0, limit=_HISTORY, latest=True)
    allowed = visit.assistant.guard.offered(visit.me, group=False)
    tools = [tool for name, tool in visit.assistant.registry.items() if name in allowed and tool.examples]
    return await visit.page(
        "chat.html",
        letters=[letter for _, letter in letters],
        own_words=_OWN_WORDS,
        cursor=cursor,
        tools=tools[:_SUGGESTIONS],
    )


@routes.add("GET", "/letters")
async def wait_for_letters(visit: Visit) -> web.Response:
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
    letters, cursor = await inbox.read(after)
    html = await visit.render("letters.html", letters=[letter for _, letter in letters], own_words=_OWN_WORDS)
    return web.json_response({"html": html, "cursor": cursor})


@routes.add("POST", "/messages")
async def send(visit: Visit) -> web.Response:
    message, client, commit = await read_body(visit.request, _Message), _client(visit), Commit()
    if len(message.text) > LONGEST_MESSAGE:
        raise PageError(413, "too_long")
    if not await client.inbox.letters([message.id]):
        own = InboxMessage(id=message.id, trace_id="", conversation=_OWN_WORDS, text=message.text)
        add_to_inbox(visit.assistant, commit, client.origin, own, ())
        await visit.assistant.store.commit(commit)
    await client.send(message.text, message_id=message.id)
    return web.json_response({}, status=202)


@routes.add("POST", "/clicks")
async def click(visit: Visit) -> web.Response:
    body = await read_body(visit.request, _Click)
    clicked = await _client(visit).click(body.value, reason=body.reason)
    return web.json_response({"status": clicked.status, "notice": clicked.notice})


@routes.add("GET", "/files/{id}")
async def file(visit: Visit) -> web.Response:
    if not (found := await _client(visit).inbox.file(visit.request.match_info["id"])):
        raise PageError(404, "not_found")
    return download(found)


def _client(visit: Visit) -> InboxClient:
    assert visit.channel
    return InboxClient(visit.assistant, visit.channel, visit.account)
