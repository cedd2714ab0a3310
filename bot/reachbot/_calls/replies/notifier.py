"""Replies, staged in a commit: into the outbox for a platform, or into an inbox for a client that fetches them."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from reachbot._calls.queues import outbox_queue
from reachbot._calls.replies.inbox import InboxMessage, add_to_inbox
from reachbot._calls.workspace import Workspace
from reachbot._observe.secrets import scrub
from reachbot._store.protocol import Commit, Enqueue
from reachbot._types.digest import digest
from reachbot._types.messages import Card, File
from reachbot._types.origin import Origin
from reachbot._types.phrases import say
from reachbot._types.text import Language, escape_markdown

LONGEST_REPLY = 20_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str = ""
    """Markdown."""
    files: tuple[File, ...] = ()
    card: Card | None = None
    typed_hint: str = ""
    """How to answer the card where there are no buttons."""
    expires: float | None = None
    """Set if the card asks for a confirmation or an approval, rather than a choice."""
    repeat: bool = False
    """The chat already shows this card."""

    @property
    def words(self) -> str:
        """All that it says, as Markdown."""
        card = card_as_markdown(self.card) if self.card else ""
        return "\n\n".join(filter(None, [self.text, card, *(escape_markdown(file.name) for file in self.files)]))


class OutboxItem(BaseModel):
    """One item of the outbox: a text, a card, a file or a redraw."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    to: Origin
    trace_id: str
    language: Language
    since: float
    text: str = ""
    """For a card or a file, what is sent in its place if the platform refuses it."""
    card: Card | None = None
    file: File | None = None
    redraw: bool = False
    pieces_sent: int = 0
    failures: int = 0
    doubts: int = 0

    def enqueue(self) -> Enqueue:
        return Enqueue(outbox_queue(self.to.channel), digest(self.to.chat.id), self.model_dump_json())


def card_as_markdown(card: Card, typed_hint: str = "") -> str:
    facts = "\n".join(f"- {escape_markdown(f'{label}: {value}')}" for label, value in card.facts)
    title = f"**{escape_markdown(card.title)}**" if card.title else ""
    blocks = (title, escape_markdown(card.text), facts, escape_markdown(typed_hint), escape_markdown(card.note))
    return "\n\n".join(filter(None, blocks))


@dataclass(frozen=True, slots=True)
class Notifier:
    """Writes into one commit, under one trace id."""

    workspace: Workspace
    commit: Commit
    trace_id: str

    def send(self, to: Origin, language: Language, replies: Iterable[Reply]) -> list[InboxMessage]:
        """Returns the replies as they were filed, if they went to an inbox."""
        link = self.workspace.links.get(to.channel)
        fit = [_fit_to_send(reply, language) for reply in replies if reply.text.strip() or reply.card or reply.files]
        if link and link.inbox:
            return [self._file(to, reply) for reply in fit]
        for reply in fit:
            self._enqueue(to, language, reply, buttons=link is None or link.capabilities.buttons)
        return []

    def tell(self, recipient_id: str, language: Language, reply: Reply) -> None:
        """Start a conversation with a user or a destination."""
        for address in self.workspace.addresses_of(recipient_id):
            self.send(address, language, [reply])

    def tell_admins(self, phrase: str, *, but: str = "", **values: object) -> None:
        for admin in self.workspace.directory.admins():
            if admin.id != but:
                self.tell(admin.id, admin.language, Reply(text=say(phrase, admin.language, **values)))

    def redraw(self, to: Origin, card: Card) -> None:
        link = self.workspace.links.get(to.channel)
        if link and link.inbox:
            self._file(to, Reply(card=scrubbed(card)), redraw=True)
        elif link and link.capabilities.buttons and link.capabilities.redraws:
            self._deliver(to, "en", card=scrubbed(card), redraw=True)

    def _enqueue(self, to: Origin, language: Language, reply: Reply, *, buttons: bool) -> None:
        if reply.text:
            self._deliver(to, language, text=reply.text)
        if reply.card and not reply.repeat:
            text = card_as_markdown(reply.card, reply.typed_hint)
            self._deliver(to, language, text=text, card=reply.card if buttons else None)
        for file in reply.files:
            self._deliver(to, language, text=say("calls.file_refused", language, name=file.name), file=file)

    def _deliver(
        self,
        to: Origin,
        language: Language,
        *,
        text: str = "",
        card: Card | None = None,
        file: File | None = None,
        redraw: bool = False,
    ) -> None:
        delivery = OutboxItem(
            id=secrets.token_hex(16),
            to=to,
            trace_id=self.trace_id,
            language=language,
            since=self.workspace.clock(),
            text=text,
            card=card,
            file=file,
            redraw=redraw,
        )
        self.commit.enqueues.append(delivery.enqueue())

    def _file(self, to: Origin, reply: Reply, *, redraw: bool = False) -> InboxMessage:
        letter = InboxMessage(
            trace_id=self.trace_id,
            conversation=to.chat.id,
            text=reply.text,
            card=reply.card,
            expires=reply.expires,
            redraw=redraw,
        )
        return add_to_inbox(self.workspace, self.commit, to, letter, reply.files)


def _fit_to_send(reply: Reply, language: Language) -> Reply:
    text = _clean(reply.text.strip())
    if len(text) > LONGEST_REPLY:
        text = f"{text[:LONGEST_REPLY]}\n\n{say('calls.cut_short', language)}"
    return replace(reply, text=text, card=reply.card and scrubbed(reply.card), typed_hint=_clean(reply.typed_hint))


def scrubbed(card: Card) -> Card:
    return replace(
        card,
        title=_clean(card.title),
        text=_clean(card.text),
        facts=tuple((_clean(label), _clean(value)) for label, value in card.facts),
        note=_clean(card.note),
        buttons=tuple(replace(button, label=_clean(button.label)) for button in card.buttons),
    )


def _clean(text: str) -> str:
    """No secret, and no lone surrogate, which could not be stored."""
    return scrub(text).encode(errors="replace").decode()
