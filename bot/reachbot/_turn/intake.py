"""Where messages and clicks come in, from any channel. Each is stored before it is answered."""

from dataclasses import replace

from reachbot._calls.helpdesk import TAKE, take
from reachbot._calls.queues import UserMessage, for_session
from reachbot._calls.replies.notifier import scrubbed
from reachbot._calls.requests import cards
from reachbot._calls.requests.clicks import CardAnswer, decide
from reachbot._calls.store_retries import retry_on_conflict
from reachbot._calls.workspace import Workspace, new_trace_id
from reachbot._store.protocol import Commit
from reachbot._turn.choices import CHOICE, choose
from reachbot._turn.forms.stored import FORM, edit, submit
from reachbot._types.digest import digest
from reachbot._types.messages import Chat, Click, ClickResult, Message
from reachbot._types.origin import Origin
from reachbot._types.phrases import plain

LONGEST_MESSAGE = 40_000
_LONGEST_VALUE = 64
_MOST_ATTACHMENTS = 20


async def accept(workspace: Workspace, channel: str, message: Message, *, hops: int = 0, plans: bool = True) -> None:
    origin = Origin(
        channel=channel, chat=message.chat, account=message.account, member=message.member, anonymous=message.anonymous
    )
    too_long = len(message.text) > LONGEST_MESSAGE
    text = _storable(message.text[:200] if too_long else _with_mentions_named(workspace, channel, message))
    incoming = UserMessage(
        origin=origin,
        trace_id=new_trace_id(),
        key=message.key,
        text=text,
        received=workspace.clock(),
        too_long=too_long,
        quote=_storable(message.quote[:LONGEST_MESSAGE]),
        attachments=tuple(replace(each, name=_storable(each.name)) for each in message.attachments[:_MOST_ATTACHMENTS]),
        hops=hops,
        plans=plans,
    )
    item = for_session(incoming, dedupe=digest(channel, message.key), dedupe_ttl=workspace.settings.retention.dedupe)
    await workspace.store.commit(Commit(enqueues=[item], critical=True))


async def click(workspace: Workspace, channel: str, clicked: Click, *, reason: str = "") -> ClickResult:
    by = Origin(channel=channel, chat=Chat(id=""), account=clicked.account, member=clicked.member)
    value = clicked.value
    if (
        len(value) > _LONGEST_VALUE
        or not value.isascii()
        or not value.startswith((cards.YES, cards.NO, cards.EDIT, CHOICE, FORM, TAKE))
    ):
        return ClickResult(status="unknown", notice=plain("cards.click_unknown", workspace.settings.language))

    async def settle() -> ClickResult:
        commit = Commit()
        if value.startswith(CHOICE):
            result = await choose(workspace, commit, value, by)
        elif value.startswith(TAKE):
            result = await take(workspace, commit, value.removeprefix(TAKE), by)
        elif value.startswith(FORM):
            result = await submit(workspace, commit, value, by, clicked.fields)
        elif value.startswith(cards.EDIT):
            result = await edit(workspace, commit, value, by)
        else:
            decision = CardAnswer(
                card_id=value.partition(":")[2], by=by, yes=value.startswith(cards.YES), reason=reason
            )
            result = await decide(workspace, commit, decision)
        if commit.puts or commit.appends or commit.enqueues:
            await workspace.store.commit(commit)
        # A channel draws this card itself, so it does not pass through the outbox.
        return replace(result, card=result.card and scrubbed(result.card))

    return await retry_on_conflict(settle)


def _with_mentions_named(workspace: Workspace, channel: str, message: Message) -> str:
    """A mention of a linked account, or of a destination's chat, becomes a name that means only that one."""
    text, directory = message.text, workspace.directory
    places = {place.chat: key for key, place in workspace.settings.destinations.items() if place.channel == channel}
    for words, platform_id in sorted(message.mentions.items(), key=lambda each: -len(each[0])):
        person = directory.identify(Origin(channel=channel, chat=message.chat, account=platform_id))
        if words and (key := person.id if person.id in directory.people else places.get(platform_id)):
            name = directory.name_of(key)
            text = text.replace(words, key if name.endswith(f"({key})") else name)
    return text


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
