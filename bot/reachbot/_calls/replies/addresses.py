"""Where to write about work that no message asked for: a schedule's or an event's."""

from collections.abc import Sequence
from dataclasses import replace

from reachbot._calls.replies.notifier import Notifier
from reachbot._calls.replies.reply import Reply
from reachbot._calls.workspace import RequestContext, Workspace
from reachbot._types.messages import Chat
from reachbot._types.origin import TERMINAL, Origin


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

    def send(addresses: list[Origin], contents: list[Reply]) -> None:
        if contents:
            for address in addresses:
                notifier.send(address, request.language, [contents[0].after(heading), *contents[1:]])

    news = [reply for reply in replies if not (reply.card or reply.is_empty)]
    cards, own = [reply for reply in replies if reply.card], card_addresses(notifier.workspace, request.origin)
    if request.origin.chat.group:
        send([request.origin], news)
        send(own, cards)
    else:
        send(own, [*news, *cards])
