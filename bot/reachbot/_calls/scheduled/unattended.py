"""Work that no message asked for: where it runs as a listed person, and who hears of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, JsonValue

from reachbot._calls.replies.notifier import Notifier, Reply
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._store.protocol import Enqueue
from reachbot._types.messages import Chat
from reachbot._types.origin import TERMINAL, Origin

UNATTENDED = "unattended"
"""A queue apart from the timers', so that a slow tool makes no timer late."""


class UnattendedRun(BaseModel, frozen=True):
    """One run of a schedule, or one event."""

    kind: Literal["schedule", "event"]
    subject: str
    """The schedule's key, or the event's name."""
    trace_id: str
    at: float
    payload: dict[str, JsonValue] = {}

    def enqueue(self) -> Enqueue:
        return Enqueue(UNATTENDED, f"{self.kind}/{self.subject}", self.model_dump_json())


def acting_as(workspace: Workspace, user: str, destination: str | None = None, *, channel: str = "") -> Origin:
    """The destination's chat, or else the person's own: on `channel` if they have one there."""
    places = workspace.addresses_of(destination or user)
    nowhere = Origin(channel=TERMINAL, chat=Chat(id="", group=destination is not None))
    place = min(places, key=lambda each: (each.channel != channel, each.channel == TERMINAL), default=nowhere)
    return replace(place, account="", user=user)


def card_addresses(workspace: Workspace, origin: Origin) -> list[Origin]:
    """Where the requester is asked to confirm. What the config started has no chat that they are known to watch."""
    return workspace.addresses_of(origin.user) if origin.user and not origin.account else [origin]


def report(notifier: Notifier, request: RequestContext, heading: str, replies: Sequence[Reply]) -> None:
    """Send what there is to say, if anything. A card goes to the one person who can answer it."""
    origin = request.origin
    news = [reply for reply in replies if not reply.card and (reply.text.strip() or reply.files)]
    cards = [reply for reply in replies if reply.card]
    own = card_addresses(notifier.workspace, origin)
    letters = [(own, [*news, *cards])] if not origin.chat.group else [([origin], news), (own, cards)]
    for addresses, contents in letters:
        for address in addresses if contents else ():
            first = replace(contents[0], text=f"{heading}\n\n{contents[0].text}")
            notifier.send(address, request.language, [first, *contents[1:]])
