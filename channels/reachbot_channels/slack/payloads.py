"""What Slack sends, and who it is from. Real payloads omit much, so only what an answer needs is required."""

import re
from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from reachbot import Chat, Click, Message
from reachbot_channels._common.payloads import Payload
from reachbot_channels.slack import markup

Id: TypeAlias = Annotated[str, Field(pattern=r"^[\w.-]{1,64}$")]

_FIRST_MENTION = r"^\s*<@[^<>]+>"


class Installation(Payload):
    """The app in one workspace, as `auth.test` and an event's `authorizations` give it."""

    team_id: str | None = None
    enterprise_id: str | None = None
    user_id: str | None = None
    scopes: list[str] | None = None

    @property
    def homes(self) -> set[str]:
        return {home for home in (self.team_id, self.enterprise_id) if home}


class UserInfo(Payload):
    is_restricted: bool | None = None
    is_ultra_restricted: bool | None = None


class Posted(Payload):
    type: Literal["message", "app_mention"]
    user: Id
    channel: Id
    ts: Id
    thread_ts: Id | None = None
    text: str | None = None
    channel_type: str | None = None
    team: str | None = None
    user_team: str | None = None


class MessageEvent(Payload):
    type: Literal["event_callback"]
    event: Posted
    team_id: str | None = None
    enterprise_id: str | None = None
    authorizations: list[Installation] | None = None
    is_ext_shared_channel: bool | None = None

    def message(self, bot: Installation) -> Message | None:
        """None unless it is addressed to this installation of the bot."""
        event, shared = self.event, bool(self.is_ext_shared_channel)
        if self.authorizations:
            addressee = self.authorizations[0]
        else:  # In a shared channel the envelope may name the other company.
            addressee = bot if shared else Installation(team_id=self.team_id, enterprise_id=self.enterprise_id)
        if bot.homes and addressee.homes and not bot.homes & addressee.homes:
            return None
        bot_user = bot.user_id or addressee.user_id or ""
        text, mentions = re.subn(rf"<@{re.escape(bot_user)}(?:\|[^<>]*)?>[:,，：]? ?", "", event.text or "")
        if event.type == "app_mention" and not mentions:
            text, mentions = re.sub(_FIRST_MENTION, "", text), 1
        direct = event.channel_type == "im" if event.channel_type else event.channel.startswith("D")
        if not (direct or mentions) or event.user in (bot_user, "USLACKBOT"):
            return None
        home = event.user_team or event.team
        # A channel that is not shared with another company can still span the workspaces of one Grid.
        member = home in (bot.homes or addressee.homes) or (not shared and (not home or bool(bot.enterprise_id)))
        chat = Chat(
            id=event.channel,
            thread=None if direct else event.thread_ts or event.ts,
            group=not direct,
            shared=shared or not member,
            # A thread in a DM is answered in that thread, but is still the DM's conversation.
            route={"ts": event.ts} | ({"thread_ts": event.thread_ts} if direct and event.thread_ts else {}),
        )
        # One mention arrives as two events, which share only these.
        key = f"{event.channel}:{event.ts}"
        return Message(key=key, account=event.user, member=member, chat=chat, text=markup.read(text))


class Named(Payload):
    id: Id


class Clicker(Named):
    team_id: str | None = None


class Container(Payload):
    channel_id: Id | None = None
    thread_ts: Id | None = None


class Action(Payload):
    action_id: str = ""
    value: str | None = None


class BlockActions(Payload):
    type: Literal["block_actions"]
    user: Clicker
    actions: Annotated[list[Action], Field(min_length=1)]
    team: Named | None = None
    channel: Named | None = None
    container: Container | None = None
    message: Container | None = None

    def click(self, bot: Installation | None) -> Click | None:
        value, home = self.actions[0].value, self.user.team_id or (self.team and self.team.id)
        member = bot is not None and (home in bot.homes if home and bot.homes else True)
        return Click(value=value, account=self.user.id, member=member) if value else None

    @property
    def chat(self) -> Chat:
        """Where the card is or, if Slack does not say, the clicker's DM."""
        container, message = self.container or Container(), self.message or Container()
        channel = self.channel.id if self.channel else container.channel_id
        return Chat(id=channel, thread=container.thread_ts or message.thread_ts) if channel else Chat(id=self.user.id)
