"""Stages replies in a commit: into the outbox for a platform, or into an inbox for a client that fetches them."""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict

from reachbot._calls.queues import outbox_queue
from reachbot._calls.replies.inbox import InboxMessage, add_to_inbox
from reachbot._calls.replies.reply import Block, Reply, as_markdown, card_as_markdown
from reachbot._calls.workspace import Workspace
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Commit, Enqueue
from reachbot._types.channel import Capabilities
from reachbot._types.digest import digest
from reachbot._types.messages import Card, File
from reachbot._types.origin import Origin
from reachbot._types.phrases import say
from reachbot._types.tables import Table
from reachbot._types.text import Language

LONGEST_REPLY = 20_000


class OutboxItem(BaseModel):
    """One thing for the outbox to send: a text, a table, a card, a file or a redraw."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    to: Origin
    trace_id: str
    language: Language
    since: float
    text: str = ""
    """For a table, a card or a file, what is sent in its place if the platform refuses it."""
    table: Table | None = None
    above: str = ""
    below: str = ""
    card: Card | None = None
    file: File | None = None
    stored_as: tuple[str, str] | None = None
    """Whose file holds the bytes, and its id, if they are in the blob store."""
    redraw: bool = False
    pieces_sent: int = 0
    failures: int = 0
    doubts: int = 0

    def enqueue(self) -> Enqueue:
        return Enqueue(outbox_queue(self.to.channel), digest(self.to.chat.id), self.model_dump_json())


@dataclass(frozen=True, slots=True)
class Notifier:
    """Sends replies and redraws cards, as part of one commit and under one trace id."""

    workspace: Workspace
    commit: Commit
    trace_id: str

    def send(self, to: Origin, language: Language, replies: Iterable[Reply]) -> list[InboxMessage]:
        """Returns the replies as they were stored, if they went to an inbox."""
        link = self.workspace.links.get(to.channel)
        fit = [_fit_to_send(reply, language) for reply in replies if not reply.is_empty]
        if link and link.relays:
            for address in self.workspace.addresses_of(to.account):
                self.send(address, language, fit)
            return []
        if link and link.inbox:
            return [self._to_inbox(to, reply) for reply in fit]
        for reply in fit:
            for content in _outbox_contents(reply, language, link.capabilities if link else Capabilities()):
                self._to_outbox(to, language, **content)
        return []

    def tell(self, recipient_id: str, language: Language, reply: Reply) -> None:
        """Start a conversation with a user or a destination."""
        for address in self.workspace.addresses_of(recipient_id):
            self.send(address, language, [reply])

    def tell_admins(self, phrase: str, *, but: str = "", **values: object) -> None:
        for admin in self.workspace.directory.admins():
            if admin.id != but:
                self.tell(admin.id, admin.language, Reply.of(say(phrase, admin.language, **values)))

    def redraw(self, to: Origin, card: Card) -> None:
        link = self.workspace.links.get(to.channel)
        if link and link.relays:
            for address in self.workspace.addresses_of(to.account):
                self.redraw(address, card)
        elif link and link.inbox:
            self._to_inbox(to, Reply(card=scrubbed(card)), redraw=True)
        elif link and link.capabilities.buttons and link.capabilities.redraws:
            self._to_outbox(to, "en", card=scrubbed(card), redraw=True)

    def _to_outbox(self, to: Origin, language: Language, **content: Any) -> None:
        since = self.workspace.clock()
        item = OutboxItem(
            id=secrets.token_hex(16), to=to, trace_id=self.trace_id, language=language, since=since, **content
        )
        self.commit.enqueues.append(queued := item.enqueue())
        if item.file and self.workspace.files.has_blobs:
            self.commit.offloads.append(partial(self._offload, item, item.file, queued))

    async def _offload(self, item: OutboxItem, file: File, queued: Enqueue) -> None:
        """For as long as an admin could resend it."""
        workspace, enqueues = self.workspace, self.commit.enqueues
        owner = workspace.directory.identify(item.to).id
        file_id = await workspace.files.save(self.commit, owner, file, workspace.settings.retention.unresolved)
        light = item.model_copy(update={"file": replace(file, content=b""), "stored_as": (owner, file_id)})
        enqueues[enqueues.index(queued)] = light.enqueue()

    def _to_inbox(self, to: Origin, reply: Reply, *, redraw: bool = False) -> InboxMessage:
        message = InboxMessage(
            trace_id=self.trace_id,
            conversation=to.chat.id,
            text=reply.text,
            blocks=reply.body if reply.tables else (),
            data=reply.data,
            sources=reply.sources,
            card=reply.card,
            expires=reply.expires,
            redraw=redraw,
        )
        return add_to_inbox(self.workspace, self.commit, to, message, reply.files)


def _outbox_contents(reply: Reply, language: Language, can: Capabilities) -> Iterator[dict[str, object]]:
    if can.tables and reply.tables:
        yield from _one_table_each(reply.body)
    elif reply.text:
        yield {"text": reply.text}
    if reply.card and not reply.repeat:
        yield {"text": card_as_markdown(reply.card, reply.typed_hint), "card": reply.card if can.buttons else None}
    for file in reply.files:
        yield {"text": say("calls.file_refused", language, name=file.name), "file": file}


def _one_table_each(body: tuple[Block, ...]) -> Iterator[dict[str, object]]:
    """Each table goes with the text above it, and the last with the rest too."""
    places = [at for at, block in enumerate(body) if isinstance(block, Table)]
    for start, at in zip([0, *(at + 1 for at in places)], places, strict=False):
        end = len(body) if at == places[-1] else at + 1
        above, below = as_markdown(body[start:at]), as_markdown(body[at + 1 : end])
        yield {"text": as_markdown(body[start:end]), "table": body[at], "above": above, "below": below}


def _fit_to_send(reply: Reply, language: Language) -> Reply:
    body = tuple(_clean_table(block) if isinstance(block, Table) else _clean(block) for block in reply.body)
    if len(text := as_markdown(body)) > LONGEST_REPLY:
        body = (text[:LONGEST_REPLY], say("calls.cut_short", language))
    return replace(
        reply,
        body=body,
        data=tuple(map(_clean_table, reply.data)),
        card=reply.card and scrubbed(reply.card),
        typed_hint=_clean(reply.typed_hint),
    )


def scrubbed(card: Card) -> Card:
    return replace(
        card,
        title=_clean(card.title),
        text=_clean(card.text),
        facts=tuple((_clean(label), _clean(value)) for label, value in card.facts),
        note=_clean(card.note),
        buttons=tuple(replace(button, label=_clean(button.label)) for button in card.buttons),
    )


def _clean_table(table: Table) -> Table:
    return Table(
        columns=[replace(column, label=_clean(column.heading)) for column in table.columns],
        rows=[[_clean(cell) if isinstance(cell, str) else cell for cell in row] for row in table.rows],
        total=table.total,
    )


def _clean(text: str) -> str:
    """No secret, and no lone surrogate, which could not be stored."""
    return scrub(text).encode(errors="replace").decode()
